//! A job's one allocation: first its closure, then its result.
//!
//! The queue sees a cell as [`Job`] and the handle as [`Join`]. Whoever takes the work out of the
//! cell stores a result and publishes it, so that happens exactly once (invariant 1).
//!
//! Storing and publishing are apart: the result is stored, or dropped if nobody wants it, while the
//! worker still counts as busy, and is published only once the pool has freed the job's slot.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use super::header::{DETACHED, DONE, NO_HOLD, POLLED, WATCHED};
use super::nesting::shallow;
use super::run::Task;
use super::{Header, RunContext, Runtime, Scheduler, SubmitContext, Work, current_pool, on_thread};
use crate::base::contain::{PanicPayload, catch, contain, drop_contained};
use crate::base::parker::Parker;
use crate::base::sync::Mutex;
use crate::model::{Cause, ErrorKind, JoinError, Origin, Outcome};

pub(crate) trait Job: Send + Sync {
    fn header(&self) -> &Header;

    /// Whether it may go back to the queue after it has started.
    fn can_yield(&self) -> bool;

    /// Its submitter's, while the work is in the cell. It is no hold.
    fn runtime(&self) -> Runtime;

    /// Takes or gives up the hold on its runtime, while the work is in the cell.
    fn set_hold(&self, held: bool);

    /// Runs the work and stores its result, unpublished. Returns `None` if it yields. Its hold lasts
    /// to the end of the caller's [`on_thread::scope`].
    fn run(&self, run: &RunContext<'_>) -> Option<Outcome>;

    /// Drops the work and resolves the handle, unless someone else has taken the work.
    fn discard(&self, cause: Cause);

    /// `discard` in the other order. What it returns drops the work and wakes the handle's task.
    fn resolve_first(self: Arc<Self>, cause: Cause) -> Option<Box<dyn FnOnce()>>;

    fn publish(&self) -> Wakeup;

    /// `edit` runs under the cell's lock.
    fn with_extras(&self, edit: &mut dyn FnMut(&mut Extras));

    /// Has `waker` woken at publication. Returns true instead if that has happened.
    fn register(&self, waker: &Waker) -> bool;
}

pub(super) trait Join<T>: Job {
    /// Moves the published result into `into`. An out-parameter saves a copy of a large result.
    fn take(&self, into: &mut Option<Result<T, JoinError>>);

    /// The same without the lock, once the pool has let go of the cell.
    fn take_alone(&mut self, into: &mut Option<Result<T, JoinError>>);

    /// The published result's error, if it is one.
    fn error_kind(&self) -> Option<ErrorKind>;

    /// Drops the waker and the result, now or when it comes.
    fn detach(&self);

    fn into_job(self: Arc<Self>) -> Arc<dyn Job>;
}

/// What few jobs need, kept out of line.
#[derive(Default)]
pub(crate) struct Extras {
    pub(super) moved_to: Option<Arc<dyn Scheduler>>,
    pub(super) deadline: Option<Instant>,
    /// Threads in `CancellationToken::sleep`.
    pub(super) sleepers: Vec<Arc<Parker>>,
}

/// The rest of publishing. It is user code, and can wait until the worker has let go of the cell,
/// so that the handle's thread frees it.
#[must_use]
#[derive(Default)]
pub(crate) struct Wakeup {
    waker: Option<Waker>,
}

impl Wakeup {
    #[inline]
    pub(crate) fn fire(&mut self) {
        if let Some(waker) = self.waker.take() {
            contain(|| waker.wake());
        }
    }
}

enum Stage<W: Work> {
    Pending(W, SubmitContext, Runtime),
    /// It keeps the runtime only for a value that has a destructor to run in that context.
    Value(W::Stored, Runtime),
    /// And here only for a panic, whose payload and hook are user code too.
    Failed(Cause, Runtime),
    Empty,
}

struct Body<W: Work> {
    waker: Option<Waker>,
    extras: Option<Box<Extras>>,
    stage: Stage<W>,
}

pub(crate) struct Cell<W: Work> {
    header: Header,
    body: Mutex<Body<W>>,
}

impl<W: Work> Cell<W> {
    /// Captures the calling thread's context.
    #[inline]
    pub(crate) fn new(
        pool: Arc<dyn Scheduler>,
        origin: Origin,
        with_span: bool,
        (runtime, flags): (Runtime, u32),
        work: W,
    ) -> Arc<Self> {
        let context = SubmitContext::capture(&pool.common().contexts, with_span);
        let header = Header::new(pool, origin, runtime.id(), flags);
        let stage = Stage::Pending(work, context, runtime);
        Arc::new(Self { header, body: Mutex::new(Body { waker: None, extras: None, stage }) })
    }

