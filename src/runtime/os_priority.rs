//! Lowering a worker's priority with the OS.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Shared;
use crate::base::priority::{Starter, lower_this_thread};

thread_local! {
    /// Code runs on a worker after its pool has terminated too, and may start other pools' threads.
    static STARTER: OnceCell<Arc<Starter>> = const { OnceCell::new() };
}

/// A new worker's first act, while it still has the normal priority.
pub(super) fn lower_worker(pool: &Shared) {
    let lowered = Starter::get().and_then(|starter| {
        pool.hooks.lock().starter.get_or_init(|| Arc::clone(&starter));
        STARTER.with(|held| _ = held.set(starter));
        lower_this_thread()
    });
    if let Err(error) = lowered {
        pool.events.os_priority_refused(&error);
    }
}
