//! A job's one allocation: first its closure, then its result.
//!
//! The queue sees a cell as [`Job`] and the handle as [`Join`]. Whoever takes the work out of the
//! cell stores a result and publishes it, so that happens exactly once (invariant 1).
//!
//! Storing and publishing are apart: the result is stored, or dropped if nobody wants it, while the
//! worker still counts as busy, and is published only once the pool has freed the job's slot.

use std::mem;
use std::sync::Arc;
use std::task::Waker;

use super::cancellation::{CancellationToken, interrupt};
use super::header::{
    DETACHED, DONE, DROPS_ELSEWHERE, HAS_DEADLINE, HAS_TOKEN, NO_HOLD, POLLED, REFUSABLE,
    SUSPENDED, WATCHED, WOKEN,
};
use super::job::Extras;
use super::nesting::shallow;
use super::run::Task;
use super::{
    Common, Header, Job, Progress, Ran, RunContext, Runtime, Scheduler, SubmitContext, Wakeup,
    Work, current_pool, on_thread,
};
use crate::base::clock::NEVER;
use crate::base::contain::{PanicPayload, catch, contain, drop_contained};
use crate::base::sync::Mutex;
use crate::model::{Admission, Cause, ErrorKind, JoinError, Options, Outcome};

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

struct Failure {
    cause: Cause,
    /// Kept only for a panic, whose payload and hook are user code too.
    runtime: Runtime,
}

enum Stage<W: Work> {
    Pending(W, SubmitContext, Runtime),
    /// It keeps the runtime only for a value that has a destructor to run in that context.
    Value(W::Stored, Runtime),
    /// Boxed, or every job would be as large as the largest cause.
    Failed(Box<Failure>),
    Empty,
}

impl<W: Work> Stage<W> {
    fn failed(cause: Cause) -> Self {
        let runtime =
            if let Cause::Panicked(_) = cause { Runtime::current() } else { Runtime::default() };
        Self::Failed(Box::new(Failure { cause, runtime }))
    }
}

struct Body<W: Work> {
    waker: Option<Waker>,
    extras: Option<Box<Extras>>,
    stage: Stage<W>,
}

pub(crate) struct Cell<W: Work> {
    header: Header,
    pool: Arc<dyn Scheduler>,
    body: Mutex<Body<W>>,
}

