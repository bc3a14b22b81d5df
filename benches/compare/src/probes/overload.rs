//! An open loop that offers more work than the CPUs can do.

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
use crate::flood::Flood;
use crate::pools::{Pool, Rejected, Setup, Trial, leak};
use crate::work::{self, Pace, Work};
use crate::workload::Pattern;
use crate::{stats, system};

#[derive(Serialize, Deserialize)]
pub struct Overload {
    pub contender: Contender,
    pub flood: Flood,
    pub pace: Pace,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The work answered in time, as a percentage of what the CPUs could have done.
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
    answered: Duration,
    latencies_ms: Vec<f64>,
    rejected: u64,
}

impl Overload {
    /// A pool with no setting waits for proof of waste before it refuses, and is judged over longer.
    fn length(&self) -> Duration {
        Duration::from_secs(if self.contender == Contender::OfflaneCpuBound { 10 } else { 4 })
    }

    pub fn measure(self) -> Result<Outcome> {
        let mut setup = Setup::new(self.contender);
        if self.contender == Contender::OfflaneSized || self.contender.is_peer() {
            setup.queue = self.flood.sized_queue(setup.cpus);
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

        let gap = self.flood.mean_job().div_f64(self.flood.load() * cpus as f64);
        let length = self.length();
        let start = Instant::now();
        let load = leak(Load {
            pool,
            flood: self.flood,
            pace: self.pace,
            gap,
            start,
            end: start + length,
            tally: Mutex::default(),
        });
        runtime.spawn(load.offer());
        let mut threads = 0;
        while start.elapsed() < length {
            thread::sleep(Duration::from_millis(50));
            threads = threads.max(system::threads()?);
        }

        let mut tally = load.tally.lock().expect("a panic ends the process");
        Ok(Outcome {
            goodput: 100.0 * tally.answered.div_duration_f64(length * cpus as u32),
            rejected: 100.0 * tally.rejected as f64 / length.div_duration_f64(gap),
            p99_ms: stats::percentile(&mut tally.latencies_ms, 99),
            peak_mib: system::peak_memory_mib()?,
            threads,
        })
    }
}

struct Load<P: 'static> {
    pool: &'static P,
    flood: Flood,
    pace: Pace,
    /// Time between two requests.
    gap: Duration,
    start: Instant,
    end: Instant,
    tally: Mutex<Tally>,
}

impl<P: Pool> Load<P> {
    /// Keeps to the schedule however the pool fares, catching up whenever it wakes late.
    async fn offer(&'static self) {
        let mut due = self.start;
        for length in self.flood.jobs().into_iter().cycle() {
            if due >= self.end {
                break;
            }
            if due > Instant::now() {
                time::sleep_until(due).await;
            }
            tokio::spawn(self.request(due, length));
            due += self.gap;
        }
    }

    async fn request(&'static self, due: Instant, length: Duration) {
        let patience = self.flood.patience();
        let payload = vec![1_u8; self.flood.payload()];
        let job = move || {
            work::compute(self.pace.steps(length));
            black_box(payload).len()
        };
        let call = async { self.pool.submit(job).await.await };
        // A caller who leaves drops the handle and does nothing else.
        let Ok(answer) = time::timeout_at(due + patience, call).await else {
            return;
        };
        let now = Instant::now();
        // Counting a backlog that drains after the run would reward long queues.
        if now > self.end {
            return;
        }
        let mut tally = self.tally.lock().expect("a panic ends the process");
        match answer {
            Ok(bytes) => {
                assert_eq!(bytes, self.flood.payload(), "a job gave the wrong answer");
                if now - due <= patience {
                    tally.answered += length;
                    tally.latencies_ms.push((now - due).as_secs_f64() * 1e3);
                }
            }
            Err(Rejected) => tally.rejected += 1,
        }
    }
}
