//! The jobs that work through a batch. Each is a *runner*.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::items::Items;
use super::members::{End, Members};
use crate::api::JobBuilder;
use crate::base::clock::{NEVER, Tick};
use crate::base::contain::Contained;
use crate::base::sync::Mutex;
use crate::model::{Admission, Options, Start};
use crate::runtime::Pool;
use crate::sched::{Advice, Siblings};
use crate::task::{CancellationToken, Progress, Work};

/// How long a runner runs before it looks for waiting jobs and for free threads.
const TIME_SLICE: Tick = 1_000_000;

/// The longest that a batch goes without offering a helper, after helpers have failed to start.
const MAX_RECRUIT_PAUSE: Tick = 1_000_000_000;

/// The clock is read after every item, or after up to this many while they are quick.
const MAX_STRIDE: usize = 32;
const QUICK_STRIDE: Tick = 20_000;

struct Status<T, R> {
    items: Items<T, R>,
    /// Runners that have started and will look for items again.
    runners: usize,
    /// The part of `runners` that has yielded.
    queued: usize,
    /// How often one has.
    yields: u64,
    /// Doubles with each helper that is offered, and is zero again when one starts.
    recruit_pause: Tick,
    recruit_at: Tick,
}

impl<T, R> Status<T, R> {
    fn new(items: Vec<T>) -> Self {
        let items = Items::new(items);
        Self { items, runners: 0, queued: 0, yields: 0, recruit_pause: 0, recruit_at: 0 }
    }

    /// A yes counts as an offer. One of the unstarted items is for the runner that asks.
    fn may_offer_helper(&mut self, now: Tick) -> bool {
        let may = now >= self.recruit_at && self.items.unstarted() > 1;
        if may {
            self.recruit_pause = (self.recruit_pause * 2).clamp(TIME_SLICE, MAX_RECRUIT_PAUSE);
            self.recruit_at = now + self.recruit_pause;
        }
        may
    }

    fn sign_on(&mut self) {
        self.runners += 1;
        self.recruit_pause = 0;
        self.recruit_at = 0;
    }
}

/// What a batch's runners share.
struct Task<T, F, R> {
    map: F,
    status: Mutex<Status<T, R>>,
    members: Arc<Members<R>>,
    pool: Arc<Pool>,
    helper_options: Options,
}

pub(super) struct Runner<T, F, R> {
    task: Contained<Arc<Task<T, F, R>>>,
    /// The first runner holds the batch's declared bytes, if any, so it stays while items are left.
    holds_bytes: bool,
    /// If it ends like this, items may be lost, and the batch has failed.
    responsible: bool,
}

