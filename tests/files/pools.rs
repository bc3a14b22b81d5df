//! Files on pools that are full, impatient, stuck or shut down.

use std::pin::pin;
use std::time::Duration;

use futures::{TryStreamExt, poll};
use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixtures::wait_until_idle;
use crate::fixtures::{cancel, file_with, fill, narrow, narrow_pool, pattern, pool_error};
use crate::support::{Counter, Gate, runtime, wait_until, watchdog, watchdog_async};

/// Each has one thread, and its own way to get rid of jobs.
fn harsh_pools() -> Vec<ThreadPoolExecutor> {
    const INSTANT: Duration = Duration::from_nanos(1);

    let policies = || {
        let drop_it = RejectionPolicy::custom(|_, _, job| drop(job));
        use RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
        [Abort, CallerRuns, Discard, DiscardOldest, drop_it]
    };
    let mut builders = vec![narrow().max_waiters(1)];
    for capacity in [0, 2] {
        let sized = || Builder::single().queue_capacity(capacity);
        builders.extend(policies().map(|policy| sized().rejection_policy(policy)));
    }
    builders.push(Builder::single().max_queue_wait(INSTANT));
    builders.push(Builder::single().shed_load(INSTANT));
    builders.into_iter().map(|builder| builder.build().unwrap()).collect()
}

#[test]
fn no_policy_or_limit_costs_an_accepted_write_or_fails_a_call() {
    watchdog_async(async {
        for (number, pool) in harsh_pools().into_iter().enumerate() {
            let (fs, data) = (pool.fs(), pattern(5000));
            let (paths, (_directory, source)) =
                ([(); 4].map(|()| file_with("")), file_with("read"));
            let mut files = Vec::new();
            for (_, path) in &paths {
                files.push(fs.create(path).await.unwrap());
            }
            let gate = Gate::new();
            pool.job().bypass_queue_limit().execute(gate.job()).unwrap();
            gate.wait_for_arrivals(1);
            for mut file in files {
                file.write_all(&data).await.unwrap();
                // As a caller who gives up does.
                cancel(file.flush()).await;
            }
            let mut reader = pool.reader(std::io::repeat(b'x'));
            let mut calls = pin!(async {
                let items = pool.iter(0..3).try_collect::<Vec<_>>();
                tokio::join!(fs.read(&source), reader.read_u8(), items)
            });
            assert!(poll!(&mut calls).is_pending());
            // Time for limits to pass, and newcomers to push jobs out.
            for _ in 0..4 {
                std::thread::sleep(Duration::from_millis(1));
                drop(pool.submit(|| ()));
            }
            assert!(paths.iter().all(|(_, path)| path.metadata().unwrap().len() == 0), "{number}");
            gate.open();

            let (text, byte, items) = calls.await;
            assert_eq!((text.unwrap(), byte.unwrap()), (b"read".to_vec(), b'x'), "pool {number}");
            assert_eq!(items.unwrap(), [0, 1, 2]);
            for (_, path) in &paths {
                assert!(fs.read(path).await.unwrap() == data, "pool {number}");
            }
        }
    });
}

#[test]
fn accepted_writes_outlive_any_shutdown() {
    watchdog(|| {
        for (capacity, now) in [(0, false), (0, true), (100, false), (100, true)] {
            let pool = Builder::single().queue_capacity(capacity).build().unwrap();
            let paths = [(); 40].map(|()| file_with(""));
            runtime().block_on(async {
                let mut files = Vec::new();
                for (_, path) in &paths {
                    files.push(pool.fs().create(path).await.unwrap());
                }
                let _busy = fill(&pool);
                for file in &mut files {
                    file.write_all(b"kept").await.unwrap();
                }
                files.truncate(20);
                if now { drop(pool.shutdown_now()) } else { pool.shutdown() }
            });
            assert!(paths.iter().all(|(_, path)| std::fs::read(path).unwrap() == b"kept"));
        }
    });
}

#[test]
fn a_shutdown_is_an_error_and_never_the_end_of_the_data() {
    watchdog_async(async {
        let (pool, (directory, path)) = (narrow_pool(), file_with("text"));
        for number in 0..100 {
            std::fs::write(directory.path().join(number.to_string()), "").unwrap();
        }
        let fs = pool.fs();
        let mut file = fs.options().read(true).write(true).open(&path).await.unwrap();
        let mut entries = fs.read_dir(&directory).await.unwrap();
        pool.shutdown();

        let listed = async {
            while entries.next_entry().await?.is_some() {}
            Ok(())
        };
        let errors = [
            pool_error(listed.await),
            pool_error(fs.read(&path).await),
            pool_error(file.read_u8().await),
            pool_error(file.write(b"x").await),
            pool_error(file.sync_all().await),
        ];
        assert_eq!(errors, [ErrorKind::ShutDown; 5]);
        assert_eq!(std::io::read_to_string(file.into_std().await).unwrap(), "text");
    });
}

#[test]
fn a_write_after_a_shutdown_fails_though_the_one_before_is_still_queued() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (Builder::single().build().unwrap(), file_with(""));
        let mut file = pool.fs().create(&path).await.unwrap();
        let busy = fill(&pool);
        file.write_all(b"accepted").await.unwrap();
        pool.shutdown();
        cancel(file.write(b"refused")).await;
        drop(busy);
        assert_eq!(pool_error(file.write(b"refused").await), ErrorKind::ShutDown);
        file.flush().await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"accepted");
    });
}