    #[inline(always)]
    pub(crate) fn take_work(&self) -> Option<(W, SubmitContext, Runtime)> {
        let mut body = self.body.lock();
        if !matches!(body.stage, Stage::Pending(..)) {
            return None;
        }
        match mem::replace(&mut body.stage, Stage::Empty) {
            Stage::Pending(work, context, runtime) => Some((work, context, runtime)),
            _ => unreachable!("checked above"),
        }
    }

    #[inline(always)]
    fn store(&self, finished: Stage<W>) {
        let mut body = self.body.lock();
        if self.header.has(DETACHED) {
            drop(body);
            self.abandon(finished);
        } else {
            // It is empty, which the compiler cannot know.
            mem::forget(mem::replace(&mut body.stage, finished));
        }
    }

    /// Names the pool that had the job last.
    fn error(&self, cause: Cause) -> JoinError {
        JoinError::new(self.header.id, &current_pool(self).common().name, cause)
    }

    /// Disposes of a result that no handle will deliver.
    #[inline(never)]
    fn abandon(&self, finished: Stage<W>) {
        match (finished, &self.header.pool.common().unawaited_panic) {
            (Stage::Failed(panic @ Cause::Panicked(_), _), Some(hook)) => {
                contain(|| hook(self.error(panic)));
            }
            (finished, _) => drop_contained(finished),
        }
    }

    /// Ends the handle's part: nothing is stored or woken for it afterwards.
    #[inline]
    fn take_result(&self) -> Stage<W> {
        let mut body = self.body.lock();
        self.header.set(DETACHED);
        let (waker, finished) = body.take_result();
        drop(body);
        drop_contained(waker);
        finished
    }

    #[inline]
    fn deliver(&self, finished: Stage<W>, into: &mut Option<Result<W::Output, JoinError>>) {
        match finished {
            Stage::Value(stored, _) => *into = Some(Ok(W::unpack(stored))),
            Stage::Failed(cause, _) => *into = Some(Err(self.error(cause))),
            _ => {}
        }
    }
}

impl<W: Work> Body<W> {
    #[inline]
    fn take_result(&mut self) -> (Option<Waker>, Stage<W>) {
        let is_pending = matches!(self.stage, Stage::Pending(..));
        (
            self.waker.take(),
            if is_pending { Stage::Empty } else { mem::replace(&mut self.stage, Stage::Empty) },
        )
    }
}

/// Work on its way through a [`RunContext`].
struct Call<'a, W: Work> {
    cell: &'a Cell<W>,
    work: Option<W>,
    /// No hold, and none at all unless the result or a later run needs it.
    runtime: Runtime,
}

impl<W: Work> Task for Call<'_, W> {
    #[inline]
    fn call(&mut self) -> Result<Option<Outcome>, PanicPayload> {
        let work = self.work.take().expect("a run calls its task once");
        match catch(|| work.call())? {
            ControlFlow::Break(stored) => {
                let kept = mem::needs_drop::<W::Stored>().then(|| mem::take(&mut self.runtime));
                self.cell.store(Stage::Value(stored, kept.unwrap_or_default()));
                Ok(Some(Outcome::Completed))
            }
            ControlFlow::Continue(rest) => {
                self.work = Some(rest);
                Ok(None)
            }
        }
    }

    fn fail(&mut self, mut cause: Cause) {
        if let Err(payload) = catch(|| drop(self.work.take())) {
            match cause {
                // As in tokio. A rejection stays a rejection, so that its caller can still retry.
                Cause::Aborted => cause = Cause::panicked(payload),
                _ => self.cell.abandon(Stage::Failed(Cause::panicked(payload), Runtime::default())),
            }
        }
        let kept = matches!(cause, Cause::Panicked(_)).then(Runtime::current);
        self.cell.store(Stage::Failed(cause, kept.unwrap_or_default()));
    }
}

impl<W: Work> Job for Cell<W> {
    #[inline]
    fn header(&self) -> &Header {
        &self.header
    }

    fn can_yield(&self) -> bool {
        W::CAN_YIELD
    }

    fn runtime(&self) -> Runtime {
        match &self.body.lock().stage {
            Stage::Pending(.., runtime) => runtime.unheld(),
            _ => Runtime::default(),
        }
    }

