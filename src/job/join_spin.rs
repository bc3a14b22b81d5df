//! A handle's short spin for a result that should come sooner than its thread could sleep and wake.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::clock::Clock;
use crate::pool::state::JOIN_SPIN;

/// Reading the clock costs about as much as this many looks at the result.
const LOOKS_PER_CLOCK_READ: usize = 8;

/// Each spin that comes to nothing doubles the number that are left out after it, up to this.
const MAX_SKIPS: u32 = 64;

/// The pool knows that a worker is spinning, but not whether that worker has a CPU. This learns it
/// from the outcomes. Races between handles only blur the counts.
#[derive(Debug, Default)]
pub(crate) struct JoinSpin {
    skips_left: AtomicU32,
    last_skips: AtomicU32,
}

impl JoinSpin {
    pub(super) fn wait(&self, clock: &Clock, is_done: impl Fn() -> bool) {
        if let Some(left) = self.skips_left.load(Relaxed).checked_sub(1) {
            return self.skips_left.store(left, Relaxed);
        }
        let last_skips = self.last_skips.load(Relaxed);
        if !spin(clock, is_done) {
            let skips = (last_skips * 2).clamp(1, MAX_SKIPS);
            self.last_skips.store(skips, Relaxed);
            self.skips_left.store(skips, Relaxed);
        } else if last_skips != 0 {
            self.last_skips.store(0, Relaxed);
        }
    }
}

fn spin(clock: &Clock, is_done: impl Fn() -> bool) -> bool {
    let mut give_up_at = None;
    loop {
        for _ in 0..LOOKS_PER_CLOCK_READ {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        let now = clock.now();
        if now >= *give_up_at.get_or_insert(now + JOIN_SPIN) {
            return false;
        }
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether each of `outcomes` was spun for.
    fn spins(outcomes: impl IntoIterator<Item = bool>) -> Vec<bool> {
        let (join_spin, clock) = (JoinSpin::default(), Clock::new());
        let spun_for = |done: bool| {
            let looked = Cell::new(false);
            join_spin.wait(&clock, || {
                looked.set(true);
                done
            });
            looked.get()
        };
        outcomes.into_iter().map(spun_for).collect()
    }

    #[test]
    fn spins_that_keep_failing_become_rare() {
        let spun = spins([false; 210]);
        let positions: Vec<usize> = (0..spun.len()).filter(|&position| spun[position]).collect();
        assert_eq!(positions, [0, 2, 5, 10, 19, 36, 69, 134, 199]);
    }

    #[test]
    fn one_success_forgets_the_failures() {
        let spun = spins([false, false, true, false, true, true, true]);
        assert_eq!(spun, [true, false, true, true, false, true, true]);
    }

    #[test]
    fn a_spin_lasts_its_whole_window() {
        let clock = Clock::new();
        for _ in 0..100 {
            let began = clock.now();
            assert!(!spin(&clock, || false));
            assert!(clock.now() - began >= JOIN_SPIN);
        }
    }
}
