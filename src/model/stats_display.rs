//! `Stats` for people. Names and labels are quoted and escaped, so they cannot forge a line.

use std::fmt;

use super::{LabelStats, Stats};

struct Limit(usize);

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == usize::MAX { f.write_str("unbounded") } else { self.0.fmt(f) }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { threads, idle, core_threads, largest_threads, running, .. } = self;
        let Self { queued, delayed, queue_high_water, .. } = self;
        let (max, capacity) = (Limit(self.max_threads), Limit(self.queue_capacity));
        let utilization = self.utilization() * 100.0;
        writeln!(f, "pool {:?}, {utilization:.0}% busy over {:.1?}", self.name, self.elapsed)?;
        write!(
            f,
            "  threads     {threads} of {max}: {running} running, {idle} idle; core {core_threads}, largest {largest_threads}"
        )?;
        if self.thread_spawn_failures > 0 {
            write!(f, ", {} failed to start", self.thread_spawn_failures)?;
        }
        write!(
            f,
            "\n  queue       {queued} of {capacity}: {delayed} delayed; highest {queue_high_water}"
        )?;
        if let Some(age) = self.oldest_queued_age {
            write!(f, ", oldest {age:.1?}")?;
        }
        if self.reserved + self.waiters > 0 {
            write!(f, "\n  permits     {} held, {} awaited", self.reserved, self.waiters)?;
        }
        write!(f, "\n  jobs        {} submitted", self.submitted)?;
        for (outcome, count) in self.outcomes().into_iter().filter(|outcome| outcome.1 > 0) {
            write!(f, ", {count} {outcome}")?;
        }
        write!(f, "\n  queue wait  {}\n  run time    {}", self.queue_wait, self.run_time)?;
        self.labels.iter().try_for_each(|row| write!(f, "\n  label       {row}"))
    }
}

impl fmt::Display for LabelStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { running, waiting, completed, panicked, not_run, total_run_time, .. } = self;
        match &self.label {
            Some(label) => write!(f, "{label:?}")?,
            None => f.write_str("(others)")?,
        }
        write!(
            f,
            ": {running} running, {waiting} waiting, {completed} completed, {panicked} panicked, "
        )?;
        write!(f, "{not_run} not run; ran for {total_run_time:.1?}")
    }
}
