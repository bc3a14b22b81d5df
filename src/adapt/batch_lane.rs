//! The jobs that work through a batch. Each is a *lane*, with a deque of pieces that others steal from.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, mem, vec};

use crossbeam_deque::{Injector, Steal, Stealer, Worker};

use crate::clock::{NEVER, Tick};
use crate::contain::Contained;
use crate::job::{Job, Options, Start, Work, withdraw};
use crate::observe::Fate;
use crate::pool::Shared;
use crate::pool::state::Claim;
use crate::sync::Mutex;
use crate::{CancellationToken, JoinHandle};

/// A batch is cut into this many pieces: fine enough to balance uneven items, and few enough that
/// handling them costs nothing beside a large batch.
const PIECES: usize = 2048;

/// How long a lane runs before it looks for waiting jobs and for free threads.
const TIME_SLICE: Tick = 1_000_000;

/// The clock is read after every item, or after up to this many while they are quick.
const MAX_STRIDE: usize = 32;
const QUICK_STRIDE: Tick = 20_000;

/// The lane that finishes the last piece gives the results.
pub(super) type LaneHandle<R> = JoinHandle<Option<Vec<R>>>;

/// A batch's lanes, as its handle and the lanes themselves see them.
pub(super) struct Crew<R> {
    unjoined: Mutex<Vec<LaneHandle<R>>>,
    jobs: Mutex<Vec<Arc<dyn Job>>>,
    started: AtomicBool,
    stopped: AtomicBool,
    aborted: AtomicBool,
}

impl<R> Crew<R> {
    pub(super) fn new() -> Self {
        Self {
            unjoined: Mutex::new(Vec::new()),
            jobs: Mutex::default(),
            started: false.into(),
            stopped: false.into(),
            aborted: false.into(),
        }
    }

    /// Puts a lane within reach of `stop` before it is submitted: it may run, even to its end,
    /// before submitting returns.
    pub(super) fn announce(&self, lane: &LaneHandle<R>) {
        self.jobs.lock().push(lane.job());
        self.withdraw_if_stopped(lane);
    }

    /// Has the batch wait for a lane that has been submitted.
    pub(super) fn enlist(&self, lane: LaneHandle<R>) {
        // A stop may have searched the queue before the lane got there.
        self.withdraw_if_stopped(&lane);
        self.unjoined.lock().push(lane);
    }

    fn withdraw_if_stopped(&self, lane: &LaneHandle<R>) {
        if self.stopped.load(Ordering::SeqCst) {
            lane.abort();
        }
    }

    pub(super) fn next_lane(&self) -> Option<LaneHandle<R>> {
        self.unjoined.lock().pop()
    }

    pub(super) fn abort(&self) {
        self.aborted.store(true, Ordering::SeqCst);
        self.stop(Fate::Aborted);
    }

    /// Ends every lane. Those in the queue leave it at once, counted as `fate`.
    pub(super) fn stop(&self, fate: Fate) {
        self.stopped.store(true, Ordering::SeqCst);
        let jobs = mem::take(&mut *self.jobs.lock());
        jobs.iter().for_each(|job| withdraw(&**job, fate));
    }

    pub(super) fn was_aborted(&self) -> bool {
        self.aborted.load(Ordering::SeqCst)
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.load(Ordering::SeqCst)
    }
}

struct Piece<T, R> {
    position: usize,
    items: vec::IntoIter<T>,
    results: Vec<R>,
}

struct Progress<R> {
    /// By piece.
    results: Vec<Vec<R>>,
    unfinished: usize,
    /// Lanes that have started and will look for pieces again.
    lanes: usize,
}

/// What a batch's lanes share.
struct Task<T, F, R> {
    map: F,
    unclaimed: Injector<Piece<T, R>>,
    stealers: Mutex<Vec<Stealer<Piece<T, R>>>>,
    progress: Mutex<Progress<R>>,
    crew: Arc<Crew<R>>,
    pool: Arc<Shared>,
    helper_options: Options,
}

pub(super) struct Lane<T, F, R> {
    task: Contained<Arc<Task<T, F, R>>>,
    /// The first lane cuts the items into pieces, so that the submitter's thread does not have to.
    uncut: Option<Vec<T>>,
    pieces: Worker<Piece<T, R>>,
    /// If it ends like this, items may be lost, and the batch has failed.
    responsible: bool,
}

