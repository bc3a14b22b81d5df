//! `JoinHandle` and `AbortHandle`.

use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::future::poll_fn;
use std::hash::Hash;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe, catch_unwind};
use std::pin::pin;

use tokio::sync::oneshot;

use super::super::{on_both_flavours, with_one_blocking_thread};
use super::{AbortHandle, JoinError, JoinHandle, one_thread, spawn_blocking};
use crate::drop_in::by_hand::Task;
use crate::support::{Counter, Gate, OnDrop, wait_until};

/// `Send`, and none of `Sync`, `Unpin` and unwind-safe.
type Awkward = (Cell<u8>, PhantomPinned, &'static mut u8);

const _: () = {
    const fn portable<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + Debug + 'static>() {}
    const fn future<F: Future<Output = Result<T, JoinError>>, T>() {}
    const fn clone<T: Clone>() {}
    portable::<JoinHandle<Awkward>>();
    portable::<AbortHandle>();
    future::<JoinHandle<Awkward>, Awkward>();
    clone::<AbortHandle>();
    // Naming the type puts no bound on the result.
    assert!(size_of::<JoinHandle<std::rc::Rc<&u8>>>() > 0);
};

#[test]
fn a_job_runs_on_another_thread_and_gives_its_value() {
    on_both_flavours(|| async {
        let here = std::thread::current().id();
        let handle: JoinHandle<(u32, bool)> =
            spawn_blocking::<_, _>(move || (42, std::thread::current().id() == here));
        assert_eq!(handle.await.unwrap(), (42, false));
    });
}

#[test]
fn large_closures_and_results_arrive_whole() {
    on_both_flavours(|| async {
        let block = [7_u8; 20_000];
        assert!(spawn_blocking(move || block).await.unwrap() == block);
    });
}

#[test]
fn ids_are_distinct_and_shared_by_both_handles() {
    fn text<Id: Copy + Ord + Hash + Debug + Display + Send + Sync + Unpin>(id: Id) -> String {
        id.to_string()
    }
    on_both_flavours(|| async {
        let (first, second) = (spawn_blocking(|| ()), spawn_blocking(|| ()));
        let (id, remote) = (first.id(), first.abort_handle());
        assert_ne!(id, second.id());
        assert_eq!((remote.id(), remote.clone().id()), (id, id));
        assert!(text(id).parse::<u64>().unwrap() > 0);
        assert_eq!(format!("{first:?}"), format!("JoinHandle {{ id: {id:?} }}"));
        assert_eq!(format!("{remote:?}"), format!("AbortHandle {{ id: {id:?} }}"));
    });
}

#[test]
fn is_finished_turns_true_without_a_poll_and_stays_true() {
    on_both_flavours(|| async {
        let gate = Gate::new();
        let mut handle = spawn_blocking(gate.job());
        let remote = handle.abort_handle();
        gate.wait_for_arrivals(1);
        let while_running = (handle.is_finished(), remote.is_finished());
        gate.open();
        assert_eq!(while_running, (false, false));
        wait_until("the job is finished", || handle.is_finished());
        (&mut handle).await.unwrap();
        assert!(handle.is_finished() && remote.is_finished());
    });
}

#[test]
fn dropping_either_handle_leaves_a_queued_job_to_run() {
    with_one_blocking_thread(|| async {
        let (pool, gate) = (one_thread(), Gate::new());
        let (sender, ran) = oneshot::channel();
        pool.submit(gate.job());
        let handle = pool.submit(move || sender.send(42));
        drop(handle.abort_handle());
        drop(handle);
        gate.open();
        assert_eq!(ran.await, Ok(42));
    });
}

#[test]
fn an_abort_before_the_start_drops_the_closure_unrun() {
    with_one_blocking_thread(|| async {
        let (pool, gate, runs, drops) = (one_thread(), Gate::new(), Counter::new(), Counter::new());
        pool.submit(gate.job());
        let handles = [(); 2].map(|()| {
            let (runs, owned) = (runs.clone(), drops.on_drop());
            pool.submit(move || (runs.bump(), drop(owned)))
        });
        handles[0].abort();
        handles[0].abort();
        handles[1].abort_handle().abort();
        gate.open();
        for handle in handles {
            assert!(handle.await.unwrap_err().is_cancelled());
        }
        assert_eq!((runs.get(), drops.get()), (0, 2));
    });
}

#[test]
fn an_abort_while_running_or_afterwards_keeps_the_value() {
    on_both_flavours(|| async {
        let gate = Gate::new();
        let wait = gate.job();
        let running = spawn_blocking(move || (wait(), 1).1);
        gate.wait_for_arrivals(1);
        running.abort();
        let resolved_by_abort = running.is_finished();
        gate.open();
        assert!(!resolved_by_abort);
        assert_eq!(running.await.unwrap(), 1);

        let finished = spawn_blocking(|| 2);
        wait_until("the job is finished", || finished.is_finished());
        finished.abort();
        finished.abort_handle().abort();
        assert_eq!(finished.await.unwrap(), 2);
    });
}

#[test]
fn an_abort_handle_does_not_keep_the_result_alive() {
    on_both_flavours(|| async {
        let drops = Counter::new();
        let result = drops.on_drop();
        let handle = spawn_blocking(move || result);
        let remote = handle.abort_handle();
        wait_until("the job is finished", || remote.is_finished());
        assert_eq!(drops.get(), 0);
        drop(handle);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn dropping_a_handle_swallows_the_panic_of_its_result() {
    on_both_flavours(|| async {
        let handle = spawn_blocking(|| OnDrop::new(|| panic!("in the result's destructor")));
        wait_until("the job is finished", || handle.is_finished());
        assert!(catch_unwind(|| drop(handle)).is_ok());
    });
}

#[test]
fn only_the_latest_waker_is_kept_and_woken() {
    on_both_flavours(|| async {
        let (gate, earlier, later) = (Gate::new(), Task::new(), Task::new());
        // A new pool, because the handles of a warm one may wake their task early.
        let pool = one_thread();
        let mut handle = pool.submit(gate.job());
        let pending = [&earlier, &later, &later].map(|task| task.poll(&mut handle).is_pending());
        let held = (earlier.wakers_held(), later.wakers_held());
        gate.open();
        assert_eq!((pending, held), ([true; 3], (0, 1)));
        wait_until("the later waker is woken", || later.wakes() == 1);
        assert_eq!(earlier.wakes(), 0);
        handle.await.unwrap();
    });
}

#[test]
fn dropping_a_handle_releases_its_waker_at_once() {
    on_both_flavours(|| async {
        let (pool, gate, task) = (one_thread(), Gate::new(), Task::new());
        let mut handle = pool.submit(gate.job());
        let pending = task.poll(&mut handle).is_pending();
        let held_before = task.wakers_held();
        drop(handle);
        let held_after = task.wakers_held();
        gate.open();
        assert_eq!((pending, held_before, held_after), (true, 1, 0));
    });
}

#[test]
fn polling_after_completion_panics() {
    on_both_flavours(|| async {
        let mut handle = spawn_blocking(|| ());
        (&mut handle).await.unwrap();
        let payload = catch_unwind(move || Task::new().poll(&mut handle).is_ready()).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"JoinHandle polled after completion"));
    });
}

#[test]
fn a_loop_over_finished_handles_yields_when_its_budget_is_spent() {
    with_one_blocking_thread(|| async {
        let pool = one_thread();
        let handles: Vec<JoinHandle<()>> = (0..300).map(|_| pool.submit(|| ())).collect();
        wait_until("all are finished", || handles.iter().all(JoinHandle::is_finished));
        let mut join_all = pin!(async {
            for handle in handles {
                handle.await.unwrap();
            }
        });
        let mut polls = 0;
        poll_fn(|cx| {
            polls += 1;
            join_all.as_mut().poll(cx)
        })
        .await;
        assert_eq!(polls, 3, "a budget is 128");
    });
}

#[test]
fn a_pending_poll_spends_no_budget() {
    on_both_flavours(|| async {
        let (gate, task) = (Gate::new(), Task::new());
        let mut handle = spawn_blocking(gate.job());
        let pending = (0..200).all(|_| task.poll(&mut handle).is_pending());
        let has_budget = tokio::task::coop::has_budget_remaining();
        gate.open();
        assert!(pending && has_budget);
    });
}
