//! Figures as text.

use crate::stats::Summary;

/// The cell for a figure that was not measured.
pub const ABSENT: &str = "–";

/// The heading over a group's placement and its number of runs.
pub const PLACEMENT: &str = "CPUs, runs";

/// A figure that is not negative, to about three significant digits, with thousands separated.
pub fn number(value: f64) -> String {
    if value < 10.0 {
        return format!("{value:.2}");
    }
    if value < 100.0 {
        return format!("{value:.1}");
    }
    let mut text = format!("{value:.0}");
    for position in (1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(position, ',');
    }
    text
}

/// The median, with the range in brackets.
pub fn spread(summary: Summary) -> String {
    let Summary { median, min, max } = summary;
    if min == max {
        return number(median);
    }
    format!("{} ({}–{})", number(median), number(min), number(max))
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn numbers_are_rounded_and_grouped() {
        let texts = [0.954, 12.34, 999.4, 1_000.0, 27_400.2, 1_234_567.0].map(number);
        assert_eq!(texts, ["0.95", "12.3", "999", "1,000", "27,400", "1,234,567"]);
    }
}
