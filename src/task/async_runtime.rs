//! tokio's cooperative budget.

use std::task::{Context, Poll};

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
