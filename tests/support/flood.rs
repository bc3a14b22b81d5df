//! An overload, for a pool to learn from.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use offlane::{JobBuilder, ThreadPoolExecutor};

use super::Gate;

pub const JOB: Duration = Duration::from_millis(10);
pub const PATIENCE: Duration = Duration::from_millis(40);

pub fn poll<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// Five times the work that one thread can do, from callers who leave after `PATIENCE`.
#[derive(Default)]
pub struct Flood {
    /// From then on its jobs wait at the gate, and take no other time.
    is_frozen: Arc<AtomicBool>,
    gate: Gate,
}

impl Flood {
    pub fn job(&self) -> impl FnOnce() + Send + use<> {
        let (is_frozen, gate) = (Arc::clone(&self.is_frozen), self.gate.clone());
        move || if is_frozen.load(SeqCst) { gate.wait() } else { thread::sleep(JOB) }
    }

    /// Each caller polls what `call` gives, until it is ready or the caller has run out of patience.
    pub fn run<F: Future + Unpin>(
        &self,
        mut call: impl FnMut() -> F,
        mut is_done: impl FnMut() -> bool,
    ) {
        let mut callers = VecDeque::new();
        while !is_done() {
            callers.push_back((Instant::now(), call()));
            callers
                .retain_mut(|(since, call)| poll(call).is_pending() && since.elapsed() < PATIENCE);
            thread::sleep(JOB / 5);
        }
    }

    /// Returns once `pool` has learnt a patience. Its thread is then held, with a long queue.
    pub fn overload<'a>(
        pool: &ThreadPoolExecutor,
        mut job: impl FnMut() -> JobBuilder<'a>,
    ) -> Self {
        let flood = Self::default();
        flood.run(|| job().submit(flood.job()), || pool.stats().patience.is_some());
        flood.freeze(job);
        flood
    }

    fn freeze<'a>(&self, mut job: impl FnMut() -> JobBuilder<'a>) {
        self.is_frozen.store(true, SeqCst);
        (0..20).for_each(|_| job().wait_for_room().execute(self.job()).unwrap());
        self.gate.wait_for_arrivals(1);
    }
}

impl Drop for Flood {
    fn drop(&mut self) {
        self.is_frozen.store(true, SeqCst);
        self.gate.open();
    }
}
