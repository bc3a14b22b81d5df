//! The task that waits on tokio's blocking pool in place of a runtime's jobs.
//!
//! It works in turns, and goes to the back of tokio's queue after each, so that tokio's own tasks
//! run even with `max_blocking_threads(1)`. A turn is long only if tokio has another thread.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Handle, RuntimeFlavor};

use super::clock;
use super::exit_state::ExitState;
use crate::base::contain::contain;
use crate::base::priority::at_normal_priority;
use crate::base::spare;

/// It doubles, because on a busy machine tokio starts one more thread for each turn that ends
/// before the last new thread has run.
const SHORT_TURN: Duration = Duration::from_millis(1);
const LONGEST_SHORT_TURN: Duration = Duration::from_millis(4);

/// While tokio has a spare thread. It may lose that at any time, so even this turn ends.
const LONG_TURN: Duration = Duration::from_secs(1);

/// For this long the placeholder keeps a hold of its own, so that a run of short jobs shares it.
const LINGER: Duration = Duration::from_millis(100);

/// Such a runtime's clock may be paused meanwhile, and its `shutdown_timeout` gives no sure sign.
const CURRENT_THREAD_LINGER: Duration = Duration::from_millis(20);

/// The longest wait for workers' destructors, which may be waiting for this very runtime to end.
const CLOSING_LIMIT: Duration = Duration::from_secs(30);

/// The longest wait on a runtime's worker, whose other tasks and timers cannot end meanwhile.
const WORKER_LIMIT: Duration = Duration::from_secs(5);

/// The longest wait where the caller has asked for none, or has already had its time.
const BRIEF_LIMIT: Duration = Duration::from_millis(50);

pub(super) struct Placeholder {
    handle: Handle,
    state: Arc<ExitState>,
    own_hold: Option<Box<dyn Send>>,
    short_turn: Duration,
}

/// A shutdown drops queued tasks unrun, on a blocking thread, so it waits in its destructor too.
struct Queued(Mutex<Option<Placeholder>>);

impl Queued {
    fn take(&self) -> Option<Placeholder> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        if let Some(placeholder) = self.take() {
            placeholder.finish();
        }
    }
}

/// Tells the placeholder when one of tokio's blocking threads exits. Idle ones do at a shutdown,
/// and a current-thread runtime's `shutdown_timeout` gives no other sign before it waits.
struct BlockingThread(Weak<ExitState>);

impl BlockingThread {
    fn note(state: &Arc<ExitState>) {
        thread_local!(static THIS: OnceCell<BlockingThread> = const { OnceCell::new() });
        THIS.with(|this| _ = this.get_or_init(|| Self(Arc::downgrade(state))));
    }
}

impl Drop for BlockingThread {
    fn drop(&mut self) {
        if let Some(state) = self.0.upgrade() {
            state.forget_spare_thread();
        }
    }
}

impl Placeholder {
    fn new(handle: &Handle, state: &Arc<ExitState>, own_hold: Option<Box<dyn Send>>) -> Self {
        Self { handle: handle.clone(), state: Arc::clone(state), own_hold, short_turn: SHORT_TURN }
    }

    pub(super) fn start(handle: &Handle, state: &Arc<ExitState>, own_hold: Box<dyn Send>) {
        let placeholder = Self::new(handle, state, Some(own_hold));
        // tokio starts its thread from the calling one.
        if !matches!(at_normal_priority(move || Ok(placeholder.enqueue().is_ok())), Ok(true)) {
            state.placeholder_was_refused();
        }
    }

    /// For a runtime that is ending and takes no more blocking tasks: the thread that drops its
    /// tasks does the waiting, for a limited time.
    pub(super) fn finish_here(handle: &Handle, state: &Arc<ExitState>) {
        let placeholder = Self::new(handle, state, None);
        if placeholder.is_current_thread() {
            placeholder.close(Duration::ZERO, BRIEF_LIMIT);
            return;
        }
        if handle.metrics().num_workers() > 1 {
            placeholder.let_tasks_drop();
        }
        placeholder.close(WORKER_LIMIT, WORKER_LIMIT);
    }

