//! What these tests have in common.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, JobBuilder, JoinHandle, ThreadPoolExecutor};

use crate::support::{Gate, Occupied};

/// A pool of `threads`, named `cpu`.
pub fn cpu(threads: usize) -> Builder {
    Builder::fixed(threads).name("cpu")
}

pub fn built(builder: Builder) -> ThreadPoolExecutor {
    builder.build().unwrap()
}

/// Submits a job that will wait at a gate of its own, whenever it starts.
pub fn gated(job: JobBuilder<'_>) -> Occupied {
    let gate = Gate::new();
    Occupied { handles: vec![job.submit(gate.job())], gate }
}

/// Returns once a job with these options is running and stuck.
#[track_caller]
pub fn hold(job: JobBuilder<'_>) -> Occupied {
    let held = gated(job);
    assert!(!held.handles[0].is_finished(), "the job was refused");
    held.gate.wait_for_arrivals(1);
    held
}

/// Lets the held jobs go, and returns once they have ended.
#[track_caller]
pub fn finish(mut held: Occupied) {
    held.gate.open();
    join_all(held.handles.drain(..));
}

#[track_caller]
pub fn join_all<T>(handles: impl IntoIterator<Item = JoinHandle<T>>) -> Vec<T> {
    handles.into_iter().map(JoinHandle::blocking_join).collect::<Result<_, _>>().unwrap()
}

/// The kind and the text of the error of a job that has already failed.
#[track_caller]
pub fn failure<T>(handle: JoinHandle<T>) -> (ErrorKind, String) {
    assert!(handle.is_finished(), "the job has not failed");
    let error = handle.blocking_join().err().expect("the job gave a value");
    (error.kind(), error.to_string())
}

/// The text with which a full pool refuses a job with these options.
#[track_caller]
pub fn refusal(job: JobBuilder<'_>) -> String {
    let (kind, text) = failure(job.submit(|| ()));
    assert_eq!(kind, ErrorKind::QueueFull, "{text}");
    text
}

pub fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

pub fn soon() -> Instant {
    Instant::now() + Duration::from_millis(20)
}

/// The order in which jobs ran.
#[derive(Clone, Default)]
pub struct Order(Arc<Mutex<Vec<&'static str>>>);

impl Order {
    pub fn job(&self, name: &'static str) -> impl FnOnce() + Send + use<> {
        let order = self.clone();
        move || order.0.lock().unwrap().push(name)
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.0.lock().unwrap().clone()
    }
}

/// The most jobs that were ever inside [`during`](Self::during) at once.
#[derive(Clone, Default)]
pub struct Peak(Arc<Mutex<(usize, usize)>>);

impl Peak {
    pub fn during(&self, body: impl FnOnce()) {
        let mut counts = self.0.lock().unwrap();
        *counts = (counts.0 + 1, counts.1.max(counts.0 + 1));
        drop(counts);
        body();
        self.0.lock().unwrap().0 -= 1;
    }

    pub fn get(&self) -> usize {
        self.0.lock().unwrap().1
    }
}
