//! What these tests have in common.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use offlane::{Builder, JobBuilder, JoinHandle, Stats, ThreadPoolExecutor};

use crate::support::{Counter, wait_until};

pub fn single() -> ThreadPoolExecutor {
    Builder::single().name("cpu").build().unwrap()
}

/// A future that the test wakes, finishes and watches.
#[derive(Clone, Default)]
pub struct Remote {
    pub polls: Counter,
    pub drops: Counter,
    state: Arc<Mutex<(Option<Waker>, bool)>>,
}

impl Remote {
    pub fn future(&self) -> impl Future<Output = ()> + Send + use<> {
        self.future_calling(|| ())
    }

    /// `in_poll` comes after the waker has been stored.
    pub fn future_calling<F: FnMut() + Send>(
        &self,
        mut in_poll: F,
    ) -> impl Future<Output = ()> + Send + use<F> {
        let (remote, on_drop) = (self.clone(), self.drops.on_drop());
        poll_fn(move |cx| {
            let _owned = &on_drop;
            let mut state = remote.state.lock().unwrap();
            state.0 = Some(cx.waker().clone());
            let is_done = state.1;
            drop(state);
            remote.polls.bump();
            in_poll();
            if is_done { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    pub fn waker(&self) -> Waker {
        self.state.lock().unwrap().0.clone().expect("it has been polled")
    }

    pub fn finish(&self) {
        let mut state = self.state.lock().unwrap();
        state.1 = true;
        let waker = state.0.clone();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Returns once no job of `pool` is queued or running, and `count` futures wait for a wake-up.
#[track_caller]
pub fn wait_for_suspended(pool: &ThreadPoolExecutor, count: usize) {
    wait_until("they are suspended", || {
        let dump = pool.dump();
        dump.running.is_empty()
            && dump.queued.is_empty()
            && dump.suspended.len() + dump.more_suspended == count
    });
}

/// Returns once a future with these options, the only one of `pool`, has been polled and waits.
#[track_caller]
pub fn suspended(pool: &ThreadPoolExecutor, job: JobBuilder<'_>) -> (Remote, JoinHandle<()>) {
    let remote = Remote::default();
    let handle = job.spawn(remote.future());
    wait_for_suspended(pool, 1);
    (remote, handle)
}

/// Gives its thread up once, on any executor.
pub async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// Wakes itself for ever, and counts its polls.
pub fn restless(polls: &Counter) -> impl Future<Output = ()> + Send + use<> {
    let polls = polls.clone();
    poll_fn(move |cx| {
        polls.bump();
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Terminates the pool, and checks that it holds nothing.
#[track_caller]
pub fn close(pool: &ThreadPoolExecutor) -> Stats {
    let stats = crate::support::terminate(pool);
    assert_eq!((stats.futures, stats.suspended, stats.bytes, stats.keys), (0, 0, 0, 0), "{stats}");
    stats
}
