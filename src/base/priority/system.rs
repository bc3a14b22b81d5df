//! Reading and lowering the calling thread's priority.

use std::io;

pub(crate) use imp::{lower_this_thread, niceness};

#[cfg(any(target_os = "linux", target_os = "android"))]
mod imp {
    use super::io;

    /// Gives a worker about a tenth of a normal thread's weight. Much less, and other processes
    /// would starve the pool.
    const NICENESS_ADDED: i32 = 10;

    /// Linux keeps a niceness for each thread, though the calls speak of the process.
    pub(crate) fn lower_this_thread() -> io::Result<()> {
        rustix::process::nice(NICENESS_ADDED)?;
        Ok(())
    }

    /// This thread's. More means a lower priority.
    pub(crate) fn niceness() -> io::Result<i32> {
        Ok(rustix::process::getpriority_process(None)?)
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
mod imp {
    use std::cell::Cell;

    use thread_priority::{ThreadPriority, set_current_thread_priority};

    use super::io;

    thread_local! {
        static LOWERED: Cell<bool> = const { Cell::new(false) };
    }

    pub(crate) fn lower_this_thread() -> io::Result<()> {
        set_current_thread_priority(ThreadPriority::Min).map_err(io::Error::other)?;
        LOWERED.set(true);
        Ok(())
    }

    /// 1 on a lowered worker, and 0 on any other thread.
    pub(crate) fn niceness() -> io::Result<i32> {
        Ok(LOWERED.get().into())
    }
}
