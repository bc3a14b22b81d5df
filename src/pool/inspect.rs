//! Stats and dumps.

use std::cmp::Reverse;

use super::Shared;
use super::desk::describe;
use crate::clock::duration;
use crate::{Dump, DumpedJob, Stats};

/// How much of the queue a dump shows.
const DUMPED_QUEUE_HEAD: usize = 32;

impl Shared {
    pub(crate) fn stats(&self) -> Stats {
        self.name_stats(self.read(|state| state.stats(self.clock.now())))
    }

    pub(super) fn name_stats(&self, mut stats: Stats) -> Stats {
        stats.name = self.name.to_string();
        self.labels.name_rows(&mut stats.labels);
        stats
    }

    pub(crate) fn dump(&self) -> Dump {
        let now = self.clock.now();
        let (mut queued, more_queued) = self.read(|state| {
            let head = state.queue_head().take(DUMPED_QUEUE_HEAD).map(|entry| DumpedJob {
                due_in: entry.delayed.then(|| duration(entry.since.saturating_sub(now))),
                ..describe(&entry.job, entry.since, now)
            });
            (head.collect::<Vec<_>>(), state.unstarted().saturating_sub(DUMPED_QUEUE_HEAD))
        });
        let mut running: Vec<DumpedJob> =
            self.registry.desks().iter().flat_map(|desk| desk.dump(now)).collect();
        running.sort_by_key(|job| Reverse(job.age));
        // The two halves are read one after the other, and a job may have started in between.
        queued.retain(|job| running.iter().all(|started| started.id != job.id));
        Dump { name: self.name.to_string(), running, queued, more_queued }
    }
}
