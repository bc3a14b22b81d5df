//! tokio's cooperative budget.

use std::task::{Context, Poll};

/// Makes a task that finds many results ready yield now and then, as tokio's handles do.
#[inline]
pub(crate) fn with_budget<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&Context<'_>) -> Poll<T>,
) -> Poll<T> {
    super::answered::note_answer(false);
    #[cfg(feature = "tokio")]
    let budget = std::task::ready!(tokio::task::coop::poll_proceed(cx));
    let polled = poll(cx);
    #[cfg(feature = "tokio")]
    if polled.is_ready() {
        budget.made_progress();
    }
    polled
}

#[cfg(feature = "tokio")]
pub(super) use own_budget::{is_in_async_code, with_new_budget, without_own_budget};

#[cfg(not(feature = "tokio"))]
pub(super) fn is_in_async_code() -> bool {
    false
}

#[cfg(not(feature = "tokio"))]
pub(super) fn with_new_budget<T>(poll: impl FnOnce() -> T) -> T {
    poll()
}

#[cfg(not(feature = "tokio"))]
pub(super) use with_new_budget as without_own_budget;

/// Without a budget, a loop over a channel that is never empty would keep its thread for ever.
///
/// tokio gives one out only inside its tasks and `block_on`. A `block_on` for each poll would write
/// to the runtime's shared state, and forbid blocking calls to the jobs that run inside a join. But
/// a `RestoreOnPending` puts back the budget that it was made under, so a thread keeps one of those.
#[cfg(feature = "tokio")]
mod own_budget {
    use std::cell::Cell;
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use tokio::runtime::Builder;
    use tokio::task::coop::{RestoreOnPending, has_budget_remaining, poll_proceed, unconstrained};

    use crate::base::contain::contain;

    /// More than any budget that tokio gives.
    const ENDLESS: usize = 256;

    thread_local! {
        static FULL: Cell<Option<RestoreOnPending>> = const { Cell::new(None) };
    }

    fn spend() -> Option<RestoreOnPending> {
        match poll_proceed(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(before) => Some(before),
            Poll::Pending => None,
        }
    }

    /// Whether this thread is inside a poll, by tokio or by a pool: only there can a budget run out.
    pub(crate) fn is_in_async_code() -> bool {
        let _restore = has_budget_remaining().then(spend);
        (0..ENDLESS).any(|_| {
            !has_budget_remaining() || spend().map(|spent| spent.made_progress()).is_none()
        })
    }

    /// Calls `body` with no budget, and then puts the thread's back.
    fn apart<T>(body: impl FnOnce() -> T) -> T {
        match pin!(unconstrained(async { body() })).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(value) => value,
            Poll::Pending => unreachable!("it awaits nothing"),
        }
    }

    #[cold]
    fn first_of_thread() -> Option<RestoreOnPending> {
        let make = || Builder::new_current_thread().build().ok()?.block_on(async { spend() });
        if is_in_async_code() { None } else { contain(make).flatten() }
    }

    pub(crate) fn with_new_budget<T>(poll: impl FnOnce() -> T) -> T {
        let full = FULL.try_with(|full| full.take().or_else(first_of_thread)).ok().flatten();
        apart(|| {
            if let Some(full) = full {
                drop(full);
                FULL.set(spend());
            }
            poll()
        })
    }

    /// For a job that runs inside a future's poll. If it blocks on a future of its own, a spent
    /// budget would never be renewed.
    pub(crate) fn without_own_budget<T>(body: impl FnOnce() -> T) -> T {
        let has_one = |full: &Cell<Option<RestoreOnPending>>| {
            full.take().map(|kept| full.set(Some(kept))).is_some()
        };
        if FULL.try_with(has_one).unwrap_or(false) { apart(body) } else { body() }
    }
}
