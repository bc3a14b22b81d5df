//! Measures offlane beside other ways to run blocking work from async Rust.
//!
//! A *section* plans measurements, interleaves them and prints a table. Each measurement is a
//! *probe*, run by a fresh copy of this program, so that no contender inherits another's threads
//! or heap. The files import one way only, which `.ci/layers` checks.

mod allocator;
mod child;
mod cli;
mod contender;
mod drive;
mod flood;
mod names;
mod page;
mod placement;
mod plan;
mod pools;
mod probes;
mod report;
mod section;
mod sections;
mod stats;
mod system;
mod work;
mod workload;

use clap::Parser;

use cli::{Cli, Command};

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    match cli.command {
        None => sections::run(cli.options),
        Some(Command::One(one)) => child::answer(one.probe()),
        Some(Command::Child { probe }) => child::serve(&probe),
    }
}
