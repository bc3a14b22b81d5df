//! What happens around a closure: its context, the hooks, and their panics.

use super::async_runtime::without_own_budget;
use super::header::ABORTED;
use super::{Header, SubmitContext};
use crate::base::clock::{Clock, Tick, duration};
use crate::base::contain::{Hook, PanicPayload, catch, contain, drop_contained, panic_message};
use crate::model::{Cause, ErrorKind, JobId, JobInfo, JobReport, Options, Origin, Outcome};

type AfterJob = dyn Fn(&JobInfo, &JobReport) + Send + Sync;

#[derive(Default)]
pub(crate) struct JobHooks {
    pub(crate) before: Hook<dyn Fn(&JobInfo) + Send + Sync>,
    pub(crate) after: Hook<AfterJob>,
}

/// How a stretch on a thread has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ran {
    /// The job has a result.
    Done(Outcome),
    Yielded,
    Suspended,
}

/// A job's work without its type, so that the code here is compiled once.
pub(super) trait Task {
    /// Runs the work, and stores its result unless it panics or yields.
    fn call(&mut self) -> Result<Ran, PanicPayload>;

    /// Drops the work if it is still there, and stores `cause`.
    fn fail(&mut self, cause: Cause);
}

/// Where and when a job runs, for one stretch on a thread.
pub(crate) struct RunContext<'a> {
    pub(crate) clock: &'a Clock,
    pub(crate) report_panic: &'a dyn Fn(JobId, &Origin, Option<&str>),
    pub(crate) options: &'a Options,
    /// The pool is no daemon.
    pub(crate) holds_runtime: bool,
    pub(crate) hooks: Option<&'a JobHooks>,
    pub(crate) due: Tick,
    pub(crate) started: Tick,
    /// The thread is between jobs, with no other job's context in place.
    pub(crate) top_level: bool,
}

impl RunContext<'_> {
    /// Never unwinds.
    #[inline]
    pub(super) fn drive(
        &self,
        job: &Header,
        context: &mut SubmitContext,
        task: &mut impl Task,
    ) -> Ran {
        if self.top_level && self.hooks.is_none() && context.is_in_place() && !job.has(ABORTED) {
            return task.call().unwrap_or_else(|payload| self.panicked(job, task, payload));
        }
        self.drive_in_context(job, context, task)
    }

    fn drive_in_context(
        &self,
        header: &Header,
        context: &mut SubmitContext,
        task: &mut dyn Task,
    ) -> Ran {
        let mut ran = None;
        let restored = context.scope(self.top_level, &mut || {
            // A context hook may call this twice.
            matches!(ran.get_or_insert_with(|| self.in_context(header, task)), Ran::Done(_))
        });
        if let Some(outcome) = ran {
            drop_contained(restored);
            return outcome;
        }
        let skipped = || Box::new("a context hook returned without calling the job") as _;
        self.panicked(header, task, restored.err().unwrap_or_else(skipped))
    }

    #[inline]
    fn in_context(&self, header: &Header, task: &mut dyn Task) -> Ran {
        // The abort came after it left the queue, and before it started.
        if header.has(ABORTED) {
            task.fail(Cause::Aborted);
            return Ran::Done(Outcome::Aborted);
        }
        let info = || JobInfo { id: header.id, origin: header.origin(self.options) };
        let before = self.hooks.and_then(|hooks| hooks.before.as_ref());
        let ran = before
            .map_or(Ok(()), |hook| catch(|| hook(&info())))
            .and_then(|()| without_own_budget(|| task.call()))
            .unwrap_or_else(|payload| self.panicked(header, task, payload));
        if let Some(hook) = self.hooks.and_then(|hooks| hooks.after.as_ref()) {
            let panicked = ran == Ran::Done(Outcome::Panicked);
            let report = JobReport {
                outcome: if panicked { Err(ErrorKind::Panicked) } else { Ok(()) },
                queue_wait: duration(self.started.saturating_sub(self.due)),
                run_time: duration(self.clock.now().saturating_sub(self.started)),
            };
            contain(|| hook(&info(), &report));
        }
        ran
    }

    #[cold]
    fn panicked(&self, job: &Header, task: &mut dyn Task, panic: PanicPayload) -> Ran {
        (self.report_panic)(job.id, &job.origin(self.options), panic_message(&*panic));
        task.fail(Cause::panicked(panic));
        Ran::Done(Outcome::Panicked)
    }
}
