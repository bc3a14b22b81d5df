//! What a pool costs while it has nothing to do.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::drive::{self, Limit};
use crate::pools::{Pool, Setup, Trial};
use crate::system;
use crate::work::Work;
use crate::workload::Pattern;

/// Longer than any contender spins, and than the 100 ms after which offlane lets go of its runtime.
const SETTLING: Duration = Duration::from_millis(200);
const LENGTH: Duration = Duration::from_millis(250);

/// CPU microseconds per second, of all threads but the one that measures.
pub fn cpu_per_second(contender: Contender) -> Result<f64> {
    Setup::new(contender).run(Idle)
}

struct Idle;

impl Trial for Idle {
    type Output = f64;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<f64> {
        // Quick jobs in turn, so that a pool that learns to spin has.
        let warm_up = drive::feed(pool, &Work::Empty, Pattern::Loop, Limit::jobs(1_000));
        runtime.block_on(runtime.spawn(warm_up))?;
        thread::sleep(SETTLING);
        let before = system::other_threads_cpu_time()?;
        thread::sleep(LENGTH);
        Ok((system::other_threads_cpu_time()? - before).div_duration_f64(LENGTH) * 1e6)
    }
}
