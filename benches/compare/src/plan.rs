//! The command line's choices, resolved.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::cli::Options;
use crate::contender::Contender;
use crate::drive::{Budget, Timing};
use crate::flood::Flood;
use crate::probes::Probe;
use crate::probes::files::Shape;
use crate::probes::speed::Speed;
use crate::report::chart::{self, Panel};
use crate::section::Section;
use crate::work::Pace;
use crate::workload::Workload;
use crate::{child, page};

pub struct Plan {
    pub sections: Vec<Section>,
    pub workloads: Vec<Workload>,
    pub floods: Vec<Flood>,
    pub shapes: Vec<Shape>,
    /// Only the rivals that usually decide a verdict take part.
    pub quick: bool,
    pub budget: Budget,
    pub pace: Pace,
    pub out: PathBuf,
    pub write_docs: bool,
    contenders: Vec<Contender>,
    rounds: Option<u16>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let Options { names, contenders, quick, rounds, millis, out, write_docs } = options;
        let workloads = named::<Workload>(&names);
        let floods = named::<Flood>(&names);
        let shapes = named::<Shape>(&names);
        let mut sections = named::<Section>(&names);
        if write_docs {
            ensure!(!cfg!(debug_assertions), "--write-docs needs a build with --release");
            let whole = sections.len() == names.len();
            ensure!(whole, "--write-docs replaces whole tables; name sections, not rows");
        }
        // A row selects its section.
        if !workloads.is_empty() && !sections.contains(&Section::Spin) {
            sections.push(Section::Jobs);
        }
        if !floods.is_empty() {
            sections.push(Section::Overload);
        }
        if !shapes.is_empty() {
            sections.push(Section::Files);
        }
        if sections.is_empty() {
            sections.extend(Section::value_variants().iter().filter(|it| it.is_published()));
        }
        fs::create_dir_all(&out).with_context(|| format!("creating {}", out.display()))?;
        Ok(Self {
            sections: in_order_or_all(&sections),
            workloads: in_order_or_all(&workloads),
            floods: in_order_or_all(&floods),
            shapes: in_order_or_all(&shapes),
            quick,
            budget: Budget::Time(Duration::from_millis(millis)),
            pace: Pace::measure(),
            out,
            write_docs,
            contenders,
            rounds,
        })
    }

    pub fn rounds(&self) -> usize {
        self.rounds_or(15)
    }

    /// For measurements that take seconds each.
    pub fn rounds_or(&self, default: usize) -> usize {
        self.rounds.map_or(default, usize::from)
    }

    /// Those of `eligible` that the user did not filter out.
    pub fn among(&self, eligible: &[Contender]) -> Vec<Contender> {
        let wanted = |contender: &Contender| {
            self.contenders.is_empty() || self.contenders.contains(contender)
        };
        eligible.iter().copied().filter(wanted).collect()
    }

    /// The contenders that the user named, or else `default`.
    pub fn contenders_or(&self, default: &[Contender]) -> Vec<Contender> {
        if self.contenders.is_empty() { default.to_vec() } else { self.contenders.clone() }
    }

    pub fn time(&self, workload: Workload, contender: Contender, pinned: bool) -> Result<Timing> {
        let Self { budget, pace, .. } = *self;
        // At one job per millisecond, the usual time would measure too few.
        let budget = if workload == Workload::Sparse { budget.times(3) } else { budget };
        let speed = Speed { workload, contender, length: None, budget, pace, pinned };
        child::measure(Probe::Speed(speed))
    }

    /// Draws a chart that the docs show.
    pub fn chart(&self, file: &str, panels: &[Panel]) -> Result<()> {
        if self.write_docs {
            chart::draw(&page::chart_path(file), panels)?;
        }
        chart::draw(&self.out.join(file), panels)
    }
}

fn named<E: ValueEnum>(names: &[String]) -> Vec<E> {
    names.iter().filter_map(|name| E::from_str(name, false).ok()).collect()
}

/// Each of `chosen` once, in the report's order. No choice means all.
fn in_order_or_all<E: ValueEnum + PartialEq>(chosen: &[E]) -> Vec<E> {
    let wanted = |value: &&E| chosen.is_empty() || chosen.contains(value);
    E::value_variants().iter().filter(wanted).cloned().collect()
}
