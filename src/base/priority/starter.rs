//! A thread of normal priority that starts threads for those of low priority.
//!
//! On Linux a new thread inherits its parent's niceness, and needs privileges to undo that. So
//! the first low worker starts this thread before it lowers itself. One serves the whole process,
//! and it exits with the last low pool.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak, mpsc};
use std::{io, thread};

use super::system::niceness;
use crate::base::contain::{catch, contain, panic_as_error};

type Request = Box<dyn FnOnce() + Send>;

pub(crate) struct Starter {
    requests: mpsc::Sender<Request>,
    niceness: i32,
}

fn running() -> MutexGuard<'static, Weak<Starter>> {
    static RUNNING: Mutex<Weak<Starter>> = Mutex::new(Weak::new());
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn named(name: &str) -> thread::Builder {
    thread::Builder::new().name(name.to_owned())
}

impl Starter {
    /// Starts it if need be, with the calling thread's priority.
    pub(crate) fn get() -> io::Result<Arc<Self>> {
        let mut running = running();
        if let Some(starter) = running.upgrade() {
            return Ok(starter);
        }
        let (requests, inbox) = mpsc::channel::<Request>();
        let starter = Arc::new(Self { requests, niceness: niceness()? });
        let serve = move || inbox.into_iter().for_each(|request| _ = contain(request));
        catch(|| named("offlane-starter").spawn(serve))
            .unwrap_or_else(|payload| Err(panic_as_error("spawning", payload)))?;
        *running = Arc::downgrade(&starter);
        Ok(starter)
    }
}

/// Calls `spawn` on this thread, unless that would pass a low priority on.
///
/// The OS is asked, because a thread that a low job started has the low priority too.
pub(crate) fn at_normal_priority<T: Send + 'static>(
    spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let starter = running().upgrade();
    let is_higher = |starter: &Arc<Starter>| niceness().is_ok_and(|own| own > starter.niceness);
    let Some(starter) = starter.filter(is_higher) else { return spawn() };

    // `spawn` may be a user's spawner, and block. It gets a thread of its own, or it would hold
    // up every pool.
    let (reply, answer) = mpsc::channel();
    _ = starter
        .requests
        .send(Box::new(move || _ = reply.send(named("offlane-spawn").spawn(spawn))));
    let caller = answer.recv().map_err(|_| io::Error::other("spawning panicked"))??;
    caller.join().unwrap_or_else(|payload| Err(panic_as_error("spawning", payload)))
}
