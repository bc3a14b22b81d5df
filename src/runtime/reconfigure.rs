//! Giving a live pool and its lanes new limits, which the caller has validated.

use std::mem;
use std::sync::Arc;

use super::shared::Locked;
use super::{Pool, RejectionHandler};
use crate::model::Limits;
use crate::sched::{Credits, ROOT, STEP_LIMIT};

/// New settings for a pool or a lane.
pub(crate) struct Update {
    pub(crate) pool: Arc<Pool>,
    pub(crate) limits: Limits,
    /// Afterwards it holds the handler that it replaced, to be dropped outside the lock.
    pub(crate) handler: Option<RejectionHandler>,
}

/// Makes all the updates in one step. Each is for another group of one pool. `release` is called
/// after that step and before any user code, so it may own a lock.
pub(crate) fn reconfigure(updates: &mut [Update], release: impl FnOnce()) {
    let Some(shared) = updates.first().map(|first| Arc::clone(&first.pool.shared)) else {
        return release();
    };
    let mut resized = None;
    let update_all = |Locked { state, groups, .. }: &mut Locked| {
        let update = |Update { pool, limits, handler }: &mut Update| {
            if !pool.is_lane() && state.thread_limit(ROOT) != limits.max_threads {
                resized = Some(Arc::clone(pool));
            }
            mem::swap(&mut groups.get_mut(&pool.group)?.handler, handler);
            state.set_limits(pool.group, *limits)
        };
        Vec::from_iter(updates.iter_mut().filter_map(update))
    };
    let now = shared.clock.now();
    let (unused, effects) =
        shared.run_step(shared.lock(), (now, Credits::RecallAll), update_all, release);
    shared.apply(effects);
    drop(unused);
    // Each lane's own limit, in its stats and gauges, follows the pool's.
    for lanes in resized.map_or_else(Vec::new, |pool| pool.family())[..].chunks(STEP_LIMIT) {
        shared.decide(|state| lanes.iter().for_each(|lane| state.touch(lane.group)));
    }
}
