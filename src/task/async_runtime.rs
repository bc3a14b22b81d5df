//! The submitter's tokio runtime, and tokio's cooperative budget.

use std::task::{Context, Poll};

#[cfg(feature = "tokio")]
use tokio::runtime::Handle;

#[derive(Clone)]
pub(crate) struct Runtime(#[cfg(feature = "tokio")] pub(super) Option<Handle>);

#[cfg_attr(not(feature = "tokio"), expect(unused_variables))]
impl Runtime {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            Handle::try_current().ok(),
        )
    }

    #[inline]
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        #[cfg(feature = "tokio")]
        return self.0.as_ref().map(Handle::id) == other.0.as_ref().map(Handle::id);
        #[cfg(not(feature = "tokio"))]
        true
    }

    pub(crate) fn enter_for<T>(&self, body: impl FnOnce() -> T) -> T {
        // Entering panics once the thread's tokio context has been destroyed.
        #[cfg(feature = "tokio")]
        let needed = |handle: &&Handle| match Handle::try_current() {
            Ok(current) => current.id() != handle.id(),
            Err(error) => !error.is_thread_local_destroyed(),
        };
        // Leaving panics if a job leaked a guard of its own.
        #[cfg(feature = "tokio")]
        let _guard =
            crate::base::contain::Contained::new(self.0.as_ref().filter(needed).map(Handle::enter));
        body()
    }
}

/// Makes a task that finds many results ready yield now and then, as tokio's handles do.
#[inline]
pub(crate) fn with_budget<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&Context<'_>) -> Poll<T>,
) -> Poll<T> {
    #[cfg(feature = "tokio")]
    let budget = std::task::ready!(tokio::task::coop::poll_proceed(cx));
    let polled = poll(cx);
    #[cfg(feature = "tokio")]
    if polled.is_ready() {
        budget.made_progress();
    }
    polled
}
