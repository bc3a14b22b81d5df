//! The kinds of value in a config file: how each is read, and how it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::{self, Deserializer, Unexpected, Visitor};

use super::text::{self, Refusal, TOO_LARGE, is_one_of};
use crate::config::pool_config::PoolConfig;
use crate::config::settings::Policy;
use crate::model::Growth;
use crate::runtime::RejectionPolicy;

const UNBOUNDED: &str = "unbounded";
const NEVER: &str = "never";

const NO_LIMIT: &[&str] = &[UNBOUNDED, "unlimited", "infinite", "infinity", "inf"];
const NO_END: &[&str] = &[NEVER, "forever"];
const ON: &[&str] = &["true", "yes", "y", "on", "enabled", "1"];
const OFF: &[&str] = &["false", "no", "n", "off", "disabled", "0"];

/// Each value is read from its text, whatever type the format gave it, so that a file and an
/// environment variable agree.
pub(super) struct Kind<T> {
    expected: &'static str,
    read: fn(&str) -> Result<T, Refusal>,
    pub(super) write: fn(&T) -> Written<'static>,
    /// A name keeps its spaces, and `007` in YAML its zeros.
    is_verbatim: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Written<'a> {
    Flag(bool),
    Number(u64),
    Text(String),
    Lanes(&'a BTreeMap<String, PoolConfig>),
}

pub(super) const TEXT: Kind<String> = Kind {
    is_verbatim: true,
    ..Kind::new("text", |text| Ok(text.to_owned()), |text| Written::Text(text.clone()))
};

pub(super) const FLAG: Kind<bool> =
    Kind::new("a boolean: true or false", flag, |flag| Written::Flag(*flag));

pub(super) const COUNT: Kind<usize> = Kind::new(
    r#"a whole number from 0 up, or "unbounded""#,
    |text| limit(text, text::whole_number),
    write_limit,
);

pub(super) const SIZE: Kind<usize> = Kind::new(
    r#"a number of bytes, or a size such as "8 MiB" or "8 MB""#,
    text::bytes,
    write_number,
);

pub(super) const SIZE_LIMIT: Kind<usize> = Kind::new(
    r#"a number of bytes, a size such as "256 MiB" or "256 MB", or "unbounded""#,
    |text| limit(text, text::bytes),
    write_limit,
);

pub(super) const WEIGHT: Kind<u32> = Kind::new(
    "a whole number from 1 up",
    |text| u32::try_from(text::whole_number(text)?).map_err(|_| TOO_LARGE),
    |weight| Written::Number(u64::from(*weight)),
);

/// How long something lasts. Here "off" could mean zero or for ever, so it is not read.
pub(super) const SPAN: Kind<Duration> =
    Kind::new(r#"a duration with its unit, such as "30s" or "250ms", or "never""#, span, |span| {
        write_span(*span, NEVER)
    });

/// A span that is written `"unbounded"`, because "never" reads as its opposite.
pub(super) const GRACE: Kind<Duration> = Kind {
    expected: r#"a duration with its unit, such as "30s" or "0s", or "unbounded""#,
    write: |span| write_span(*span, UNBOUNDED),
    ..SPAN
};

/// The time after which a feature acts. It cannot be zero, so "off" means never.
pub(super) const THRESHOLD: Kind<Duration> =
    Kind { read: |text| if is_off(text) { Ok(Duration::MAX) } else { span(text) }, ..SPAN };

pub(super) const GROWTH: Kind<Growth> = Kind::new(
    r#""queue_first" or "threads_first""#,
    |text| by_name(text, growths()),
    |growth| write_name(growth, growths()),
);

pub(super) const POLICY: Kind<Policy> = Kind::new(
    r#""abort", "caller_runs", "discard" or "discard_oldest""#,
    // The JDK's classes end in `Policy`.
    |text| by_name(text.to_lowercase().trim_end_matches("policy"), policies()),
    |policy| write_name(policy, policies()),
);

fn growths() -> Vec<(&'static str, Growth)> {
    vec![("queue_first", Growth::QueueFirst), ("threads_first", Growth::ThreadsFirst)]
}

fn policies() -> Vec<(&'static str, Policy)> {
    vec![
        ("abort", RejectionPolicy::Abort.into()),
        ("caller_runs", RejectionPolicy::CallerRuns.into()),
        ("discard", RejectionPolicy::Discard.into()),
        ("discard_oldest", RejectionPolicy::DiscardOldest.into()),
    ]
}

impl<T> Kind<T> {
    const fn new(
        expected: &'static str,
        read: fn(&str) -> Result<T, Refusal>,
        write: fn(&T) -> Written<'static>,
    ) -> Self {
        Self { expected, read, write, is_verbatim: false }
    }

    fn parse<E: de::Error>(self, text: &str, found: Unexpected<'_>) -> Result<Option<T>, E> {
        match (self.read)(if self.is_verbatim { text } else { text.trim() }) {
            Ok(value) => Ok(Some(value)),
            Err(Refusal::Unreadable) => Err(E::invalid_value(found, &self)),
            Err(Refusal::Because(cause)) => Err(E::custom(format_args!(
                "cannot use {found}: {cause}; expected {}",
                self.expected
            ))),
        }
    }
}

impl<'de, T> Visitor<'de> for Kind<T> {
    /// `None` for a null, which names nothing.
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_none<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<Option<T>, D::Error> {
        if self.is_verbatim { value.deserialize_string(self) } else { value.deserialize_any(self) }
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Option<T>, E> {
        self.parse(&flag.to_string(), Unexpected::Bool(flag))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Option<T>, E> {
        self.parse(&number.to_string(), Unexpected::Unsigned(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Option<T>, E> {
        self.parse(&number.to_string(), Unexpected::Signed(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Option<T>, E> {
        self.parse(&number.to_string(), Unexpected::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        self.parse(text, Unexpected::Str(text))
    }
}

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
    text::duration(text)
}

fn is_off(text: &str) -> bool {
    text.starts_with(char::is_alphabetic) && (is_one_of(text, OFF) || is_one_of(text, &["none"]))
}

fn refuse_off(text: &str) -> Result<(), Refusal> {
    if is_off(text) { Err(Refusal::Because("it could mean zero or no limit")) } else { Ok(()) }
}

fn by_name<T>(text: &str, names: Vec<(&str, T)>) -> Result<T, Refusal> {
    let found = names.into_iter().find(|(name, _)| is_one_of(text, &[name]));
    found.map(|(_, value)| value).ok_or(Refusal::Unreadable)
}

fn write_name<T: PartialEq>(value: &T, names: Vec<(&str, T)>) -> Written<'static> {
    let found = names.iter().find(|(_, named)| named == value);
    Written::Text(found.expect("the value was read from these names").0.to_owned())
}

fn write_limit(limit: &usize) -> Written<'static> {
    if *limit == usize::MAX { Written::Text(UNBOUNDED.to_owned()) } else { write_number(limit) }
}

fn write_number(number: &usize) -> Written<'static> {
    // TOML's integers are signed.
    match i64::try_from(*number) {
        Ok(_) => Written::Number(*number as u64),
        Err(_) => Written::Text(number.to_string()),
    }
}

fn write_span(span: Duration, endless: &str) -> Written<'static> {
    Written::Text(match span {
        Duration::MAX => endless.to_owned(),
        span => humantime::format_duration(span).to_string(),
    })
}
