//! The rule behind `shed_load`. A queue that recovers by itself is left alone. One that stays late
//! loses every job that is over the target, until a whole interval has passed without one.

use crate::base::clock::{NEVER, Tick};

/// Overload is lasting once waits have been over their target for this many targets.
const TARGETS_PER_INTERVAL: Tick = 10;

#[derive(Clone, Debug)]
pub(super) struct ControlledDelay {
    /// Since when the oldest job has been over the target without a break.
    late_since: Tick,
    shedding_until: Tick,
}

impl ControlledDelay {
    pub(super) fn new() -> Self {
        Self { late_since: NEVER, shedding_until: 0 }
    }

    /// Whether the jobs that are over `target` are to be dropped. `is_late` says if there are any.
    pub(super) fn sheds(&mut self, is_late: bool, target: Tick, now: Tick) -> bool {
        self.late_since = if is_late { self.late_since.min(now) } else { NEVER };
        let interval = target.saturating_mul(TARGETS_PER_INTERVAL);
        let sheds = is_late && (now < self.shedding_until || now - self.late_since >= interval);
        if sheds {
            self.late_since = NEVER;
            self.shedding_until = now.saturating_add(interval);
        }
        sheds
    }
}
