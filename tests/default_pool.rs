//! The default pool and process exit. Each test runs in a process of its own.

mod support;

use std::process::{Command, exit};
use std::sync::Barrier;
use std::time::Duration;
use std::{env, thread};

use offlane::{Builder, ErrorKind, JobSet, default_pool, set_default_pool, spawn_blocking};
use support::{Gate, HOUR, error_kind, occupy, runtime, watchdog};

const IS_CHILD: &str = "OFFLANE_TEST_CHILD";

/// Runs this binary again for the test `name` alone, and returns what `body` printed there. The
/// child exits as `body` returns, as if that were `main`.
#[track_caller]
fn in_own_process(name: &str, body: fn()) -> String {
    const BEGIN: &str = "<begin>";
    const END: &str = "<end>";
    if env::var_os(IS_CHILD).is_some() {
        print!("{BEGIN}");
        watchdog(body);
        println!("{END}");
        exit(0);
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([name, "--exact", "--nocapture"]).env(IS_CHILD, "1").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let (_, printed) = printed.split_once(BEGIN).expect("the child found no test of that name");
    printed.split_once(END).unwrap().0.to_owned()
}

/// Declares a test whose body runs in a process of its own, and prints `$printed`.
macro_rules! process_test {
    ($name:ident, $printed:expr, $body:expr) => {
        #[test]
        fn $name() {
            assert_eq!(in_own_process(stringify!($name), $body), $printed);
        }
    };
}

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

process_test!(the_lazy_default_is_sized_like_tokios_and_starts_no_thread, "blocking-0", || {
    let stats = default_pool().stats();
    assert_eq!((stats.core_threads, stats.max_threads, stats.threads), (0, 512, 0));
    assert_eq!(stats.queue_capacity, usize::MAX);
    print!("{}", spawn_blocking(thread_name).blocking_join().unwrap());
});

process_test!(the_lazy_default_runs_512_jobs_at_once_and_then_queues, "512 5000", || {
    let occupied = occupy(default_pool(), 512);
    let queued = Vec::from_iter((0..5000).map(|_| spawn_blocking(|| ())));
    let stats = default_pool().stats();
    print!("{} {}", stats.threads, stats.queued);
    drop(occupied);
    queued.into_iter().for_each(|job| job.blocking_join().unwrap());
});

process_test!(a_pool_set_at_start_up_takes_every_job_under_its_limits, "app-0 app-0", || {
    set_default_pool(Builder::cached(1).name("app").build().unwrap()).unwrap();
    print!("{} ", spawn_blocking(thread_name).blocking_join().unwrap());
    let mut set = JobSet::new();
    set.spawn_blocking(thread_name);
    print!("{}", runtime().block_on(set.join_next()).unwrap().unwrap());
    let _occupied = occupy(default_pool(), 1);
    assert_eq!(error_kind(spawn_blocking(|| ())), ErrorKind::QueueFull);
});

process_test!(setting_it_after_its_first_use_says_where_that_was, "late", || {
    let (_, line) = (spawn_blocking(|| ()), line!());
    spawn_blocking(|| ());
    let error = set_default_pool(Builder::single().name("late").build().unwrap()).unwrap_err();
    let expected = format!(
        "too late to make pool \"late\" the default: the default pool was already used or set at \
         {}:{line}:22; call set_default_pool before that, or reconfigure default_pool()",
        file!()
    );
    assert_eq!(error.to_string(), expected);
    let pool = error.into_pool();
    assert_eq!((pool.is_shutdown(), default_pool().name()), (false, "blocking"));
    print!("{}", pool.name());
});

process_test!(setting_it_twice_keeps_the_first_and_says_where_that_was, "first", || {
    let named = |name: &str| Builder::single().name(name).build().unwrap();
    let ((), line) = (set_default_pool(named("first")).unwrap(), line!());
    let error = set_default_pool(named("second")).unwrap_err();
    assert!(error.to_string().contains(&format!("{}:{line}:", file!())), "{error}");
    print!("{}", default_pool().name());
});

process_test!(exactly_one_of_several_racing_calls_sets_it, "1", || {
    let start = Barrier::new(4);
    let race = |name: &'static str| {
        let pool = Builder::single().name(name).build().unwrap();
        start.wait();
        let won = set_default_pool(pool).is_ok();
        assert_eq!(won, default_pool().name() == name);
        usize::from(won)
    };
    let winners: usize = thread::scope(|scope| {
        let racers = ["a", "b", "c", "d"].map(|name| scope.spawn(move || race(name)));
        racers.into_iter().map(|racer| racer.join().unwrap()).sum()
    });
    print!("{winners}");
});

process_test!(a_dump_names_the_line_that_called_spawn_blocking, "", || {
    let gate = Gate::new();
    let (_, line) = (spawn_blocking(gate.job()), line!());
    gate.wait_for_arrivals(1);
    let dump = default_pool().dump().to_string();
    assert!(dump.contains(&format!("{}:{line}", file!())), "{dump}");
});

process_test!(without_a_guard_the_process_exits_under_a_running_job, "", || {
    let gate = Gate::new();
    let wait = gate.job();
    spawn_blocking(|| (wait(), print!("written")));
    gate.wait_for_arrivals(1);
});

process_test!(a_guard_saves_a_write_that_a_dying_task_detaches, "written", || {
    let _guard = default_pool().wait_on_drop(HOUR);
    let write = || (thread::sleep(Duration::from_millis(10)), print!("written"));
    let flush = support::OnDrop::new(move || drop(spawn_blocking(write)));
    let runtime = runtime();
    runtime.spawn(async { (std::future::pending::<()>().await, flush) });
});

process_test!(a_stuck_job_holds_the_exit_up_only_until_the_limit, "1", || {
    let guard = default_pool().wait_on_drop(Duration::from_millis(5));
    spawn_blocking(Gate::new().job());
    drop(guard);
    print!("{}", default_pool().stats().running);
});

process_test!(spawn_blocking_is_not_shed_on_a_pool_that_sheds, "", || {
    set_default_pool(Builder::single().build().unwrap()).unwrap();
    let _flood = support::flood::Flood::overload(default_pool(), || default_pool().job());
    assert!(support::flood::poll(&mut spawn_blocking(|| ())).is_pending());
});

process_test!(a_lane_of_the_default_pool_is_bounded, "", || {
    assert_eq!(default_pool().lane("own").build().unwrap().stats().queue_capacity, 1024);
});
