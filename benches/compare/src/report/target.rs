//! Targets, and whether a figure meets them.

use super::figure::number;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::AtLeast(bound) => value >= bound,
            Self::AtMost(bound) => value <= bound,
        }
    }

    /// The figure, the target and the verdict, as in `12.0× (≥ 10×, met)`.
    pub fn judge(self, value: f64, unit: &str) -> String {
        let (sign, bound) = match self {
            Self::AtLeast(bound) => ('≥', bound),
            Self::AtMost(bound) => ('≤', bound),
        };
        let bound = (bound * 100.0).round() / 100.0;
        let bound = if bound < 1_000.0 { bound.to_string() } else { number(bound) };
        let verdict = if self.is_met_by(value) { "met" } else { "**missed**" };
        format!("{}{unit} ({sign} {bound}{unit}, {verdict})", number(value))
    }
}

#[cfg(test)]
mod tests {
    use super::Target::{AtLeast, AtMost};

    #[test]
    fn the_bound_itself_meets_the_target() {
        assert_eq!(AtLeast(10.0).judge(10.0, "×"), "10.0× (≥ 10×, met)");
        assert_eq!(AtMost(50.0).judge(50.0, " ms"), "50.0 ms (≤ 50 ms, met)");
    }

    #[test]
    fn rounding_does_not_rescue_a_miss() {
        assert_eq!(AtLeast(0.95).judge(0.949, "×"), "0.95× (≥ 0.95×, **missed**)");
        assert!(!AtMost(1.25).is_met_by(1.251));
    }

    #[test]
    fn an_undefined_figure_meets_nothing() {
        assert!(!AtLeast(1.0).is_met_by(f64::NAN));
        assert!(!AtMost(1.0).is_met_by(f64::NAN));
    }
}
