//! The loops that feed a pool, and the clocks around them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::time::{self, MissedTickBehavior};

use crate::pools::{Pool, Rejected};
use crate::system;
use crate::work::{self, Work};
use crate::workload::Pattern;

pub const JOBS_PER_WARM_UP_JOB: u64 = 10;

/// How much to measure.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Budget {
    Time(Duration),
    Jobs(u64),
}

impl Budget {
    pub fn times(self, factor: u32) -> Self {
        match self {
            Self::Time(length) => Self::Time(length * factor),
            Self::Jobs(jobs) => Self::Jobs(jobs * u64::from(factor)),
        }
    }

    fn warm_up(self) -> Self {
        match self {
            Self::Time(length) => Self::Time(length / 4),
            Self::Jobs(jobs) => Self::Jobs(jobs.div_ceil(JOBS_PER_WARM_UP_JOB)),
        }
    }
}

/// Tells a task when to stop. It reads a flag, since a clock would cost a tenth of a fast job.
#[derive(Clone)]
pub struct Limit {
    jobs: u64,
    stop: Arc<AtomicBool>,
}

impl Limit {
    pub fn jobs(jobs: u64) -> Self {
        Self { jobs, stop: Arc::default() }
    }

    /// The first job is always allowed, so that no measurement is empty.
    pub fn allows(&self, done: u64) -> bool {
        done == 0 || (done < self.jobs && !self.stop.load(Ordering::Relaxed))
    }
}

/// The cost of one job.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub jobs: u64,
    pub wall_ns: f64,
    pub cpu_ns: f64,
}

pub struct Stopwatch {
    wall: Instant,
    cpu: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { cpu: system::cpu_time(), wall: Instant::now() }
    }

    pub fn per_job(self, jobs: u64) -> Timing {
        let share = |total: Duration| total.as_nanos() as f64 / jobs as f64;
        Timing {
            jobs,
            wall_ns: share(self.wall.elapsed()),
            cpu_ns: share(system::cpu_time() - self.cpu),
        }
    }
}

/// Warms up, then times `count` drivers. `start` starts one; `join` waits for its job count.
pub fn timed<D>(
    budget: Budget,
    count: usize,
    start: impl Fn(Limit) -> D,
    join: impl Fn(D) -> Result<u64>,
) -> Result<Timing> {
    let pass = |budget: Budget| {
        let limit = Limit::jobs(match budget {
            Budget::Time(_) => u64::MAX,
            Budget::Jobs(jobs) => jobs.div_ceil(count as u64),
        });
        let stopwatch = Stopwatch::start();
        let drivers: Vec<D> = (0..count).map(|_| start(limit.clone())).collect();
        if let Budget::Time(length) = budget {
            thread::sleep(length);
            limit.stop.store(true, Ordering::Relaxed);
        }
        let jobs = drivers.into_iter().map(&join).sum::<Result<u64>>()?;
        Ok(stopwatch.per_job(jobs))
    };
    pass(budget.warm_up())?;
    pass(budget)
}

/// [`timed`] with spawned tasks as drivers. The `block_on` thread is woken differently from a
/// runtime worker, and servers do not submit from it.
pub fn timed_tasks<F>(
    runtime: &Runtime,
    budget: Budget,
    count: usize,
    task: impl Fn(Limit) -> F,
) -> Result<Timing>
where
    F: Future<Output = u64> + Send + 'static,
{
    timed(budget, count, |limit| runtime.spawn(task(limit)), |task| Ok(runtime.block_on(task)?))
}

/// Runs `future` to its end as a spawned task.
pub fn in_task<T: Send + 'static>(
    runtime: &Runtime,
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    runtime.block_on(runtime.spawn(future))?
}

/// Feeds the pool until the limit, checks every answer, and returns the number of jobs.
pub async fn feed<P: Pool>(
    pool: &'static P,
    work: &'static Work,
    pattern: Pattern,
    limit: Limit,
) -> u64 {
    let submit = |job: u64| {
        let key = work::key(job);
        pool.submit(move || work.run(key))
    };
    let mut done = 0;
    match pattern {
        Pattern::Loop => {
            while limit.allows(done) {
                check(done, submit(done).await.await);
                done += 1;
            }
        }
        Pattern::Burst(size) => {
            let mut handles = Vec::with_capacity(size);
            while limit.allows(done) {
                for job in done..done + size as u64 {
                    handles.push(submit(job).await);
                }
                for handle in handles.drain(..) {
                    check(done, handle.await);
                    done += 1;
                }
            }
        }
        Pattern::Paced => {
            let mut ticks = time::interval(Duration::from_millis(1));
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            while limit.allows(done) {
                ticks.tick().await;
                check(done, submit(done).await.await);
                done += 1;
            }
        }
    }
    done
}

#[inline]
fn check(job: u64, answer: Result<u64, Rejected>) {
    let answer = answer.expect("the pool rejected a job that it had room for");
    assert_eq!(answer, work::key(job), "a job gave the wrong answer");
}
