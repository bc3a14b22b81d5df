//! The parts of the report. Each returns its figures as Markdown.

mod event_loop;
mod fairness;
mod files;
mod futures;
mod idle;
mod instructions;
mod jdk;
mod jobs;
mod lengths;
mod machine;
mod map;
mod memory;
mod overload;
mod refusal;
mod scaling;
mod sharing;
mod spin;
mod submitters;

use std::time::Instant;

use anyhow::Result;

use crate::cli::Options;
use crate::names::name;
use crate::plan::Plan;
use crate::section::Section;
use crate::{page, system};

pub fn run(options: Options) -> Result<()> {
    let plan = Plan::new(options)?;
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; pass --release for figures that mean something");
    }
    if plan.write_docs {
        plan.sections.iter().try_for_each(|&section| page::check(&name(section)))?;
    }
    println!("# Benchmark\n");
    println!(
        "{} CPUs ({}). Figures are medians, with the range in brackets. The methods are in \
         docs/benchmarks.md.\n",
        system::cpus(),
        system::cpu_model()
    );
    for &section in &plan.sections {
        let start = Instant::now();
        println!("## {}\n", name(section));
        let figures = match section {
            Section::Machine => machine::run(),
            Section::Jobs => jobs::run(&plan),
            Section::Lengths => lengths::run(&plan),
            Section::Sharing => sharing::run(&plan),
            Section::Fairness => fairness::run(&plan),
            Section::Overload => overload::run(&plan),
            Section::EventLoop => event_loop::run(&plan),
            Section::Futures => futures::run(&plan),
            Section::Refusal => refusal::run(&plan),
            Section::Instructions => instructions::run(&plan),
            Section::Memory => memory::run(&plan),
            Section::Idle => idle::run(&plan),
            Section::Map => map::run(&plan),
            Section::Files => files::run(&plan),
            Section::Scaling => scaling::run(&plan),
            Section::Submitters => submitters::run(&plan),
            Section::Jdk => jdk::run(&plan),
            Section::Spin => spin::run(&plan),
        }?;
        println!("{}\n", figures.trim_end());
        if plan.write_docs {
            page::write(&name(section), &figures)?;
        }
        eprintln!("{} took {:.1?}", name(section), start.elapsed());
    }
    Ok(())
}
