//! CPU use at rest.

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{Offlane, Tokio};
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::report::spread;
use crate::report::table::Table;
use crate::stats::{Summary, interleave};

pub fn run(plan: &Plan) -> Result<()> {
    let contenders = plan.contenders_or(&[Offlane, Tokio]);
    let samples = interleave(plan.rounds(), &contenders, |contender| {
        child::measure::<f64>(Probe::Idle(contender))
    })?;
    let mut table = Table::new(["Contender", "CPU µs per second"]);
    for (contender, samples) in contenders.into_iter().zip(&samples) {
        table.row([name(contender), spread(Summary::of(samples, |micros| *micros))]);
    }
    println!("## Idle\n\n{table}");
    Ok(())
}
