//! Files, readers, writers and iterators on a lane, and under `auto_shed`.

use futures::{StreamExt, TryStreamExt};
use offlane::ThreadPoolExecutor;

use crate::fixtures::{built, cpu, poll_once};
use crate::support::{Occupied, occupy, terminate, wait_until, watchdog_async};

/// A lane that turns away all that it can.
fn strict_lane(pool: &ThreadPoolExecutor) -> ThreadPoolExecutor {
    built(pool.lane("disk").max_threads(1).queue_capacity(0).max_waiters(0).auto_shed(true))
}

/// A stuck lane whose callers have all left, so that `auto_shed` refuses newcomers.
fn overloaded_lane(pool: &ThreadPoolExecutor) -> (ThreadPoolExecutor, Occupied) {
    let lane = built(pool.lane("disk").max_threads(1).auto_shed(true));
    let busy = occupy(&lane, 1);
    lane.execute(|| ()).unwrap();
    wait_until("auto_shed refuses a job", || match lane.try_submit(|| ()) {
        Ok(mut job) => poll_once(&mut job).is_ready(),
        Err(refusal) => refusal.to_string().contains("auto_shed"),
    });
    (lane, busy)
}

#[test]
fn iterators_and_producers_run_as_jobs_of_their_lane() {
    watchdog_async(async {
        let pool = built(cpu(2));
        let lane = strict_lane(&pool);
        let (a, b) = (lane.clone(), lane.clone());
        let pulled = lane.iter((0..5000).map(move |_| a.is_current()));
        let pushed =
            lane.produce(move |out| _ = (0..50).try_for_each(|_| out.send(b.is_current())));
        let items: Vec<bool> = pulled.chain(pushed).try_collect().await.unwrap();
        assert_eq!(items, [true; 5050]);
        assert_eq!((terminate(&lane).rejected, pool.stats().submitted), (0, 0));
    });
}

#[test]
fn auto_shed_refuses_no_iterator_or_producer() {
    watchdog_async(async {
        let (lane, busy) = overloaded_lane(&built(cpu(2)));
        let (mut pulled, mut pushed) = (lane.iter(0..3), lane.produce(|out| _ = out.send(3)));
        assert!(
            poll_once(&mut pulled.next()).is_pending()
                && poll_once(&mut pushed.next()).is_pending()
        );
        drop(busy);
        assert_eq!(pulled.chain(pushed).try_collect::<Vec<u8>>().await.unwrap(), [0, 1, 2, 3]);
    });
}

#[cfg(feature = "fs")]
mod files {
    use futures::future::try_join_all;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn file_calls_wait_for_room_in_their_lane_and_leave_the_other_threads_alone() {
        watchdog_async(async {
            let (pool, folder) = (built(cpu(2)), tempfile::tempdir().unwrap());
            let lane = strict_lane(&pool);
            let (fs, busy) = (lane.fs(), occupy(&lane, 1));
            let paths = Vec::from_iter((0..20).map(|n| folder.path().join(n.to_string())));
            let mut writes =
                Box::pin(try_join_all(paths.iter().map(|path| fs.write(path, "text"))));
            assert!(poll_once(&mut writes).is_pending());
            pool.submit(|| ()).await.unwrap();
            assert_eq!(lane.stats().waiters, 20);
            drop(busy);
            writes.await.unwrap();

            let mut text = String::new();
            fs.open(&paths[7]).await.unwrap().read_to_string(&mut text).await.unwrap();
            lane.reader(&b", more"[..]).read_to_string(&mut text).await.unwrap();
            assert_eq!((text.as_str(), pool.stats().submitted), ("text, more", 1));
        });
    }

    #[test]
    fn auto_shed_refuses_no_file_call_reader_or_writer() {
        watchdog_async(async {
            let ((lane, busy), folder) =
                (overloaded_lane(&built(cpu(2))), tempfile::tempdir().unwrap());
            let (fs, mut bytes) = (lane.fs(), Vec::new());
            let (mut reader, mut writer) =
                (lane.reader(std::io::Cursor::new(*b"read")), lane.writer(std::io::sink()));
            let write = async { writer.write_all(b"text").await.and(writer.flush().await) };
            let call = fs.write(folder.path().join("a"), "text");
            let read = reader.read_to_end(&mut bytes);
            let mut all = Box::pin(futures::future::try_join3(call, read, write));
            assert!(poll_once(&mut all).is_pending());
            drop(busy);
            assert_eq!(all.await.unwrap(), ((), 4, ()));
        });
    }

    #[test]
    fn under_auto_shed_a_dropped_file_is_still_written_by_its_lane() {
        watchdog_async(async {
            let pool = built(cpu(2));
            for lane in
                [strict_lane(&pool), built(pool.lane("roomy").max_threads(1).auto_shed(true))]
            {
                let target = tempfile::NamedTempFile::new().unwrap();
                let (busy, mut file) =
                    (occupy(&lane, 1), lane.fs().from_std(target.reopen().unwrap()));
                file.write_all(b"kept").await.unwrap();
                assert!(poll_once(&mut Box::pin(file.flush())).is_pending());
                drop(file);
                let stats = lane.stats();
                assert_eq!((stats.queued + stats.waiters, stats.aborted), (1, 0));
                drop(busy);
                wait_until("the bytes are written", || std::fs::read(&target).unwrap() == b"kept");
            }
        });
    }

    #[test]
    fn file_calls_that_are_given_up_teach_auto_shed_nothing() {
        watchdog_async(async {
            let lane = built(built(cpu(1)).lane("disk").auto_shed(true));
            let (fs, _busy) = (lane.fs(), occupy(&lane, 1));
            for _ in 0..200 {
                assert!(poll_once(&mut Box::pin(fs.metadata("."))).is_pending());
            }
            assert_eq!(lane.stats().patience, None);
        });
    }

    #[test]
    fn a_file_call_on_a_lane_that_has_shut_down_names_it() {
        watchdog_async(async {
            let lane = strict_lane(&built(cpu(1)));
            lane.shutdown();
            let error = lane.fs().metadata(".").await.unwrap_err();
            assert_eq!(error.to_string(), r#"lane "disk" of pool "cpu" is shut down"#);
        });
    }
}
