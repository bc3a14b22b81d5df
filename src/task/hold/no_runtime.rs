//! Without the feature `tokio`, no job has a runtime.

use std::task::Waker;
use std::time::Instant;

use super::Closer;

#[derive(Clone, Default)]
pub(crate) struct Runtime(());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RuntimeId;

impl Runtime {
    pub(crate) fn current() -> Self {
        Self(())
    }

    pub(crate) fn hold_current() -> Self {
        Self(())
    }

    pub(crate) fn real_moment(moment: impl Into<Instant>) -> Instant {
        moment.into()
    }

    pub(crate) fn held(&self) -> Self {
        Self(())
    }

    pub(crate) fn unheld(&self) -> Self {
        Self(())
    }

    pub(crate) fn exists(&self) -> bool {
        false
    }

    pub(crate) fn is_held(&self) -> bool {
        false
    }

    pub(crate) fn id(&self) -> RuntimeId {
        RuntimeId
    }

    pub(crate) fn enter_for<T>(&self, body: impl FnOnce() -> T) -> T {
        body()
    }

    pub(crate) fn was_first_used_in_a_job(&self) -> bool {
        false
    }

    pub(crate) fn came_too_late(&self) -> bool {
        false
    }

    pub(crate) fn close_at_end(&self, _key: u64, _make: impl FnOnce() -> Box<dyn Closer>) -> bool {
        true
    }

    pub(crate) fn can_pause(&self) -> bool {
        false
    }

    pub(crate) fn is_ending(&self) -> bool {
        false
    }

    pub(crate) fn watch_end(&self, _waker: Waker) -> EndWatch {
        EndWatch
    }

    pub(crate) fn add_task(&self, _abort: Waker) -> EndWatch {
        EndWatch
    }
}

pub(crate) struct EndWatch;

impl EndWatch {
    pub(crate) fn has_come(&self) -> bool {
        false
    }
}

pub(crate) struct ClockHold;

impl ClockHold {
    pub(crate) fn if_paused() -> Option<Self> {
        None
    }

    pub(crate) fn pass_to_job(self) {}
}