    fn set_hold(&self, held: bool) {
        let unheld = match &self.body.lock().stage {
            Stage::Pending(.., runtime) if runtime.is_held() != held => runtime.unheld(),
            _ => return,
        };
        let mut other = if held { unheld.held() } else { unheld };
        if let Stage::Pending(.., runtime) = &mut self.body.lock().stage {
            mem::swap(runtime, &mut other);
        }
    }

    fn run(&self, run: &RunContext<'_>) -> Option<Outcome> {
        let (work, mut context, mut runtime) =
            self.take_work().expect("nobody else takes the work of a job that is being run");
        // A job that was delayed has no hold yet.
        if !runtime.is_held() && !self.header.has(NO_HOLD) {
            runtime = runtime.held();
        }
        let is_needed = mem::needs_drop::<W::Stored>() || W::CAN_YIELD;
        let kept = if is_needed { runtime.unheld() } else { Runtime::default() };
        on_thread::keep(runtime, run.top_level);
        let mut call = Call { cell: self, work: Some(work), runtime: kept };
        let ran = run.drive(&self.header, &mut context, &mut call);
        match call.work {
            Some(rest) => {
                let holds = !self.header.has(NO_HOLD);
                let runtime = if holds { call.runtime.held() } else { call.runtime };
                self.body.lock().stage = Stage::Pending(rest, context, runtime);
            }
            None => context.finish(),
        }
        ran
    }

    fn discard(&self, cause: Cause) {
        if let Some((work, context, runtime)) = self.take_work() {
            if mem::needs_drop::<W>() {
                let mut call = Call { cell: self, work: Some(work), runtime: Runtime::default() };
                runtime.enter_for(|| context.finish_unrun(|| call.fail(cause)));
            } else {
                drop_contained(context);
                self.store(Stage::Failed(cause, Runtime::default()));
            }
            self.publish().fire();
        }
    }

    #[cold]
    fn resolve_first(self: Arc<Self>, cause: Cause) -> Option<Box<dyn FnOnce()>> {
        let (work, context, runtime) = self.take_work()?;
        self.store(Stage::Failed(cause, Runtime::default()));
        let mut wakeup = self.publish();
        let drop_work = move || {
            if let Err(payload) = catch(|| drop(work)) {
                self.abandon(Stage::Failed(Cause::panicked(payload), Runtime::default()));
            }
        };
        Some(Box::new(move || {
            runtime.enter_for(|| context.finish_unrun(drop_work));
            wakeup.fire();
        }))
    }

    fn publish(&self) -> Wakeup {
        if !self.header.set_and_probe(DONE, WATCHED) {
            return Wakeup::default();
        }
        Wakeup { waker: self.body.lock().waker.take() }
    }

    fn with_extras(&self, edit: &mut dyn FnMut(&mut Extras)) {
        edit(self.body.lock().extras.get_or_insert_default());
    }

    fn register(&self, waker: &Waker) -> bool {
        if self.header.has(WATCHED)
            && self.body.lock().waker.as_ref().is_some_and(|known| known.will_wake(waker))
        {
            return self.header.is_done();
        }
        let waker = waker.clone();
        let replaced = self.body.lock().waker.replace(waker);
        drop_contained(replaced);
        self.header.set_and_probe(WATCHED | POLLED, DONE)
    }
}

impl<W: Work> Join<W::Output> for Cell<W> {
    fn take(&self, into: &mut Option<Result<W::Output, JoinError>>) {
        self.deliver(self.take_result(), into);
    }

    fn take_alone(&mut self, into: &mut Option<Result<W::Output, JoinError>>) {
        self.header.set_alone(DETACHED);
        let (waker, finished) = self.body.get_mut().take_result();
        drop_contained(waker);
        self.deliver(finished, into);
    }

    fn error_kind(&self) -> Option<ErrorKind> {
        match &self.body.lock().stage {
            Stage::Failed(cause, _) => Some(cause.kind()),
            _ => None,
        }
    }

    fn detach(&self) {
        match self.take_result() {
            Stage::Value(stored, runtime) if mem::needs_drop::<W::Stored>() => {
                shallow(move || runtime.enter_for(|| drop_contained(stored)));
            }
            Stage::Failed(panic @ Cause::Panicked(_), runtime) => {
                let (error, pool) = (self.error(panic), Arc::clone(&self.header.pool));
                let report = move || match &pool.common().unawaited_panic {
                    Some(hook) => _ = contain(|| hook(error)),
                    None => drop_contained(error),
                };
                shallow(move || runtime.enter_for(report));
            }
            Stage::Failed(cause, _) => drop_contained(cause),
            _ => {}
        }
    }

    fn into_job(self: Arc<Self>) -> Arc<dyn Job> {
        self
    }
}