#[test]
fn of_calls_given_up_while_they_wait_for_room_only_those_that_change_something_run() {
    watchdog_async(async {
        let (pool, (directory, path)) = (narrow_pool(), file_with("text"));
        let (fs, new) = (pool.fs(), directory.path().join("new"));
        let file = fs.options().read(true).write(true).open(&path).await.unwrap();
        let busy = fill(&pool);
        cancel(fs.read(&path)).await;
        cancel(fs.open(&path)).await;
        cancel(file.metadata()).await;
        cancel(fs.from_std(std::fs::File::open(&path).unwrap()).read_u8()).await;
        assert_eq!(pool.stats().waiters, 0);

        cancel(fs.create_dir_all(&new)).await;
        cancel(file.set_len(1)).await;
        drop((file, busy));
        wait_until_idle(&pool);
        assert!(new.is_dir() && path.metadata().unwrap().len() == 1);
    });
}

#[test]
fn everything_that_a_pool_opens_stays_on_that_pool() {
    watchdog_async(async {
        let (pool, (directory, path)) = (narrow_pool(), file_with("text"));
        let fs = pool.fs();
        let mut twin = fs.open(&path).await.unwrap().try_clone().await.unwrap();
        let entry = fs.read_dir(&directory).await.unwrap().next_entry().await.unwrap().unwrap();
        pool.shutdown();
        let errors = [
            pool_error(twin.read_u8().await),
            pool_error(entry.metadata().await),
            pool_error(fs.create_new(directory.path().join("new")).await),
            pool_error(fs.dir_builder().create(directory.path().join("new")).await),
        ];
        assert_eq!(errors, [ErrorKind::ShutDown; 4]);
    });
}

#[test]
fn fifty_file_copies_at_once_finish_on_one_thread_and_no_queue() {
    watchdog_async(async {
        let (fs, data) = (narrow_pool().fs(), pattern(600_000));
        let (directory, source) = file_with(&data);
        let copy = async |number: usize| {
            let target = directory.path().join(number.to_string());
            tokio::io::copy(&mut fs.open(&source).await?, &mut fs.create(&target).await?).await?;
            fs.read(target).await
        };
        let copies = futures::future::try_join_all((0..50).map(copy)).await.unwrap();
        assert!(copies.iter().all(|copy| *copy == data));
    });
}

#[test]
fn a_call_that_is_never_polled_again_keeps_nobody_waiting() {
    watchdog(|| {
        let (pool, (_directory, path)) = (narrow_pool(), file_with(""));
        let (fs, runtime) = (pool.fs(), runtime());
        let busy = fill(&pool);
        let mut forgotten = pin!(fs.write(&path, "text"));
        assert!(runtime.block_on(async { poll!(&mut forgotten) }).is_pending());
        drop(busy);
        wait_until("it has run", || path.metadata().unwrap().len() == 4);
        assert_eq!(runtime.block_on(fs.read(&path)).unwrap(), b"text");
        drop(runtime);
    });
}

#[test]
fn files_need_no_runtime() {
    watchdog(|| {
        futures::executor::block_on(async {
            let (fs, (_directory, path)) = (narrow_pool().fs(), file_with(""));
            fs.create(&path).await.unwrap().write_all(b"text").await.unwrap();
            assert_eq!(fs.open(&path).await.unwrap().read_u8().await.unwrap(), b't');
        });
    });
}

#[test]
fn ten_thousand_bridges_wait_on_a_full_pool_of_one_thread() {
    watchdog_async(async {
        let pool = narrow().max_waiters(1).build().unwrap();
        let (busy, started) = (fill(&pool), Counter::new());
        let transfer = |number: u32| {
            let (pool, started) = (pool.clone(), started.clone());
            tokio::spawn(async move {
                let mut writer = pool.writer(Vec::new());
                writer.write_u32(number).await?;
                started.bump();
                let bytes = writer.into_inner().await?;
                let read = pool.reader(std::io::Cursor::new(bytes)).read_u32().await?;
                std::io::Result::Ok(pool.iter([read]).try_collect::<Vec<_>>().await?)
            })
        };
        let transfers: Vec<_> = (0..10_000).map(transfer).collect();
        while started.get() < transfers.len() {
            tokio::task::yield_now().await;
        }
        drop(busy);
        for (number, transfer) in (0..).zip(transfers) {
            assert_eq!(transfer.await.unwrap().unwrap(), [number]);
        }
    });
}

#[test]
fn a_graceful_shutdown_waits_for_the_destructor_of_a_writer_whose_last_write_was_queued() {
    struct SlowToClose(Counter);

    impl std::io::Write for SlowToClose {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    impl Drop for SlowToClose {
        fn drop(&mut self) {
            std::thread::sleep(Duration::from_millis(30));
            self.0.bump();
        }
    }

    watchdog_async(async {
        let (pool, closed) = (narrow_pool(), Counter::new());
        let (busy, mut writer) = (fill(&pool), pool.writer(SlowToClose(closed.clone())));
        writer.write_all(b"x").await.unwrap();
        drop(writer);
        pool.shutdown();
        drop(busy);
        assert!(pool.await_termination(Duration::MAX).await);
        assert_eq!(closed.get(), 1);
    });
}

#[test]
fn a_graceful_shutdown_runs_a_call_that_waits_for_a_dropped_file() {
    watchdog_async(async {
        let ((_directory, path), writing, renaming) = (file_with(""), narrow_pool(), narrow_pool());
        let mut file = writing.fs().create(&path).await.unwrap();
        let busy = fill(&writing);
        file.write_all(b"whole").await.unwrap();
        drop(file);
        let (fs, target) = (renaming.fs(), path.with_extension("new"));
        let mut rename = pin!(fs.rename(&path, &target));
        assert!(poll!(&mut rename).is_pending());
        wait_until_idle(&renaming);
        renaming.shutdown();
        drop(busy);
        rename.await.unwrap();
        assert_eq!(std::fs::read(&target).unwrap(), b"whole");
    });
}
