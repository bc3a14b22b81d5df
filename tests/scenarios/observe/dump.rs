use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use offlane::{Builder, DumpedJob, JobId, ThreadPoolExecutor};

use crate::support::{Gate, HOUR, occupy, terminate, watchdog};

const PAUSE: Duration = Duration::from_millis(5);

fn ids(jobs: &[DumpedJob]) -> Vec<JobId> {
    jobs.iter().map(|job| job.id).collect()
}

#[test]
fn a_dump_says_who_holds_the_pool_and_who_is_next() {
    watchdog(|| {
        let pool = Builder::fixed(2).name("db").build().unwrap();
        let gate = Gate::new();
        let (oldest, line) = (pool.job().label("vacuum").submit(gate.job()), line!());
        gate.wait_for_arrivals(1);
        let newer = occupy(&pool, 1);
        let delayed = pool.job().delay(HOUR).submit(|| ());
        let normal = pool.submit(|| ());
        let urgent = pool.job().priority(1).label("a\nb").submit(|| ());
        thread::sleep(PAUSE);

        let dump = pool.dump();
        assert_eq!(ids(&dump.running), [oldest.id(), newer.handles[0].id()]);
        assert_eq!(ids(&dump.queued), [urgent.id(), normal.id(), delayed.id()]);
        let holder = &dump.running[0];
        assert_eq!(
            (holder.label.as_deref(), holder.thread.as_deref()),
            (Some("vacuum"), Some("db-0"))
        );
        assert_eq!((holder.location.file(), holder.location.line()), (file!(), line));
        assert!(holder.age >= PAUSE && dump.queued[0].age >= PAUSE);
        assert!(dump.queued[2].age.is_zero() && dump.queued[2].due_in.unwrap() <= HOUR - PAUSE);

        let text = dump.to_string();
        let lines: Vec<&str> = text.lines().collect();
        assert_eq!((lines[0], lines.len()), (r#"pool "db": 2 running, 3 waiting"#, 6));
        assert!(lines[1].starts_with(&format!(r#"  job {} "vacuum" running for "#, oldest.id())));
        assert!(lines[1].ends_with(&format!(r#" on "db-0", from {}"#, holder.location)));
        assert!(lines[3].contains(r#" "a\nb" queued for "#) && lines[5].contains(" due in "));
        gate.open();
    });
}

#[test]
fn a_dump_shows_only_the_head_of_a_long_queue() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let _busy = occupy(&pool, 1);
        let queued: Vec<JobId> = (0..40).map(|_| pool.submit(|| ()).id()).collect();
        let dump = pool.dump();
        assert_eq!((ids(&dump.queued), dump.more_queued), (queued[..32].to_vec(), 8));
        assert!(dump.to_string().ends_with("\n  and 8 more"));
    });
}

#[test]
fn every_way_to_submit_records_the_callers_line() {
    watchdog(|| {
        let (sender, sites) = mpsc::channel();
        let pool = Builder::single().before_job(move |job| sender.send(job.location()).unwrap());
        let pool = pool.build().unwrap();
        let check = |line: u32| {
            let site = sites.recv().unwrap();
            assert_eq!((site.file(), site.line()), (file!(), line));
        };
        let permit = pool.blocking_reserve().unwrap();
        let job = || pool.job();
        check((permit.submit(|| ()), line!()).1);
        check((pool.submit(|| ()), line!()).1);
        check((pool.try_submit(|| ()), line!()).1);
        check((pool.execute(|| ()), line!()).1);
        check((job().execute(|| ()), line!()).1);
        check((pool.blocking_submit_wait(|| ()), line!()).1);
        check((futures::executor::block_on(pool.submit_wait(|| ())), line!()).1);
        check((futures::executor::block_on(pool.invoke_all([|| ()], HOUR)), line!()).1);
        check((pool.map([1], |n| n).blocking_join(), line!()).1);
    });
}

fn reporting_pool(threshold: Duration) -> (ThreadPoolExecutor, mpsc::Receiver<DumpedJob>) {
    let (sender, reports) = mpsc::channel();
    let pool = Builder::fixed(2).name("db").slow_job_threshold(threshold);
    (pool.on_slow_job(move |job| sender.send(job.clone()).unwrap()).build().unwrap(), reports)
}

#[test]
fn a_slow_job_is_reported_once_while_it_is_still_stuck() {
    watchdog(|| {
        let (pool, reports) = reporting_pool(PAUSE);
        let first = occupy(&pool, 1);
        let report = reports.recv().unwrap();
        assert_eq!((report.id, report.thread.as_deref()), (first.handles[0].id(), Some("db-0")));
        assert!(report.age >= PAUSE && !first.handles[0].is_finished());

        // Reporting a second job takes another look at the first.
        let second = occupy(&pool, 1);
        assert_eq!(reports.recv().unwrap().id, second.handles[0].id());
        drop((first, second));
        terminate(&pool);
        assert_eq!(reports.try_iter().count(), 0);
    });
}

#[test]
fn lowering_the_threshold_reports_jobs_that_are_already_running() {
    watchdog(|| {
        let (pool, reports) = reporting_pool(HOUR);
        pool.submit(|| ()).blocking_join().unwrap();
        let stuck = occupy(&pool, 1);
        assert!(reports.try_recv().is_err());
        pool.reconfigure(|change| change.slow_job_threshold(PAUSE)).unwrap();
        assert_eq!(reports.recv().unwrap().id, stuck.handles[0].id());
    });
}