impl<W: Work> Cell<W> {
    /// Captures the calling thread's context. `common` is that of `pool`.
    #[inline]
    pub(crate) fn new(
        pool: Arc<dyn Scheduler>,
        common: &Common,
        options: &Options,
        work: W,
    ) -> Arc<Self> {
        let context = SubmitContext::capture(&common.contexts, options.with_span);
        // Any other job gets its hold when it is submitted, or as it starts.
        let holds = options.holds_runtime && options.is_prompt() && !common.is_daemon;
        let runtime = if holds { Runtime::hold_current() } else { Runtime::current() };
        let deadline = Some(options.deadline).filter(|&deadline| deadline != NEVER);
        let flags = [
            (REFUSABLE, options.admission == Admission::Policy),
            (NO_HOLD, !options.holds_runtime),
            (DROPS_ELSEWHERE, options.drops_elsewhere),
            (HAS_DEADLINE, deadline.is_some()),
        ];
        let flags =
            flags.into_iter().fold(0, |all, (flag, is_set)| if is_set { all | flag } else { all });
        let header = Header::new(options.origin.location, runtime.id(), flags);
        let extras = deadline.map(|_| Box::new(Extras { deadline, ..Extras::default() }));
        let body = Body { waker: None, extras, stage: Stage::Pending(work, context, runtime) };
        Arc::new(Self { header, pool, body: Mutex::new(body) })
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

    /// `applies` is asked under the lock.
    fn set_hold_if(&self, held: bool, applies: impl Fn() -> bool) {
        let held = held && !self.header.has(NO_HOLD) && !current_pool(self).common().is_daemon;
        let unheld = match &self.body.lock().stage {
            Stage::Pending(.., runtime) if runtime.is_held() != held => runtime.unheld(),
            _ => return,
        };
        let mut other = if held { unheld.held() } else { unheld };
        match &mut self.body.lock().stage {
            Stage::Pending(.., runtime) if applies() => mem::swap(runtime, &mut other),
            _ => {}
        };
    }

    /// Takes the work in order to drop it. If a part has run, others may be watching its token.
    fn take_unfinished(&self) -> Option<(W, SubmitContext, Runtime)> {
        let unfinished = self.take_work()?;
        if W::CAN_YIELD && self.header.has(HAS_TOKEN) {
            interrupt(self);
        }
        Some(unfinished)
    }

    /// Names the pool that had the job last.
    pub(crate) fn error(&self, cause: Cause) -> JoinError {
        JoinError::new(self.header.id, &current_pool(self).common().name, cause)
    }

    /// Disposes of a result that no handle will deliver.
    #[inline(never)]
    fn abandon(&self, finished: Stage<W>) {
        match (finished, &self.pool.common().unawaited_panic) {
            (Stage::Failed(failure), Some(hook)) if matches!(failure.cause, Cause::Panicked(_)) => {
                contain(|| hook(self.error(failure.cause)));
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
            Stage::Failed(failure) => *into = Some(Err(self.error(failure.cause))),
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
    /// No hold. It may be none, unless the result or a later run needs it.
    runtime: Runtime,
}

impl<W: Work> Task for Call<'_, W> {
    #[inline]
    fn call(&mut self) -> Result<Ran, PanicPayload> {
        let work = self.work.take().expect("a run calls its task once");
        let (rest, ran) = match catch(|| work.call())? {
            Progress::Done(stored) => {
                let kept = mem::needs_drop::<W::Stored>().then(|| mem::take(&mut self.runtime));
                self.cell.store(Stage::Value(stored, kept.unwrap_or_default()));
                return Ok(Ran::Done(Outcome::Completed));
            }
            Progress::Yield(rest) => (rest, Ran::Yielded),
            Progress::Suspend(rest) => (rest, Ran::Suspended),
        };
        self.work = Some(rest);
        Ok(ran)
    }

    fn fail(&mut self, mut cause: Cause) {
        if let Err(payload) = catch(|| drop(self.work.take())) {
            match cause {
                // As in tokio. A rejection stays a rejection, so that its caller can still retry.
                Cause::Aborted => cause = Cause::panicked(payload),
                _ => self.cell.abandon(Stage::failed(Cause::panicked(payload))),
            }
        }
        self.cell.store(Stage::failed(cause));
    }
}

impl<W: Work> Job for Cell<W> {
    #[inline]
    fn header(&self) -> &Header {
        &self.header
    }

    fn first_pool(&self) -> &Arc<dyn Scheduler> {
        &self.pool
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
        self.set_hold_if(held, || true);
    }

    fn hold_if_woken(&self) {
        // A run clears the flag only after it has taken the work, so no hold outlasts its wake-up.
        self.set_hold_if(true, || self.header.has(WOKEN));
    }

    fn run(&self, run: &RunContext<'_>) -> Ran {
        let (work, mut context, mut runtime) =
            self.take_work().expect("nobody else takes the work of a job that is being run");
        if W::CAN_YIELD {
            let kept_token = self.header.clear_and_probe(SUSPENDED | WOKEN, HAS_TOKEN);
            if kept_token {
                // So that `shutdown_now` reaches it in this run too.
                CancellationToken::current();
            }
        }
        // A job that was delayed or suspended has no hold yet.
        let may_hold = run.holds_runtime && runtime.exists();
        let holds = || may_hold && !self.header.has(NO_HOLD);
        let kept = if !runtime.is_held() && holds() {
            let hold = runtime.held();
            mem::replace(&mut runtime, hold)
        } else if mem::needs_drop::<W::Stored>() || W::CAN_YIELD {
            runtime.unheld()
        } else {
            Runtime::default()
        };
        on_thread::keep(runtime, run.top_level);
        let mut call = Call { cell: self, work: Some(work), runtime: kept };
        let ran = run.drive(&self.header, &mut context, &mut call);
        match call.work {
            Some(rest) => {
                let runtime =
                    if ran == Ran::Yielded && holds() { call.runtime.held() } else { call.runtime };
                self.body.lock().stage = Stage::Pending(rest, context, runtime);
                if ran == Ran::Suspended && self.header.has(WOKEN) {
                    self.hold_if_woken();
                }
            }
            None => context.finish(),
        }
        ran
    }

    fn discard(&self, cause: Cause) {
        if let Some((work, context, runtime)) = self.take_unfinished() {
            if mem::needs_drop::<W>() {
                let mut call = Call { cell: self, work: Some(work), runtime: Runtime::default() };
                runtime.enter_for(|| context.finish_unrun(|| call.fail(cause)));
            } else {
                drop_contained(context);
                self.store(Stage::failed(cause));
            }
            self.publish().fire();
        }
    }

    #[cold]
    fn resolve_first(self: Arc<Self>, cause: Cause) -> Option<Box<dyn FnOnce()>> {
        let (work, context, runtime) = self.take_unfinished()?;
        self.store(Stage::failed(cause));
        let wakeup = self.publish();
        let drop_work = move || {
            if let Err(payload) = catch(|| drop(work)) {
                self.abandon(Stage::failed(Cause::panicked(payload)));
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
        Wakeup(self.body.lock().waker.take())
    }

    fn ask_for_poll(&self) -> Wakeup {
        Wakeup(self.header.judge_at_next_poll().then(|| self.body.lock().waker.take()).flatten())
    }

    fn with_extras(&self, edit: &mut dyn FnMut(&mut Extras)) {
        edit(self.body.lock().extras.get_or_insert_default());
    }

    fn register(&self, waker: &Waker, is_of_task: bool) -> bool {
        if self.header.has(WATCHED)
            && self.body.lock().waker.as_ref().is_some_and(|known| known.will_wake(waker))
        {
            return self.header.is_done();
        }
        let waker = waker.clone();
        let replaced = self.body.lock().waker.replace(waker);
        drop_contained(replaced);
        let before = self.header.set(if is_of_task { WATCHED | POLLED } else { WATCHED });
        if !is_of_task && before & POLLED != 0 {
            self.header.clear(POLLED);
        }
        before & DONE != 0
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
            Stage::Failed(failure) => Some(failure.cause.kind()),
            _ => None,
        }
    }

    fn detach(&self) {
        match self.take_result() {
            Stage::Value(stored, runtime) if mem::needs_drop::<W::Stored>() => {
                shallow(move || runtime.enter_for(|| drop_contained(stored)));
            }
            Stage::Failed(failure) if matches!(failure.cause, Cause::Panicked(_)) => {
                let Failure { cause: panic, runtime } = *failure;
                let (error, pool) = (self.error(panic), Arc::clone(&self.pool));
                let report = move || match &pool.common().unawaited_panic {
                    Some(hook) => _ = contain(|| hook(error)),
                    None => drop_contained(error),
                };
                shallow(move || runtime.enter_for(report));
            }
            Stage::Failed(failure) => drop_contained(failure),
            _ => {}
        }
    }

    fn into_job(self: Arc<Self>) -> Arc<dyn Job> {
        self
    }
}
