//! What the end of a runtime, the end of the process and a paused clock wait for, and what not.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, thread};

use futures::{FutureExt, StreamExt, TryStreamExt};
use offlane::Builder;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::{self, Runtime};
use tokio::time::{sleep, timeout};

use crate::fixtures::{cancel, file_with, fill, narrow, narrow_pool, this_test};
use crate::support::{Counter, Gate, HOUR, OnDrop, wait_until, watchdog};

fn on_both_flavours(test: fn(runtime::Builder)) {
    watchdog(move || test(runtime::Builder::new_current_thread()));
    watchdog(move || test(runtime::Builder::new_multi_thread()));
}

fn paused() -> Runtime {
    runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

/// Drops `runtime`, and `blocker` a little later, so that an end that does not wait comes first.
fn end_before(runtime: Runtime, blocker: impl Send + 'static) {
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        drop(blocker);
    });
    drop(runtime);
}

/// Each read, write and item waits at the gate.
struct Gated(Gate);

impl Read for Gated {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.wait();
        Ok(1)
    }
}

impl Write for Gated {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.wait();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_end_waits_for_a_file_call_whose_future_was_dropped() {
    on_both_flavours(|mut flavour| {
        // In the queue, and waiting for room.
        for capacity in [10, 0] {
            let pool = Builder::single().queue_capacity(capacity).build().unwrap();
            let (directory, _) = file_with("");
            let new = directory.path().join("a/b");
            let (runtime, busy) = (flavour.build().unwrap(), fill(&pool));
            runtime.block_on(cancel(pool.fs().create_dir_all(&new)));
            end_before(runtime, busy);
            assert!(new.is_dir());
        }
    });
}

#[cfg(unix)]
#[test]
fn the_end_waits_for_a_cancelled_call_that_is_running_as_on_tokio() {
    fn check(mut flavour: runtime::Builder, write: impl AsyncFn(&Path, Vec<u8>) -> io::Result<()>) {
        let (directory, _) = file_with("");
        let fifo = directory.path().join("fifo");
        assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let runtime = flavour.build().unwrap();
        runtime.block_on(cancel(write(&fifo, vec![0; 4 << 20])));
        // This opens once the call has. More is written than the pipe holds.
        let mut pipe = std::fs::File::open(&fifo).unwrap();
        let draining = Counter::new();
        let began = draining.job();
        let drain = OnDrop::new(move || {
            began();
            io::copy(&mut pipe, &mut io::sink()).unwrap();
        });
        end_before(runtime, drain);
        assert_eq!(draining.get(), 1);
    }
    on_both_flavours(|flavour| check(flavour, async |to, bytes| tokio::fs::write(to, bytes).await));
    on_both_flavours(|flavour| {
        check(flavour, async |to, bytes| offlane::fs::write(to, bytes).await)
    });
}

#[test]
fn the_end_waits_for_a_cancelled_call_that_waits_for_a_dropped_file() {
    on_both_flavours(|mut flavour| {
        let (pool, other, (directory, path)) = (narrow_pool(), narrow_pool(), file_with(""));
        let published = directory.path().join("published");
        let mut file = futures::executor::block_on(pool.fs().create(&path)).unwrap();
        let busy = fill(&pool);
        file.write_all(b"late").now_or_never().unwrap().unwrap();
        drop(file);
        let runtime = flavour.build().unwrap();
        runtime.block_on(cancel(other.fs().rename(&path, &published)));
        end_before(runtime, busy);
        assert_eq!(std::fs::read(published).unwrap(), b"late");
    });
}

#[test]
fn the_end_waits_for_a_write_on_a_spare_thread_unless_its_pool_is_a_daemon() {
    on_both_flavours(|mut flavour| {
        for daemon in [false, true] {
            let (pool, gate) = (narrow().daemon(daemon).build().unwrap(), Gate::new());
            let (runtime, busy) = (flavour.build().unwrap(), fill(&pool));
            runtime.block_on(async { pool.writer(Gated(gate.clone())).write_u8(0).await }).unwrap();
            drop(pool.shutdown_now());
            gate.wait_for_arrivals(1);
            drop(busy);
            let opened = Counter::new();
            let note = opened.job();
            let open = OnDrop::new(move || {
                note();
                gate.open();
            });
            if daemon {
                drop(runtime);
            } else {
                end_before(runtime, open);
                assert_eq!(opened.get(), 1);
            }
        }
    });
}

#[test]
fn the_end_does_not_wait_for_a_read_or_an_item() {
    fn check(runtime: Runtime, end: fn(Runtime)) {
        let (pool, gate) = (Builder::fixed(2).build().unwrap(), Gate::new());
        let mut reader = pool.reader(Gated(gate.clone()));
        let mut items = pool.iter(std::io::BufReader::new(Gated(gate.clone())).bytes());
        let mut queued = pool.reader(io::empty());
        runtime.block_on(async {
            cancel(reader.read_u8()).await;
            cancel(items.next()).await;
            cancel(queued.read_u8()).await;
        });
        gate.wait_for_arrivals(2);
        end(runtime);
        gate.open();
    }
    on_both_flavours(|mut flavour| check(flavour.build().unwrap(), drop));
    on_both_flavours(|mut flavour| check(flavour.build().unwrap(), |it| it.shutdown_timeout(HOUR)));
    watchdog(|| check(paused(), drop));
}

#[test]
fn the_end_does_not_wait_for_a_producer_whose_consumer_is_behind() {
    on_both_flavours(|mut flavour| {
        let runtime = flavour.build().unwrap();
        let mut items =
            narrow_pool().produce(|out| (0..1000).try_for_each(|n| out.send(n)).unwrap());
        runtime.block_on(items.next());
        drop(runtime);
        assert!(futures::executor::block_on_stream(items).map(Result::unwrap).eq(1..1000));
    });
}

#[test]
fn the_end_waits_for_a_producer_that_cleans_up_after_its_consumer() {
    on_both_flavours(|mut flavour| {
        let (made, cleaned, gate) = (Counter::new(), Counter::new(), Gate::new());
        let (count, wait, clean) = (made.clone(), gate.job(), cleaned.job());
        let mut items = narrow_pool().produce(move |out| {
            while out.send(count.bump()).is_ok() {}
            wait();
            clean();
        });
        let runtime = flavour.build().unwrap();
        runtime.block_on(items.next());
        wait_until("the producer is ahead", || made.get() > 129);
        runtime.block_on(async { drop(items) });
        end_before(runtime, OnDrop::new(move || gate.open()));
        assert_eq!(cleaned.get(), 1);
    });
}

#[test]
fn an_idle_writer_or_file_in_a_task_delays_no_shutdown_timeout() {
    on_both_flavours(|mut flavour| {
        let (pool, gate, (_directory, path)) = (narrow_pool(), Gate::new(), file_with(""));
        let runtime = flavour.build().unwrap();
        let mut writer = pool.writer(Vec::new());
        runtime.block_on(async {
            let mut file = pool.fs().create(&path).await.unwrap();
            let mut tokios = tokio::fs::File::create(&path).await.unwrap();
            writer.write_u8(0).await.and(writer.flush().await).unwrap();
            file.write_u8(0).await.and(file.flush().await).unwrap();
            tokios.write_u8(0).await.and(tokios.flush().await).unwrap();
            tokio::spawn(std::future::pending().map(|()| drop((writer, file, tokios))));
        });
        // The writer's destructor cannot run, so only the limit can end the wait for it.
        pool.job().wait_for_room().execute(gate.job()).unwrap();
        gate.wait_for_arrivals(1);
        runtime.shutdown_timeout(Duration::from_millis(10));
        gate.open();
    });
}

/// Runs `program` in a child, which must end by itself with the code 7.
fn exits(program: fn(&Path)) -> Vec<u8> {
    if let Some(path) = env::var_os("OFFLANE_EXIT_FILE") {
        watchdog(move || program(path.as_ref()));
    }
    let (_directory, path) = file_with("");
    let output = this_test().env("OFFLANE_EXIT_FILE", &path).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    std::fs::read(path).unwrap()
}

async fn exit_during_a_write() {
    narrow_pool().writer(Gated(Gate::new())).write_u8(0).await.unwrap();
    std::process::exit(7);
}

#[test]
fn process_exit_waits_for_no_write_made_with_no_runtime() {
    exits(|_| futures::executor::block_on(exit_during_a_write()));
}

#[test]
fn process_exit_waits_for_no_write_on_one_thread() {
    exits(|_| crate::support::runtime().block_on(exit_during_a_write()));
}

#[test]
fn process_exit_waits_for_no_write_on_many_threads() {
    exits(|_| Runtime::new().unwrap().block_on(exit_during_a_write()));
}

#[test]
fn process_exit_costs_at_most_the_last_write() {
    let written = exits(|path| {
        crate::support::runtime().block_on(async {
            let mut file = offlane::fs::File::create(path).await.unwrap();
            for _ in 0..100 {
                file.write_u8(b'x').await.unwrap();
            }
            std::process::exit(7);
        })
    });
    assert!(written.len() >= 99, "{}", written.len());
}

#[test]
fn a_consumer_may_sleep_between_items_under_a_paused_clock() {
    watchdog(|| {
        paused().block_on(async {
            let mut items = narrow_pool().produce(|out| {
                for number in 0..2000 {
                    if number % 100 == 0 {
                        thread::sleep(Duration::from_millis(1));
                    }
                    out.send(number).unwrap();
                }
            });
            for number in 0..2000 {
                // The clock must stand still while the producer works, and move while it is blocked.
                let item = timeout(Duration::from_secs(1), items.try_next()).await.unwrap();
                assert_eq!(item.unwrap(), Some(number));
                if number % 300 == 0 {
                    sleep(HOUR).await;
                }
            }
        });
    });
}

#[test]
fn a_paused_clock_waits_for_files_and_bridges_as_for_tokios_files() {
    watchdog(|| {
        paused().block_on(async {
            let (pool, (_directory, path)) = (narrow_pool(), file_with("text"));
            let slowly = || thread::sleep(Duration::from_millis(2));
            let calls = async {
                for _ in 0..20 {
                    tokio::fs::read(&path).await?;
                    pool.fs().open(&path).await?.read_u8().await?;
                    pool.reader(io::repeat(0)).read_u8().await?;
                    pool.writer(io::sink()).flush().await?;
                    pool.iter(std::iter::once_with(slowly)).try_collect::<()>().await?;
                }
                io::Result::Ok(())
            };
            timeout(Duration::from_millis(1), calls).await.unwrap().unwrap();
            sleep(HOUR).await;
        });
    });
}

#[cfg(all(feature = "os-priority", target_os = "linux"))]
#[test]
fn no_spare_thread_and_none_of_tokios_inherits_a_low_priority() {
    fn niceness() -> i32 {
        rustix::process::getpriority_process(None).unwrap()
    }

    struct Witness(std::sync::mpsc::Sender<i32>);

    impl Write for Witness {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Drop for Witness {
        fn drop(&mut self) {
            self.0.send(niceness()).unwrap();
        }
    }

    // Alone, so that no other test has left a spare thread.
    crate::fixtures::in_a_child(|| {
        on_both_flavours(|mut flavour| {
            let (sender, seen) = std::sync::mpsc::channel();
            let on_start = sender.clone();
            let runtime = flavour.on_thread_start(move || on_start.send(niceness()).unwrap());
            let runtime = runtime.build().unwrap();
            let low = Builder::single().low_os_priority(true).build().unwrap();
            let closed = narrow_pool();
            closed.shutdown();
            // The low job brings the runtime's first hold, and with it a blocking thread.
            let handle = runtime.handle().clone();
            let in_low_job = move || {
                let _context = handle.enter();
                drop(closed.writer(Witness(sender)));
            };
            low.submit(in_low_job).blocking_join().unwrap();
            drop(runtime);
            let seen = Vec::from_iter(seen.try_iter());
            assert!(seen.len() >= 2 && seen.iter().all(|&it| it == niceness()), "{seen:?}");
        });
    });
}
