//! The parts of the report, by name.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Section {
    /// The hardware, and a cache line's round trip between two threads
    #[value(alias = "floor")]
    Machine,
    /// Every contender on every workload
    Speed,
    /// `serial` with jobs of 0 to 50 µs
    Lengths,
    /// `many` over 8 lanes and over 1,000 keys
    #[value(aliases = ["lanes", "keys"])]
    Sharing,
    /// How lanes and keys split thread time, and a quiet key during a flood
    Fairness,
    /// More load than the CPUs can carry, from callers who leave
    Overload,
    /// An async handler's answer time beside a full CPU pool
    EventLoop,
    /// The cost of being turned away
    Rejection,
    /// Instructions and atomic operations per job, under valgrind
    Instructions,
    /// Allocations and bytes per job
    Memory,
    /// CPU use at rest
    Idle,
    /// `map` beside rayon's `par_iter`
    Map,
    /// `offlane::fs` beside std, `tokio::fs` and `async-fs`
    Files,
    /// Queues of 100,000 and 1,000,000 jobs
    Scaling,
    /// 2 to 64 submitting threads
    Submitters,
    /// The JDK's ThreadPoolExecutor on `burst`
    Jdk,
    /// offlane with and without spinning, beside a CPU hog and on one CPU
    Spin,
}
