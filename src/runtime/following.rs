//! Following a job that waits in the line, or that was moved to another pool.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::Pool;
use crate::base::contain::drop_contained;
use crate::model::{JobId, Options};
use crate::task::{self, Header, JoinHandle, discard};

impl Pool {
    /// Ready once the job is not in the line: it has room, or has failed.
    pub(crate) fn poll_past_line(&self, job: &Header, waker: &Waker) -> Poll<()> {
        if job.has_left_line() {
            return Poll::Ready(());
        }
        let mut waker = Some(waker.clone());
        let waits =
            self.shared.decide(|state| state.follow(self.group, job.id.number(), &mut waker));
        drop_contained(waker);
        if waits { Poll::Pending } else { Poll::Ready(()) }
    }

    /// A job that is refused for want of the room that job `waiting` is in line for, if it still is.
    pub(crate) fn refuse_behind<T: Send + 'static>(
        self: &Arc<Self>,
        waiting: JobId,
        options: &Options,
    ) -> Option<JoinHandle<Option<T>>> {
        let cause =
            self.shared.decide(|state| state.refuse_behind(self.group, waiting.number()))?;
        let refused = self.package(options, || None);
        self.report_rejection(refused.id(), &options.origin, cause.kind());
        discard(refused.job(), cause);
        Some(refused)
    }

    /// The pool that this thread's job was moved to from this one, until that terminates.
    pub(crate) fn moved_to(&self) -> Option<Arc<Self>> {
        let pool = task::current_pool(&*task::current::innermost()?.0).into_owned();
        let pool = Some(Self::of(&*pool)).filter(|pool| !std::ptr::eq(*pool, self))?;
        pool.shared.locked.lock().groups[pool.group].pool.clone()
    }
}
