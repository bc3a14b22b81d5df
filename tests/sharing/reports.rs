//! What stats and dumps say of a pool with lanes, waiters and adapters.

use std::sync::{Arc, Mutex};

use futures::executor::block_on_stream;
use offlane::ThreadPoolExecutor;

use crate::fixtures::{built, cpu};
use crate::support::{occupy, terminate, wait_until, watchdog};

#[test]
fn a_pool_that_its_lanes_fill_is_busy() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("lane"));
        let (busy, before) = (occupy(&lane, 2), pool.stats());
        wait_until("time has passed", || pool.stats().elapsed > before.elapsed);
        let text = (pool.stats() - before).to_string();
        assert!(
            text.contains("100% busy") && text.contains("0 running, 2 in lanes, 0 idle"),
            "{text}"
        );
        drop(busy);
        terminate(&pool);
    });
}

#[test]
fn waiting_jobs_are_not_shown_as_permits() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let busy = occupy(&pool, 1);
        (0..3).for_each(|_| pool.job().wait_for_room().execute(|| ()).unwrap());
        let text = pool.stats().to_string();
        assert!(text.contains("waiting     3 for room") && !text.contains("permits"), "{text}");
        drop(busy);
        terminate(&pool);
    });
}

/// The dump must name this file while the first job waits, and the hook for every later one.
#[track_caller]
fn assert_names_its_caller(start: impl FnOnce(ThreadPoolExecutor) + Send + 'static) {
    let files = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&files);
    let pool =
        built(cpu(1).before_job(move |job| seen.lock().unwrap().push(job.location().file())));
    let busy = occupy(&pool, 1);
    files.lock().unwrap().clear();
    let handle = pool.clone();
    let user = std::thread::spawn(|| start(handle));
    wait_until("its job is queued", || pool.stats().queued > 0);
    assert_eq!(pool.dump().queued[0].location.file(), file!());
    drop(busy);
    user.join().unwrap();
    terminate(&pool);
    let files = files.lock().unwrap();
    assert!(files.iter().all(|&file| file == file!()), "{files:?}");
}

#[test]
fn the_dump_names_the_users_line_for_produce_and_iter() {
    watchdog(|| {
        assert_names_its_caller(|pool| {
            assert_eq!(block_on_stream(pool.iter(0..5_000)).count(), 5_000)
        });
        assert_names_its_caller(|pool| {
            let items = pool.produce(|sender| _ = sender.send(1));
            assert_eq!(block_on_stream(items).count(), 1);
        });
    });
}

#[cfg(feature = "fs")]
#[test]
fn the_dump_names_the_users_line_for_files_readers_and_writers() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use crate::support::runtime;

    watchdog(|| {
        assert_names_its_caller(|pool| {
            assert!(runtime().block_on(pool.fs().metadata(".")).is_ok())
        });
        assert_names_its_caller(|pool| {
            let mut reader = pool.reader(&b"text"[..]);
            assert_eq!(runtime().block_on(reader.read_to_end(&mut Vec::new())).unwrap(), 4);
        });
        assert_names_its_caller(|pool| {
            let mut writer = pool.writer(Vec::new());
            runtime()
                .block_on(async { writer.write_all(b"text").await.and(writer.shutdown().await) })
                .unwrap();
        });
    });
}

#[test]
fn a_shutdown_report_counts_once_what_a_lane_dropped_before_the_call() {
    watchdog(|| {
        let (pool, hour) = (built(cpu(1)), crate::support::HOUR);
        let lanes = ["ended", "busy"].map(|name| built(pool.lane(name)));
        lanes.iter().for_each(|lane| lane.job().delay(hour).execute(|| ()).unwrap());
        let busy = occupy(&lanes[1], 1);
        pool.shutdown();
        let mut report = Box::pin(pool.shutdown_and_wait(hour, hour));
        assert!(crate::fixtures::poll_once(&mut report).is_pending());
        drop(busy);
        assert_eq!(futures::executor::block_on(report).dropped_jobs, 2);
    });
}