impl<T: Send + 'static, F: Fn(T) -> R + Send + Sync + 'static, R: Send + 'static> Runner<T, F, R> {
    pub(super) fn first(
        job: &JobBuilder<'_>,
        members: Arc<Members<R>>,
        items: Vec<T>,
        map: F,
    ) -> Self {
        let status = Mutex::new(Status::new(items));
        let pool = Arc::clone(job.pool.pool());
        let helper_options = Options {
            start: Start::NOW,
            admission: Admission::SpareThread,
            max_wait: Some(NEVER),
            bytes: 0,
            ..job.options.clone()
        };
        let task = Arc::new(Task { map, status, members, pool, helper_options });
        Self::new(task, job.options.bytes > 0)
    }

    fn new(task: Arc<Task<T, F, R>>, holds_bytes: bool) -> Self {
        Self { task: Contained::new(task), holds_bytes, responsible: false }
    }

    /// Asks `pool` what to do with this thread. If another is free and there is an item for it, starts
    /// one more runner, which does the same.
    fn look_around(&self, pool: &Arc<Pool>) -> Advice {
        let Task { status, members, helper_options: options, .. } = &**self.task;
        let (queued, yields) = {
            let status = status.lock();
            (status.queued, status.yields)
        };
        let siblings = Siblings { priority: options.priority, key: options.key, queued };
        let advice = pool.read(|state, id| state.advise(id, siblings));
        // A runner that has yielded meanwhile would pass for another job.
        if status.lock().yields != yields {
            return Advice::GoOn;
        }
        if advice == Advice::Grow && status.lock().may_offer_helper(self.task.pool.clock().now()) {
            let mut options = options.clone();
            if !Arc::ptr_eq(pool, &self.task.pool) {
                options.origin.label =
                    options.origin.label().map(|label| pool.labels.intern(label));
            }
            let helper = pool.package_work(&options, Self::new(Arc::clone(&self.task), false));
            members.announce(&helper);
            pool.submit(&helper, &options);
            members.enlist(helper);
        }
        advice
    }

    /// Works until there is nothing left to take, the batch is stopped, or another job needs the thread.
    fn work(&mut self) -> ControlFlow<Option<Vec<R>>> {
        let task = &**self.task;
        let token = CancellationToken::current();
        let moved_to = task.pool.moved_to();
        let pool = moved_to.as_ref().unwrap_or(&task.pool);
        let mut share = task.status.lock().items.take_share();
        let mut stride = 1;
        let mut last_look = task.pool.clock().now();
        let mut slice_ends = last_look + TIME_SLICE;
        self.look_around(pool);
        loop {
            // An item that saw the token may have returned early, so its result is not handed in.
            // Nor does a stopped runner yield: in the queue it would keep the batch from resolving.
            if token.is_cancelled() {
                return ControlFlow::Break(None);
            }
            if share.is_empty() {
                let mut status = task.status.lock();
                status.items.hand_in(&mut share);
                if let Some(results) = status.items.take_results() {
                    drop(status);
                    task.members.end(End::Finished);
                    return ControlFlow::Break(Some(results.in_order()));
                }
                if !status.items.refill(&share) {
                    status.items.return_share(share);
                    status.runners -= 1;
                    break;
                }
            }
            if last_look >= slice_ends {
                slice_ends = last_look + TIME_SLICE;
                let advice = self.look_around(pool);
                let mut status = task.status.lock();
                match advice {
                    // Its items were stolen meanwhile, so it may hold the batch's last results.
                    _ if share.is_empty() => continue,
                    Advice::Shrink { .. } if status.runners > 1 && !self.holds_bytes => {
                        status.items.return_share(share);
                        status.runners -= 1;
                        break;
                    }
                    Advice::Shrink { has_place: true } | Advice::TakeTurns => {
                        status.items.return_share(share);
                        status.queued += 1;
                        status.yields += 1;
                        return ControlFlow::Continue(());
                    }
                    _ => {}
                }
            }
            for _ in 0..stride {
                if token.is_cancelled() || !share.map_next(&task.map) {
                    break;
                }
            }
            let now = task.pool.clock().now();
            let is_quick = now.saturating_sub(last_look) < QUICK_STRIDE;
            stride = if is_quick { (stride * 2).min(MAX_STRIDE) } else { 1 };
            last_look = now;
        }
        self.responsible = false;
        ControlFlow::Break(None)
    }
}

impl<T: Send + 'static, F: Fn(T) -> R + Send + Sync + 'static, R: Send + 'static> Work
    for Runner<T, F, R>
{
    type Output = Option<Vec<R>>;
    type Stored = Option<Vec<R>>;
    const CAN_YIELD: bool = true;

    fn call(mut self) -> Progress<Self::Stored, Self> {
        if mem::replace(&mut self.responsible, true) {
            self.task.status.lock().queued -= 1;
        } else {
            self.task.members.note_start();
            self.task.status.lock().sign_on();
        }
        match self.work() {
            ControlFlow::Break(results) => Progress::Done(results),
            ControlFlow::Continue(()) => Progress::Yield(self),
        }
    }

    fn unpack(stored: Self::Stored) -> Self::Output {
        stored
    }
}

impl<T, F, R> Drop for Runner<T, F, R> {
    fn drop(&mut self) {
        if self.responsible {
            self.task.members.end(End::Stopped);
        }
    }
}
