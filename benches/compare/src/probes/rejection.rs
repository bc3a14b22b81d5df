//! Submitting to a pool that is full.

use std::mem;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::drive::{self, Budget, Timing};
use crate::pools::{DEFAULT_QUEUE, Held, Pool, Setup, Trial};
use crate::system;

#[derive(Serialize, Deserialize)]
pub enum Rejection {
    /// Submit, and await the error.
    Awaited(Contender, Budget),
    /// offlane's `try_submit`.
    Tried(Budget),
}

impl Rejection {
    pub fn measure(self) -> Result<Timing> {
        match self {
            Self::Awaited(contender, budget) => Setup::new(contender).run(Awaited(budget)),
            Self::Tried(budget) => tried(budget),
        }
    }
}

struct Awaited(Budget);

impl Trial for Awaited {
    type Output = Timing;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Timing> {
        runtime.block_on(fill(pool));
        drive::timed_tasks(runtime, self.0, 1, |limit| async move {
            let mut done = 0;
            while limit.allows(done) {
                let answer = pool.submit(move || done).await.await;
                assert!(answer.is_err(), "a full pool ran a job");
                done += 1;
            }
            done
        })
    }
}

fn tried(budget: Budget) -> Result<Timing> {
    let setup = Setup::new(Contender::Offlane);
    let (runtime, pool) = (setup.runtime()?, setup.offlane()?);
    runtime.block_on(fill(pool));
    drive::timed_tasks(runtime, budget, 1, |limit| async move {
        let mut done = 0;
        while limit.allows(done) {
            assert!(pool.try_submit(move || done).is_err(), "a full pool took a job");
            done += 1;
        }
        done
    })
}

async fn fill<P: Pool>(pool: &'static P) {
    Held::threads(pool, system::cpus()).await;
    for _ in 0..DEFAULT_QUEUE {
        mem::forget(pool.submit(|| ()).await);
    }
}
