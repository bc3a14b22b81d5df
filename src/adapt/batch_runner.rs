//! The jobs that work through a batch. Each is a *runner*, and takes one piece at a time.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, mem, vec};

use crate::api::JobBuilder;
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
        let (unjoined, jobs, started, stopped, aborted) = Default::default();
        Self { unjoined, jobs, started, stopped, aborted }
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

struct Progress<T, R> {
    /// The next is last.
    unclaimed: Vec<Piece<T, R>>,
    /// By piece.
    results: Vec<Vec<R>>,
    unfinished: usize,
    /// Runners that have started and will look for pieces again.
    runners: usize,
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
        Self { unclaimed, results, unfinished: count, runners: 0 }
    }

    /// The next piece. A runner that gets none has signed off.
    fn claim(&mut self) -> Option<Piece<T, R>> {
        self.runners -= usize::from(self.unclaimed.is_empty());
        self.unclaimed.pop()
    }
}

/// What a batch's runners share.
struct Task<T, F, R> {
    map: F,
    progress: Mutex<Progress<T, R>>,
    members: Arc<Runners<R>>,
    pool: Arc<Pool>,
    helper_options: Options,
}

pub(super) struct Runner<T, F, R> {
    task: Contained<Arc<Task<T, F, R>>>,
    /// The first runner cuts the items into pieces, so that the submitter's thread does not have to.
    uncut: Option<Vec<T>>,
    /// If it ends like this, items may be lost, and the batch has failed.
    responsible: bool,
}

impl<T: Send + 'static, F: Fn(T) -> R + Send + Sync + 'static, R: Send + 'static> Runner<T, F, R> {
    pub(super) fn first(
        job: &JobBuilder<'_>,
        members: Arc<Runners<R>>,
        items: Vec<T>,
        map: F,
    ) -> Self {
        let (progress, pool) = (Mutex::new(Progress::new(Vec::new())), Arc::clone(job.pool.pool()));
        let helper_options =
            Options { start: Start::Now, max_wait: Some(NEVER), ..job.options.clone() };
        Self::new(Arc::new(Task { map, progress, members, pool, helper_options }), Some(items))
    }

    fn new(task: Arc<Task<T, F, R>>, uncut: Option<Vec<T>>) -> Self {
        Self { task: Contained::new(task), uncut, responsible: false }
    }

    /// Starts one more runner if there is a thread and a piece for it. That one does the same.
    fn recruit(&self) {
        let Task { pool, progress, members, helper_options, .. } = &**self.task;
        let has_work = !progress.lock().unclaimed.is_empty();
        if has_work && pool.read(|state, id| state.has_spare_thread(id)) {
            let helper = pool.package_work(
                helper_options.origin.clone(),
                Self::new(Arc::clone(&self.task), None),
            );
            members.announce(&helper);
            pool.submit(&helper, helper_options, Claim::SpareThread);
            members.enlist(helper);
        }
    }

    /// Works until there is nothing left to take, the batch is stopped, or another job needs the thread.
    fn work(&mut self) -> ControlFlow<Option<Vec<R>>> {
        let (task, token) = (&**self.task, CancellationToken::current());
        let (mut stride, mut last_look) = (1, task.pool.clock().now());
        let mut slice_ends = last_look + TIME_SLICE;
        let mut next = task.progress.lock().claim();
        self.recruit();
        'pieces: while let Some(mut piece) = next {
            piece.results.reserve_exact(piece.items.len());
            while piece.items.len() > 0 {
                // A stopped runner ends below. In the queue, it would keep the batch from resolving.
                if last_look >= slice_ends && !token.is_cancelled() {
                    slice_ends = last_look + TIME_SLICE;
                    let (jobs_wait, waiters) = task
                        .pool
                        .read(|state, id| (state.is_contended(), state.levels(id).waiters));
                    let mut progress = task.progress.lock();
                    if jobs_wait || (waiters > 0 && progress.runners > 1) {
                        progress.unclaimed.push(piece);
                        if progress.runners == 1 {
                            return ControlFlow::Continue(());
                        }
                        progress.runners -= 1;
                        break 'pieces;
                    }
                    drop(progress);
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
            let mut progress = task.progress.lock();
            progress.results[piece.position] = piece.results;
            progress.unfinished -= 1;
            if progress.unfinished == 0 {
                let parts = mem::take(&mut progress.results);
                drop(progress);
                task.members.stop(Outcome::Completed);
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
            self.task.members.started.store(true, Ordering::SeqCst);
            *self.task.progress.lock() = Progress::new(items);
        }
        self.task.progress.lock().runners +=
            usize::from(!mem::replace(&mut self.responsible, true));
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
