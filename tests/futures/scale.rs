//! 100,000 suspended futures.

use futures::channel::oneshot;
use offlane::{Builder, ErrorKind};

use crate::fixtures::close;
use crate::support::{error_kind, runtime, wait_until, watchdog};

const MANY: usize = 100_000;

#[test]
fn a_crowd_needs_no_queue_and_is_woken_or_ends_with_its_runtime_or_pool() {
    watchdog(|| {
        let pool = Builder::fixed(2).queue_capacity(64).max_futures(MANY).build().unwrap();
        let spawn = |number: usize| {
            let (sender, receiver) = oneshot::channel();
            let job = pool.job().key(number % 1000).wait_for_room();
            (sender, job.spawn(async { receiver.await.unwrap() }))
        };
        let crowd = |size: usize| -> (Vec<_>, Vec<_>) { (0..size).map(spawn).unzip() };
        let runtime = runtime();
        let of_runtime = runtime.block_on(async { crowd(MANY / 4) });
        let (woken, stopped) = (crowd(MANY / 2), crowd(MANY / 4));
        wait_until("all have been polled", || pool.stats().suspended == MANY);
        assert_eq!(error_kind(pool.spawn(async {})), ErrorKind::QueueFull);
        pool.submit(|| ()).blocking_join().unwrap();

        woken.0.into_iter().enumerate().for_each(|(number, sender)| sender.send(number).unwrap());
        assert!(woken.1.into_iter().map(|handle| handle.blocking_join().unwrap()).eq(0..MANY / 2));
        drop(runtime);
        assert!(!cfg!(feature = "tokio") || of_runtime.0.iter().all(oneshot::Sender::is_canceled));
        assert!(!stopped.0.iter().any(oneshot::Sender::is_canceled));
        assert!(pool.shutdown_now().is_empty());
        assert!(stopped.0.iter().all(oneshot::Sender::is_canceled));
        assert!(stopped.1.into_iter().all(|handle| error_kind(handle) == ErrorKind::ShutDown));
        assert_eq!(close(&pool).largest_threads, 2);
    });
}
