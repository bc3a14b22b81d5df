//! The kinds of value in a config file: how each is read, and how it is written.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::de::{self, Deserializer, Unexpected, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use super::file_text::{self, Refusal, TOO_LARGE, is_one_of};
use crate::model::Growth;
use crate::runtime::RejectionPolicy;

const UNBOUNDED: &str = "unbounded";
const NEVER: &str = "never";

const NO_LIMIT: &[&str] = &[UNBOUNDED, "unlimited", "infinite", "infinity", "inf"];
const NO_END: &[&str] = &[NEVER, "forever"];
const ON: &[&str] = &["true", "yes", "y", "on", "enabled", "1"];
const OFF: &[&str] = &["false", "no", "n", "off", "disabled", "0"];

/// A kind of value. Each is read from its text, whatever type the format gave it, so that a file
/// and an environment variable agree.
trait Kind: Sized {
    const EXPECTED: &str;

    fn parse(text: &str) -> Result<Self, Refusal>;
}

struct KindVisitor<K>(PhantomData<K>);

impl<K: Kind> KindVisitor<K> {
    fn read<E: de::Error>(self, text: &str, found: Unexpected<'_>) -> Result<K, E> {
        K::parse(text.trim()).map_err(|refusal| match refusal {
            Refusal::Unreadable => E::invalid_value(found, &self),
            Refusal::Because(cause) => {
                E::custom(format_args!("cannot use {found}: {cause}; expected {}", K::EXPECTED))
            }
        })
    }
}