    /// How long the thread that drops a runtime's tasks waits for polls that are under way on pools.
    /// tokio stops its timers next. It is limited, since a poll may be blocked on another task.
    pub(super) fn limit_for_polls(handle: &Handle) -> Duration {
        // With one thread this is the caller of `shutdown_timeout`, which closes the blocking pool first.
        let is_closed = || {
            let probe = Arc::new(AtomicBool::new(false));
            let has_run = Arc::clone(&probe);
            contain(|| drop(handle.spawn_blocking(move || has_run.store(true, Ordering::Relaxed))));
            Arc::into_inner(probe).is_some_and(|has_run| !has_run.into_inner())
        };
        let is_hurried = handle.runtime_flavor() == RuntimeFlavor::CurrentThread && is_closed();
        if is_hurried { BRIEF_LIMIT } else { WORKER_LIMIT }
    }

    /// Comes back if tokio refuses it.
    fn enqueue(self) -> Result<(), Self> {
        let handle = self.handle.clone();
        let queued = Arc::new(Queued(Mutex::new(Some(self))));
        let in_task = Arc::clone(&queued);
        // tokio panics if the OS refuses it a thread.
        contain(|| drop(handle.spawn_blocking(move || in_task.take().map(Self::take_turn))));
        Arc::into_inner(queued).and_then(|queued| queued.take()).map_or(Ok(()), Err)
    }

    fn take_turn(mut self) {
        // Lingering would hold a paused clock back for no job.
        self.own_hold.take_if(|_| clock::apart().is_some());
        BlockingThread::note(&self.state);
        if !self.state.had_spare_thread_within(LONG_TURN) {
            self.look_for_spare_thread();
        }
        if let Some(_own_hold) = self.own_hold.take() {
            self.state.stay(if self.is_current_thread() { CURRENT_THREAD_LINGER } else { LINGER });
        }
        self.state.stay(LONG_TURN);
        if self.state.dismiss_placeholder() {
            return;
        }
        if self.state.is_ending() {
            self.finish();
        } else if let Err(refused) = self.enqueue() {
            refused.finish();
        }
    }

    /// Takes a short turn, and notes whether another task gets a thread meanwhile.
    fn look_for_spare_thread(&mut self) {
        self.state.forget_spare_thread();
        let (state, turn) = (Arc::clone(&self.state), Arc::new(()));
        let in_turn = Arc::downgrade(&turn);
        let probe = move || {
            BlockingThread::note(&state);
            in_turn.upgrade().inspect(|_| state.note_spare_thread());
        };
        contain(|| drop(self.handle.spawn_blocking(probe)));
        self.state.pause(self.short_turn);
        self.short_turn = LONGEST_SHORT_TURN.min(self.short_turn * 2);
    }

    fn finish(mut self) {
        self.own_hold = None;
        if self.is_current_thread() {
            // Its `shutdown_timeout` drops tasks only after this wait, which a busy future would use up.
            self.state.begin_ending();
        } else {
            self.let_tasks_drop();
        }
        self.close(Duration::MAX, CLOSING_LIMIT);
    }

    /// A multi-thread runtime drops its tasks after it has closed its blocking pool, and their
    /// destructors may submit jobs. tokio stops counting a task just before it drops it.
    fn let_tasks_drop(&self) {
        let began = Instant::now();
        while self.handle.metrics().num_alive_tasks() > 0 && began.elapsed() < BRIEF_LIMIT {
            thread::sleep(SHORT_TURN / 10);
        }
        thread::sleep(SHORT_TURN);
    }

    fn close(&self, for_jobs: Duration, for_threads: Duration) {
        while let Some(closers) = self.state.next_closers(for_jobs) {
            spare::wait_at_most(for_threads, || closers.into_iter().for_each(|it| it.close()));
        }
    }

    fn is_current_thread(&self) -> bool {
        self.handle.runtime_flavor() == RuntimeFlavor::CurrentThread
    }
}
