//! The submitter's tokio runtime, and tokio's cooperative budget.

use std::task::{Context, Poll};

#[cfg(feature = "tokio")]
use tokio::runtime::Handle;

/// It keeps the runtime's file descriptors open, so a finished job lets go of it, unless its
/// unread result has a destructor.
#[derive(Clone, Default)]
pub(crate) struct Runtime(#[cfg(feature = "tokio")] pub(super) Option<Handle>);

/// Tells runtimes apart, and keeps none alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RuntimeId(#[cfg(feature = "tokio")] Option<tokio::runtime::Id>);

impl Runtime {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(
            #[cfg(feature = "tokio")]
            Handle::try_current().ok(),
        )
    }

    #[inline]
    pub(crate) fn id(&self) -> RuntimeId {
        RuntimeId(
            #[cfg(feature = "tokio")]
            self.0.as_ref().map(Handle::id),
        )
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
