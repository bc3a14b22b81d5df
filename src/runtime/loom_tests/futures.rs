//! Waking, stopping and reading futures and streams while they change hands.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use loom::sync::Mutex;

use super::adapters::{Items, read_all};
use super::support::{
    Counter, CountsDrop, MINUTE, Tally, advance, beside, block_on, build, finish, model,
    model_outcomes, outcome,
};
use crate::ErrorKind::{Aborted, Expired, ShutDown};
use crate::{Builder, CancellationToken, JobBuilder, JoinHandle, RejectionPolicy};

/// What a future waits for.
#[derive(Clone, Default)]
struct Signal {
    state: Arc<Mutex<(u32, Option<Waker>)>>,
    polls: Counter,
    tally: Tally,
}

impl Signal {
    /// A future that ends once this has been sent `count` times.
    fn spawn(&self, job: JobBuilder<'_>, count: u32) -> JoinHandle<CountsDrop> {
        let (signal, last_step) = (self.clone(), self.tally.job());
        let sent = poll_fn(move |cx| {
            signal.polls.add();
            let mut state = signal.state.lock().unwrap();
            state.1 = Some(cx.waker().clone());
            if state.0 >= count { Poll::Ready(()) } else { Poll::Pending }
        });
        job.spawn(async { (sent.await, last_step()).1 })
    }

    fn send(&self) {
        let mut state = self.state.lock().unwrap();
        state.0 += 1;
        let waker = state.1.clone();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    fn send_beside(&self) -> loom::thread::JoinHandle<()> {
        let signal = self.clone();
        loom::thread::spawn(move || signal.send())
    }
}

#[test]
fn a_wake_up_races_the_suspension() {
    model_outcomes(3, &[1, 2], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 1);
        signal.send();
        assert_eq!(signal.tally.join(future), Ok(()));
        assert_eq!(finish(&pool).completed, 1);
        signal.polls.get()
    });
}

#[test]
fn two_wake_ups_race_each_other_and_the_next_poll() {
    model_outcomes(2, &[1, 2, 3], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 2);
        let other = signal.send_beside();
        signal.send();
        assert_eq!(signal.tally.join(future), Ok(()));
        other.join().unwrap();
        finish(&pool);
        signal.polls.get()
    });
}

#[test]
fn a_wake_up_races_the_retirement_of_the_last_worker_in_a_shutdown() {
    model(3, || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 1);
        pool.shutdown();
        signal.send();
        assert_eq!(signal.tally.join(future), Ok(()));
        finish(&pool);
    });
}

#[test]
fn abort_races_the_suspension() {
    model_outcomes(3, &[0, 1], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 1);
        future.abort();
        assert_eq!(signal.tally.join(future), Err(Aborted));
        assert_eq!(finish(&pool).aborted, 1);
        signal.polls.get()
    });
}

#[test]
fn abort_races_a_wake_up() {
    model_outcomes(2, &[Ok(()), Err(Aborted)], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 1);
        let other = signal.send_beside();
        future.abort();
        let outcome = signal.tally.join(future);
        other.join().unwrap();
        finish(&pool);
        outcome
    });
}

#[test]
fn shutdown_now_races_the_suspension_and_a_wake_up() {
    model_outcomes(2, &[Ok(()), Err(ShutDown)], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let future = signal.spawn(pool.job(), 1);
        let other = signal.send_beside();
        drop(pool.shutdown_now());
        let outcome = signal.tally.join(future);
        other.join().unwrap();
        assert_eq!(finish(&pool).futures, 0);
        outcome
    });
}

#[test]
fn a_deadline_races_the_suspension() {
    model_outcomes(2, &[0, 1], || {
        let (pool, signal) = (build(Builder::single()), Signal::default());
        let mut job = pool.job();
        job.options.deadline = pool.pool().clock().after(MINUTE);
        let future = signal.spawn(job, 1);
        advance(&pool, MINUTE);
        assert_eq!(signal.tally.join(future), Err(Expired));
        assert_eq!(finish(&pool).expired, 1);
        signal.polls.get()
    });
}

#[test]
fn a_wake_up_or_an_abort_reaches_a_future_that_blocks_its_caller() {
    for expected in [Ok(()), Err(Aborted)] {
        model(3, move || {
            let (sender, handed_over) = std::sync::mpsc::channel();
            let keep = RejectionPolicy::custom(move |_, _, job| sender.send(job).unwrap());
            let (pool, signal) =
                (build(Builder::single().rejection_policy(keep)), Signal::default());
            pool.shutdown();
            let future = signal.spawn(pool.job(), 1);
            let caller = beside(&pool, move |_| handed_over.try_recv().unwrap().run());
            if expected.is_ok() {
                signal.send()
            } else {
                future.abort()
            }
            caller.join().unwrap();
            assert_eq!(signal.tally.join(future), expected);
        });
    }
}

#[test]
fn a_stream_and_its_consumer_wake_each_other() {
    model(2, || {
        let pool = build(Builder::single());
        assert_eq!(read_all(pool.stream(Items(0..9))), [Ok(()); 9]);
        assert_eq!(finish(&pool).completed, 1);
    });
}

#[test]
fn dropping_a_stream_races_its_work() {
    model_outcomes(3, &[0, 1], || {
        let pool = build(Builder::single());
        drop(pool.stream(Items(0..1)));
        finish(&pool).aborted
    });
}

#[test]
fn an_abort_or_shutdown_now_races_a_wait_for_the_token() {
    for aborts in [true, false] {
        let unstarted = if aborts { vec![Ok(()), Err(Aborted)] } else { vec![Ok(())] };
        model_outcomes(3, &unstarted, move || {
            let pool = build(Builder::single());
            let job = pool.submit(|| block_on(CancellationToken::current().cancelled()));
            if aborts {
                job.abort()
            } else {
                drop(pool.shutdown_now())
            }
            let outcome = outcome(job.blocking_join());
            finish(&pool);
            outcome
        });
    }
}
