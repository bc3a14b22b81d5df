//! The cost of an operation on a very long queue.

use std::time::Duration;

use anyhow::{Result, ensure};
use offlane::{JoinHandle, ThreadPoolExecutor};
use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::drive::{self, Stopwatch};
use crate::pools::{Held, Setup};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Queued,
    Prioritised,
    Delayed,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Scaling {
    pub kind: Kind,
    pub jobs: u64,
}

/// CPU nanoseconds per job. Unlike wall time, that leaves out waiting for a delay to pass, and
/// takes in the timer thread's work.
#[derive(Serialize, Deserialize)]
pub struct Costs {
    pub submit: f64,
    pub abort: f64,
    pub drain: f64,
}

impl Scaling {
    pub fn measure(self) -> Result<Costs> {
        let setup =
            Setup { threads: 1, queue: self.jobs as usize, ..Setup::new(Contender::Offlane) };
        drive::in_task(setup.runtime()?, self.run(setup.offlane()?))
    }

    async fn run(self, pool: &'static ThreadPoolExecutor) -> Result<Costs> {
        let held = Held::threads(pool, 1).await;

        let stopwatch = Stopwatch::start();
        let handles = self.fill(pool, Duration::from_secs(3_600));
        let submit = stopwatch.per_job(self.jobs);

        // Starting in the middle exposes a queue that searches from either end.
        let (front, back) = handles.split_at(handles.len() / 2);
        let stopwatch = Stopwatch::start();
        back.iter().chain(front).for_each(|handle| handle.abort());
        let abort = stopwatch.per_job(self.jobs);
        for handle in handles {
            ensure!(handle.await.is_err(), "an aborted job ran");
        }

        // Long enough for the whole second filling to be queued before any of it is due.
        let lead = Duration::from_nanos((submit.wall_ns * 1.5) as u64 * self.jobs);
        let handles = self.fill(pool, lead);
        let stopwatch = Stopwatch::start();
        held.release();
        // Backwards, so that this task sleeps instead of chasing the worker.
        for (job, handle) in handles.into_iter().enumerate().rev() {
            ensure!(handle.await? == job as u64, "a job gave the wrong answer");
        }
        let drain = stopwatch.per_job(self.jobs);

        Ok(Costs { submit: submit.cpu_ns, abort: abort.cpu_ns, drain: drain.cpu_ns })
    }

    fn fill(self, pool: &ThreadPoolExecutor, lead: Duration) -> Vec<JoinHandle<u64>> {
        let submit = |job: u64| {
            // A prime multiplier shuffles the ranks.
            let rank = job * 2_654_435_761 % self.jobs;
            match self.kind {
                Kind::Queued => pool.submit(move || job),
                Kind::Prioritised => pool.job().priority((rank / 10) as i32).submit(move || job),
                Kind::Delayed => {
                    pool.job().delay(lead + Duration::from_nanos(rank * 100)).submit(move || job)
                }
            }
        };
        (0..self.jobs).map(submit).collect()
    }
}
