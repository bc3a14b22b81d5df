//! The parts of the report.

mod floor;
mod idle;
mod jdk;
mod map;
mod memory;
mod overload;
mod plan;
mod rejection;
mod scaling;
mod speed;
mod spin;
mod submitters;

use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;

use self::plan::Plan;
use crate::cli::{self, Options};
use crate::system;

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

pub fn run(options: Options) -> Result<()> {
    let plan = Plan::new(options)?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; pass --release for figures that mean something");
    }
    println!("# Benchmark\n");
    println!(
        "{} CPUs ({}). Figures are medians, with the range in brackets.\n",
        system::cpus(),
        system::cpu_model()
    );
    for &section in &plan.sections {
        let start = Instant::now();
        match section {
            Section::Speed => speed::run(&plan),
            Section::Overload => overload::run(&plan),
            Section::Jdk => jdk::run(&plan),
            Section::Rejection => rejection::run(&plan),
            Section::Memory => memory::run(&plan),
            Section::Idle => idle::run(&plan),
            Section::Floor => floor::run(&plan),
            Section::Spin => spin::run(&plan),
            Section::Submitters => submitters::run(&plan),
            Section::Map => map::run(&plan),
            Section::Scaling => scaling::run(&plan),
        }?;
        eprintln!("{} took {:.1?}", cli::name(section), start.elapsed());
    }
    Ok(())
}
