//! `low_os_priority`, as Linux reports it.

use std::sync::mpsc;
use std::time::Duration;
use std::{fs, io, thread};

use offlane::{Builder, ErrorKind, ThreadPoolExecutor, WorkerThread};
use rustix::process::{getpriority_process, nice};

use crate::in_own_process;
use crate::support::{Gate, HOUR, OnDrop, error_kind, occupy, runtime, terminate, wait_until};

fn own_niceness() -> i32 {
    getpriority_process(None).unwrap()
}

/// The niceness of a normal thread and of a low one.
fn levels() -> (i32, i32) {
    (own_niceness(), (own_niceness() + 10).min(19))
}

/// The niceness of each thread whose name starts with `prefix`.
fn niceness_of(prefix: &str) -> Vec<i32> {
    let read = |task: io::Result<fs::DirEntry>| {
        let stat = fs::read_to_string(task.ok()?.path().join("stat")).ok()?;
        let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
        name.starts_with(prefix).then(|| fields.split_whitespace().nth(16)?.parse().ok())?
    };
    fs::read_dir("/proc/self/task").unwrap().filter_map(read).collect()
}

/// The starter thread has its parent's name until it has set its own.
fn niceness_of_three_workers() -> Vec<i32> {
    wait_until("only workers have the name", || niceness_of("low-").len() == 3);
    niceness_of("low-")
}

fn low(threads: usize) -> Builder {
    Builder::fixed(threads).name("low").low_os_priority(true)
}

fn on<T: Send + 'static>(pool: &ThreadPoolExecutor, job: impl FnOnce() -> T + Send + 'static) -> T {
    pool.submit(job).blocking_join().unwrap()
}

/// The niceness that a new pool's worker gets, if this thread starts it.
fn of_new_worker() -> i32 {
    on(&Builder::single().build().unwrap(), own_niceness)
}

fn by_std(worker: WorkerThread) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().spawn(|| worker.run())
}

#[test]
fn workers_are_lowered_once_whoever_starts_them_and_no_thread_is_left() {
    in_own_process(|| {
        let ((normal, lowered), pool) = (levels(), low(3).build().unwrap());
        assert!(format!("{pool:?}").contains("low_os_priority: true"));
        let inner = pool.clone();
        drop(on(&pool, move || occupy(&inner, 2)));
        assert_eq!(niceness_of_three_workers(), [lowered; 3]);
        assert_eq!((own_niceness(), of_new_worker()), (normal, normal));
        assert_eq!(on(&low(1).thread_spawner(by_std).build().unwrap(), own_niceness), lowered);
        assert_eq!(on(&low(1).low_os_priority(false).build().unwrap(), own_niceness), normal);
        wait_until("one starter runs", || niceness_of("offlane-starter") == [normal]);
        terminate(&pool);
        wait_until("the starter is gone", || niceness_of("offlane-starter").is_empty());
    });
}

#[cfg(feature = "serde")]
#[test]
fn a_file_sets_it_and_a_reload_cannot() {
    in_own_process(|| {
        let file = |text: &str| toml::from_str::<offlane::PoolConfig>(text).unwrap();
        let pool = Builder::single().config(&file("low_os_priority = true")).build().unwrap();
        assert_eq!(on(&pool, own_niceness), levels().1);
        let error = pool.reload(&file("low_os_priority = false")).unwrap_err();
        assert!(error.to_string().contains("low_os_priority"), "{error}");
    });
}

#[test]
fn a_process_that_is_nice_already_gets_nicer_workers() {
    in_own_process(|| {
        nice(3).unwrap();
        let (_, lowered) = levels();
        assert_eq!(on(&low(1).build().unwrap(), own_niceness), lowered);
    });
}

