//! The threads and tasks that drive the pools, and the watchdog over each of them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

use tokio::runtime::{Builder, Runtime};

use crate::random::Random;
use crate::rounds::{Round, Totals};
use crate::support::{Counter, Gate, HOUR, patience};
use crate::{Settings, plain, tasks};

const PLAIN_THREADS: usize = 3;
const RUNTIMES: usize = 3;
const TASKS_PER_RUNTIME: usize = 3;

/// The pool contains panics, so a failed assertion inside a job would otherwise go unseen.
/// Injected panics do not go through the hook.
pub static PANICKED: AtomicBool = AtomicBool::new(false);

/// The round that new operations go to. `None` ends the soak.
type Current = Arc<Mutex<Option<Arc<Round>>>>;

struct Driver {
    current: Current,
    random: Random,
    progress: Counter,
}

impl Driver {
    fn next_round(&self) -> Option<Arc<Round>> {
        self.progress.bump();
        self.current.lock().unwrap().clone()
    }

    fn drive_plainly(mut self) {
        while let Some(round) = self.next_round() {
            plain::operate(&round, &mut self.random);
        }
    }

    async fn drive_as_a_task(mut self) {
        while let Some(round) = self.next_round() {
            tasks::operate(&round, &mut self.random).await;
        }
    }

    /// `start` holds the other drivers until there is a pool.
    fn replace_pools(mut self, settings: Settings, start: &Gate) -> Totals {
        let (began, mut totals) = (Instant::now(), Totals::default());
        let (mut round, mut terminated) = Round::new(&mut self.random, settings.limited);
        *self.current.lock().unwrap() = Some(Arc::clone(&round));
        start.open();
        loop {
            let reconfigures = self.random.one_in(2);
            for _ in 0..self.random.below(32) {
                thread::sleep(self.random.micros(2000));
                round.inspect();
                if reconfigures {
                    round.reconfigure(&mut self.random);
                }
            }
            let done = totals.completed > 0 && settings.is_done(began.elapsed(), &totals);
            let (next, next_terminated) = Round::new(&mut self.random, settings.limited);
            *self.current.lock().unwrap() = (!done).then(|| Arc::clone(&next));
            totals.add(&round.end(&next, &mut self.random));
            assert_eq!(terminated.iter().count(), 1, "calls of the termination hook");
            self.progress.bump();
            if done {
                drop(next);
                next_terminated.recv().unwrap();
                return totals;
            }
            (round, terminated) = (next, next_terminated);
        }
    }
}

/// Each driver must move on by itself: the others' progress would hide one that hangs.
struct Watched {
    name: String,
    progress: Counter,
    last_seen: (usize, Instant),
}

impl Watched {
    fn check(&mut self) {
        if self.progress.get() != self.last_seen.0 {
            self.last_seen = (self.progress.get(), Instant::now());
        }
        assert!(self.last_seen.1.elapsed() < patience(), "{} hangs", self.name);
    }
}

/// Writes use one of tokio's blocking threads, so that is started here and kept.
fn runtime(number: usize) -> Runtime {
    let mut builder =
        if number == 0 { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    builder.worker_threads(2).max_blocking_threads(1).thread_keep_alive(HOUR).enable_all();
    let runtime = builder.build().unwrap();
    runtime.spawn_blocking(|| ());
    runtime
}

pub fn soak(settings: Settings) -> Totals {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        PANICKED.store(true, SeqCst);
    }));

    let (current, start, mut watched) = (Current::default(), Gate::new(), Vec::new());
    let mut driver = |name: String| {
        let (random, progress) = (Random::new((settings.seed, &name)), Counter::new());
        watched.push(Watched { name, progress: progress.clone(), last_seen: (0, Instant::now()) });
        Driver { current: Arc::clone(&current), random, progress }
    };
    // All of these threads exist before the first pool, so that a limit refuses only the pools'.
    let mut threads = Vec::new();
    for number in 0..PLAIN_THREADS {
        let (driver, start) = (driver(format!("thread {number}")), start.clone());
        threads.push(thread::spawn(move || {
            start.wait();
            driver.drive_plainly();
        }));
    }
    for number in 0..RUNTIMES {
        let tasks = (0..TASKS_PER_RUNTIME).map(|task| driver(format!("task {number}.{task}")));
        let (tasks, start): (Vec<_>, _) = (tasks.collect(), start.clone());
        let runtime = runtime(number);
        threads.push(thread::spawn(move || {
            start.wait();
            let tasks = tasks.into_iter().map(|task| runtime.spawn(task.drive_as_a_task()));
            runtime.block_on(futures::future::try_join_all(tasks)).unwrap();
        }));
    }
    let replacer = driver("the end of a pool".to_owned());
    let replacer = thread::spawn(move || replacer.replace_pools(settings, &start));

    while !(replacer.is_finished() && threads.iter().all(thread::JoinHandle::is_finished)) {
        thread::sleep(Duration::from_millis(20));
        assert!(!PANICKED.load(SeqCst), "a check failed on another thread");
        watched.iter_mut().for_each(Watched::check);
    }
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert!(!PANICKED.load(SeqCst), "a check failed on another thread");
    replacer.join().unwrap()
}
