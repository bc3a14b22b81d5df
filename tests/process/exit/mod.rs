//! What the end of a runtime, of a guard and of the process waits for, and what it does not.

mod guards;
mod holds;
mod programs;
mod worker_values;

use std::cell::RefCell;
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

use crate::support::{Counter, OnDrop};

/// One suite, compiled twice: against tokio's `spawn_blocking`, and against ours.
#[path = "."]
mod on_tokio {
    use tokio::task::spawn_blocking;

    fn allow_one_thread() {}

    mod parity;
}

#[path = "."]
#[allow(clippy::duplicate_mod, reason = "the same file on both sides is the point")]
mod on_offlane {
    use offlane::spawn_blocking;

    fn allow_one_thread() {
        offlane::default_pool().reconfigure(|change| change.max_threads(1)).unwrap();
    }

    mod parity;
}

fn flavours() -> [Builder; 2] {
    let mut many = Builder::new_multi_thread();
    many.worker_threads(2);
    [Builder::new_current_thread(), many]
}

/// Each is built once the one before it has been taken.
fn runtimes() -> impl Iterator<Item = Runtime> {
    flavours().into_iter().map(|mut builder| builder.enable_all().build().unwrap())
}

/// Lets an end that does not wait come first. No test needs it in order to pass.
fn dawdle() {
    thread::sleep(Duration::from_millis(30));
}

fn slow(runs: &Counter) -> impl FnOnce() + Send + use<> {
    let count = runs.job();
    move || (dawdle(), count()).1
}

fn at_thread_exit(action: impl FnOnce() + Send + 'static) {
    thread_local!(static ACTIONS: RefCell<Vec<OnDrop>> = const { RefCell::new(Vec::new()) });
    ACTIONS.with_borrow_mut(|actions| actions.push(OnDrop::new(action)));
}

/// Runs `body` on a thread that has no runtime.
fn outside<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(body).join().unwrap())
}
