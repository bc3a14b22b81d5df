//! The options and the call site that the adapters give their jobs.

use std::collections::BTreeSet;
use std::io::{self, Cursor};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::{LocalBoxFuture, try_join_all};
use futures::{FutureExt, TryStreamExt, poll};
use offlane::fs::{self, File};
use offlane::{Builder, ErrorKind, JobBuilder};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::fixtures::{file_with, fill, in_a_child, pool_error, wait_until_idle};
use crate::support::{HOUR, runtime, terminate, wait_until, watchdog_async};

/// One call through each adapter, with the options of `job`.
fn one_of_each(job: JobBuilder<'_>) -> [LocalBoxFuture<'static, io::Result<()>>; 5] {
    let fs = job.clone().fs();
    let mut reader = job.clone().reader(io::repeat(0));
    let mut writer = job.clone().writer(io::sink());
    let pulled = job.clone().iter([()]);
    let pushed = job.produce(|out| _ = out.send(()));
    [
        async move { fs.metadata(".").await.map(drop) }.boxed_local(),
        async move { reader.read_u8().await.map(drop) }.boxed_local(),
        async move { writer.flush().await }.boxed_local(),
        async { Ok(pulled.try_collect().await?) }.boxed_local(),
        async { Ok(pushed.try_collect().await?) }.boxed_local(),
    ]
}

fn run(test: impl AsyncFnOnce() + Send + 'static) {
    crate::support::watchdog(|| runtime().block_on(test()));
}

#[test]
fn every_job_names_the_line_of_its_user() {
    in_a_child(|| {
        let sites = Arc::new(Mutex::new(BTreeSet::new()));
        let seen = Arc::clone(&sites);
        let builder = Builder::single().before_job(move |job| {
            seen.lock().unwrap().insert((job.location().file(), job.location().line()));
        });
        let pool = builder.build().unwrap();
        offlane::set_default_pool(pool.clone()).unwrap();
        let (directory, path) = file_with("text");
        let disk = pool.fs();
        // Checks that the jobs of `$calls` name its line, and no other.
        macro_rules! here {
            ($calls:expr) => {{
                let output = runtime().block_on(async { io::Result::Ok($calls) }).unwrap();
                wait_until_idle(&pool);
                let sites = std::mem::take(&mut *sites.lock().unwrap());
                assert_eq!(Vec::from_iter(sites), [(file!(), line!())]);
                output
            }};
        }
        here!(fs::read(&path).await?);
        here!(disk.write(&path, "text").await?);
        here!(File::open(&path).await?.read_u8().await?);
        here!(File::create(&path).await?.write_u8(0).await?);
        here!(File::create_new(&path).await.unwrap_err());
        here!(File::options().read(true).open(&path).await?.rewind().await?);
        here!(File::from(tempfile::tempfile()?).write_u8(0).await?);
        here!(disk.from_std(tempfile::tempfile()?).write_u8(0).await?);
        here!(disk.open(&path).await?.read_u8().await?);
        here!(disk.dir_builder().recursive(true).create(&directory).await?);
        here!(disk.read_dir(&directory).await?);
        let entry = here!(fs::read_dir(&directory).await?.next_entry().await?.unwrap());
        here!(entry.metadata().await?);
        let file = here!(disk.create(&path).await?);
        here!(file.sync_all().await?);
        here!(file.set_len(1).await?);
        here!(file.set_modified(std::time::UNIX_EPOCH).await?);
        here!(file.try_clone().await?.write_u8(0).await?);
        here!(pool.reader(Cursor::new(vec![0])).read_u8().await?);
        here!(pool.writer(Vec::new()).write_u8(0).await?);
        here!(pool.iter(vec![()]).try_collect::<()>().await?);
        here!(pool.produce(|out| _ = out.send(())).try_collect::<()>().await?);
        here!(pool.job().writer(Vec::new()).flush().await?);
    });
}

