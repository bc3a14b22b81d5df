//! Changing the limits of a live pool and its lanes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Pool, RejectionHandler, Shared};
use crate::model::Limits;
use crate::sched::Credits;

/// New settings for a pool or a lane, complete and already checked.
pub(crate) struct Update {
    pub(crate) pool: Arc<Pool>,
    pub(crate) limits: Limits,
    /// `reconfigure` leaves the old handler here, to be dropped outside the locks.
    pub(crate) handler: Option<RejectionHandler>,
}

/// Makes all the updates in one step. Each is for another group of one pool.
///
/// The caller holds a lock that keeps other reconfigurations out. `unlock` is called once the step
/// is made, and before any user code runs.
pub(crate) fn reconfigure(updates: &mut [Update], unlock: impl FnOnce()) {
    let Some(shared) = updates.first().map(|first| Arc::clone(&first.pool.shared)) else {
        return unlock();
    };
    for Update { pool, limits, .. } in &*updates {
        while shared.locked.lock().state.prepare_for(pool.group, limits) {}
    }
    let mut unused_indexes = Vec::new();
    let mut reordered = Vec::new();
    let mut locked = shared.locked.lock();
    locked.state.set_time(shared.clock.now());
    shared.intake.collect(&mut locked.state, Credits::RecallAll);
    for Update { pool, limits, handler } in updates {
        let order = |of: &Limits| (of.max_running_per_key, of.aging_step);
        if order(locked.state.limits(pool.group)) != order(limits) {
            reordered.push(pool.group);
        }
        std::mem::swap(&mut locked.groups[pool.group].handler, handler);
        pool.auto_shed.store(limits.auto_shed(), Relaxed);
        unused_indexes.extend(locked.state.set_limits(pool.group, *limits));
    }
    locked.state.finish_step_for_all();
    // The metrics recorder is user code, and hears of the step as it is unlocked.
    let effects = Shared::unlock_and(locked, unlock);
    shared.apply(effects);
    drop(unused_indexes);
    for group in reordered {
        let mut next = Some(usize::MAX);
        while let Some(end) = next {
            next = shared.decide(|state| state.review_keys(group, end));
        }
    }
}