#[test]
fn other_pools_and_timers_do_not_inherit_it() {
    in_own_process(|| {
        let ((normal, _), pool) = (levels(), low(1).build().unwrap());
        assert_eq!(on(&pool, of_new_worker), normal);
        assert_eq!(
            on(&pool, || offlane::spawn_blocking(own_niceness).blocking_join().unwrap()),
            normal
        );
        assert_eq!(on(&pool, || thread::spawn(of_new_worker).join().unwrap()), normal);

        let other = Builder::single().name("other").build().unwrap();
        for (target, timer) in [(pool.clone(), "low-timer"), (other.clone(), "other-timer")] {
            on(&pool, move || target.job().delay(HOUR).execute(|| ()).unwrap());
            wait_until("the timer runs", || !niceness_of(timer).is_empty());
            assert_eq!(niceness_of(timer), [normal]);
        }
    });
}

#[test]
fn nor_from_a_thread_that_outlives_its_worker_or_from_a_workers_last_code() {
    in_own_process(|| {
        thread_local!(static AT_EXIT: std::cell::Cell<Option<OnDrop>> = const { std::cell::Cell::new(None) });
        let ((normal, _), gate) = (levels(), Gate::new());
        let builder = low(1).keep_alive(Duration::from_millis(1)).allow_core_timeout(true);
        let (pool, wait) = (builder.build().unwrap(), gate.job());
        let child = on(&pool, || {
            thread::Builder::new().name("child".into()).spawn(|| (wait(), of_new_worker()).1)
        });
        wait_until("the worker is gone", || niceness_of("low-0").is_empty());
        gate.open();
        assert_eq!(child.unwrap().join().unwrap(), normal);
        terminate(&pool);

        let (pool, (sender, seen)) = (low(1).build().unwrap(), mpsc::channel());
        let report = OnDrop::new(move || sender.send(of_new_worker()).unwrap());
        on(&pool, || AT_EXIT.set(Some(report)));
        terminate(&pool);
        assert_eq!(seen.recv(), Ok(normal));
    });
}

#[test]
fn a_custom_spawner_runs_at_normal_priority_and_may_block_or_fail() {
    in_own_process(|| {
        let ((normal, _), pool, gate) = (levels(), low(2).build().unwrap(), Gate::new());
        let (runtime, held) = (runtime(), gate.clone());
        let _context = runtime.enter();
        let slow = Builder::single().thread_spawner(move |worker| {
            assert_eq!(tokio::runtime::Handle::try_current().is_ok(), cfg!(feature = "tokio"));
            held.wait();
            by_std(worker)
        });
        let through_slow = pool.submit(|| on(&slow.build().unwrap(), own_niceness));
        gate.wait_for_arrivals(1);
        assert_eq!(on(&pool, of_new_worker), normal);
        gate.open();
        assert_eq!(through_slow.blocking_join().unwrap(), normal);

        let failing = [
            Builder::single().thread_spawner(|_| Err(io::Error::other("no"))),
            Builder::single().thread_spawner(|_| panic!("boom")),
        ];
        for builder in failing {
            let kind = on(&pool, || error_kind(builder.build().unwrap().submit(|| ())));
            assert_eq!(kind, ErrorKind::SpawnFailed);
        }
    });
}

#[cfg(all(feature = "tracing", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[test]
fn if_the_os_refuses_the_pool_runs_and_says_so_once() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    const SETPRIORITY: i64 = if cfg!(target_arch = "x86_64") { 141 } else { 140 };
    const EPERM: u32 = 1;

    in_own_process(|| {
        let (rules, arch) = ([(SETPRIORITY, vec![])].into(), std::env::consts::ARCH.try_into());
        let filter = SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            SeccompAction::Errno(EPERM),
            arch.unwrap(),
        );
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();

        let (output, pool) =
            (crate::output::Output::of_global_subscriber(), low(3).build().unwrap());
        let _busy = occupy(&pool, 3);
        assert_eq!(niceness_of_three_workers(), [own_niceness(); 3]);
        let fields = r#"event="os_priority_refused" pool="low" error="Operation not permitted (os error 1)""#;
        assert_eq!(output.take(), [format!("workers run at the normal priority {fields}")]);
    });
}
