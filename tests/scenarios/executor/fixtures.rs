//! Small pieces that these scenarios share.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use offlane::{Builder, JoinError, JoinHandle, ThreadPoolExecutor};

use crate::support::{Occupied, balanced_stats, occupy, wait_until};

/// For limits that a test waits out.
pub const MOMENT: Duration = Duration::from_millis(10);

/// What happened, in order.
#[derive(Clone)]
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send + 'static> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A closure that logs its argument.
    pub fn writer(&self) -> impl Fn(T) + Send + Sync + use<T> {
        let entries = Arc::clone(&self.0);
        move |entry| entries.lock().unwrap().push(entry)
    }

    /// A job that logs `entry`.
    pub fn job(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let write = self.writer();
        move || write(entry)
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub fn builder() -> Builder {
    ThreadPoolExecutor::builder()
}

/// A pool whose every thread is stuck, with an empty queue.
pub fn busy(builder: Builder) -> (ThreadPoolExecutor, Occupied) {
    let pool = builder.build().unwrap();
    let stuck = occupy(&pool, pool.stats().max_threads);
    (pool, stuck)
}

/// Threads, running and queued.
#[track_caller]
pub fn levels(pool: &ThreadPoolExecutor) -> (usize, usize, usize) {
    let stats = balanced_stats(pool);
    (stats.threads, stats.running, stats.queued)
}

#[track_caller]
pub fn wait_for_threads(pool: &ThreadPoolExecutor, count: usize) {
    wait_until(&format!("there are {count} threads"), || pool.stats().threads == count);
}

/// Lets the stuck jobs go, and waits for them.
pub fn finish(mut stuck: Occupied) {
    stuck.gate.open();
    stuck.handles.drain(..).for_each(join);
}

#[track_caller]
pub fn join<T>(handle: JoinHandle<T>) -> T {
    handle.blocking_join().unwrap()
}

#[track_caller]
pub fn error_of<T>(handle: JoinHandle<T>) -> JoinError {
    handle.blocking_join().err().expect("the job gave a value")
}

pub fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}
