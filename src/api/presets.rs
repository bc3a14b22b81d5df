//! Starting points. Every one is bounded, and any setting can be changed afterwards.

use std::time::Duration;

use super::Builder;
use crate::config::Preset;
use crate::model::{Growth, cpu_count};

const IO_BOUND_THREADS: usize = 64;

/// tokio's limit on blocking threads, so that a lopsided estimate cannot ask for millions.
const MAX_MIXED_THREADS: usize = 512;

impl Builder {
    /// For computing: one thread per CPU, kept once started, and a queue of 1,024.
    ///
    /// A size that you name wins over the CPU count: the core size follows `max_threads`, and a
    /// higher `core_threads` raises the max. So do lanes' guarantees that would take every thread.
    ///
    /// ```
    /// let pool = offlane::Builder::cpu_bound().name("hash").build()?;
    /// assert_eq!(pool.stats().max_threads, std::thread::available_parallelism()?.get());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cpu_bound() -> Self {
        let mut builder = Self::new().growth(Growth::ThreadsFirst);
        builder.draft.preset =
            Preset { host_threads: Some(cpu_count()), keeps_threads: true, ..Preset::default() };
        builder
    }

    /// For calls that mostly wait: up to 64 threads, each gone after 60 s idle, and a queue of 1,024.
    ///
    /// ```
    /// let pool = offlane::Builder::io_bound().name("disk").build()?;
    /// assert_eq!(pool.stats().max_threads, 64);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn io_bound() -> Self {
        Self::new().max_threads(IO_BOUND_THREADS)
    }

    /// For jobs that `wait` and `compute` for about these times: up to CPUs × (1 + wait / compute)
    /// threads, rounded up, each gone after 60 s idle, and a queue of 1,024. The formula is capped
    /// at 512 threads, or the CPU count if that is higher. A `core_threads` above it raises the max.
    /// `build` refuses a zero `compute`.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = offlane::Builder::mixed(Duration::from_millis(1), Duration::from_millis(1)).build()?;
    /// assert_eq!(pool.stats().max_threads, 2 * std::thread::available_parallelism()?.get());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mixed(wait: Duration, compute: Duration) -> Self {
        let mut builder = Self::new();
        if compute.is_zero() {
            builder.draft.problem =
                Some("mixed got a compute time of zero; give one above zero, or use io_bound");
            return builder;
        }
        let cpus = cpu_count();
        let threads =
            (cpus as u128 * (wait.as_nanos() + compute.as_nanos())).div_ceil(compute.as_nanos());
        builder.draft.preset.host_threads =
            Some(threads.min(MAX_MIXED_THREADS.max(cpus) as u128) as usize);
        builder
    }

    /// Up to `threads` threads, kept once started, and a queue of 1,024. A later `max_threads`
    /// replaces the number.
    ///
    /// ```
    /// let stats = offlane::Builder::fixed(4).build()?.stats();
    /// assert_eq!((stats.core_threads, stats.max_threads, stats.queue_capacity), (4, 4, 1024));
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn fixed(threads: usize) -> Self {
        let mut builder = Self::new().max_threads(threads);
        builder.draft.preset.keeps_threads = true;
        builder
    }

    /// One thread, so that jobs run one at a time in the order of submission, and a queue of 1,024.
    ///
    /// ```
    /// let pool = offlane::Builder::single().name("journal").build()?;
    /// assert_eq!(pool.stats().max_threads, 1);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn single() -> Self {
        Self::fixed(1)
    }

    /// A thread for every job up to `max_threads`, each gone after 60 s idle, and no queue.
    ///
    /// ```
    /// let stats = offlane::Builder::cached(100).build()?.stats();
    /// assert_eq!((stats.core_threads, stats.max_threads, stats.queue_capacity), (0, 100, 0));
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn cached(max_threads: usize) -> Self {
        Self::new().max_threads(max_threads).preset_capacity(0)
    }

    /// A queue capacity that the user has not named.
    pub(crate) fn preset_capacity(mut self, jobs: usize) -> Self {
        self.draft.preset.queue_capacity = Some(jobs);
        self
    }
}