#[test]
fn the_label_is_on_every_job_of_a_file_and_a_listing() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let fs = pool.job().label("tenant").fs();
        let (directory, path) = file_with("");
        let mut twin = fs.create(&path).await.unwrap().try_clone().await.unwrap();
        twin.write_all(b"text").await.unwrap();
        twin.sync_all().await.unwrap();
        let entry = fs.read_dir(&directory).await.unwrap().next_entry().await.unwrap().unwrap();
        entry.metadata().await.unwrap();
        let stats = terminate(&pool);
        assert_eq!((stats.submitted, stats.labels[0].submitted), (6, 6));
    });
}

#[test]
fn one_key_cannot_fill_the_queue() {
    run(async || {
        let pool = Builder::single().queue_capacity(8).max_queued_per_key(2).build().unwrap();
        let busy = fill(&pool);
        let flood = (0..2000).flat_map(|_| one_of_each(pool.job().key("loud")));
        let mut flood = Vec::from_iter(flood);
        for call in &mut flood {
            assert!(poll!(tokio::task::unconstrained(call)).is_pending());
        }
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.waiters), (2, 9998));
        let quiet = pool.job().key("quiet").try_submit(|| ()).unwrap();
        drop(busy);
        quiet.await.unwrap();
        try_join_all(flood).await.unwrap();
    });
}

#[test]
fn the_priority_puts_them_ahead_and_their_bytes_count() {
    run(async || {
        let pool = Builder::single().max_bytes(1000).build().unwrap();
        let busy = fill(&pool);
        let stuck = crate::support::Gate::new();
        pool.execute(stuck.job()).unwrap();
        let mut calls = pin!(try_join_all(one_of_each(pool.job().priority(1).bytes(100))));
        assert!(poll!(&mut calls).is_pending());
        assert_eq!(pool.stats().bytes, 500);
        drop(busy);
        calls.await.unwrap();
        stuck.open();
    });
}

#[test]
fn a_delay_counts_once() {
    run(async || {
        let (pool, delay) = (Builder::single().build().unwrap(), Duration::from_millis(20));
        for call in one_of_each(pool.job().delay(HOUR)) {
            assert!(poll!(pin!(call)).is_pending());
        }
        let began = Instant::now();
        let mut reader = pool.job().delay(delay).reader(io::repeat(0));
        // With a delay for each, these would outlast the watchdog.
        for _ in 0..10_000 {
            reader.read_u8().await.unwrap();
            assert!(began.elapsed() >= delay);
        }
    });
}

#[test]
fn a_deadline_or_a_queue_limit_fails_a_call_that_waits() {
    run(async || {
        let pool = Builder::single().build().unwrap();
        let _busy = fill(&pool);
        let soon = Duration::from_millis(1);
        for job in [pool.job().deadline(Instant::now() + soon), pool.job().max_queue_wait(soon)] {
            for call in one_of_each(job) {
                assert_eq!(pool_error(call.await), ErrorKind::Expired);
            }
        }
    });
}

#[test]
fn a_deadline_ends_a_running_stream_with_an_error() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let job = || pool.job().deadline(Instant::now() + Duration::from_millis(20));
        let pushed = job().produce(|out| while out.send(()).is_ok() {});
        assert_eq!(pushed.try_collect::<()>().await.unwrap_err().kind(), ErrorKind::Expired);
        let pulled = job().iter(std::iter::repeat(()));
        assert_eq!(pulled.try_collect::<()>().await.unwrap_err().kind(), ErrorKind::Expired);
    });
}

#[test]
fn an_accepted_write_is_neither_delayed_nor_expired_and_a_late_one_is_refused() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let busy = fill(&pool);
        let mut late = pool.job().deadline(Instant::now()).writer(Vec::new());
        assert_eq!(pool_error(late.write(b"refused").await), ErrorKind::Expired);

        let job = pool.job().max_queue_wait(Duration::from_nanos(1));
        let mut writer = job.clone().delay(HOUR).writer(Vec::new());
        writer.write_all(b"kept").await.unwrap();
        let witness = job.submit(|| ());
        wait_until("a plain job has expired", || witness.is_finished());
        assert_eq!(pool.stats().queued, 1);
        drop(busy);
        assert_eq!(writer.into_inner().await.unwrap(), b"kept");
        assert_eq!(late.into_inner().await.unwrap(), b"");
    });
}
