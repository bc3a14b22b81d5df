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
use crate::model::Levels;
use crate::sched::{GroupId, Phase, ROOT};
use series::{FIRST_COUNTER, FIRST_OUTCOME, NUMBERS};

pub(crate) use meters::Meters;

/// Marks a limit as unbounded, in a way that survives adding pools up and taking one out again.
/// It is above any sum of bounded limits.
const UNBOUNDED: i64 = 1 << 40;

/// The most bytes that one group shows. A gauge is exact up to here, and sums have room above it.
const MOST_BYTES: u64 = 1 << f64::MANTISSA_DIGITS;

/// Enough for a usual step, and few enough to be cheap to move.
const CHANGES_AT_ONCE: usize = 5;

/// The group's gauges, in the order of [`series::GAUGES`].
#[inline(always)]
fn gauges(state: &Machine, id: GroupId) -> [u64; FIRST_COUNTER] {
    let Levels { threads, idle, running, queued, delayed, reserved, waiters, bytes, keys } =
        state.levels(id);
    let (is_live, limits) = (state.phase(id) < Phase::Tidying, state.limits(id));
    let limit = |of: usize| match i32::try_from(of) {
        _ if !is_live => 0,
        Ok(bounded) => bounded as u64,
        Err(_) => UNBOUNDED as u64,
    };
    let max_bytes = match limits.max_bytes {
        _ if !is_live => 0,
        usize::MAX => u64::MAX,
        bounded => bounded as u64,
    };
    // A lane has no series for these, and need not be told when they change.
    let (threads, idle) = if id == ROOT { (threads, idle) } else { (0, 0) };
    let waits = (is_live && limits.auto_shed()).then(|| state.last_waits(id));
    let (expected_wait, patience) = waits.flatten().unwrap_or_default();
    [
        threads as u64,
        idle as u64,
        limit(limits.core_threads),
        limit(state.thread_limit(id)),
        running as u64,
        queued as u64,
        delayed as u64,
        reserved as u64,
        waiters as u64,
        limit(limits.queue_capacity),
        keys as u64,
        (bytes as u64).min(MOST_BYTES),
        max_bytes,
        patience.unwrap_or(0),
        expected_wait,
    ]
}

/// Where a group's numbers go, and what they were when they last did.
pub(super) struct Export {
    meters: Option<Arc<Meters>>,
    last: [u64; NUMBERS],
    /// The jobs from the intake that `last` includes.
    collected: u64,
}

impl Export {
    pub(super) fn to(meters: Option<Arc<Meters>>) -> Self {
        Self { meters, last: [0; NUMBERS], collected: 0 }
    }
}

/// The places of the numbers that a job in the intake adds to: queued and submitted.
const COUNTED_ON_ARRIVAL: [usize; 2] = [5, FIRST_COUNTER];

impl Meters {
    /// Its submitter exports such a job, since no step may come while every worker is stuck.
    pub(super) fn job_took_credit(&self) {
        self.add(&COUNTED_ON_ARRIVAL.map(|at| Change { at, old: 0, new: 1 }));
    }
}

impl Default for Export {
    fn default() -> Self {
        Self::to(None)
    }
}

/// One of a group's numbers, by its place, before and after a step.
#[derive(Clone, Copy, Default)]
struct Change {
    at: usize,
    old: u64,
    new: u64,
}

/// Some of the changes to one group.
#[derive(Default)]
struct Batch {
    meters: Option<Arc<Meters>>,
    len: usize,
    changes: [Change; CHANGES_AT_ONCE],
}

/// What a step has changed. Most steps fit in one batch, and then this allocates nothing.
#[derive(Default)]
pub(super) struct Differences {
    last: Batch,
    earlier: Vec<Batch>,
}

/// The differences that a step has made, to export after unlocking.
pub(super) fn collect(Locked { state, groups, .. }: &mut Locked) -> Differences {
    let (mut found, mut next) = (Differences::default(), Some(ROOT));
    while let Some(id) = next.take().or_else(|| state.take_touched()) {
        let Export { meters: Some(meters), last, collected } = &mut groups[id].export else {
            continue;
        };
        let exported = state.collected(id) - std::mem::replace(collected, state.collected(id));
        COUNTED_ON_ARRIVAL.into_iter().for_each(|at| last[at] += exported);
        let ledger = state.ledger(id);
        found.compare(meters, last, 0, &gauges(state, id));
        found.compare(
            meters,
            last,
            FIRST_COUNTER,
            &[ledger.submitted, ledger.thread_spawn_failures],
        );
        found.compare(meters, last, FIRST_OUTCOME, &ledger.outcomes);
    }
    found
}

impl Differences {
    #[inline(always)]
    fn compare<const N: usize>(
        &mut self,
        meters: &Arc<Meters>,
        last: &mut [u64; NUMBERS],
        first: usize,
        numbers: &[u64; N],
    ) {
        for (at, &new) in (first..).zip(numbers) {
            if last[at] != new {
                self.push(meters, at, &mut last[at], new);
            }
        }
    }

    #[inline(never)]
    fn push(&mut self, meters: &Arc<Meters>, at: usize, last: &mut u64, new: u64) {
        let has_room =
            |known: &Arc<Meters>| Arc::ptr_eq(known, meters) && self.last.len < CHANGES_AT_ONCE;
        if !self.last.meters.as_ref().is_some_and(has_room) {
            if self.last.meters.is_some() {
                self.earlier.push(std::mem::take(&mut self.last));
            }
            self.last.meters = Some(Arc::clone(meters));
        }
        self.last.changes[self.last.len] = Change { at, old: std::mem::replace(last, new), new };
        self.last.len += 1;
    }

    /// Tells the recorder, which is user code.
    #[inline]
    pub(super) fn export(&self) {
        for Batch { meters, len, changes } in self.earlier.iter().chain([&self.last]) {
            meters.as_ref().inspect(|meters| meters.add(&changes[..*len]));
        }
    }
}
