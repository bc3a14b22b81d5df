//! The jobs that work through a batch. Each is a *runner*, and takes one piece at a time.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::{iter, mem, vec};

use super::batch_members::{End, Members};
use crate::api::JobBuilder;
use crate::base::clock::{NEVER, Tick};
use crate::base::contain::Contained;
use crate::base::sync::Mutex;
use crate::model::{Options, Start};
use crate::runtime::Pool;
use crate::sched::{Advice, Claim, Team};
use crate::task::{CancellationToken, Work};

/// A batch is cut into this many pieces: fine enough to balance uneven items, and few enough that
/// handling them costs nothing beside a large batch.
const PIECES: usize = 2048;

/// How long a runner runs before it looks for waiting jobs and for free threads.
const TIME_SLICE: Tick = 1_000_000;

/// The longest that a batch goes without offering a helper, after helpers have failed to start.
const MAX_RECRUIT_PAUSE: Tick = 1_000_000_000;

/// The clock is read after every item, or after up to this many while they are quick.
const MAX_STRIDE: usize = 32;
const QUICK_STRIDE: Tick = 20_000;

struct Piece<T, R> {
    position: usize,
    items: vec::IntoIter<T>,
    results: Vec<R>,
}

struct Progress<T, R> {
    /// The next is last.
    unclaimed: Vec<Piece<T, R>>,
    /// By piece.
    results: Vec<Vec<R>>,
    unfinished: usize,
    /// Runners that have started and will look for pieces again.
    runners: usize,
    /// The part of `runners` that has yielded.
    queued: usize,
    /// How often one has.
    yields: u64,
    /// Doubles with each helper that is offered, and is zero again when one starts.
    recruit_pause: Tick,
    recruit_at: Tick,
}

impl<T, R> Progress<T, R> {
    fn new(items: Vec<T>) -> Self {
        let size = items.len().div_ceil(PIECES).max(1);
        // An empty batch is one empty piece.
        let (count, mut items) = (items.len().div_ceil(size).max(1), items.into_iter());
        let mut unclaimed = Vec::from_iter((0..count).map(|position| {
            let items = Vec::from_iter(items.by_ref().take(size)).into_iter();
            Piece { position, items, results: Vec::new() }
        }));
        unclaimed.reverse();
        let results = iter::repeat_with(Vec::new).take(count).collect();
        Self {
            unclaimed,
            results,
            unfinished: count,
            runners: 0,
            queued: 0,
            yields: 0,
            recruit_pause: 0,
            recruit_at: 0,
        }
    }

    /// The next piece. A runner that gets none has signed off.
    fn claim(&mut self) -> Option<Piece<T, R>> {
        self.runners -= usize::from(self.unclaimed.is_empty());
        self.unclaimed.pop()
    }

    /// A yes counts as an offer.
    fn may_offer_helper(&mut self, now: Tick) -> bool {
        let may = !self.unclaimed.is_empty() && now >= self.recruit_at;
        if may {
            self.recruit_pause = (self.recruit_pause * 2).clamp(TIME_SLICE, MAX_RECRUIT_PAUSE);
            self.recruit_at = now + self.recruit_pause;
        }
        may
    }

    fn sign_on(&mut self) {
        (self.runners, self.recruit_pause, self.recruit_at) = (self.runners + 1, 0, 0);
    }
}

/// What a batch's runners share.
struct Task<T, F, R> {
    map: F,
    progress: Mutex<Progress<T, R>>,
    members: Arc<Members<R>>,
    pool: Arc<Pool>,
    helper_options: Options,
}

