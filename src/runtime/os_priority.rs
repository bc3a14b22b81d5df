//! Lowering a worker's priority with the OS.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use super::Shared;
use super::starter::Starter;

pub(super) use system::niceness;

thread_local! {
    /// Code runs on a worker after its pool has terminated too, and may start other pools' threads.
    static STARTER: OnceCell<Arc<Starter>> = const { OnceCell::new() };
}

/// A new worker's first act, while it still has the normal priority.
pub(super) fn lower_worker(pool: &Shared) {
    let lowered = Starter::get().and_then(|starter| {
        pool.hooks.lock().starter.get_or_init(|| Arc::clone(&starter));
        STARTER.with(|held| _ = held.set(starter));
        system::lower_this_thread()
    });
    if let Err(error) = lowered {
        pool.events.os_priority_refused(&error);
    }
}

#[cfg(any(target_os = "linux", target_os = "android"))]
mod system {
    use super::io;

    /// Gives a worker about a tenth of a normal thread's weight. Much less, and other processes
    /// would starve the pool.
    const NICENESS_ADDED: i32 = 10;

    /// Linux keeps a niceness for each thread, though the calls speak of the process.
    pub(super) fn lower_this_thread() -> io::Result<()> {
        rustix::process::nice(NICENESS_ADDED)?;
        Ok(())
    }

    /// This thread's. More means a lower priority.
    pub(crate) fn niceness() -> io::Result<i32> {
        Ok(rustix::process::getpriority_process(None)?)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod system {
    use std::cell::Cell;

    use thread_priority::{ThreadPriority, set_current_thread_priority};

    use super::io;

    thread_local! {
        static LOWERED: Cell<bool> = const { Cell::new(false) };
    }

    pub(super) fn lower_this_thread() -> io::Result<()> {
        set_current_thread_priority(ThreadPriority::Min).map_err(io::Error::other)?;
        LOWERED.set(true);
        Ok(())
    }

    /// 1 on a lowered worker, and 0 on any other thread.
    pub(crate) fn niceness() -> io::Result<i32> {
        Ok(LOWERED.get().into())
    }
}
