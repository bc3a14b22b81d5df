//! A future as a job's work: each call is one poll.

use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Wake, Waker};

use super::async_runtime::with_new_budget;
use super::awaited::noting_awaited;
use super::hold::EndWatch;
use super::suspension::wake;
use super::{Job, JoinHandle, Progress, Runtime, Work, withdraw};
use crate::base::contain::{PanicPayload, catch, drop_contained, panic_message};
use crate::model::Outcome;

/// The pool owns the job, so a waker that outlasts it keeps only its empty cell.
struct Target {
    job: OnceLock<Weak<dyn Job>>,
    may_be_paused: bool,
}

impl Target {
    fn job(&self) -> Option<Arc<dyn Job>> {
        self.job.get()?.upgrade()
    }
}

impl Wake for Target {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Some(job) = self.job() {
            wake(&*job, self.may_be_paused);
        }
    }
}

/// Aborts the job when its runtime ends.
struct Ending(Arc<Target>);

impl Wake for Ending {
    fn wake(self: Arc<Self>) {
        if let Some(job) = self.0.job() {
            withdraw(&job, Outcome::Aborted);
        }
    }
}

pub(crate) struct Polled<T> {
    future: Pin<Box<dyn Future<Output = T> + Send>>,
    waker: Waker,
    /// Last, so that the runtime's timers and sockets outlast the future.
    end: EndWatch,
}

impl<T: Send + 'static> Polled<T> {
    /// Ties `future` to the calling thread's runtime. `package` makes its job, and `submit` submits
    /// that. The runtime's end does not wait for a poll on a pool that `is_daemon`.
    pub(crate) fn spawn(
        future: Pin<Box<dyn Future<Output = T> + Send>>,
        is_daemon: bool,
        package: impl FnOnce(Self) -> JoinHandle<T>,
        submit: impl FnOnce(&JoinHandle<T>),
    ) -> JoinHandle<T> {
        let runtime = Runtime::current();
        let target = Arc::new(Target { job: OnceLock::new(), may_be_paused: runtime.can_pause() });
        let ending = Waker::from(Arc::new(Ending(Arc::clone(&target))));
        let end = if is_daemon { runtime.watch_end(ending) } else { runtime.add_task(ending) };
        let handle = package(Self { future, waker: Arc::clone(&target).into(), end });
        target.job.get_or_init(|| Arc::downgrade(&handle.job()));
        submit(&handle);
        // The end may have come while the job was in no queue, where an abort could not find it.
        if runtime.is_ending() {
            handle.abort();
        }
        handle
    }
}

/// Whether it is the panic of a tokio timer whose runtime has ended.
fn is_of_dead_timer(panic: &PanicPayload) -> bool {
    panic_message(&**panic).is_some_and(|text| text.ends_with("it is being shutdown."))
}

impl<T: Send + 'static> Work for Polled<T> {
    type Output = T;
    type Stored = Box<T>;

    const CAN_YIELD: bool = true;

    fn call(mut self) -> Progress<Box<T>, Self> {
        // Its abort is on the way.
        if self.end.has_come() {
            return Progress::Suspend(self);
        }
        let mut cx = Context::from_waker(&self.waker);
        let poll = || self.future.as_mut().poll(&mut cx).map(Box::new);
        let result = match noting_awaited(|| catch(|| with_new_budget(poll))) {
            Ok(Poll::Pending) => return Progress::Suspend(self),
            // The poll has outlasted the time for which the end waits.
            Err(panic) if self.end.has_come() && is_of_dead_timer(&panic) => {
                return Progress::Suspend(self);
            }
            Ok(Poll::Ready(output)) => Ok(output),
            Err(panic) => Err(panic),
        };
        // Nothing is dropped while a panic unwinds, since a second one would abort the process.
        match (result, catch(|| drop(self))) {
            (Ok(output), Ok(())) => Progress::Done(output),
            (Ok(output), Err(panic)) => {
                drop_contained(output);
                resume_unwind(panic)
            }
            (Err(panic), dropped) => {
                drop_contained(dropped);
                resume_unwind(panic)
            }
        }
    }

    fn unpack(stored: Box<T>) -> T {
        *stored
    }
}