pub(super) struct Runner<T, F, R> {
    task: Contained<Arc<Task<T, F, R>>>,
    /// The first runner cuts the items into pieces, so that the submitter's thread does not have to.
    uncut: Option<Vec<T>>,
    /// The first runner holds the batch's declared bytes, if any, so it stays while pieces are left.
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
        let (progress, pool) = (Mutex::new(Progress::new(Vec::new())), Arc::clone(job.pool.pool()));
        let helper_options =
            Options { start: Start::Now, max_wait: Some(NEVER), bytes: 0, ..job.options.clone() };
        let mut first = Self::new(Arc::new(Task { map, progress, members, pool, helper_options }));
        (first.uncut, first.holds_bytes) = (Some(items), job.options.bytes > 0);
        first
    }

    fn new(task: Arc<Task<T, F, R>>) -> Self {
        Self { task: Contained::new(task), uncut: None, holds_bytes: false, responsible: false }
    }

    /// Asks `pool` what to do with this thread. If another is free and there is a piece for it, starts
    /// one more runner, which does the same.
    fn look_around(&self, pool: &Arc<Pool>) -> Advice {
        let Task { progress, members, helper_options: options, .. } = &**self.task;
        let (queued, yields) = {
            let progress = progress.lock();
            (progress.queued, progress.yields)
        };
        let team = Team { priority: options.priority, key: options.key, queued };
        let now = pool.clock().now();
        let advice = pool.read(|state, id| state.advise(id, team, now));
        // A runner that has yielded meanwhile would pass for a rival.
        if progress.lock().yields != yields {
            return Advice::GoOn;
        }
        if advice == Advice::Grow && progress.lock().may_offer_helper(self.task.pool.clock().now())
        {
            let mut options = options.clone();
            if !Arc::ptr_eq(pool, &self.task.pool) {
                options.origin.label =
                    options.origin.label().map(|label| pool.labels.intern(label));
            }
            let helper = pool.package_work(&options, Self::new(Arc::clone(&self.task)));
            members.announce(&helper);
            pool.submit(&helper, &options, Claim::SpareThread);
            members.enlist(helper);
        }
        advice
    }

    /// Works until there is nothing left to take, the batch is stopped, or another job needs the thread.
    fn work(&mut self) -> ControlFlow<Option<Vec<R>>> {
        let (task, token) = (&**self.task, CancellationToken::current());
        let (mut stride, mut last_look) = (1, task.pool.clock().now());
        let mut slice_ends = last_look + TIME_SLICE;
        let mut next = task.progress.lock().claim();
        let moved_to = task.pool.moved_to();
        let pool = moved_to.as_ref().unwrap_or(&task.pool);
        self.look_around(pool);
        'pieces: while let Some(mut piece) = next {
            piece.results.reserve_exact(piece.items.len());
            while piece.items.len() > 0 {
                // A stopped runner ends below. In the queue, it would keep the batch from resolving.
                if last_look >= slice_ends && !token.is_cancelled() {
                    slice_ends = last_look + TIME_SLICE;
                    let advice = self.look_around(pool);
                    let mut progress = task.progress.lock();
                    let may_end = progress.runners > 1 && !self.holds_bytes;
                    match advice {
                        Advice::Shrink { .. } if may_end => {
                            progress.unclaimed.push(piece);
                            progress.runners -= 1;
                            break 'pieces;
                        }
                        Advice::Shrink { has_place: true } | Advice::TakeTurns => {
                            progress.unclaimed.push(piece);
                            progress.queued += 1;
                            progress.yields += 1;
                            return ControlFlow::Continue(());
                        }
                        _ => {}
                    }
                }
                for item in piece.items.by_ref().take(stride) {
                    if token.is_cancelled() {
                        return ControlFlow::Break(None);
                    }
                    piece.results.push((task.map)(item));
                }
                let now = task.pool.clock().now();
                let quick = now.saturating_sub(mem::replace(&mut last_look, now)) < QUICK_STRIDE;
                stride = if quick { (stride * 2).min(MAX_STRIDE) } else { 1 };
            }
            // An item that saw the token may have returned early, with a result that is not to be trusted.
            if token.is_cancelled() {
                return ControlFlow::Break(None);
            }
            let mut progress = task.progress.lock();
            progress.results[piece.position] = piece.results;
            progress.unfinished -= 1;
            if progress.unfinished == 0 {
                let parts = mem::take(&mut progress.results);
                drop(progress);
                task.members.end(End::Finished);
                let mut results = Vec::with_capacity(parts.iter().map(Vec::len).sum());
                parts.into_iter().for_each(|part| results.extend(part));
                return ControlFlow::Break(Some(results));
            }
            next = progress.claim();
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

    fn call(mut self) -> ControlFlow<Self::Stored, Self> {
        if let Some(items) = self.uncut.take() {
            self.task.members.note_start();
            *self.task.progress.lock() = Progress::new(items);
        }
        if mem::replace(&mut self.responsible, true) {
            self.task.progress.lock().queued -= 1;
        } else {
            self.task.progress.lock().sign_on();
        }
        self.work().map_continue(|()| self)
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
