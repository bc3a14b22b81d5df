//! Threads for the little work that may block and belongs on no pool.

use std::collections::VecDeque;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{io, thread};

use super::contain::contain;
use super::priority::at_normal_priority;

const MAX_THREADS: usize = 16;
const KEEP_ALIVE: Duration = Duration::from_millis(100);

struct Spare {
    queue: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
    idle: usize,
}

static ARRIVED: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Spare> {
    static SPARE: Mutex<Spare> = Mutex::new(Spare { queue: VecDeque::new(), threads: 0, idle: 0 });
    SPARE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on another thread, of normal priority. If the OS gives none, it runs here, which is
/// better than losing it.
pub(crate) fn run(work: impl FnOnce() + Send + 'static) {
    let mut spare = lock();
    spare.queue.push_back(Box::new(work));
    if spare.queue.len() <= spare.idle || spare.threads == MAX_THREADS {
        return ARRIVED.notify_one();
    }
    spare.threads += 1;
    drop(spare);
    if start("offlane-spare", || serve(KEEP_ALIVE)).is_err() {
        serve(Duration::ZERO);
    }
}

/// Gives `work` a thread of its own, and waits for it up to `limit`. For waits that have no time
/// limit themselves, such as joining a thread. If the OS gives no thread, `work` is dropped.
pub(crate) fn wait_at_most(limit: Duration, work: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let work = move || {
        work();
        drop(running);
    };
    if start("offlane-exit", work).is_ok() {
        _ = ended.recv_timeout(limit);
    }
}

fn start(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.to_owned());
    at_normal_priority(move || builder.spawn(body).map(drop))
}

fn serve(keep_alive: Duration) {
    loop {
        let mut spare = lock();
        spare.idle += 1;
        let waited = ARRIVED.wait_timeout_while(spare, keep_alive, |it| it.queue.is_empty());
        let mut spare = waited.unwrap_or_else(PoisonError::into_inner).0;
        spare.idle -= 1;
        let Some(work) = spare.queue.pop_front() else {
            spare.threads -= 1;
            spare.queue.shrink_to_fit();
            return;
        };
        drop(spare);
        contain(work);
    }
}
