//! An open loop that offers twice the work that the CPUs can do.

use std::hint::black_box;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::time::{self, Instant};

use crate::contender::Contender;
use crate::drive::{self, Limit};
use crate::pools::{Pool, Rejected, SIZED_QUEUE_PER_THREAD, Setup, Trial, leak};
use crate::work::{self, Pace, Work};
use crate::workload::Pattern;
use crate::{stats, system};

const LENGTH: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_millis(100);
const PAYLOAD: usize = 64 * 1_024;

#[derive(Serialize, Deserialize)]
pub struct Overload {
    pub contender: Contender,
    pub job: Duration,
    pub pace: Pace,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// Answers in time, as a percentage of what the CPUs could have done.
    pub goodput: f64,
    /// Requests turned away, as a percentage of those offered.
    pub rejected: f64,
    /// Of the answers in time; `None` if there were none.
    pub p99_ms: Option<f64>,
    pub peak_mib: f64,
    pub threads: usize,
}

#[derive(Default)]
struct Tally {
    latencies_ms: Vec<f64>,
    rejected: u64,
}

impl Overload {
    pub fn measure(self) -> Result<Outcome> {
        let mut setup = Setup::new(self.contender);
        if self.contender.is_peer() {
            setup.queue = SIZED_QUEUE_PER_THREAD * setup.threads;
        }
        setup.run(self)
    }
}

impl Trial for Overload {
    type Output = Outcome;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Outcome> {
        let cpus = system::cpus();
        let warm_up =
            drive::feed(pool, &Work::Sleep, Pattern::Burst(cpus), Limit::jobs(10 * cpus as u64));
        runtime.block_on(warm_up);

        let start = Instant::now();
        let load = leak(Load {
            pool,
            steps: self.pace.steps(self.job),
            gap: self.job / (2 * cpus as u32),
            start,
            tally: Mutex::default(),
        });
        runtime.spawn(load.offer());
        let mut threads = 0;
        while start.elapsed() < LENGTH {
            thread::sleep(Duration::from_millis(50));
            threads = threads.max(system::threads()?);
        }

        let mut tally = load.tally.lock().expect("a panic ends the process");
        let capacity = cpus as f64 * LENGTH.div_duration_f64(self.job);
        Ok(Outcome {
            goodput: 100.0 * tally.latencies_ms.len() as f64 / capacity,
            rejected: 100.0 * tally.rejected as f64 / (2.0 * capacity),
            p99_ms: stats::percentile(&mut tally.latencies_ms, 99),
            peak_mib: system::peak_memory_mib()?,
            threads,
        })
    }
}

struct Load<P: 'static> {
    pool: &'static P,
    steps: u64,
    /// Time between two requests.
    gap: Duration,
    start: Instant,
    tally: Mutex<Tally>,
}

impl<P: Pool> Load<P> {
    /// Keeps to the schedule however the pool fares, catching up whenever it wakes late.
    async fn offer(&'static self) {
        let mut due = self.start;
        while due < self.start + LENGTH {
            if due > Instant::now() {
                time::sleep_until(due).await;
            }
            tokio::spawn(self.request(due));
            due += self.gap;
        }
    }

    async fn request(&'static self, due: Instant) {
        let payload = vec![1_u8; PAYLOAD];
        let job = move || {
            work::compute(self.steps);
            black_box(payload).len()
        };
        let call = async { self.pool.submit(job).await.await };
        // A caller who leaves drops the handle and does nothing else.
        let Ok(answer) = time::timeout_at(due + PATIENCE, call).await else {
            return;
        };
        let now = Instant::now();
        // Counting a backlog that drains after the run would reward long queues.
        if now > self.start + LENGTH {
            return;
        }
        let mut tally = self.tally.lock().expect("a panic ends the process");
        match answer {
            Ok(length) => {
                assert_eq!(length, PAYLOAD, "a job gave the wrong answer");
                if now - due <= PATIENCE {
                    tally.latencies_ms.push((now - due).as_secs_f64() * 1e3);
                }
            }
            Err(Rejected) => tally.rejected += 1,
        }
    }
}
