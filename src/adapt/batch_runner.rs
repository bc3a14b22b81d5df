//! The jobs that work through a batch. Each is a *runner*, with a deque of pieces that others steal from.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, mem, vec};

use crossbeam_deque::{Injector, Steal, Stealer, Worker};

use crate::base::clock::{NEVER, Tick};
use crate::base::contain::Contained;
use crate::base::sync::Mutex;
use crate::model::{Options, Outcome, Start};
use crate::runtime::Pool;
use crate::sched::Claim;
use crate::task::{CancellationToken, Job, JoinHandle, Work, withdraw};

/// A batch is cut into this many pieces: fine enough to balance uneven items, and few enough that
/// handling them costs nothing beside a large batch.
const PIECES: usize = 2048;

/// How long a runner runs before it looks for waiting jobs and for free threads.
const TIME_SLICE: Tick = 1_000_000;

/// The clock is read after every item, or after up to this many while they are quick.
const MAX_STRIDE: usize = 32;
const QUICK_STRIDE: Tick = 20_000;

/// The runner that finishes the last piece gives the results.
pub(super) type RunnerHandle<R> = JoinHandle<Option<Vec<R>>>;

/// A batch's runners, as its handle and the runners themselves see them.
pub(super) struct Runners<R> {
    unjoined: Mutex<Vec<RunnerHandle<R>>>,
    jobs: Mutex<Vec<Arc<dyn Job>>>,
    started: AtomicBool,
    stopped: AtomicBool,
    aborted: AtomicBool,
}

impl<R> Runners<R> {
    pub(super) fn new() -> Self {
        Self {
            unjoined: Mutex::new(Vec::new()),
            jobs: Mutex::default(),
            started: false.into(),
            stopped: false.into(),
            aborted: false.into(),
        }
    }

    /// Puts a runner within reach of `stop` before it is submitted: it may run, even to its end,
    /// before submitting returns.
    pub(super) fn announce(&self, runner: &RunnerHandle<R>) {
        self.jobs.lock().push(runner.job());
        self.withdraw_if_stopped(runner);
    }

    /// Has the batch wait for a runner that has been submitted.
    pub(super) fn enlist(&self, runner: RunnerHandle<R>) {
        // A stop may have searched the queue before the runner got there.
        self.withdraw_if_stopped(&runner);
        self.unjoined.lock().push(runner);
    }

    fn withdraw_if_stopped(&self, runner: &RunnerHandle<R>) {
        if self.stopped.load(Ordering::SeqCst) {
            runner.abort();
        }
    }

    pub(super) fn next_runner(&self) -> Option<RunnerHandle<R>> {
        self.unjoined.lock().pop()
    }

    pub(super) fn abort(&self) {
        self.aborted.store(true, Ordering::SeqCst);
        self.stop(Outcome::Aborted);
    }

    /// Ends every runner. Those in the queue leave it at once, counted as `outcome`.
    pub(super) fn stop(&self, outcome: Outcome) {
        self.stopped.store(true, Ordering::SeqCst);
        let jobs = mem::take(&mut *self.jobs.lock());
        jobs.iter().for_each(|job| withdraw(&**job, outcome));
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
    /// Runners that have started and will look for pieces again.
    runners: usize,
}

/// What a batch's runners share.
struct Task<T, F, R> {
    map: F,
    unclaimed: Injector<Piece<T, R>>,
    stealers: Mutex<Vec<Stealer<Piece<T, R>>>>,
    progress: Mutex<Progress<R>>,
    members: Arc<Runners<R>>,
    pool: Arc<Pool>,
    helper_options: Options,
}

pub(super) struct Runner<T, F, R> {
    task: Contained<Arc<Task<T, F, R>>>,
    /// The first runner cuts the items into pieces, so that the submitter's thread does not have to.
    uncut: Option<Vec<T>>,
    pieces: Worker<Piece<T, R>>,
    /// If it ends like this, items may be lost, and the batch has failed.
    responsible: bool,
}

impl<T, F, R> Runner<T, F, R>
where
    T: Send + 'static,
    F: Fn(T) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    pub(super) fn first(
        pool: &Arc<Pool>,
        options: &Options,
        members: &Arc<Runners<R>>,
        items: Vec<T>,
        map: F,
    ) -> Self {
        let task = Task {
            map,
            unclaimed: Injector::new(),
            stealers: Mutex::new(Vec::new()),
            progress: Mutex::new(Progress { results: Vec::new(), unfinished: 0, runners: 0 }),
            members: Arc::clone(members),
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
            runners: 1,
        };
        let mut items = items.into_iter();
        for position in 0..count {
            let items = Vec::from_iter(items.by_ref().take(size)).into_iter();
            self.task.unclaimed.push(Piece { position, items, results: Vec::new() });
        }
    }

