use std::sync::mpsc;

use futures::{StreamExt, TryStreamExt};
use offlane::{CancellationToken, ErrorKind};

use crate::fixtures::{cancel, fill, narrow_pool, wait_until_idle};
use crate::support::{Counter, HOUR, terminate, wait_until, watchdog, watchdog_async};

#[test]
fn one_job_serves_a_borrowed_cursor_with_no_runtime() {
    watchdog(|| {
        let pool = narrow_pool();
        let rows = pool.produce(|out| {
            let table: Vec<u32> = (0..100_000).collect();
            table.iter().try_for_each(|row| out.send(*row)).unwrap();
        });
        assert!(futures::executor::block_on_stream(rows).map(Result::unwrap).eq(0..100_000));
        assert_eq!(terminate(&pool).submitted, 1);
    });
}

#[test]
fn the_closure_blocks_behind_the_consumer_and_learns_when_it_has_gone() {
    watchdog_async(async {
        let (pool, made, (sender, unsent)) = (narrow_pool(), Counter::new(), mpsc::channel());
        let counter = made.clone();
        let mut items = pool.produce(move |out| {
            let refused = std::iter::repeat_with(|| out.send(counter.bump())).find_map(Result::err);
            sender.send(refused.unwrap()).unwrap();
        });
        for taken in 0..10_000 {
            assert_eq!(items.try_next().await.unwrap(), Some(taken));
            if taken % 1000 == 0 {
                wait_until("the closure is ahead", || made.get() > taken + 128);
            }
            assert!(made.get() <= taken + 257, "{} made, {taken} taken", made.get());
        }
        drop(items);
        assert_eq!(unsent.recv().unwrap() + 1, made.get());
    });
}

#[test]
fn dropping_the_stream_sets_the_token() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut items = pool.produce(|out| {
            out.send(()).unwrap();
            CancellationToken::current().sleep(HOUR);
        });
        items.next().await;
        drop(items);
        wait_until_idle(&pool);
    });
}

#[test]
fn a_stream_dropped_on_a_full_pool_never_runs() {
    watchdog_async(async {
        let (pool, runs) = (narrow_pool(), Counter::new());
        let (busy, run) = (fill(&pool), runs.job());
        cancel(pool.produce::<_, ()>(|_| run()).into_future()).await;
        drop(busy);
        terminate(&pool);
        assert_eq!(runs.get(), 0);
    });
}

#[test]
fn a_cancelled_wait_loses_no_item() {
    watchdog_async(async {
        let (sender, receiver) = mpsc::channel();
        let mut items = narrow_pool()
            .produce(move |out| _ = receiver.iter().try_for_each(|item| out.send(item)));
        for number in 0..100 {
            cancel(items.next()).await;
            sender.send(number).unwrap();
            assert_eq!(items.try_next().await.unwrap(), Some(number));
        }
    });
}

#[test]
fn a_panic_comes_after_the_items_before_it() {
    watchdog_async(async {
        let mut items = narrow_pool().produce(|out| {
            out.send(1).unwrap();
            panic!("boom");
        });
        assert_eq!(items.try_next().await.unwrap(), Some(1));
        assert!(items.try_next().await.unwrap_err().is_panic());
        assert!(items.next().await.is_none());
    });
}

#[test]
fn shutdown_now_frees_a_blocked_closure_and_is_an_error() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut items = pool.produce(|out| while out.send(()).is_ok() {});
        items.next().await;
        pool.shutdown_now();
        terminate(&pool);
        assert_eq!(items.try_collect::<()>().await.unwrap_err().kind(), ErrorKind::ShutDown);
    });
}

#[test]
fn a_graceful_shutdown_finishes_a_started_closure_and_refuses_another() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut started = pool.produce(|out| (0..1000).try_for_each(|n| out.send(n)).unwrap());
        let mut unstarted = pool.produce(|out| out.send(0).unwrap());
        started.next().await;
        pool.shutdown();
        assert!(started.try_collect::<Vec<_>>().await.unwrap().into_iter().eq(1..1000));
        assert_eq!(unstarted.try_next().await.unwrap_err().kind(), ErrorKind::ShutDown);
    });
}
