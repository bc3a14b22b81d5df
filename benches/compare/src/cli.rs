//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::contender::Contender;
use crate::drive::Budget;
use crate::flood::Flood;
use crate::probes::Probe;
use crate::probes::files::Shape;
use crate::probes::speed::Speed;
use crate::section::Section;
use crate::work::Pace;
use crate::workload::Workload;

/// Measures offlane beside other pools: prints Markdown tables and draws SVG charts.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
pub struct Options {
    /// Sections, or single rows of them [default: a full run, in about ten minutes].
    #[arg(value_parser = selectable_names())]
    pub names: Vec<String>,
    /// Run only these contenders, in the sections that compare pools.
    #[arg(long, value_delimiter = ',')]
    pub contenders: Vec<Contender>,
    /// Run only offlane and the few rivals that usually decide its verdict.
    #[arg(long, conflicts_with = "contenders")]
    pub quick: bool,
    /// Measurements per row [default: 15; fewer where one takes a second or more].
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: Option<u16>,
    /// Length of a timed measurement, in milliseconds.
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=30_000))]
    pub millis: u64,
    /// Folder for the charts.
    #[arg(long, default_value = "target/bench")]
    pub out: PathBuf,
    /// Put each section's figures into docs/benchmarks.md, and its chart into docs/charts.
    #[arg(long, conflicts_with_all = ["contenders", "quick"])]
    pub write_docs: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one contender on one workload in this process, for a profiler.
    One(One),
    #[command(hide = true)]
    Child { probe: String },
}

#[derive(Args)]
pub struct One {
    workload: Workload,
    contender: Contender,
    /// Jobs to measure, after a tenth as many as warm-up [default: one second's worth].
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..))]
    jobs: Option<u64>,
    /// Microseconds of arithmetic per job, in place of the workload's own job.
    #[arg(long)]
    micros: Option<u64>,
    /// Steps of arithmetic that count as a microsecond; fix it under valgrind [default: measured].
    #[arg(long)]
    pace: Option<f64>,
    /// Pin the process to one CPU.
    #[arg(long)]
    pinned: bool,
}

impl One {
    pub fn probe(self) -> Probe {
        let pace = match self.pace {
            Some(steps) => Pace(steps),
            None if self.workload.arithmetic().is_some() || self.micros.is_some() => {
                Pace::measure()
            }
            // Keeps the calibration loop out of profiles that have no use for it.
            None => Pace(0.0),
        };
        let second = Budget::Time(Duration::from_secs(1));
        Probe::Speed(Speed {
            workload: self.workload,
            contender: self.contender,
            length: self.micros.map(Duration::from_micros),
            budget: self.jobs.map_or(second, Budget::Jobs),
            pace,
            pinned: self.pinned,
        })
    }
}

fn selectable_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        values::<Section>()
            .chain(values::<Workload>())
            .chain(values::<Flood>())
            .chain(values::<Shape>()),
    )
}

fn values<E: ValueEnum + 'static>() -> impl Iterator<Item = PossibleValue> {
    E::value_variants().iter().filter_map(E::to_possible_value)
}
