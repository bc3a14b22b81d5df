//! The workloads, and what offlane aims for on each.

use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::report::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Workload {
    /// One task submits an empty job and awaits it, in a loop
    Serial,
    /// One task, 12 µs of arithmetic per job
    SerialCpu,
    /// 64 tasks, empty jobs
    Many,
    /// 64 tasks, 2 µs of arithmetic per job
    ManyShort,
    /// 64 tasks, 12 µs of arithmetic per job
    ManyCpu,
    /// One task submits 1,000 empty jobs, then awaits them
    Burst,
    /// 64 tasks, empty jobs, 64 threads
    Wide,
    /// 256 tasks, jobs that sleep 1 ms, 64 threads
    Io,
    /// One empty job per millisecond
    Sparse,
    /// One task, point queries on a SQLite file
    #[value(name = "sqlite-1")]
    Sqlite1,
    /// 64 tasks, point queries on a SQLite file
    #[value(name = "sqlite-64")]
    Sqlite64,
    /// One task, 4 KiB reads of a cached file
    #[value(name = "pread-1")]
    Pread1,
    /// 64 tasks, 4 KiB reads of a cached file
    #[value(name = "pread-64")]
    Pread64,
}

/// How one task submits.
#[derive(Clone, Copy)]
pub enum Pattern {
    /// Submit, await, repeat.
    Loop,
    /// Submit this many, then await them all.
    Burst(usize),
    /// Like `Loop`, once per millisecond.
    Paced,
}

pub const BURST: usize = 1_000;

impl Workload {
    pub fn tasks(self) -> usize {
        match self {
            Self::Serial
            | Self::SerialCpu
            | Self::Burst
            | Self::Sparse
            | Self::Sqlite1
            | Self::Pread1 => 1,
            Self::Many
            | Self::ManyShort
            | Self::ManyCpu
            | Self::Wide
            | Self::Sqlite64
            | Self::Pread64 => 64,
            Self::Io => 256,
        }
    }

    pub fn threads(self, cpus: usize) -> usize {
        match self {
            Self::Wide | Self::Io => 64,
            _ => cpus,
        }
    }

    pub fn pattern(self) -> Pattern {
        match self {
            Self::Burst => Pattern::Burst(BURST),
            Self::Sparse => Pattern::Paced,
            _ => Pattern::Loop,
        }
    }

    /// How long each job computes, if it does.
    pub fn arithmetic(self) -> Option<Duration> {
        match self {
            Self::ManyShort => Some(Duration::from_micros(2)),
            Self::SerialCpu | Self::ManyCpu => Some(Duration::from_micros(12)),
            _ => None,
        }
    }

    /// A timer sets the wall time of `sparse`, so only its CPU time tells pools apart.
    pub fn is_judged_by_cpu(self) -> bool {
        self == Self::Sparse
    }

    /// The speed-up to reach over tokio as it comes.
    pub fn tokio_target(self) -> Option<Target> {
        (self == Self::Sparse).then_some(Target::AtLeast(1.0 / 1.1))
    }

    /// The speed-up to reach over the fastest peer.
    pub fn peer_target(self) -> Option<Target> {
        let speedup = match self {
            Self::Serial => 3.0,
            Self::Sqlite1 | Self::Pread1 => 2.0,
            Self::Burst => 1.5,
            Self::SerialCpu | Self::Wide => 1.25,
            Self::Many => 1.0,
            Self::ManyCpu | Self::Io => 0.97,
            Self::ManyShort | Self::Sqlite64 | Self::Pread64 => 0.95,
            Self::Sparse => return None,
        };
        Some(Target::AtLeast(speedup))
    }
}
