//! What a group exports.
//!
//! Each step under the pool lock yields the difference that it made, which is applied after
//! unlocking. Differences add up in any order, so no gauge stays wrong after a race, pools that
//! share a name combine, and a terminated pool leaves every gauge at zero.

use std::sync::Arc;

use super::meters::{Change, SharedMeters};
use super::series::{FIRST_COUNTER, FIRST_OUTCOME, NUMBERS, UNBOUNDED};
use crate::base::clock::Tick;
use crate::model::{Levels, Name};
use crate::sched::{GroupId, Payload, Phase, ROOT, Run, State};

/// The most bytes that one group shows. A gauge is exact up to here, and sums have room above it.
const MOST_BYTES: u64 = 1 << f64::MANTISSA_DIGITS;

/// Enough for a usual step, and few enough to be cheap to move.
const CHANGES_AT_ONCE: usize = 5;

/// The group's gauges, in the order of [`GAUGES`](super::series::GAUGES).
#[inline(always)]
fn gauges<J: Payload, W>(state: &State<J, W>, id: GroupId) -> [u64; FIRST_COUNTER] {
    let levels = state.levels(id);
    let Levels { threads, idle, running, queued, delayed, reserved, waiters, bytes, .. } = levels;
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
    let (patience, expected_wait) = state.patience_and_wait(id);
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
        levels.keys as u64,
        levels.futures as u64,
        levels.suspended as u64,
        (bytes as u64).min(MOST_BYTES),
        max_bytes,
        patience.unwrap_or(0),
        expected_wait.unwrap_or(0),
    ]
}

/// The places of the numbers that a job in the intake adds to: queued and submitted.
const COUNTED_ON_ARRIVAL: [usize; 2] = [5, FIRST_COUNTER];

/// Where a group's numbers go. Nowhere, if the recorder panicked when it was asked.
#[derive(Clone)]
pub(crate) struct Meters(Option<Arc<SharedMeters>>);

impl Meters {
    pub(crate) fn register(pool: &Name) -> Self {
        Self(SharedMeters::register(pool))
    }

    pub(crate) fn export(&self) -> Export {
        Export { meters: self.clone(), last: [0; NUMBERS], collected: 0 }
    }

    /// Its submitter exports such a job, since no step may come while every worker is stuck.
    pub(crate) fn job_took_credit(&self) {
        if let Some(meters) = &self.0 {
            meters.add(&COUNTED_ON_ARRIVAL.map(|at| Change { at, old: 0, new: 1 }));
        }
    }

    pub(crate) fn job_ran(&self, run: &Run, ended: Tick) {
        if let Some(meters) = &self.0 {
            meters.job_ran(
                run.started.saturating_sub(run.record.since()),
                ended.saturating_sub(run.started),
            );
        }
    }

    pub(crate) fn job_slow(&self) {
        if let Some(meters) = &self.0 {
            meters.job_slow();
        }
    }
}

/// What a group's numbers were when they were last exported.
pub(crate) struct Export {
    meters: Meters,
    last: [u64; NUMBERS],
    /// The jobs from the intake that `last` includes.
    collected: u64,
}

/// Some of the changes to one group.
#[derive(Default)]
struct Batch {
    meters: Option<Arc<SharedMeters>>,
    len: usize,
    changes: [Change; CHANGES_AT_ONCE],
}

/// What a step has changed. Most steps fit in one batch, and then this allocates nothing.
#[derive(Default)]
pub(crate) struct Differences {
    last: Batch,
    earlier: Vec<Batch>,
}

impl Differences {
    /// Adds what has changed in a group, to export after unlocking.
    pub(crate) fn note<'a, J: Payload, W>(
        &mut self,
        state: &State<J, W>,
        id: GroupId,
        export: impl FnOnce() -> Option<&'a mut Export>,
    ) {
        let Some(Export { meters: Meters(Some(meters)), last, collected }) = export() else {
            return;
        };
        let ledger = state.ledger(id);
        let exported = ledger.collected - std::mem::replace(collected, ledger.collected);
        COUNTED_ON_ARRIVAL.into_iter().for_each(|at| last[at] += exported);
        self.compare(meters, last, 0, &gauges(state, id));
        self.compare(
            meters,
            last,
            FIRST_COUNTER,
            &[ledger.submitted, ledger.thread_spawn_failures],
        );
        self.compare(meters, last, FIRST_OUTCOME, &ledger.outcomes);
    }

    #[inline(always)]
    fn compare<const N: usize>(
        &mut self,
        meters: &Arc<SharedMeters>,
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
    fn push(&mut self, meters: &Arc<SharedMeters>, at: usize, last: &mut u64, new: u64) {
        let has_room = |known: &Arc<SharedMeters>| {
            Arc::ptr_eq(known, meters) && self.last.len < CHANGES_AT_ONCE
        };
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
    pub(crate) fn export(&self) {
        for Batch { meters, len, changes } in self.earlier.iter().chain([&self.last]) {
            meters.as_ref().inspect(|meters| meters.add(&changes[..*len]));
        }
    }
}
