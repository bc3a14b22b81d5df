//! Noticing that a spinning worker's CPU is needed by another thread.

use crate::clock::Tick;

/// A gap this long before the look that finds a job counts as time off the CPU. The first gap takes in
/// waking the last job's caller, because that is where a caller on the same CPU takes it over.
const ABSENCE: Tick = 3_000;

/// Being away for this long means that another thread had real work for the CPU.
const STALL: Tick = 500_000;

/// Adds up the absences of spins in a row. A worker that shares a CPU with its submitter is away
/// only briefly, but before every job, and then spinning only holds the submitter up.
#[derive(Debug, Default)]
pub(super) struct StallMeter {
    away: Tick,
}

impl StallMeter {
    /// Takes the gap before the look that found a job. Returns the stall's length, if this ends one.
    pub(super) fn record(&mut self, gap: Tick) -> Option<Tick> {
        self.away = if gap < ABSENCE { 0 } else { self.away.saturating_add(gap) };
        (self.away >= STALL).then(|| std::mem::take(&mut self.away))
    }

    #[inline]
    pub(super) fn reset(&mut self) {
        self.away = 0;
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    fn stalls<const N: usize>(gaps: [Tick; N]) -> [Option<Tick>; N] {
        let mut meter = StallMeter::default();
        gaps.map(|gap| meter.record(gap))
    }

    #[test]
    fn one_long_absence_is_a_stall() {
        assert_eq!(stalls([STALL, STALL - 1]), [Some(STALL), None]);
    }

    #[test]
    fn absences_in_a_row_add_up() {
        assert_eq!(stalls([STALL - ABSENCE, ABSENCE, ABSENCE]), [None, Some(STALL), None]);
    }

    #[test]
    fn a_job_caught_on_the_cpu_starts_the_count_again() {
        assert_eq!(stalls([STALL - 1, ABSENCE - 1, STALL - 1]), [None; 3]);
    }

    #[test]
    fn a_reset_forgets_earlier_absences() {
        let mut meter = StallMeter::default();
        meter.record(STALL - 1);
        meter.reset();
        assert_eq!(meter.record(STALL - 1), None);
    }
}
