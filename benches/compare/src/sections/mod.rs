//! The parts of the report.

mod floor;
mod idle;
mod jdk;
mod map;
mod memory;
mod overload;
mod rejection;
mod scaling;
mod speed;
mod spin;
mod submitters;

use std::time::Instant;

use anyhow::Result;

use crate::cli::Options;
use crate::names::name;
use crate::plan::Plan;
use crate::section::Section;
use crate::system;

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
        eprintln!("{} took {:.1?}", name(section), start.elapsed());
    }
    Ok(())
}
