//! `CancellationToken::cancelled`, and the tokens of futures.

use std::future::pending;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use offlane::{CancellationToken, ErrorKind, JobBuilder, JoinHandle};

use crate::fixtures::{close, single, wait_for_suspended, yield_once};
use crate::support::{Counter, Gate, HOUR, error_kind, wait_until, watchdog};

struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

/// Starts a job that waits at `gate`, or else a future that is never woken.
fn token_of(job: JobBuilder<'_>, gate: Option<&Gate>) -> (CancellationToken, JoinHandle<()>) {
    let (sender, tokens) = mpsc::channel();
    let send = move || sender.send(CancellationToken::current()).unwrap();
    let handle = match gate.map(Gate::job) {
        Some(wait) => job.submit(move || (send(), wait()).1),
        None => job.spawn(async move { (send(), pending::<()>().await).1 }),
    };
    (tokens.recv().unwrap(), handle)
}

#[test]
fn an_abort_or_shutdown_now_wakes_every_task_that_waits() {
    watchdog(|| {
        for (is_abort, is_future) in [(true, true), (true, false), (false, true), (false, false)] {
            let (pool, gate, wakes) = (single(), Gate::new(), Counter::new());
            let (token, handle) = token_of(pool.job(), (!is_future).then_some(&gate));
            if is_future {
                wait_for_suspended(&pool, 1);
            }
            let waker = Waker::from(Arc::new(Wakes(wakes.clone())));
            let mut cx = Context::from_waker(&waker);
            let mut waits = Vec::from_iter((0..10_000).map(|_| token.cancelled().boxed()));
            for _ in 0..2 {
                assert!(waits.iter_mut().all(|wait| wait.poll_unpin(&mut cx).is_pending()));
            }
            waits.truncate(9000);
            if is_abort {
                handle.abort()
            } else {
                drop(pool.shutdown_now())
            }
            assert_eq!(wakes.get(), 9000);
            assert!(waits.iter_mut().all(|wait| wait.poll_unpin(&mut cx).is_ready()));
            assert!(token.cancelled().now_or_never().is_some());
            gate.open();
            close(&pool);
        }
    });
}

#[test]
fn a_deadline_wakes_it_even_after_its_pool_has_ended() {
    watchdog(|| {
        let (pool, gate) = (single(), Gate::new());
        gate.open();
        let (far, _) = token_of(pool.job().deadline(Instant::now() + HOUR), Some(&gate));
        let deadline = Instant::now() + Duration::from_millis(300);
        let (near, _) = token_of(pool.job().deadline(deadline), Some(&gate));
        close(&pool);
        let first =
            block_on(futures::future::select(far.cancelled().boxed(), near.cancelled().boxed()));
        assert!(matches!(first, futures::future::Either::Right(_)));
        assert!(Instant::now() >= deadline && near.is_cancelled());
    });
}

#[test]
fn it_stays_pending_outside_a_job_and_after_one_that_completed() {
    watchdog(|| {
        let pool = single();
        let token = pool.spawn(async { CancellationToken::current() }).blocking_join().unwrap();
        pool.shutdown_now();
        for token in [token, CancellationToken::current()] {
            assert!(token.cancelled().now_or_never().is_none());
        }
    });
}

#[test]
fn a_token_from_an_earlier_poll_is_set_during_a_later_one() {
    watchdog(|| {
        let (pool, started) = (single(), Counter::new());
        let start = started.job();
        let handle = pool.spawn(async {
            let token = CancellationToken::current();
            yield_once().await;
            start();
            token.sleep(HOUR)
        });
        wait_until("it is in its second poll", || started.get() == 1);
        pool.shutdown_now();
        assert!(!handle.blocking_join().unwrap());
    });
}

#[test]
fn a_future_that_awaits_its_own_token_is_dropped() {
    watchdog(|| {
        let pool = single();
        let handle = pool.spawn(async { CancellationToken::current().cancelled().await });
        wait_for_suspended(&pool, 1);
        handle.abort();
        assert_eq!(error_kind(handle), ErrorKind::Aborted);
        close(&pool);
    });
}

#[test]
fn a_waker_that_shutdown_now_calls_may_use_the_pool() {
    struct Stops(offlane::ThreadPoolExecutor);

    impl Wake for Stops {
        fn wake(self: Arc<Self>) {
            self.0.shutdown_now();
        }
    }
    watchdog(|| {
        let (pool, gate) = (single(), Gate::new());
        let (token, _handle) = token_of(pool.job(), Some(&gate));
        let (waker, mut wait) =
            (Waker::from(Arc::new(Stops(pool.clone()))), token.cancelled().boxed());
        assert!(wait.poll_unpin(&mut Context::from_waker(&waker)).is_pending());
        pool.shutdown_now();
        assert!(wait.now_or_never().is_some());
        gate.open();
    });
}
