//! Replays what OpenJDK's executor did, step for step. `tests/data/jdk-traces` has the format.

use std::sync::mpsc;
use std::thread;

use offlane::{ErrorKind, JoinHandle, RejectionPolicy, ThreadPoolExecutor};

use crate::support::{Gate, HOUR, balanced_stats, error_kind, terminate, wait_until, watchdog};

const TRACES: &str = include_str!("../../data/jdk-traces/traces.txt");

struct Replay {
    pool: ThreadPoolExecutor,
    gate: Gate,
    /// The accepted jobs that have not been seen to end, by number.
    jobs: Vec<Option<JoinHandle<bool>>>,
    /// Carries the number of each job that passes the gate.
    passed: (mpsc::Sender<usize>, mpsc::Receiver<usize>),
    released: usize,
}

fn number(word: &str) -> usize {
    if word == "unbounded" { usize::MAX } else { word.parse().unwrap() }
}

impl Replay {
    fn new(header: &str) -> Self {
        let [_seed, core, max, capacity, policy] = header.split(' ').collect::<Vec<_>>()[..] else {
            panic!("bad header {header:?}");
        };
        let policy = match policy {
            "abort" => RejectionPolicy::Abort,
            "caller_runs" => RejectionPolicy::CallerRuns,
            "discard" => RejectionPolicy::Discard,
            "discard_oldest" => RejectionPolicy::DiscardOldest,
            _ => panic!("bad policy {policy:?}"),
        };
        let pool = ThreadPoolExecutor::builder()
            .core_threads(number(core))
            .max_threads(number(max))
            .queue_capacity(number(capacity))
            .keep_alive(HOUR)
            .rejection_policy(policy)
            .build()
            .unwrap();
        Self { pool, gate: Gate::new(), jobs: Vec::new(), passed: mpsc::channel(), released: 0 }
    }

    /// Tells the outcome from the handles alone.
    fn submit(&mut self) -> &'static str {
        let (gate, passed) = (self.gate.clone(), self.passed.0.clone());
        let (caller, index) = (thread::current().id(), self.jobs.len());
        let job = self.pool.submit(move || {
            let on_caller = thread::current().id() == caller;
            if !on_caller {
                gate.wait();
                passed.send(index).unwrap();
            }
            on_caller
        });
        if job.is_finished() {
            return match job.blocking_join().map_err(|error| error.kind()) {
                Ok(true) => "caller_runs",
                Err(ErrorKind::QueueFull) => "abort",
                Err(ErrorKind::Discarded) => "discard",
                Err(ErrorKind::ShutDown) => "shut_down",
                other => panic!("a new job gave {other:?}"),
            };
        }
        self.jobs.push(Some(job));
        match self.take_unrun()[..] {
            [] => "accepted",
            [ErrorKind::Evicted] => "discard_oldest",
            ref other => panic!("older jobs gave {other:?}"),
        }
    }

    fn take_unrun(&mut self) -> Vec<ErrorKind> {
        let ended = self.jobs.iter_mut().filter_map(|job| job.take_if(|job| job.is_finished()));
        ended.map(error_kind).collect()
    }

    fn step(&mut self, step: &str, place: &str) {
        match step.split(' ').collect::<Vec<_>>()[..] {
            ["submit", outcome] => assert_eq!(self.submit(), outcome, "{place}"),
            ["finish"] => {
                self.gate.release(1);
                self.released += 1;
                let job = self.jobs[self.passed.1.recv().unwrap()].take().unwrap();
                assert!(!job.blocking_join().unwrap(), "{place}");
            }
            ["resize", core, max] => self
                .pool
                .reconfigure(|change| change.core_threads(number(core)).max_threads(number(max)))
                .unwrap(),
            ["prestart", count] => {
                assert_eq!(self.pool.prestart_core_threads(), number(count), "{place}");
            }
            ["shutdown"] => self.pool.shutdown(),
            ["shutdown_now", count] => {
                assert_eq!(self.pool.shutdown_now().len(), number(count), "{place}");
                assert_eq!(self.take_unrun(), vec![ErrorKind::ShutDown; number(count)], "{place}");
            }
            _ => panic!("bad step at {place}"),
        }
    }

    /// Only threads' exits take time, so nothing else is waited for before the comparison.
    fn check(&self, expected: &str, place: &str) {
        let words: Vec<&str> = expected.split(' ').collect();
        wait_until(place, || self.pool.stats().threads <= number(words[0]));
        if words[3] == "terminated" {
            assert!(self.pool.blocking_await_termination(HOUR).unwrap());
        }
        let phase = match (self.pool.is_shutdown(), self.pool.is_terminated()) {
            (false, false) => "open",
            (true, false) => "closing",
            (true, true) => "terminated",
            (false, true) => "terminated without a shutdown",
        };
        let stats = balanced_stats(&self.pool);
        let seen = format!("{} {} {} {phase}", stats.threads, stats.running, stats.queued);
        assert_eq!(seen, expected, "{place}");

        // The jobs that count as running really are, and no others.
        self.gate.wait_for_arrivals(self.released + stats.running);
        assert_eq!(self.gate.arrivals(), self.released + stats.running, "{place}");
    }
}

#[test]
fn all_hundred_scripts_replay_step_for_step() {
    watchdog(|| {
        let scripts: Vec<&str> = TRACES.split("pool ").skip(1).collect();
        assert_eq!(scripts.len(), 100);
        for script in scripts {
            let mut lines = script.lines();
            let header = lines.next().unwrap();
            let mut replay = Replay::new(header);
            for (index, line) in (1..).zip(lines) {
                let place = format!("pool {header}, step {index}: {line}");
                let (step, expected) = line.split_once(" -> ").unwrap();
                replay.step(step, &place);
                replay.check(expected, &place);
            }
            replay.gate.open();
            terminate(&replay.pool);
        }
    });
}
