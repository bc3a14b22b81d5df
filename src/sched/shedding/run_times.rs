//! The mean of recent run times.

use crate::base::clock::Tick;

/// The mean covers about this much work, within the two bounds on the count below.
const WINDOW: Tick = 200_000_000;
const FEWEST_RUNS: u64 = 16;
const MOST_RUNS: u64 = 1_024;

/// Old runs lose weight by the work done since. So a change to long jobs shows after a few of
/// them, and a mix with rare long jobs still has a steady mean.
#[derive(Clone, Debug, Default)]
pub(super) struct RunTimes {
    count: u64,
    total: Tick,
}

impl RunTimes {
    #[inline]
    pub(super) fn add(&mut self, run_time: Tick) {
        if self.count >= MOST_RUNS || (self.total >= WINDOW && self.count >= FEWEST_RUNS) {
            self.total = self.mean() * (self.count / 2);
            self.count /= 2;
        }
        self.count += 1;
        self.total = self.total.saturating_add(run_time);
    }

    /// Zero until a job has ended.
    pub(super) fn mean(&self) -> Tick {
        self.total / self.count.max(1)
    }
}
