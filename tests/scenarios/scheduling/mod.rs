//! Priorities, delays, periodic jobs, deadlines, shedding, batches and streams.

mod adapters_with_options;
mod chains;
mod deadlines;
mod delays;
mod invoke;
mod invoke_many;
mod map;
mod map_limits;
mod map_nested;
mod map_stopping;
mod periodic;
mod periodic_ending;
mod periodic_room;
mod priorities;
mod shedding;
mod stalled_consumers;
mod stream;
mod timer;

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use offlane::{Builder, CancellationToken, ErrorKind, JoinError, Periodic, ThreadPoolExecutor};

use crate::support::Gate;

const MS: Duration = Duration::from_millis(1);

/// One thread and a queue of `capacity`.
fn single(capacity: usize) -> Builder {
    Builder::single().name("p").queue_capacity(capacity)
}

fn fixed(threads: usize) -> ThreadPoolExecutor {
    Builder::fixed(threads).name("p").build().unwrap()
}

/// What happened, in order.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<i32>>>);

impl Log {
    fn push(&self, entry: i32) {
        self.0.lock().unwrap().push(entry);
    }

    fn job(&self, entry: i32) -> impl FnOnce() + Send + use<> {
        let log = self.clone();
        move || log.push(entry)
    }

    fn entries(&self) -> Vec<i32> {
        self.0.lock().unwrap().clone()
    }
}

fn kind<T>(result: Result<T, JoinError>) -> Result<T, ErrorKind> {
    result.map_err(|error| error.kind())
}

fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// The next result of a series, without a runtime.
fn next_run<T>(series: &mut Periodic<T>) -> Option<Result<T, ErrorKind>> {
    futures::executor::block_on(series.join_next()).map(kind)
}

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

/// Counts as an arrival at `started`, which must be open, and returns once the job's token is set.
fn run_until_cancelled(started: &Gate) {
    started.wait();
    assert!(!CancellationToken::current().sleep(Duration::MAX));
}

fn open_gate() -> Gate {
    let gate = Gate::new();
    gate.open();
    gate
}
