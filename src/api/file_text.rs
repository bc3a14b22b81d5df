//! Numbers, sizes and durations as people type them.
//!
//! Text with one sensible reading gets it. Text with two is refused, and the error says why.

use std::time::Duration;

use bytesize::ByteSize;

/// Why text was refused.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    /// It is not of the expected form.
    Unreadable,
    /// It looks right, so the message has to say more.
    Because(&'static str),
}

pub(super) const TOO_LARGE: Refusal = Refusal::Because("it is too large");

/// Whether `text` is one of `words`, in any letter case and however its parts are joined.
pub(super) fn is_one_of(text: &str, words: &[&str]) -> bool {
    let letters = |word: &str| word.replace(['_', '-', ' '], "").to_lowercase();
    text.starts_with(char::is_alphanumeric) && words.iter().any(|it| letters(it) == letters(text))
}

/// Digits, which may be grouped in threes or end in `.0`.
pub(super) fn whole_number(text: &str) -> Result<usize, Refusal> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (number, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let groups: Vec<&str> = number.split([',', '_', '\'', ' ', '\u{a0}', '\u{202f}']).collect();
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
    if !groups.iter().all(is_digits) || groups[1..].iter().any(|group| group.len() != 3) {
        return Err(Refusal::Unreadable);
    }
    if fraction.len() == 3 && is_digits(&fraction) {
        return Err(Refusal::Because("its dot could mark thousands or decimals"));
    }
    if fraction.bytes().any(|digit| digit != b'0') {
        return Err(Refusal::Unreadable);
    }
    groups.concat().parse().map_err(|_| TOO_LARGE)
}

/// A number of bytes, with a unit or without.
pub(super) fn bytes(text: &str) -> Result<usize, Refusal> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim_end();
    if is_one_of(unit, &["k", "m", "g", "t", "p", "e"]) {
        // The JVM and Docker read "8m" as binary; Kubernetes reads "8M" as decimal.
        return Err(Refusal::Because("a unit of one letter could be binary or decimal"));
    }
    if unit.is_empty() || is_one_of(unit, &["b", "byte", "bytes"]) {
        return whole_number(number);
    }
    refuse_comma(number)?;
    match format!("{number}{unit}").parse() {
        // The parser saturates.
        Ok(ByteSize(u64::MAX)) => Err(TOO_LARGE),
        Ok(ByteSize(bytes)) => usize::try_from(bytes).map_err(|_| TOO_LARGE),
        Err(_) => Err(Refusal::Unreadable),
    }
}

fn refuse_comma(number: &str) -> Result<(), Refusal> {
    if number.contains(',') {
        return Err(Refusal::Because("its comma could mark thousands or decimals"));
    }
    Ok(())
}

/// One or more numbers, each with its unit: `1m 30s`, or `PT1M30S` as Java prints it.
pub(super) fn duration(text: &str) -> Result<Duration, Refusal> {
    if whole_number(text).is_ok_and(|number| number == 0) {
        return Ok(Duration::ZERO);
    }
    let iso = text.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("pt"));
    let terms = terms(if iso { &text[2..] } else { text });
    if terms.is_empty() {
        return Err(Refusal::Unreadable);
    }
    // In humantime's own spelling, and so in the first format, `M` is months.
    let known = |unit: &str| humantime::parse_duration(&format!("1{unit}")).ok();
    let exact = !iso && terms.iter().all(|(_, unit)| known(unit).is_some());
    let is_long = |unit: &str| known(&plain_unit(unit)) > Some(Duration::from_secs(3600));
    if !exact && terms.iter().any(|it| it.1 == "M") && terms.iter().any(|it| is_long(it.1)) {
        return Err(Refusal::Because("its M could be minutes or months"));
    }
    // Summed here, because humantime panics when a carry takes its own sum past the maximum.
    terms.into_iter().try_fold(Duration::ZERO, |sum, (number, unit)| {
        let unit = if exact { unit.to_owned() } else { plain_unit(unit) };
        sum.checked_add(term(number, &unit)?).ok_or(TOO_LARGE)
    })
}

/// Splits text into numbers and the letters that follow each.
fn terms(mut text: &str) -> Vec<(&str, &str)> {
    let mut terms = Vec::new();
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let end = rest.find(|it: char| !it.is_alphabetic()).unwrap_or(rest.len());
        terms.push((number.trim(), &rest[..end]));
        text = rest[end..].trim_start_matches(',').trim_start();
    }
    terms
}

/// The unit as humantime spells it.
fn plain_unit(unit: &str) -> String {
    let unit = unit.to_lowercase();
    match unit.strip_suffix('s').unwrap_or(&unit) {
        "millisecond" | "millisec" | "msec" => "ms".to_owned(),
        "microsecond" | "microsec" | "micro" | "usec" | "\u{3bc}" => "us".to_owned(),
        "nanosecond" | "nanosec" | "nsec" => "ns".to_owned(),
        _ => unit,
    }
}

fn term(number: &str, unit: &str) -> Result<Duration, Refusal> {
    refuse_comma(number)?;
    if unit.is_empty() {
        return Err(Refusal::Unreadable);
    }
    let zero = if number.starts_with('.') { "0" } else { "" };
    let text = format!("{zero}{}{unit}", number.replace('_', ""));
    humantime::parse_duration(&text).map_err(|error| match error {
        humantime::DurationError::NumberOverflow => {
            Refusal::Because("it is too large or too fine for its unit")
        }
        _ => Refusal::Unreadable,
    })
}
