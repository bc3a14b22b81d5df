//! What a job takes from the allocator.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::drive::{self, Limit};
use crate::pools::{Held, Pool, Setup, Trial};
use crate::work::Work;
use crate::workload::{BURST, Pattern};
use crate::{allocator, system};

/// Enough for a pool's fixed costs to round away.
const JOBS: usize = 100_000;

#[derive(Serialize, Deserialize)]
pub enum Memory {
    AllocationsPerJob(Contender),
    BytesPerQueuedJob(Contender),
}

impl Memory {
    pub fn measure(self) -> Result<f64> {
        // From before the pool is built, so that a queue allocated up front counts too.
        allocator::start_counting();
        match self {
            Self::AllocationsPerJob(contender) => Setup::new(contender).run(Allocations),
            Self::BytesPerQueuedJob(contender) => {
                Setup { queue: JOBS, ..Setup::new(contender) }.run(Bytes)
            }
        }
    }
}

struct Allocations;

impl Trial for Allocations {
    type Output = f64;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<f64> {
        let bursts = move |jobs: usize| {
            drive::feed(pool, &Work::Empty, Pattern::Burst(BURST), Limit::jobs(jobs as u64))
        };
        drive::in_task(runtime, async move {
            bursts(JOBS / 10).await;
            let before = allocator::allocations();
            let jobs = bursts(JOBS / 2).await;
            Ok((allocator::allocations() - before) as f64 / jobs as f64)
        })
    }
}

struct Bytes;

impl Trial for Bytes {
    type Output = f64;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<f64> {
        drive::in_task(runtime, async move {
            let held = Held::threads(pool, system::cpus()).await;
            let mut handles = Vec::with_capacity(JOBS);
            for _ in 0..JOBS {
                handles.push(pool.submit(|| ()).await);
            }
            // Where a caller keeps its handles is not the pool's doing.
            let bytes = allocator::live_bytes() - size_of_val(handles.as_slice()) as i64;
            held.release();
            for handle in handles {
                handle.await.expect("the queue had room for every job");
            }
            Ok(bytes as f64 / JOBS as f64)
        })
    }
}
