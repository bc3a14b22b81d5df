//! A hold for a paused clock alone.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Wake;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::runtime::{EndWatch, Runtime};
use super::{clock, on_thread};

/// Keeps a paused clock still, and lets go once the runtime begins to end. For a job that is no hold.
pub(crate) struct ClockHold {
    hold: Arc<Hold>,
    _watch: EndWatch,
}

struct Hold(Mutex<Option<Runtime>>);

impl Hold {
    fn take(&self) -> Option<Runtime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl Wake for Hold {
    fn wake(self: Arc<Self>) {
        drop(self.take());
    }
}

impl ClockHold {
    pub(crate) fn if_paused() -> Option<Self> {
        // Only that flavour can pause.
        let flavor = Handle::try_current().ok()?.runtime_flavor();
        if flavor != RuntimeFlavor::CurrentThread || clock::apart().is_none() {
            return None;
        }
        let runtime = Runtime::hold_current();
        let hold = Arc::new(Hold(Mutex::new(Some(runtime.clone()))));
        Some(Self { _watch: runtime.watch_end(Arc::clone(&hold).into()), hold })
    }

    /// Makes it last until the handle of the job that is running has been woken.
    pub(crate) fn pass_to_job(self) {
        if let Some(runtime) = self.hold.take() {
            on_thread::keep(runtime, false);
        }
    }
}
