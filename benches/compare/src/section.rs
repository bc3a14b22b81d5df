//! The parts of the report, by name.

use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Section {
    /// Every contender on every workload
    Speed,
    /// Twice the load that the CPUs can carry
    Overload,
    /// The JDK's ThreadPoolExecutor on `burst`
    Jdk,
    /// The cost of being turned away
    Rejection,
    /// Allocations and bytes per job
    Memory,
    /// CPU use at rest
    Idle,
    /// A cache line's round trip between two threads
    Floor,
    /// offlane with and without spinning: alone, beside a CPU hog, and pinned
    Spin,
    /// 2 to 64 submitting threads
    Submitters,
    /// `map` beside rayon's `par_iter`
    Map,
    /// Queues of 100,000 and 1,000,000 jobs
    Scaling,
}
