//! The parts of the report, by name.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Section {
    /// The hardware, and a cache line's round trip between two threads
    Machine,
    /// Every contender on every workload
    Jobs,
    /// `many` over 8 lanes, over 1,000 keys, and beside one key
    Sharing,
    /// How lanes and keys split thread time, and a quiet key during a flood
    Fairness,
    /// The cost of being turned away
    Refusal,
    /// More load than the CPUs can carry, from callers who leave
    Overload,
    /// An async handler's answer time beside a full CPU pool
    EventLoop,
    /// Futures and streams on a pool, beside a second tokio runtime
    Futures,
    /// `offlane::fs` beside `tokio::fs`, `async-fs` and std
    Files,
    /// `map` beside rayon's `par_iter`
    Map,
    /// Allocations and bytes per job
    Memory,
    /// CPU use at rest
    Idle,
    /// Only by name: instructions and atomic operations per job, under valgrind
    Instructions,
    /// Only by name: `serial` with jobs of 0 to 50 µs
    Lengths,
    /// Only by name: queues of 100,000 and 1,000,000 jobs
    Scaling,
    /// Only by name: 2 to 64 submitting threads
    Submitters,
    /// Only by name: the JDK's ThreadPoolExecutor on `burst`
    Jdk,
    /// Only by name: offlane with and without spinning, beside a CPU hog and on one CPU
    Spin,
}

impl Section {
    /// Whether it is part of a full run, and so has its figures in the docs.
    pub fn is_published(self) -> bool {
        !matches!(
            self,
            Self::Instructions
                | Self::Lengths
                | Self::Scaling
                | Self::Submitters
                | Self::Jdk
                | Self::Spin
        )
    }
}
