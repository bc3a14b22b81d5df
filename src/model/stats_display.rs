//! `Stats` for people. Names and labels are quoted and escaped, so they cannot forge a line.

use std::fmt;

use super::{LabelStats, Name, Stats};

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
        let name = Name::new(&self.name, self.lane_of.as_deref());
        writeln!(f, "{name}, {utilization:.0}% busy over {:.1?}", self.elapsed)?;
        write!(f, "  threads     {threads} of {max}: {running} running, ")?;
        if self.running_in_lanes > 0 {
            write!(f, "{} in lanes, ", self.running_in_lanes)?;
        }
        write!(f, "{idle} idle; core {core_threads}, largest {largest_threads}")?;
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
        if self.waiters > 0 {
            write!(f, "\n  waiting     {} for room", self.waiters)?;
        }
        if self.reserved > 0 {
            write!(f, "\n  permits     {} held", self.reserved)?;
        }
        if self.futures > 0 {
            let (futures, limit) = (self.futures, Limit(self.max_futures));
            write!(f, "\n  futures     {futures} of {limit}: {} suspended", self.suspended)?;
        }
        self.write_options(f)?;
        write!(f, "\n  jobs        {} submitted", self.submitted)?;
        for (outcome, count) in self.outcomes().into_iter().filter(|outcome| outcome.1 > 0) {
            write!(f, ", {count} {outcome}")?;
        }
        write!(f, "\n  queue wait  {}\n  run time    {}", self.queue_wait, self.run_time)?;
        self.labels.iter().try_for_each(|row| write!(f, "\n  label       {row}"))
    }
}

impl Stats {
    /// A line for each of lanes, keys, bytes and `auto_shed`, if it is in use.
    fn write_options(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { weight, guaranteed_threads, keys, bytes, .. } = self;
        if self.lane_of.is_some() {
            write!(f, "\n  share       weight {weight}, {guaranteed_threads} threads guaranteed")?;
        }
        let has_running_limit = self.max_running_per_key != usize::MAX;
        if *keys > 0 || has_running_limit || self.max_queued_per_key.is_some() {
            write!(f, "\n  keys        {keys} in use")?;
            if let Some(limit) = self.max_queued_per_key {
                write!(f, ", each up to {} queued", Limit(limit))?;
            }
            if has_running_limit {
                write!(f, ", each up to {} running", self.max_running_per_key)?;
            }
        }
        if *bytes > 0 || self.max_bytes != usize::MAX {
            write!(f, "\n  bytes       {bytes} of {}", Limit(self.max_bytes))?;
        }
        if let Some(wait) = self.expected_wait {
            write!(f, "\n  auto shed   expected wait {wait:.1?}")?;
        }
        self.patience.map_or(Ok(()), |patience| write!(f, ", callers leave after {patience:.1?}"))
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
