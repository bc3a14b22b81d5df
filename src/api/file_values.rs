//! How each kind of setting is spelled in a config file.

use std::fmt;
use std::time::Duration;

use serde::de::{self, Deserializer, Unexpected, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::model::Growth;
use crate::runtime::RejectionPolicy;

const UNBOUNDED: &str = "unbounded";
const NEVER: &str = "never";

/// A whole number, or `"unbounded"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Count(usize);

impl From<Count> for usize {
    fn from(count: Count) -> Self {
        count.0
    }
}

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == usize::MAX {
            serializer.serialize_str(UNBOUNDED)
        } else {
            self.0.serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(CountVisitor)
    }
}

struct CountVisitor;

impl Visitor<'_> for CountVisitor {
    type Value = Count;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from 0 up, or {UNBOUNDED:?}")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Count, E> {
        usize::try_from(number)
            .map(Count)
            .map_err(|_| E::invalid_value(Unexpected::Unsigned(number), &self))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Count, E> {
        usize::try_from(number)
            .map(Count)
            .map_err(|_| E::invalid_value(Unexpected::Signed(number), &self))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Count, E> {
        // Settings that come from environment variables arrive as text.
        let count = if text == UNBOUNDED { Ok(usize::MAX) } else { text.parse() };
        count.map(Count).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
    }
}

/// A duration with its unit, or `"never"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span(Duration);

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        span.0
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0 == Duration::MAX {
            serializer.serialize_str(NEVER)
        } else {
            serializer.collect_str(&humantime::format_duration(self.0))
        }
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(SpanVisitor)
    }
}

struct SpanVisitor;

impl Visitor<'_> for SpanVisitor {
    type Value = Span;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"a duration with its unit, such as "30s" or "250ms", or {NEVER:?}"#)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Span, E> {
        let span = if text == NEVER { Ok(Duration::MAX) } else { humantime::parse_duration(text) };
        span.map(Span).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
    }
}

/// Defines `$name` as the variants of `$kind` that a file can spell, in snake case.
macro_rules! named {
    ($name:ident for $kind:ident: $($variant:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum $name { $($variant),* }

        impl From<$name> for $kind {
            fn from(name: $name) -> Self {
                match name { $($name::$variant => Self::$variant),* }
            }
        }
    };
}

named!(GrowthName for Growth: QueueFirst, ThreadsFirst);
named!(PolicyName for RejectionPolicy: Abort, CallerRuns, Discard, DiscardOldest);
