//! Keys, numbers, sizes and durations as people type them.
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

/// The usual ways to write a `snake_case` key: each letter case, with each joint.
pub(super) fn spellings(key: &str) -> Vec<String> {
    let title = Vec::from_iter(key.split('_').map(|word| word[..1].to_uppercase() + &word[1..]));
    let mut spellings = Vec::new();
    for joint in ["_", "-", "", " "] {
        let title = title.join(joint);
        let camel = format!("{}{}", &key[..1], &title[1..]);
        let sentence = format!("{}{}", &title[..1], title[1..].to_lowercase());
        spellings.extend([title.to_lowercase(), title.to_uppercase(), camel, sentence, title]);
    }
    spellings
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

/// One or more numbers, each with its unit: `1m 30s`, or in ISO 8601 `PT1M30S` and `P1DT12H`.
pub(super) fn duration(text: &str) -> Result<Duration, Refusal> {
    if whole_number(text).is_ok_and(|number| number == 0) {
        return Ok(Duration::ZERO);
    }
    let (terms, has_unclear_m) = match text.strip_prefix(['P', 'p']) {
        Some(iso) => {
            let (date, time) = iso.split_once(['T', 't']).unwrap_or((iso, ""));
            // `P5M` is months, and the usual slip for `PT5M`.
            ([terms(date), terms(time)].concat(), date.contains(['M', 'm']))
        }
        None => (terms(text), has_unclear_m(&terms(text))),
    };
    if has_unclear_m {
        return Err(Refusal::Because("its M could be minutes or months, so write min or months"));
    }
    if terms.is_empty() {
        return Err(Refusal::Unreadable);
    }
    // Summed here, because humantime panics when a carry takes its own sum past the maximum.
    terms.into_iter().try_fold(Duration::ZERO, |sum, (number, unit)| {
        sum.checked_add(term(number, unit)?).ok_or(TOO_LARGE)
    })
}

/// To humantime a capital `M` is months. It is surely minutes only beside other short units that
/// are not in lower case either, as in `1M 30S`.
fn has_unclear_m(terms: &[(&str, &str)]) -> bool {
    let units = || terms.iter().map(|(_, unit)| *unit);
    let is_humantimes = |unit: &str| humantime::parse_duration(&format!("1{unit}")).is_ok();
    let is_long = |unit: &str| term("1", unit).is_ok_and(|span| span > Duration::from_secs(3600));
    units().any(|unit| unit == "M") && (units().all(is_humantimes) || units().any(is_long))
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
    if number.is_empty() || unit.is_empty() {
        return Err(Refusal::Unreadable);
    }
    // humantime joins digits across spaces, and so reads `1 5s` as 15 s.
    if number.contains(char::is_whitespace) && whole_number(number).is_err() {
        return Err(Refusal::Because("its space could stand for a dot or for a missing unit"));
    }
    let zero = if number.starts_with('.') { "0" } else { "" };
    let text = format!("{zero}{}{}", number.replace('_', ""), plain_unit(unit));
    humantime::parse_duration(&text).map_err(|error| match error {
        humantime::DurationError::NumberOverflow => {
            Refusal::Because("it is too large or too fine for its unit")
        }
        _ => Refusal::Unreadable,
    })
}
