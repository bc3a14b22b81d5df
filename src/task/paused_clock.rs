//! Keeps tokio's paused clock from jumping while a job is outstanding.
//!
//! tokio holds that clock back only for its own blocking tasks, so one of those waits on a channel
//! for as long as its runtime has jobs here.

use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};

use tokio::runtime::{Handle, Id, RuntimeFlavor};

use super::Job;
use super::header::WATCHED;
use crate::base::contain::contain;

/// Dropping it ends the placeholder task.
pub(super) struct Hold {
    _sender: mpsc::Sender<()>,
}

/// Holds the clock of the job's runtime until the job's handle has been woken.
pub(crate) fn hold_paused_clock(job: &dyn Job) {
    let runtime = job.runtime();
    // Only that flavour can pause.
    if let Some(runtime) = runtime
        .0
        .as_ref()
        .filter(|runtime| runtime.runtime_flavor() == RuntimeFlavor::CurrentThread)
    {
        let mut hold = shared_hold(runtime);
        job.with_extras(&mut |extras| std::mem::swap(&mut extras.paused_clock, &mut hold));
        job.header().set(WATCHED);
    }
}

/// For a job that has left the pool unresolved: dropping a runtime waits for the placeholder.
pub(crate) fn release_paused_clock(job: &dyn Job) {
    job.with_extras(&mut |extras| extras.paused_clock = None);
}

fn shared_hold(runtime: &Handle) -> Option<Arc<Hold>> {
    static HOLDS: Mutex<Vec<(Id, Weak<Hold>)>> = Mutex::new(Vec::new());
    let holds = || HOLDS.lock().unwrap_or_else(PoisonError::into_inner);

    let existing =
        holds().iter().filter(|entry| entry.0 == runtime.id()).find_map(|entry| entry.1.upgrade());
    if existing.is_some() {
        return existing;
    }
    let (sender, receiver) = mpsc::channel();
    // tokio panics if the OS refuses it a thread.
    contain(|| drop(runtime.spawn_blocking(move || receiver.recv())))?;
    let hold = Arc::new(Hold { _sender: sender });
    let mut holds = holds();
    holds.retain(|entry| entry.1.strong_count() > 0);
    holds.push((runtime.id(), Arc::downgrade(&hold)));
    Some(hold)
}
