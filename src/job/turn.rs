//! What happens around a closure: its context, the hooks, and their panics.

use super::header::ABORTED;
use super::{Ambient, Cause, ErrorKind, Header, Origin};
use crate::clock::{Tick, duration};
use crate::contain::{PanicPayload, catch, contain, drop_contained, panic_message};
use crate::observe::{Fate, WorkerHooks};
use crate::pool::Shared;
use crate::{JobInfo, JobReport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ran {
    Completed,
    Panicked,
    /// The abort came after it left the queue, and before it started.
    Aborted,
    /// It has more to do.
    Yielded,
}

impl Ran {
    /// `None` while the job is not over.
    #[inline]
    pub(crate) fn fate(self) -> Option<Fate> {
        match self {
            Self::Completed => Some(Fate::Completed),
            Self::Panicked => Some(Fate::Panicked),
            Self::Aborted => Some(Fate::Aborted),
            Self::Yielded => None,
        }
    }
}

/// A job's work without its type, so that the code here is compiled once.
pub(super) trait Task {
    /// Runs the work, and stores its result unless it panics.
    fn call(&mut self) -> Result<Ran, PanicPayload>;

    /// Drops the work if it is still there, and stores `cause`.
    fn fail(&mut self, cause: Cause);
}

/// One stretch of a job on a thread.
pub(crate) struct Turn<'a> {
    pub(crate) pool: &'a Shared,
    pub(crate) hooks: &'a WorkerHooks,
    pub(crate) origin: &'a Origin,
    pub(crate) due: Tick,
    pub(crate) started: Tick,
    /// The thread is between jobs, with no other job's context in place.
    pub(crate) top_level: bool,
}

impl Turn<'_> {
    /// Never unwinds. Unless the job yields, it has a result afterwards.
    pub(super) fn drive(&self, header: &Header, ambient: &mut Ambient, task: &mut dyn Task) -> Ran {
        let mut ran = None;
        let restored = ambient.scope(self.top_level, &mut || {
            // A context hook may call this twice.
            *ran.get_or_insert_with(|| self.in_context(header, task)) != Ran::Yielded
        });
        match (ran, restored) {
            (Some(ran), Ok(())) => ran,
            (Some(ran), Err(payload)) => {
                drop_contained(payload);
                ran
            }
            (None, Ok(())) => self.panicked(
                header,
                task,
                Box::new("a context hook returned without calling the job"),
            ),
            (None, Err(payload)) => self.panicked(header, task, payload),
        }
    }

    #[inline]
    fn in_context(&self, header: &Header, task: &mut dyn Task) -> Ran {
        if header.has(ABORTED) {
            task.fail(Cause::Aborted);
            return Ran::Aborted;
        }
        let info = || JobInfo { id: header.id, origin: self.origin.clone() };
        let before = self.hooks.before_job.as_ref().map_or(Ok(()), |hook| catch(|| hook(&info())));
        let ran = before
            .and_then(|()| task.call())
            .unwrap_or_else(|payload| self.panicked(header, task, payload));
        if let Some(hook) = &self.hooks.after_job {
            let report = JobReport {
                outcome: if ran == Ran::Panicked { Err(ErrorKind::Panicked) } else { Ok(()) },
                queue_wait: duration(self.started.saturating_sub(self.due)),
                run_time: duration(self.pool.clock.now().saturating_sub(self.started)),
            };
            contain(|| hook(&info(), &report));
        }
        ran
    }

    #[cold]
    fn panicked(&self, header: &Header, task: &mut dyn Task, payload: PanicPayload) -> Ran {
        self.pool.events.job_panicked(
            header.id,
            self.origin,
            panic_message(&*payload),
            self.pool.clock.now(),
        );
        task.fail(Cause::panicked(payload));
        Ran::Panicked
    }
}
