//! The command line's choices, resolved.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::child;
use crate::cli::Options;
use crate::contender::Contender;
use crate::drive::{Budget, Timing};
use crate::probes::Probe;
use crate::probes::speed::Speed;
use crate::section::Section;
use crate::work::Pace;
use crate::workload::Workload;

pub struct Plan {
    pub sections: Vec<Section>,
    pub workloads: Vec<Workload>,
    pub budget: Budget,
    pub pace: Pace,
    pub out: PathBuf,
    contenders: Vec<Contender>,
    rounds: Option<u16>,
}

impl Plan {
    pub fn new(options: Options) -> Result<Self> {
        let Options { names, contenders, rounds, millis, out } = options;
        fs::create_dir_all(&out).with_context(|| format!("creating {}", out.display()))?;
        let default_sections =
            if names.is_empty() { Section::value_variants() } else { &[Section::Speed] };
        Ok(Self {
            sections: named_or(&names, default_sections),
            workloads: named_or(&names, Workload::value_variants()),
            budget: Budget::Time(Duration::from_millis(millis)),
            pace: Pace::measure(),
            out,
            contenders,
            rounds,
        })
    }

    pub fn rounds(&self) -> usize {
        self.rounds_or(7)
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

    /// The standard contenders that the user named, or else `default`.
    pub fn contenders_or(&self, default: &[Contender]) -> Vec<Contender> {
        if self.contenders.is_empty() { default.to_vec() } else { self.among(&Contender::STANDARD) }
    }

    pub fn time(&self, workload: Workload, contender: Contender, pinned: bool) -> Result<Timing> {
        let Self { budget, pace, .. } = *self;
        child::measure(Probe::Speed(Speed { workload, contender, budget, pace, pinned }))
    }
}

fn named_or<E: ValueEnum>(names: &[String], default: &[E]) -> Vec<E> {
    let named: Vec<E> = names.iter().filter_map(|name| E::from_str(name, false).ok()).collect();
    if named.is_empty() { default.to_vec() } else { named }
}
