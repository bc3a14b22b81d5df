//! 100,000 suspended futures.

use futures::channel::oneshot;
use offlane::{Builder, ErrorKind, JoinHandle, ThreadPoolExecutor};

use crate::fixtures::close;
use crate::support::{error_kind, wait_until, watchdog};

const MANY: usize = 100_000;

/// With a queue of 64, and a thousand keys.
fn crowd() -> (ThreadPoolExecutor, Vec<oneshot::Sender<usize>>, Vec<JoinHandle<usize>>) {
    let pool = Builder::fixed(2).queue_capacity(64).max_futures(MANY).build().unwrap();
    let spawn = |number: usize| {
        let (sender, receiver) = oneshot::channel();
        let job = pool.job().key(number % 1000).wait_for_room();
        (sender, job.spawn(async { receiver.await.unwrap() }))
    };
    let (senders, handles) = (0..MANY).map(spawn).unzip();
    wait_until("all have been polled", || pool.stats().suspended == MANY);
    assert_eq!(error_kind(pool.spawn(async {})), ErrorKind::QueueFull);
    pool.submit(|| ()).blocking_join().unwrap();
    (pool, senders, handles)
}

#[test]
fn all_are_woken_at_once() {
    watchdog(|| {
        let (pool, senders, handles) = crowd();
        senders.into_iter().enumerate().for_each(|(number, sender)| sender.send(number).unwrap());
        assert!(handles.into_iter().map(|handle| handle.blocking_join().unwrap()).eq(0..MANY));
        assert_eq!(close(&pool).largest_threads, 2);
    });
}

#[test]
fn shutdown_now_drops_them_all() {
    watchdog(|| {
        let (pool, senders, handles) = crowd();
        assert!(pool.shutdown_now().is_empty());
        assert!(senders.iter().all(oneshot::Sender::is_canceled));
        assert!(handles.into_iter().all(|handle| error_kind(handle) == ErrorKind::ShutDown));
        close(&pool);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn the_end_of_their_runtime_drops_them_all() {
    watchdog(|| {
        let runtime = crate::support::runtime();
        let (pool, senders, _) = runtime.block_on(async { crowd() });
        drop(runtime);
        assert!(senders.iter().all(oneshot::Sender::is_canceled));
        assert_eq!(close(&pool).aborted, MANY as u64);
    });
}
