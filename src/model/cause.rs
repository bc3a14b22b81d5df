//! Why a job has no value, in enough detail for the error's text.

use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

use super::{ErrorKind, JobId, Outcome};
use crate::base::clock::{Tick, duration};
use crate::base::contain::{PanicPayload, panic_message};

/// How full a pool was when it turned a job away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) busy: u32,
    pub(crate) max_threads: u32,
    pub(crate) queued: u32,
    pub(crate) capacity: u32,
}

#[derive(Debug)]
pub(crate) enum Cause {
    Full(Load),
    /// Carries the limit.
    TooManyWaiters(usize),
    Discarded(Load),
    Evicted(Load),
    /// Carries the job's `max_queue_wait`.
    Expired(Tick),
    /// Carries the target wait.
    Shed(Tick),
    /// Carries the time limit of `invoke_all` or `invoke_any`.
    TimeLimit(Tick),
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

    pub(crate) fn kind(&self) -> ErrorKind {
        match self {
            Self::Full(_) | Self::TooManyWaiters(_) => ErrorKind::QueueFull,
            Self::Discarded(_) => ErrorKind::Discarded,
            Self::Evicted(_) => ErrorKind::Evicted,
            Self::Expired(_) | Self::Shed(_) | Self::TimeLimit(_) => ErrorKind::Expired,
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
            Self::Expired(_) | Self::TimeLimit(_) => Outcome::Expired,
            Self::Shed(_) => Outcome::Shed,
            Self::ShutDown => Outcome::ShutDown,
            Self::SpawnFailed(_) => Outcome::SpawnFailed,
            Self::Aborted => Outcome::Aborted,
            Self::Panicked(_) => Outcome::Panicked,
        }
    }

    pub(super) fn describe(
        &self,
        id: JobId,
        pool: &str,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        match self {
            Self::Full(load) => write!(f, "pool {pool:?} is full: {load}"),
            Self::TooManyWaiters(limit) => {
                write!(f, "pool {pool:?} is full: {limit} of {limit} callers waiting for a slot")
            }
            Self::Discarded(load) => {
                write!(f, "pool {pool:?} is full and discarded the job: {load}")
            }
            Self::Evicted(load) => {
                write!(f, "pool {pool:?} is full and evicted the job for a newer one: {load}")
            }
            Self::Expired(limit) => {
                let limit = duration(*limit);
                write!(f, "pool {pool:?} did not start the job within its ")?;
                write!(f, "max_queue_wait of {limit:?}")
            }
            Self::Shed(target) => {
                let target = duration(*target);
                write!(f, "pool {pool:?} is overloaded and shed the job: ")?;
                write!(f, "waits stayed above {target:?}")
            }
            Self::TimeLimit(limit) => {
                let limit = duration(*limit);
                write!(f, "pool {pool:?} did not finish the job within the time limit of {limit:?}")
            }
            Self::ShutDown => write!(f, "pool {pool:?} is shut down"),
            Self::SpawnFailed(error) => {
                write!(f, "pool {pool:?} could not start a thread: {error}")
            }
            Self::WouldDeadlock => {
                write!(f, "waiting for pool {pool:?} here, on its own thread, could deadlock")
            }
            // These two begin and end as tokio's do, for code and alerts that match on the text.
            Self::Aborted => write!(f, "task {id} in pool {pool:?} was cancelled"),
            Self::Panicked(payload) => {
                // Copied out first: the formatter's writer is user code.
                let message =
                    panic_message(&**payload.lock().unwrap_or_else(PoisonError::into_inner))
                        .map(str::to_owned);
                write!(f, "task {id} in pool {pool:?} panicked")?;
                message.map_or(Ok(()), |message| write!(f, " with message {message:?}"))
            }
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { busy, max_threads, queued, capacity } = self;
        write!(f, "{busy} of {max_threads} threads busy, {queued} of {capacity} jobs queued")
    }
}
