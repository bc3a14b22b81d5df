//! Export through the `metrics` facade. `docs/operations.md` lists the series.
//!
//! Each step under the pool lock yields the difference that it made, which is applied after
//! unlocking. Differences add up in any order, so no gauge stays wrong after a race, pools that
//! share a name sum, and a terminated pool leaves every gauge at zero.

mod meters;
mod series;

use std::sync::Arc;

use super::shared::Locked;
use crate::model::{Ledger, Levels, Limits, Outcome};
use crate::sched::{Phase, ROOT};
use series::GAUGES;

pub(crate) use meters::Meters;

/// Marks a limit as unbounded, in a way that survives adding pools up and taking one out again.
/// It is above any sum of bounded limits.
const UNBOUNDED: i64 = 1 << 40;

/// The pool's numbers, or the difference between two sets of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    gauges: [i64; GAUGES.len()],
    outcomes: [u64; Outcome::COUNT],
    submitted: u64,
    spawn_failures: u64,
}

impl Reading {
    /// `limits` is `None` once the pool is finished with.
    #[inline]
    pub(crate) fn of(levels: Levels, limits: Option<&Limits>, ledger: &Ledger) -> Self {
        let Levels { threads, idle, running, queued, delayed, reserved, waiters, .. } = levels;
        let [core, max, capacity] =
            limits.map_or([0; 3], |of| [of.core_threads, of.max_threads, of.queue_capacity]);
        let counts =
            [threads, idle, running, queued, delayed, reserved, waiters, core, max, capacity];
        Self {
            gauges: counts.map(|count| i32::try_from(count).map_or(UNBOUNDED, i64::from)),
            outcomes: ledger.outcomes,
            submitted: ledger.submitted,
            spawn_failures: ledger.thread_spawn_failures,
        }
    }

    /// Becomes `newer`, and returns the difference.
    #[inline]
    pub(crate) fn advance_to(&mut self, newer: Self) -> Self {
        let older = std::mem::replace(self, newer);
        Self {
            gauges: std::array::from_fn(|at| newer.gauges[at] - older.gauges[at]),
            outcomes: std::array::from_fn(|at| newer.outcomes[at] - older.outcomes[at]),
            submitted: newer.submitted - older.submitted,
            spawn_failures: newer.spawn_failures - older.spawn_failures,
        }
    }
}

/// Where a group's numbers go, and what they were when they last did.
#[derive(Default)]
pub(super) struct Export(Option<Arc<Meters>>, Reading);

impl Export {
    pub(super) fn to(meters: Option<Arc<Meters>>) -> Self {
        Self(meters, Reading::default())
    }
}

/// The differences that a step has made, to add after unlocking.
pub(super) fn collect(
    Locked { state, groups, .. }: &mut Locked,
) -> impl Iterator<Item = (Arc<Meters>, Reading)> + use<> {
    let mut next = Some(ROOT);
    let mut changes = std::iter::from_fn(|| {
        while let Some(id) = next.take().or_else(|| state.take_touched()) {
            let Export(Some(meters), last) = &mut groups[id].export else { continue };
            let limits = (state.phase(id) < Phase::Tidying).then(|| state.limits_in_force(id));
            let mut levels = state.levels(id);
            if id != ROOT {
                (levels.threads, levels.idle) = (0, 0);
            }
            let reading = Reading::of(levels, limits.as_ref(), state.ledger(id));
            if reading != *last {
                return Some((Arc::clone(meters), last.advance_to(reading)));
            }
        }
        None
    });
    // Most steps change one group, and then this allocates nothing.
    changes.next().into_iter().chain(Vec::from_iter(changes))
}
