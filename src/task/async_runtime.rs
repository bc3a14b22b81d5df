//! The submitter's tokio runtime, and tokio's cooperative budget.

#[cfg(not(feature = "tokio"))]
pub(crate) use disabled::{Runtime, with_budget};
#[cfg(feature = "tokio")]
pub(crate) use enabled::{Runtime, with_budget};

#[cfg(feature = "tokio")]
mod enabled {
    use std::task::{Context, Poll, ready};

    use tokio::runtime::Handle;
    use tokio::task::coop;

    use crate::base::contain::drop_contained;

    #[derive(Clone)]
    pub(crate) struct Runtime(pub(in crate::task) Option<Handle>);

    impl Runtime {
        #[inline]
        pub(crate) fn current() -> Self {
            Self(Handle::try_current().ok())
        }

        #[inline]
        pub(crate) fn is_same(&self, other: &Self) -> bool {
            self.0.as_ref().map(Handle::id) == other.0.as_ref().map(Handle::id)
        }

        pub(crate) fn enter_for<T>(&self, body: impl FnOnce() -> T) -> T {
            // Entering panics once the thread's tokio context has been destroyed.
            let needed = |handle: &&Handle| match Handle::try_current() {
                Ok(current) => current.id() != handle.id(),
                Err(error) => !error.is_thread_local_destroyed(),
            };
            let guard = self.0.as_ref().filter(needed).map(Handle::enter);
            let value = body();
            // Leaving panics if a job leaked a guard of its own.
            drop_contained(guard);
            value
        }
    }

    /// Makes a task that finds many results ready yield now and then, as tokio's handles do.
    #[inline]
    pub(crate) fn with_budget<T>(
        cx: &mut Context<'_>,
        poll: impl FnOnce(&Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let budget = ready!(coop::poll_proceed(cx));
        let value = ready!(poll(cx));
        budget.made_progress();
        Poll::Ready(value)
    }
}

#[cfg(not(feature = "tokio"))]
mod disabled {
    use std::task::{Context, Poll};

    #[derive(Clone)]
    pub(crate) struct Runtime;

    impl Runtime {
        pub(crate) fn current() -> Self {
            Self
        }

        pub(crate) fn is_same(&self, _other: &Self) -> bool {
            true
        }

        pub(crate) fn enter_for<T>(&self, body: impl FnOnce() -> T) -> T {
            body()
        }
    }

    pub(crate) fn with_budget<T>(
        cx: &mut Context<'_>,
        poll: impl FnOnce(&Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        poll(cx)
    }
}
