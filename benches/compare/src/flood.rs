//! The rows of the `overload` section.

use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

/// Unless a row says otherwise: twice what the CPUs can do, from callers who leave after 100 ms.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Flood {
    /// Jobs of 0.2 ms
    #[value(name = "overload-0.2ms")]
    Tiny,
    /// Jobs of 1 ms that own 64 KiB each
    #[value(name = "overload-1ms")]
    Short,
    /// Jobs of 5 ms
    #[value(name = "overload-5ms")]
    Medium,
    /// Jobs of 20 ms
    #[value(name = "overload-20ms")]
    Long,
    /// Jobs of 1 ms, callers who leave after 30 ms
    #[value(name = "overload-hasty")]
    Hasty,
    /// Jobs of 5 ms, callers who leave after 400 ms
    #[value(name = "overload-patient")]
    Patient,
    /// Jobs of 5 ms, 1.2 times what the CPUs can do
    #[value(name = "overload-light")]
    Light,
    /// Jobs of 1 ms, five times what the CPUs can do
    #[value(name = "overload-heavy")]
    Heavy,
    /// Jobs of 0.2, 1, 5 and 20 ms, each length a quarter of the work
    #[value(name = "overload-mixed")]
    Mixed,
}

impl Flood {
    /// The work offered, over what the CPUs can do.
    pub fn load(self) -> f64 {
        match self {
            Self::Light => 1.2,
            Self::Heavy => 5.0,
            _ => 2.0,
        }
    }

    pub fn patience(self) -> Duration {
        Duration::from_millis(match self {
            Self::Hasty => 30,
            Self::Patient => 400,
            _ => 100,
        })
    }

    /// Bytes that a job owns. Only the row whose memory is reported pays for filling them.
    pub fn payload(self) -> usize {
        if self == Self::Short { 64 * 1_024 } else { 0 }
    }

    /// The job lengths, which the requests go through in a cycle.
    pub fn jobs(self) -> Vec<Duration> {
        let micros = match self {
            Self::Tiny => vec![200],
            Self::Short | Self::Hasty | Self::Heavy => vec![1_000],
            Self::Medium | Self::Patient | Self::Light => vec![5_000],
            Self::Long => vec![20_000],
            Self::Mixed => {
                let sorted =
                    [200, 1_000, 5_000, 20_000].map(|job| vec![job; 20_000 / job]).concat();
                // A stride with no factor in common with the length shuffles the jobs.
                (0..sorted.len()).map(|index| sorted[index * 48 % sorted.len()]).collect()
            }
        };
        micros.into_iter().map(|job| Duration::from_micros(job as u64)).collect()
    }

    pub fn mean_job(self) -> Duration {
        let jobs = self.jobs();
        jobs.iter().sum::<Duration>() / jobs.len() as u32
    }

    /// The yardstick: a queue that takes a quarter of the callers' patience to drain.
    pub fn sized_queue(self, cpus: usize) -> usize {
        let per_cpu = (self.patience() / 4).div_duration_f64(self.mean_job());
        (cpus as f64 * per_cpu).round() as usize
    }
}

#[cfg(test)]
mod tests {
    use super::Flood::*;
    use super::*;

    #[test]
    fn the_yardstick_follows_the_jobs_and_the_patience() {
        let queues = [Tiny, Short, Medium, Long, Hasty, Patient].map(|row| row.sized_queue(2));
        assert_eq!(queues, [250, 50, 10, 3, 15, 40]);
    }

    #[test]
    fn each_mixed_length_is_a_quarter_of_the_work() {
        for length in [200, 1_000, 5_000, 20_000].map(Duration::from_micros) {
            let work: Duration = Mixed.jobs().into_iter().filter(|&job| job == length).sum();
            assert_eq!(work, Duration::from_millis(20));
        }
    }
}
