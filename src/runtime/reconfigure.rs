//! Changing the limits of a live pool and its lanes.

use std::sync::atomic::Ordering::Relaxed;

use super::shared::{Locked, Machine};
use super::{Pool, RejectionHandler, Shared};
use crate::model::{BuildError, BuildErrorKind, Limits, Name, PolicyKind, cpu_count};
use crate::sched::{Credits, Indexes, Phase, ROOT};

/// With one CPU, a spinner only keeps the thread that it waits for from running.
pub(super) fn can_spin() -> bool {
    cfg!(offlane_loom) || cpu_count() > 1
}

pub(super) fn check_guarantees(name: &Name, total: u128, threads: usize) -> Result<(), BuildError> {
    if total <= threads as u128 {
        return Ok(());
    }
    let problem = format!(
        "the lanes' guaranteed_threads add up to {total}, above the pool's max_threads ({threads}); lower a guarantee or raise max_threads"
    );
    Err(BuildError::new(BuildErrorKind::Conflict, name, problem))
}

/// New settings for a pool or a lane.
pub(crate) struct Update<'a> {
    pub(crate) pool: &'a Pool,
    /// Makes the new limits from the old. It must run no user code.
    pub(crate) change: &'a dyn Fn(Limits) -> Limits,
    /// Without one, a custom policy keeps its handler.
    pub(crate) handler: Option<RejectionHandler>,
}

/// The limits of one update, before and after.
type Change = (Limits, Limits);

/// Makes all the updates in one step, or none. Each is for another group of one pool.
pub(crate) fn reconfigure(updates: &mut [Update<'_>]) -> Result<(), BuildError> {
    reconfigure_then(updates, || ())
}

/// [`reconfigure`], which calls `made` if it made the updates. That is called or dropped before any
/// user code runs, so it may own a lock.
pub(crate) fn reconfigure_then(
    updates: &mut [Update<'_>],
    made: impl FnOnce(),
) -> Result<(), BuildError> {
    let Some(shared) = updates.first().map(|first| &first.pool.shared) else { return Ok(()) };
    let one_at_a_time = shared.reconfiguring.lock();
    let changes = plan(updates)?;
    for (update, (_, new)) in updates.iter().zip(&changes) {
        while shared.locked.lock().state.prepare_for(update.pool.group, new) {}
    }
    let mut locked = shared.locked.lock();
    locked.state.set_time(shared.clock.now());
    shared.intake.collect(&mut locked.state, Credits::RecallAll);
    let unused = commit(&mut locked, updates, &changes);
    // The metrics recorder is user code, and hears of the step as it is unlocked.
    let effects = Shared::unlock_and(locked, || {
        drop(one_at_a_time);
        if unused.is_ok() { made() } else { drop(made) }
    });
    shared.apply(effects);
    drop(unused?);
    for (Update { pool, .. }, (old, new)) in updates.iter().zip(&changes) {
        let order = |of: &Limits| (of.max_running_per_key, of.aging_step);
        let mut next = (order(old) != order(new)).then_some(usize::MAX);
        while let Some(end) = next {
            next = shared.decide(|state| state.review_keys(pool.group, end));
        }
        pool.events.configured(Some(old), new);
    }
    Ok(())
}

/// Says whether [`reconfigure`] would accept the updates.
#[cfg(feature = "serde")]
pub(crate) fn check_updates(updates: &[Update<'_>]) -> Result<(), BuildError> {
    plan(updates).map(drop)
}

fn plan(updates: &[Update<'_>]) -> Result<Vec<Change>, BuildError> {
    let change = |Update { pool, change, .. }: &Update<'_>| {
        let old = pool.read(|state, id| *state.limits(id));
        let mut new = change(old);
        new.spin &= can_spin();
        new.validate(&pool.common.name).map(|()| (old, new))
    };
    let changes = updates.iter().map(change).collect::<Result<Vec<Change>, BuildError>>()?;
    let fit = |first: &Update<'_>| first.pool.read(|state, _| check_sum(state, updates, &changes));
    updates.first().map_or(Ok(()), fit).map(|()| changes)
}

fn check_sum(
    state: &Machine,
    updates: &[Update<'_>],
    changes: &[Change],
) -> Result<(), BuildError> {
    let (mut total, mut threads) = (state.guarantees(ROOT).0 as u128, state.thread_limit(ROOT));
    for (update, (_, new)) in updates.iter().zip(changes) {
        if state.phase(update.pool.group) < Phase::Tidying {
            total += new.guaranteed_threads as u128;
        }
        total -= state.guarantees(update.pool.group).1 as u128;
        threads = if update.pool.is_lane() { threads } else { new.max_threads };
    }
    check_guarantees(&updates[0].pool.common.name, total, threads)
}

/// Leaves the replaced handlers in `updates`, to be dropped outside the lock.
fn commit(
    locked: &mut Locked,
    updates: &mut [Update<'_>],
    changes: &[Change],
) -> Result<Vec<Indexes>, BuildError> {
    // A lane may have been added since the plan was made.
    let fits = check_sum(&locked.state, updates, changes);
    let mut unused = Vec::new();
    for (Update { pool, handler, .. }, (old, new)) in updates.iter_mut().zip(changes) {
        let limits = if fits.is_ok() { new } else { old };
        if fits.is_ok() && (handler.is_some() || new.policy != PolicyKind::Custom) {
            std::mem::swap(&mut locked.groups[pool.group].handler, handler);
        }
        pool.auto_shed.store(limits.auto_shed, Relaxed);
        unused.extend(locked.state.set_limits(pool.group, *limits));
    }
    locked.state.finish_step_for_all();
    fits.map(|()| unused)
}