impl<T, F, R> Lane<T, F, R>
where
    T: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    pub(super) fn first(
        pool: &Arc<Shared>,
        options: &Options,
        crew: &Arc<Crew<R>>,
        items: Vec<T>,
        map: F,
    ) -> Self {
        let task = Task {
            map,
            unclaimed: Injector::new(),
            stealers: Mutex::new(Vec::new()),
            progress: Mutex::new(Progress { results: Vec::new(), unfinished: 0, lanes: 0 }),
            crew: Arc::clone(crew),
            pool: Arc::clone(pool),
            helper_options: Options { start: Start::Now, max_wait: Some(NEVER), ..options.clone() },
        };
        Self::new(Arc::new(task), Some(items))
    }

    fn new(task: Arc<Task<T, F, R>>, uncut: Option<Vec<T>>) -> Self {
        Self { task: Contained::new(task), uncut, pieces: Worker::new_lifo(), responsible: false }
    }

    fn cut(&self, items: Vec<T>) {
        let size = items.len().div_ceil(PIECES).max(1);
        // An empty batch is one empty piece.
        let count = items.len().div_ceil(size).max(1);
        *self.task.progress.lock() = Progress {
            results: iter::repeat_with(Vec::new).take(count).collect(),
            unfinished: count,
            lanes: 1,
        };
        let mut items = items.into_iter();
        for position in 0..count {
            let items = Vec::from_iter(items.by_ref().take(size)).into_iter();
            self.task.unclaimed.push(Piece { position, items, results: Vec::new() });
        }
    }

    fn find_piece(&self) -> Option<Piece<T, R>> {
        let from_other_lanes = || {
            self.task
                .stealers
                .lock()
                .iter()
                .map(|other| other.steal_batch_and_pop(&self.pieces))
                .collect()
        };
        let attempt =
            || self.task.unclaimed.steal_batch_and_pop(&self.pieces).or_else(from_other_lanes);
        self.pieces.pop().or_else(|| {
            iter::repeat_with(attempt).find(|steal| !steal.is_retry()).and_then(Steal::success)
        })
    }

    /// The next piece, or `None` once this lane has signed off. Both under one lock, so that a lane
    /// which leaves its pieces to this one is not let down.
    fn find_piece_or_sign_off(&self) -> Option<Piece<T, R>> {
        self.find_piece().or_else(|| {
            let mut progress = self.task.progress.lock();
            let piece = self.find_piece();
            progress.lanes -= usize::from(piece.is_none());
            piece
        })
    }

    /// Signs off with pieces left in the deque, if another lane is there to steal them.
    fn leave_to_others(&self) -> bool {
        let mut progress = self.task.progress.lock();
        let leaves = progress.lanes > 1;
        progress.lanes -= usize::from(leaves);
        leaves
    }

    /// Starts one more lane if there is a thread and a piece for it. That one does the same.
    fn recruit(&self) {
        let Task { pool, unclaimed, stealers, .. } = &**self.task;
        let has_work = !unclaimed.is_empty() || stealers.lock().iter().any(|lane| !lane.is_empty());
        if has_work && pool.read(|state| state.has_spare_thread()) {
            let helper = pool.package_work(Self::new(Arc::clone(&self.task), None));
            self.task.crew.announce(&helper);
            match pool.admit(
                helper.job(),
                helper.header(),
                &self.task.helper_options,
                Claim::SpareThread,
            ) {
                Ok(()) => self.task.crew.enlist(helper),
                Err(refused) => helper.job().discard(refused.cause),
            }
        }
    }

    /// Returns all results if that was the last piece.
    fn hand_in(&self, piece: Piece<T, R>) -> Option<Vec<R>> {
        let mut progress = self.task.progress.lock();
        progress.results[piece.position] = piece.results;
        progress.unfinished -= 1;
        let parts = (progress.unfinished == 0).then(|| mem::take(&mut progress.results))?;
        drop(progress);
        let mut results = Vec::with_capacity(parts.iter().map(Vec::len).sum());
        parts.into_iter().for_each(|part| results.extend(part));
        Some(results)
    }

    /// Works until there is nothing left to take, the batch is stopped, or another job needs the thread.
    fn work(&mut self) -> ControlFlow<Option<Vec<R>>> {
        let (task, token) = (&**self.task, CancellationToken::current());
        let (mut stride, mut last_look) = (1, task.pool.clock.now());
        let mut slice_ends = last_look + TIME_SLICE;
        let mut next = self.find_piece_or_sign_off();
        self.recruit();
        'pieces: while let Some(mut piece) = next {
            piece.results.reserve_exact(piece.items.len());
            while piece.items.len() > 0 {
                // A stopped lane ends below. In the queue, it would keep the batch from resolving.
                if last_look >= slice_ends && !token.is_cancelled() {
                    slice_ends = last_look + TIME_SLICE;
                    let (jobs_wait, callers_wait) =
                        task.pool.read(|state| (state.is_contended(), state.levels().waiters > 0));
                    if jobs_wait || callers_wait {
                        self.pieces.push(piece);
                        if self.leave_to_others() {
                            break 'pieces;
                        }
                        if jobs_wait {
                            return ControlFlow::Continue(());
                        }
                        next = self.find_piece_or_sign_off();
                        continue 'pieces;
                    }
                    self.recruit();
                }
                for item in piece.items.by_ref().take(stride) {
                    if token.is_cancelled() {
                        return ControlFlow::Break(None);
                    }
                    piece.results.push((task.map)(item));
                }
                let now = task.pool.clock.now();
                let quick = now.saturating_sub(mem::replace(&mut last_look, now)) < QUICK_STRIDE;
                stride = if quick { (stride * 2).min(MAX_STRIDE) } else { 1 };
            }
            // An item that saw the token may have returned early, with a result that is not to be trusted.
            if token.is_cancelled() {
                return ControlFlow::Break(None);
            }
            if let Some(results) = self.hand_in(piece) {
                task.crew.stop(Fate::Completed);
                return ControlFlow::Break(Some(results));
            }
            next = self.find_piece_or_sign_off();
        }
        self.responsible = false;
        ControlFlow::Break(None)
    }
}

impl<T, F, R> Work for Lane<T, F, R>
where
    T: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    type Output = Option<Vec<R>>;
    type Stored = Option<Vec<R>>;
    const CAN_YIELD: bool = true;

    fn call(mut self) -> ControlFlow<Self::Stored, Self> {
        if !mem::replace(&mut self.responsible, true) {
            self.task.crew.started.store(true, Ordering::SeqCst);
            self.task.stealers.lock().push(self.pieces.stealer());
            self.task.progress.lock().lanes += 1;
        }
        if let Some(items) = self.uncut.take() {
            self.cut(items);
        }
        self.work().map_continue(|()| self)
    }

    fn unpack(stored: Self::Stored) -> Self::Output {
        stored
    }
}

impl<T, F, R> Drop for Lane<T, F, R> {
    fn drop(&mut self) {
        if self.responsible {
            self.task.crew.stop(Fate::Aborted);
        }
    }
}
