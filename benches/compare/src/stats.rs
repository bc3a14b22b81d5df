//! Summaries of repeated measurements, and the order in which they are taken.

use anyhow::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

impl Summary {
    /// Summarises one figure of at least one sample.
    pub fn of<T>(samples: &[T], figure: impl Fn(&T) -> f64) -> Self {
        let mut values: Vec<f64> = samples.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        let count = values.len();
        Self {
            median: (values[(count - 1) / 2] + values[count / 2]) / 2.0,
            min: values[0],
            max: values[count - 1],
        }
    }
}

/// The nearest-rank percentile.
pub fn percentile(values: &mut [f64], percent: usize) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let rank = (values.len() * percent).div_ceil(100);
    values.get(rank.saturating_sub(1)).copied()
}

/// Measures every row once per round, so that a slow spell of the machine hits all rows alike.
/// Each round starts one row further on. Returns the samples of each row.
pub fn interleave<R: Copy, T>(
    rounds: usize,
    rows: &[R],
    mut measure: impl FnMut(R) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut samples: Vec<Vec<T>> = rows.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds {
        for offset in 0..rows.len() {
            let row = (round + offset) % rows.len();
            samples[row].push(measure(rows[row])?);
        }
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_ignores_an_outlier_and_the_range_shows_it() {
        let summary = Summary::of(&[3.0, 900.0, 1.0], |value| *value);
        assert_eq!((summary.median, summary.min, summary.max), (3.0, 1.0, 900.0));
    }

    #[test]
    fn median_of_an_even_count_lies_between_the_middle_two() {
        assert_eq!(Summary::of(&[4.0, 1.0, 2.0, 9.0], |value| *value).median, 3.0);
    }

    #[test]
    fn percentile_takes_the_nearest_rank() {
        let mut values: Vec<f64> = (1..=200).rev().map(f64::from).collect();
        assert_eq!(percentile(&mut values, 99), Some(198.0));
        assert_eq!(percentile(&mut [7.0], 99), Some(7.0));
        assert_eq!(percentile(&mut [], 99), None);
    }

    #[test]
    fn rounds_rotate_and_samples_stay_with_their_row() {
        let mut order = String::new();
        let samples = interleave(2, &['a', 'b', 'c'], |row| {
            order.push(row);
            Ok(row)
        });
        assert_eq!(order, "abcbca");
        assert_eq!(samples.unwrap(), [['a'; 2], ['b'; 2], ['c'; 2]]);
    }
}
