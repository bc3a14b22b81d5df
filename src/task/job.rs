//! A job without its type, and the little that it needs from its pool, which `runtime` supplies.

use std::any::Any;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::task::Waker;

use super::context::ContextHook;
use super::header::{ABORTED, Header, MOVED, SUSPENDED, WOKEN};
use super::hold::Runtime;
use super::join_spin::JoinSpin;
use super::run::{Ran, RunContext};
use crate::base::clock::{Clock, Tick};
use crate::base::contain::{Hook, contain};
use crate::base::slab::Slot;
use crate::base::sync::Padded;
use crate::model::{Cause, JobId, JoinError, Name, Options, Outcome};
use crate::sched::Payload;

pub(crate) trait Job: Send + Sync {
    fn header(&self) -> &Header;

    /// The pool that it was submitted to. See [`current_pool`].
    fn first_pool(&self) -> &Arc<dyn Scheduler>;

    /// Whether it may go back to the queue after it has started.
    fn can_yield(&self) -> bool;

    /// Its submitter's, while the work is in the cell. It is no hold.
    fn runtime(&self) -> Runtime;

    /// Takes or gives up the hold on its runtime, while the work is in the cell. A job that is to
    /// hold nothing takes none.
    fn set_hold(&self, held: bool);

    /// Takes the hold of a job that has suspended itself, if it has been woken since. Whoever wakes
    /// it and whoever puts its work back both call this, and the later one finds both done.
    fn hold_if_woken(&self);

    /// Runs the work and, if that ends, stores its result unpublished. Its hold lasts to the end of
    /// the caller's [`scope`](super::on_thread::scope).
    fn run(&self, run: &RunContext<'_>) -> Ran;

    /// Drops the work and resolves the handle, unless someone else has taken the work.
    fn discard(&self, cause: Cause);

    /// `discard` in the other order. What it returns drops the work and wakes the handle's task.
    fn resolve_first(self: Arc<Self>, cause: Cause) -> Option<Box<dyn FnOnce()>>;

    fn publish(&self) -> Wakeup;

    /// Has its handle polled again, if shedding may refuse it then.
    fn ask_for_poll(&self) -> Wakeup;

    /// `edit` runs under the cell's lock.
    fn with_extras(&self, edit: &mut dyn FnMut(&mut Extras));

    /// Has `waker` woken at publication. Returns true instead if that has happened. Unless it
    /// `is_of_task`, it is that of a thread which will block.
    fn register(&self, waker: &Waker, is_of_task: bool) -> bool;
}

impl Payload for Arc<dyn Job> {
    fn id(&self) -> u64 {
        self.header().id.number()
    }

    #[inline]
    fn set_slot(&self, slot: Slot) {
        self.header().set_slot(slot);
    }

    fn is_aborted(&self) -> bool {
        self.header().has(ABORTED)
    }

    fn suspend(&self) -> bool {
        !self.header().set_and_probe(SUSPENDED, WOKEN)
    }

    fn judge_at_next_poll(&self) {
        self.header().judge_at_next_poll();
    }
}

/// What few jobs need, kept out of line.
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) moved_to: Option<Arc<dyn Scheduler>>,
    pub(super) deadline: Option<Tick>,
    /// Threads and tasks that sleep until it is interrupted or woken.
    pub(super) sleepers: BTreeMap<u64, Waker>,
    pub(super) awaited: Option<Box<Awaited>>,
}

/// The jobs that a future has awaited, and at what count those that are gone are next swept out.
type Awaited = (BTreeMap<JobId, Weak<dyn Job>>, usize);

/// The rest of publishing. It is user code, and can wait until the worker has let go of the cell,
/// so that the handle's thread frees it.
#[must_use]
#[derive(Default)]
pub(crate) struct Wakeup(pub(super) Option<Waker>);

impl Wakeup {
    #[inline]
    pub(crate) fn fire(self) {
        if let Some(waker) = self.0 {
            contain(|| waker.wake());
        }
    }
}

pub(crate) trait Scheduler: Send + Sync {
    fn common(&self) -> &Common;

    /// Takes the job out of the queue or the line and resolves it as aborted, if it is there.
    fn cancel(&self, header: &Header, outcome: Outcome) -> bool;

    /// Takes the job out of the line and resolves it as aborted, uncounted, if it is there.
    fn retract(&self, header: &Header);

    /// Makes the job due, if it is suspended.
    fn resume(&self, header: &Header);

    /// The job's caller has stopped waiting for it. It may be that it `aborts` next.
    fn abandon(&self, header: &Header, aborts: bool);

    /// Resolves the job as refused, if it is queued and would end after its caller has left.
    fn judge(&self, header: &Header);

    /// Returns false, at once, if the wait could be for this very thread.
    fn block_until_done(&self, job: &Arc<dyn Job>) -> bool;

    /// Runs a job that is in no queue on this thread, to its end.
    fn run_here(&self, job: &Arc<dyn Job>, options: &Options);

    /// Has `shutdown_now` set the token of a job that holds one of the pool's threads.
    fn watch_token(&self, job: &Arc<dyn Job>);

    fn as_any(&self) -> &dyn Any;

    fn into_any(self: Arc<Self>) -> Arc<dyn Any + Send + Sync>;
}

/// What all jobs of a pool have in common. Its hooks outlast the pool's termination.
pub(crate) struct Common {
    pub(crate) name: Arc<Name>,
    pub(crate) clock: Clock,
    /// No runtime's end waits for its jobs.
    pub(crate) is_daemon: bool,
    pub(crate) contexts: Vec<ContextHook>,
    pub(crate) unawaited_panic: Hook<dyn Fn(JoinError) + Send + Sync>,
    pub(crate) join_spin: Padded<JoinSpin>,
}

/// The pool whose queue the job was last offered to.
#[inline]
pub(crate) fn current_pool(job: &dyn Job) -> Cow<'_, Arc<dyn Scheduler>> {
    let mut moved_to = None;
    if job.header().has(MOVED) {
        job.with_extras(&mut |extras| moved_to = extras.moved_to.clone());
    }
    moved_to.map_or(Cow::Borrowed(job.first_pool()), Cow::Owned)
}

/// Makes `pool` the job's [`current_pool`].
pub(super) fn move_to(job: &dyn Job, pool: Arc<dyn Scheduler>) {
    let mut pool = Some(pool);
    job.with_extras(&mut |extras| std::mem::swap(&mut extras.moved_to, &mut pool));
    job.header().set(MOVED);
}
