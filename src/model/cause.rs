//! Why a job has no value, in enough detail for the error's text.

use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use super::{ErrorKind, JobId, Lack, Name, Outcome};
use crate::base::clock::{Tick, duration};
use crate::base::contain::{PanicPayload, panic_message};

#[derive(Debug)]
pub(crate) enum Cause {
    Full(Lack),
    /// Carries the limit.
    TooManyWaiters(usize),
    Discarded(Lack),
    Evicted(Lack),
    /// Carries the job's `max_queue_wait`.
    Expired(Tick),
    /// The job's own deadline passed.
    Deadline,
    /// Carries the target wait.
    Shed(Tick),
    /// Carries the time limit of `invoke_all` or `invoke_any`.
    TimeLimit(Tick),
    /// A batch was stopped after it had started, for a cause of this kind.
    CutShort(ErrorKind),
    /// The same for a future that had been polled.
    Interrupted(ErrorKind),
    ShutDown,
    SpawnFailed(Arc<io::Error>),
    WouldDeadlock,
    Aborted,
    /// The mutex only makes the payload `Sync`.
    Panicked(Mutex<PanicPayload>),
}

impl Cause {
    pub(crate) fn panicked(payload: PanicPayload) -> Self {
        Self::Panicked(Mutex::new(payload))
    }

    /// What it is for a future that has been polled. That is no rejection, since a part has run.
    pub(crate) fn part_way(self) -> Self {
        if let Self::Aborted = self { self } else { Self::Interrupted(self.kind()) }
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Full(_) | Self::TooManyWaiters(_) => ErrorKind::QueueFull,
            Self::Discarded(_) => ErrorKind::Discarded,
            Self::Evicted(_) => ErrorKind::Evicted,
            Self::Expired(_) | Self::Deadline | Self::TimeLimit(_) => ErrorKind::Expired,
            Self::Shed(_) => ErrorKind::Expired,
            Self::CutShort(kind) | Self::Interrupted(kind) => *kind,
            Self::ShutDown => ErrorKind::ShutDown,
            Self::SpawnFailed(_) => ErrorKind::SpawnFailed,
            Self::WouldDeadlock => ErrorKind::WouldDeadlock,
            Self::Aborted => ErrorKind::Aborted,
            Self::Panicked(_) => ErrorKind::Panicked,
        }
    }

    /// How a job that ends this way is counted.
    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Full(_) | Self::TooManyWaiters(_) | Self::WouldDeadlock => Outcome::Rejected,
            Self::Discarded(_) => Outcome::Discarded,
            Self::Evicted(_) => Outcome::Evicted,
            Self::Expired(_) | Self::Deadline | Self::TimeLimit(_) => Outcome::Expired,
            Self::Shed(_) => Outcome::Shed,
            Self::ShutDown => Outcome::ShutDown,
            Self::SpawnFailed(_) => Outcome::SpawnFailed,
            Self::Aborted | Self::CutShort(_) | Self::Interrupted(_) => Outcome::Aborted,
            Self::Panicked(_) => Outcome::Panicked,
        }
    }

    pub(super) fn describe(
        &self,
        id: JobId,
        pool: &Name,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        match self {
            Self::Full(lack) => write!(f, "{pool} is full: {lack}"),
            Self::TooManyWaiters(limit) => {
                write!(f, "{pool} is full: {limit} of {limit} callers waiting for a slot")
            }
            Self::Discarded(lack) => {
                write!(f, "{pool} is full and discarded the job: {lack}")
            }
            Self::Evicted(lack) => {
                write!(f, "{pool} is full and evicted the job for a newer one: {lack}")
            }
            Self::Expired(limit) => {
                let limit = duration(*limit);
                write!(f, "{pool} did not start the job within its ")?;
                write!(f, "max_queue_wait of {limit:?}")
            }
            Self::Deadline => write!(f, "{pool} did not start the job before its deadline"),
            Self::Shed(target) => {
                let target = duration(*target);
                write!(f, "{pool} is overloaded and shed the job: ")?;
                write!(f, "waits stayed above {target:?}")
            }
            Self::TimeLimit(limit) => {
                let limit = duration(*limit);
                write!(f, "{pool} did not finish the job within the time limit of {limit:?}")
            }
            Self::CutShort(kind) | Self::Interrupted(kind) => {
                let what = if let Self::CutShort(_) = self { "batch" } else { "future" };
                match kind {
                    ErrorKind::ShutDown => {
                        write!(f, "{pool} is shut down, and stopped the {what} part-way")
                    }
                    ErrorKind::Expired => {
                        write!(f, "{pool} stopped the {what} part-way, at its deadline")
                    }
                    ErrorKind::WouldDeadlock => {
                        write!(f, "{pool} stopped the {what} part-way: it had to wait, and ")?;
                        write!(f, "blocking the caller of PendingJob::run could deadlock")
                    }
                    _ => {
                        write!(f, "{pool} stopped the {what} part-way: it could not start a thread")
                    }
                }
            }
            Self::ShutDown => write!(f, "{pool} is shut down"),
            Self::SpawnFailed(error) => {
                write!(f, "{pool} could not start a thread: {error}")
            }
            Self::WouldDeadlock => {
                write!(f, "waiting for {pool} here, on its own thread, could deadlock")
            }
            // These two begin and end as tokio's do, for code and alerts that match on the text.
            Self::Aborted => write!(f, "task {id} in {pool} was cancelled"),
            Self::Panicked(payload) => {
                // Copied out first: the formatter's writer is user code.
                let message =
                    panic_message(&**payload.lock().unwrap_or_else(PoisonError::into_inner))
                        .map(str::to_owned);
                write!(f, "task {id} in {pool} panicked")?;
                message.map_or(Ok(()), |message| write!(f, " with message {message:?}"))
            }
        }
    }
}
