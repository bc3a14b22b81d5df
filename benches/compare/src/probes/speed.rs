//! One contender on one workload.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::drive::{self, Budget, Timing};
use crate::pools::{Pool, Setup, Trial, leak};
use crate::system;
use crate::work::{Pace, Work};
use crate::workload::Workload;

#[derive(Serialize, Deserialize)]
pub struct Speed {
    pub workload: Workload,
    pub contender: Contender,
    /// Arithmetic of this length replaces the workload's own job.
    pub length: Option<Duration>,
    pub budget: Budget,
    pub pace: Pace,
    pub pinned: bool,
}

impl Speed {
    pub fn measure(self) -> Result<Timing> {
        // Sized before pinning: the same threads then share one CPU.
        let mut setup = Setup::new(self.contender);
        setup.threads = self.workload.threads(setup.cpus);
        if self.pinned {
            system::pin_to(*system::allowed_cpus()?.last().context("pinning needs Linux")?)?;
        }
        setup.run(self)
    }
}

impl Trial for Speed {
    type Output = Timing;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Timing> {
        let folder = tempfile::tempdir()?;
        let work = leak(match self.length {
            Some(Duration::ZERO) => Work::Empty,
            Some(length) => Work::Compute { steps: self.pace.steps(length) },
            None => Work::prepare(self.workload, self.pace, folder.path())?,
        });
        drive::timed_tasks(runtime, self.budget, self.workload.tasks(), |limit| {
            drive::feed(pool, work, self.workload.pattern(), limit)
        })
    }
}
