//! Export through the `metrics` facade. `docs/operations.md` lists the series.
//!
//! Each step under the pool lock yields the difference that it made, which is applied after
//! unlocking. Differences add up in any order, so no gauge stays wrong after a race, pools that
//! share a name combine, and a terminated pool leaves every gauge at zero.

mod meters;
mod series;
mod tally;

use std::sync::Arc;

use super::shared::{Locked, Machine};
use crate::model::{Levels, Outcome};
use crate::sched::{GroupId, Phase, ROOT};
use series::{SUMMED, TALLIED};

pub(crate) use meters::Meters;

/// Marks a limit as unbounded, in a way that survives adding pools up and taking one out again.
/// It is above any sum of bounded limits.
const UNBOUNDED: i64 = 1 << 40;

/// The most bytes that one group shows. A gauge is exact up to here, and sums have room above it.
const MOST_BYTES: u64 = 1 << f64::MANTISSA_DIGITS;

/// A group's numbers, or with `T` as old and new value, the difference between two sets of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Reading<T = u64> {
    summed: [i64; SUMMED],
    tallied: [T; TALLIED],
    outcomes: [u64; Outcome::COUNT],
    submitted: u64,
    spawn_failures: u64,
}

pub(super) struct Difference(Reading<(u64, u64)>);

impl Reading {
    /// In the order of [`series::GAUGES`].
    #[inline]
    fn of(state: &Machine, id: GroupId) -> Self {
        let Levels { threads, idle, running, queued, delayed, reserved, waiters, bytes, keys } =
            state.levels(id);
        let limits = (state.phase(id) < Phase::Tidying).then(|| state.limits_in_force(id));
        let [core, max, capacity] =
            limits.map_or([0; 3], |of| [of.core_threads, of.max_threads, of.queue_capacity]);
        // A lane has no series for these, and need not be told when they change.
        let [threads, idle, core] = if id == ROOT { [threads, idle, core] } else { [0; 3] };
        let [core, max, capacity] =
            [core, max, capacity].map(|limit| i32::try_from(limit).map_or(UNBOUNDED, i64::from));
        let [threads, idle, running, queued, delayed, reserved, waiters, keys] =
            [threads, idle, running, queued, delayed, reserved, waiters, keys].map(|it| it as i64);
        let bytes = (bytes as u64).min(MOST_BYTES) as i64;
        let max_bytes = match limits.map_or(0, |of| of.max_bytes) {
            usize::MAX => u64::MAX,
            limit => limit as u64,
        };
        let waits = limits.filter(|of| of.auto_shed).and_then(|_| state.last_waits(id));
        let (expected_wait, patience) = waits.unwrap_or_default();
        let ledger = state.ledger(id);
        Self {
            summed: [
                threads, idle, core, max, running, queued, delayed, reserved, waiters, capacity,
                keys, bytes,
            ],
            tallied: [max_bytes, patience.unwrap_or(0), expected_wait],
            outcomes: ledger.outcomes,
            submitted: ledger.submitted,
            spawn_failures: ledger.thread_spawn_failures,
        }
    }

    /// Becomes `newer`, and returns the difference.
    #[inline]
    fn advance_to(&mut self, newer: Self) -> Difference {
        let older = std::mem::replace(self, newer);
        Difference(Reading {
            summed: std::array::from_fn(|at| newer.summed[at] - older.summed[at]),
            tallied: std::array::from_fn(|at| (older.tallied[at], newer.tallied[at])),
            outcomes: std::array::from_fn(|at| newer.outcomes[at] - older.outcomes[at]),
            submitted: newer.submitted - older.submitted,
            spawn_failures: newer.spawn_failures - older.spawn_failures,
        })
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
) -> impl Iterator<Item = (Arc<Meters>, Difference)> + use<> {
    let mut next = Some(ROOT);
    let mut changes = std::iter::from_fn(|| {
        while let Some(id) = next.take().or_else(|| state.take_touched()) {
            let Export(Some(meters), last) = &mut groups[id].export else { continue };
            let reading = Reading::of(state, id);
            if reading != *last {
                return Some((Arc::clone(meters), last.advance_to(reading)));
            }
        }
        None
    });
    // Most steps change one group, and then this allocates nothing.
    changes.next().into_iter().chain(Vec::from_iter(changes))
}