    fn find_piece(&self) -> Option<Piece<T, R>> {
        let from_other_runners = || {
            self.task
                .stealers
                .lock()
                .iter()
                .map(|other| other.steal_batch_and_pop(&self.pieces))
                .collect()
        };
        let attempt =
            || self.task.unclaimed.steal_batch_and_pop(&self.pieces).or_else(from_other_runners);
        self.pieces.pop().or_else(|| {
            iter::repeat_with(attempt).find(|steal| !steal.is_retry()).and_then(Steal::success)
        })
    }

    /// The next piece, or `None` once this runner has signed off. Both under one lock, so that a runner
    /// which leaves its pieces to this one is not let down.
    fn find_piece_or_sign_off(&self) -> Option<Piece<T, R>> {
        self.find_piece().or_else(|| {
            let mut progress = self.task.progress.lock();
            let piece = self.find_piece();
            progress.runners -= usize::from(piece.is_none());
            piece
        })
    }

    /// Signs off with pieces left in the deque, if another runner is there to steal them.
    fn leave_to_others(&self) -> bool {
        let mut progress = self.task.progress.lock();
        let leaves = progress.runners > 1;
        progress.runners -= usize::from(leaves);
        leaves
    }

    /// Starts one more runner if there is a thread and a piece for it. That one does the same.
    fn recruit(&self) {
        let Task { pool, unclaimed, stealers, .. } = &**self.task;
        let has_work =
            !unclaimed.is_empty() || stealers.lock().iter().any(|runner| !runner.is_empty());
        if has_work && pool.read(|state, id| state.has_spare_thread(id)) {
            let helper = pool.package_work(Self::new(Arc::clone(&self.task), None));
            self.task.members.announce(&helper);
            pool.submit(&helper, &self.task.helper_options, Claim::SpareThread);
            self.task.members.enlist(helper);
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
        let (mut stride, mut last_look) = (1, task.pool.clock().now());
        let mut slice_ends = last_look + TIME_SLICE;
        let mut next = self.find_piece_or_sign_off();
        self.recruit();
        'pieces: while let Some(mut piece) = next {
            piece.results.reserve_exact(piece.items.len());
            while piece.items.len() > 0 {
                // A stopped runner ends below. In the queue, it would keep the batch from resolving.
                if last_look >= slice_ends && !token.is_cancelled() {
                    slice_ends = last_look + TIME_SLICE;
                    let (jobs_wait, callers_wait) = task
                        .pool
                        .read(|state, id| (state.is_contended(), state.levels(id).waiters > 0));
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
                let now = task.pool.clock().now();
                let quick = now.saturating_sub(mem::replace(&mut last_look, now)) < QUICK_STRIDE;
                stride = if quick { (stride * 2).min(MAX_STRIDE) } else { 1 };
            }
            // An item that saw the token may have returned early, with a result that is not to be trusted.
            if token.is_cancelled() {
                return ControlFlow::Break(None);
            }
            if let Some(results) = self.hand_in(piece) {
                task.members.stop(Outcome::Completed);
                return ControlFlow::Break(Some(results));
            }
            next = self.find_piece_or_sign_off();
        }
        self.responsible = false;
        ControlFlow::Break(None)
    }
}

impl<T, F, R> Work for Runner<T, F, R>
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
            self.task.members.started.store(true, Ordering::SeqCst);
            self.task.stealers.lock().push(self.pieces.stealer());
            self.task.progress.lock().runners += 1;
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

impl<T, F, R> Drop for Runner<T, F, R> {
    fn drop(&mut self) {
        if self.responsible {
            self.task.members.stop(Outcome::Aborted);
        }
    }
}