impl<K: Kind> Visitor<'_> for KindVisitor<K> {
    type Value = K;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(K::EXPECTED)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<K, E> {
        self.read(&flag.to_string(), Unexpected::Bool(flag))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<K, E> {
        self.read(&number.to_string(), Unexpected::Unsigned(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<K, E> {
        self.read(&number.to_string(), Unexpected::Signed(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<K, E> {
        self.read(&number.to_string(), Unexpected::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<K, E> {
        self.read(text, Unexpected::Str(text))
    }
}

/// Defines each kind as a wrapper round the value that the builder takes.
macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident($value:ty) { expects $expected:literal, reads $read:expr, writes $write:expr })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) struct $name($value);

        impl From<$name> for $value {
            fn from(wrapped: $name) -> Self {
                wrapped.0
            }
        }

        impl Kind for $name {
            const EXPECTED: &str = $expected;

            fn parse(text: &str) -> Result<Self, Refusal> {
                $read(text).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $write(self.0, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(KindVisitor(PhantomData))
            }
        }
    )*};
}

kinds! {
    Flag(bool) {
        expects "a boolean: true or false",
        reads flag,
        writes |flag, out| Serializer::serialize_bool(out, flag)
    }
    /// A limit on how many.
    Count(usize) {
        expects r#"a whole number from 0 up, or "unbounded""#,
        reads |text| limit(text, file_text::whole_number),
        writes write_limit
    }
    Size(usize) {
        expects r#"a number of bytes, or a size such as "8 MiB" or "8 MB""#,
        reads file_text::bytes,
        writes write_number
    }
    /// A limit on bytes.
    SizeLimit(usize) {
        expects r#"a number of bytes, a size such as "256 MiB" or "256 MB", or "unbounded""#,
        reads |text| limit(text, file_text::bytes),
        writes write_limit
    }
    Weight(u32) {
        expects "a whole number from 1 up",
        reads |text| u32::try_from(file_text::whole_number(text)?).map_err(|_| TOO_LARGE),
        writes |weight, out| Serializer::serialize_u32(out, weight)
    }
    /// How long something lasts. Here "off" could mean zero or for ever, so it is not read.
    Span(Duration) {
        expects r#"a duration with its unit, such as "30s" or "250ms", or "never""#,
        reads span,
        writes |span, out| write_span(span, NEVER, out)
    }
    /// A span that is written `"unbounded"`, because "never" reads as its opposite.
    Grace(Duration) {
        expects r#"a duration with its unit, such as "30s" or "0s", or "unbounded""#,
        reads span,
        writes |span, out| write_span(span, UNBOUNDED, out)
    }
    /// The time after which a feature acts. It cannot be zero, so "off" means never.
    Threshold(Duration) {
        expects r#"a duration with its unit, such as "30s" or "250ms", or "never""#,
        reads threshold,
        writes |span, out| write_span(span, NEVER, out)
    }
    GrowthName(Growth) {
        expects r#""queue_first" or "threads_first""#,
        reads |text| by_name(text, GROWTHS),
        writes |growth, out| write_name(growth, GROWTHS, out)
    }
    PolicyName(BuiltInPolicy) {
        expects r#""abort", "caller_runs", "discard" or "discard_oldest""#,
        reads policy,
        writes |policy, out| write_name(policy, POLICIES, out)
    }
}

impl From<Size> for Option<usize> {
    fn from(size: Size) -> Self {
        Some(size.0)
    }
}

/// The policies that a file can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BuiltInPolicy {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
}

impl From<PolicyName> for RejectionPolicy {
    fn from(name: PolicyName) -> Self {
        match name.0 {
            BuiltInPolicy::Abort => Self::Abort,
            BuiltInPolicy::CallerRuns => Self::CallerRuns,
            BuiltInPolicy::Discard => Self::Discard,
            BuiltInPolicy::DiscardOldest => Self::DiscardOldest,
        }
    }
}

const GROWTHS: &[(&str, Growth)] =
    &[("queue_first", Growth::QueueFirst), ("threads_first", Growth::ThreadsFirst)];

const POLICIES: &[(&str, BuiltInPolicy)] = &[
    ("abort", BuiltInPolicy::Abort),
    ("caller_runs", BuiltInPolicy::CallerRuns),
    ("discard", BuiltInPolicy::Discard),
    ("discard_oldest", BuiltInPolicy::DiscardOldest),
];

fn flag(text: &str) -> Result<bool, Refusal> {
    let on = is_one_of(text, ON);
    if on || is_one_of(text, OFF) { Ok(on) } else { Err(Refusal::Unreadable) }
}

fn limit(text: &str, number: fn(&str) -> Result<usize, Refusal>) -> Result<usize, Refusal> {
    refuse_off(text)?;
    if is_one_of(text, NO_LIMIT) { Ok(usize::MAX) } else { number(text) }
}

fn span(text: &str) -> Result<Duration, Refusal> {
    refuse_off(text)?;
    if is_one_of(text, NO_END) || is_one_of(text, NO_LIMIT) {
        return Ok(Duration::MAX);
    }
    file_text::duration(text)
}

fn threshold(text: &str) -> Result<Duration, Refusal> {
    if is_off(text) { Ok(Duration::MAX) } else { span(text) }
}

fn is_off(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && (is_one_of(text, OFF) || is_one_of(text, &["none"]))
}

fn refuse_off(text: &str) -> Result<(), Refusal> {
    if is_off(text) { Err(Refusal::Because("it could mean zero or no limit")) } else { Ok(()) }
}

fn policy(text: &str) -> Result<BuiltInPolicy, Refusal> {
    // The JDK's classes end in `Policy`.
    let text = text.to_lowercase();
    by_name(text.strip_suffix("policy").unwrap_or(&text), POLICIES)
}

fn by_name<T: Copy>(text: &str, names: &[(&str, T)]) -> Result<T, Refusal> {
    let found = names.iter().find(|(name, _)| is_one_of(text, &[name]));
    found.map(|(_, value)| *value).ok_or(Refusal::Unreadable)
}

fn write_name<T: PartialEq, S: Serializer>(
    value: T,
    names: &[(&str, T)],
    out: S,
) -> Result<S::Ok, S::Error> {
    let found = names.iter().find(|(_, named)| *named == value);
    out.serialize_str(found.expect("the value was read from these names").0)
}

fn write_limit<S: Serializer>(limit: usize, out: S) -> Result<S::Ok, S::Error> {
    if limit == usize::MAX { out.serialize_str(UNBOUNDED) } else { write_number(limit, out) }
}

fn write_number<S: Serializer>(number: usize, out: S) -> Result<S::Ok, S::Error> {
    // TOML's integers are signed.
    if i64::try_from(number).is_ok() { number.serialize(out) } else { out.collect_str(&number) }
}

fn write_span<S: Serializer>(span: Duration, endless: &str, out: S) -> Result<S::Ok, S::Error> {
    if span == Duration::MAX {
        out.serialize_str(endless)
    } else {
        out.collect_str(&humantime::format_duration(span))
    }
}
