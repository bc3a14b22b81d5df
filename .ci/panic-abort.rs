//! The program that `panic-abort` runs.

use std::sync::mpsc;
use std::time::Duration;

use offlane::{Builder, ErrorKind, JoinHandle};

fn error_kind(job: JoinHandle<()>) -> ErrorKind {
    job.blocking_join().unwrap_err().kind()
}

fn main() {
    let pool = Builder::single().queue_capacity(1).build().unwrap();
    let (release, gate) = mpsc::channel();
    let busy = pool.submit(move || gate.recv().unwrap());

    let late = pool.job().max_queue_wait(Duration::from_millis(1)).submit(|| ());
    assert_eq!(error_kind(late), ErrorKind::Expired);
    let queued = pool.submit(|| ());
    assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
    queued.abort();
    assert_eq!(error_kind(queued), ErrorKind::Aborted);
    pool.shutdown();
    assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::ShutDown);
    release.send(42).unwrap();
    assert_eq!(busy.blocking_join().unwrap(), 42);
    assert!(pool.blocking_await_termination(Duration::MAX).unwrap());

    let threadless = Builder::single().stack_size(1 << 60).build().unwrap();
    assert_eq!(error_kind(threadless.submit(|| ())), ErrorKind::SpawnFailed);
    println!("every error arrived");

    let _never = offlane::spawn_blocking(|| panic!("on purpose")).blocking_join();
}
