//! When a periodic job's runs are due.

use std::time::Duration;

use crate::base::clock::{Tick, ticks};

/// What a fixed-rate job does about ticks that passed while a run was waiting or running.
///
/// ```
/// use offlane::{MissedTicks, Schedule};
///
/// let every_sample = Schedule::fixed_rate(std::time::Duration::from_secs(1), MissedTicks::CatchUp);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissedTicks {
    /// Leaves them out, and runs at the next tick.
    Skip,
    /// Runs once for each, back to back, as the JDK does.
    CatchUp,
    /// Runs once now, and counts later ticks from then.
    Shift,
}

/// The timing of [`repeat`](crate::JobBuilder::repeat).
///
/// ```
/// let schedule = offlane::Schedule::fixed_delay(std::time::Duration::from_secs(30));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub(super) period: Tick,
    /// `None` for a fixed delay.
    missed_ticks: Option<MissedTicks>,
    pub(super) survives_panics: bool,
}

impl Schedule {
    /// Each run is due `period` after the previous one was due.
    ///
    /// ```
    /// let heartbeat = offlane::Schedule::fixed_rate(std::time::Duration::from_secs(5), offlane::MissedTicks::Skip);
    /// ```
    pub fn fixed_rate(period: Duration, missed_ticks: MissedTicks) -> Self {
        Self { period: ticks(period), missed_ticks: Some(missed_ticks), survives_panics: false }
    }

    /// Each run is due `pause` after the previous one ended.
    ///
    /// ```
    /// let clean_up = offlane::Schedule::fixed_delay(std::time::Duration::from_secs(600));
    /// ```
    pub fn fixed_delay(pause: Duration) -> Self {
        Self { period: ticks(pause), missed_ticks: None, survives_panics: false }
    }

    /// A run that panics is reported, and the series goes on. The closure is called again with its
    /// captures as the panic left them.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let schedule = offlane::Schedule::fixed_delay(std::time::Duration::from_millis(1)).continue_after_panic();
    /// let (pool, mut runs) = (offlane::Builder::single().build()?, 0);
    /// let mut series = pool.job().repeat(schedule, move || { runs += 1; assert!(runs > 1) })?;
    /// assert!(series.join_next().await.unwrap().unwrap_err().is_panic());
    /// series.join_next().await.unwrap()?;
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn continue_after_panic(self) -> Self {
        Self { survives_panics: true, ..self }
    }

    /// When the run is due that follows one which was `due` and has `ended`.
    pub(super) fn next(self, due: Tick, ended: Tick) -> Tick {
        let next_tick = due.saturating_add(self.period);
        match self.missed_ticks {
            None => ended.saturating_add(self.period),
            Some(MissedTicks::CatchUp) => next_tick,
            Some(MissedTicks::Shift) => next_tick.max(ended),
            Some(MissedTicks::Skip) => {
                let missed = ended.saturating_sub(next_tick).div_ceil(self.period);
                next_tick.saturating_add(missed.saturating_mul(self.period))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{NEVER, duration};

    fn rate(missed_ticks: MissedTicks) -> Schedule {
        Schedule::fixed_rate(duration(10), missed_ticks)
    }

    #[test]
    fn a_fixed_rate_does_not_drift_with_the_run_time() {
        for missed_ticks in [MissedTicks::Skip, MissedTicks::CatchUp, MissedTicks::Shift] {
            assert_eq!(rate(missed_ticks).next(100, 107), 110);
            assert_eq!(rate(missed_ticks).next(100, 110), 110);
        }
    }

    #[test]
    fn missed_ticks_are_skipped_made_up_or_shifted() {
        assert_eq!(rate(MissedTicks::Skip).next(100, 135), 140);
        assert_eq!(rate(MissedTicks::CatchUp).next(100, 135), 110);
        assert_eq!(rate(MissedTicks::Shift).next(100, 135), 135);
    }

    #[test]
    fn a_fixed_delay_counts_from_the_end() {
        assert_eq!(Schedule::fixed_delay(duration(10)).next(100, 135), 145);
    }

    #[test]
    fn an_endless_period_never_comes() {
        assert_eq!(Schedule::fixed_rate(Duration::MAX, MissedTicks::Skip).next(100, 135), NEVER);
        assert_eq!(Schedule::fixed_delay(Duration::MAX).next(100, 135), NEVER);
    }
}
