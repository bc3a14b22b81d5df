//! Many OS threads submitting to one pool.

use std::thread;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::drive::{self, Budget, Timing};
use crate::pools::{Pool, Setup, Trial};
use crate::work::Work;
use crate::workload::{BURST, Pattern};

#[derive(Serialize, Deserialize)]
pub struct Submitters {
    pub contender: Contender,
    pub threads: usize,
    pub budget: Budget,
}

impl Submitters {
    pub fn measure(self) -> Result<Timing> {
        Setup::new(self.contender).run(self)
    }
}

impl Trial for Submitters {
    type Output = Timing;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Timing> {
        // The threads share one burst, so together they never fill the default queue.
        let pattern = Pattern::Burst(BURST / self.threads);
        drive::timed(
            self.budget,
            self.threads,
            |limit| {
                thread::spawn(move || {
                    runtime.block_on(drive::feed(pool, &Work::Empty, pattern, limit))
                })
            },
            |thread| thread.join().map_err(|_| anyhow!("a submitter panicked")),
        )
    }
}
