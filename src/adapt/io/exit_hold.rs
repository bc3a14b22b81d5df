//! Keeps the process from ending under a write.
//!
//! Dropping a tokio runtime joins its blocking threads. So while a runtime has writes outstanding
//! here, one placeholder task waits on its blocking pool, however many files there are. Where no
//! runtime takes that task, the thread that wrote waits as it ends.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use tokio::runtime::{Handle, Id};

use super::lock;
use crate::base::contain::contain;

/// Those who wait look at the holds instead of being told, so that a run of short writes shares one
/// placeholder. The pause doubles each time, and bounds what this adds to an exit.
const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(8);

/// The runtimes that have a placeholder. Every other reference to an entry is a hold.
static RUNTIMES: Mutex<Vec<Arc<Id>>> = Mutex::new(Vec::new());

thread_local! {
    static THREAD: ThreadEnd = ThreadEnd(Arc::new(()));
}

/// While this exists, the end of its runtime or thread waits.
pub(crate) enum ExitHold {
    Runtime(Arc<Id>),
    Thread(Arc<()>),
    /// The thread is already ending.
    Nothing,
}

impl ExitHold {
    pub(crate) fn current() -> Self {
        let of_runtime = Handle::try_current().ok().and_then(|runtime| hold_runtime(&runtime));
        of_runtime.map(Self::Runtime).unwrap_or_else(|| {
            THREAD.try_with(|end| Self::Thread(Arc::clone(&end.0))).unwrap_or(Self::Nothing)
        })
    }

    /// Whether it also covers a write that the calling thread makes now.
    pub(super) fn is_current(&self) -> bool {
        match self {
            Self::Runtime(id) => Handle::try_current().is_ok_and(|runtime| runtime.id() == **id),
            Self::Thread(held) => THREAD.try_with(|end| Arc::ptr_eq(&end.0, held)) == Ok(true),
            Self::Nothing => false,
        }
    }
}

struct ThreadEnd(Arc<()>);

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        let mut pause = FIRST_PAUSE;
        // Windows may have ended the other threads by now, so the wait would never end.
        while cfg!(unix) && Arc::strong_count(&self.0) > 1 {
            sleep_longer(&mut pause);
        }
    }
}

fn sleep_longer(pause: &mut Duration) {
    thread::sleep(*pause);
    *pause = LONGEST_PAUSE.min(*pause * 2);
}

/// `None` if the runtime has begun to shut down.
fn hold_runtime(runtime: &Handle) -> Option<Arc<Id>> {
    let mut runtimes = lock(&RUNTIMES);
    if let Some(entry) = runtimes.iter().find(|entry| ***entry == runtime.id()) {
        return Some(Arc::clone(entry));
    }
    let entry = Arc::new(runtime.id());
    runtimes.push(Arc::clone(&entry));
    drop(runtimes);
    let placeholder = Placeholder { runtime: *entry, pause: FIRST_PAUSE, done: false };
    let Some(mut refused) = placeholder.spawn(runtime) else { return Some(entry) };
    refused.done = true;
    lock(&RUNTIMES).retain(|other| !Arc::ptr_eq(other, &entry));
    None
}

/// It also waits in its destructor, since a shutdown drops queued tasks unrun, on a blocking thread.
struct Placeholder {
    runtime: Id,
    pause: Duration,
    done: bool,
}

impl Placeholder {
    /// Comes back if the runtime refuses it, since dropping it would block the caller.
    fn spawn(self, runtime: &Handle) -> Option<Self> {
        let kept = Arc::new(Mutex::new(Some(self)));
        let in_task = Arc::clone(&kept);
        // After each look it goes to the back of tokio's queue, so that tokio's own tasks get to
        // run even with `max_blocking_threads(1)`.
        let look_once = move || {
            let Some(mut this) = lock(&in_task).take() else { return };
            this.pause_and_look();
            if !this.done {
                this.spawn(&Handle::current());
            }
        };
        // tokio panics if the OS refuses it a thread.
        if contain(|| drop(runtime.spawn_blocking(look_once))).is_none() {
            return lock(&kept).take();
        }
        Arc::into_inner(kept).and_then(|kept| lock(&kept).take())
    }

    fn pause_and_look(&mut self) {
        sleep_longer(&mut self.pause);
        let mut runtimes = lock(&RUNTIMES);
        let is_free = |entry: &Arc<Id>| **entry == self.runtime && Arc::strong_count(entry) == 1;
        if let Some(index) = runtimes.iter().position(is_free) {
            runtimes.swap_remove(index);
            self.done = true;
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        while !self.done {
            self.pause_and_look();
        }
    }
}
