//! Released auto traits that rustdoc does not show: the futures of `async fn`s are `Send`, and a
//! stream is `Unpin` if its input is. `api` compiles this.

use std::time::Duration;

use futures_core::Stream;
use offlane::{JobSet, MapStream, Periodic, ThreadPoolExecutor};

fn send(_: impl Future + Send) {}

pub fn pool(pool: ThreadPoolExecutor) {
    send(pool.await_termination(Duration::ZERO));
    send(pool.shutdown_and_wait(Duration::ZERO, Duration::ZERO));
}

pub fn job_set<T: Send + 'static>(mut set: JobSet<T>) {
    send(set.join_next());
    send(set.join_next_with_id());
    send(set.shutdown());
    send(set.join_all());
}

pub fn periodic<T: Send + 'static>(mut periodic: Periodic<T>) {
    send(periodic.join_next());
}

pub fn stream<S: Stream + Unpin, F, T>(stream: MapStream<S, F, T>) -> impl Unpin {
    stream
}
