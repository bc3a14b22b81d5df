//! CPU use at rest.

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{Offlane, Tokio};
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::report::spread;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::stats::{Summary, interleave};

pub fn run(plan: &Plan) -> Result<String> {
    let contenders = plan.contenders_or(&[Offlane, Tokio]);
    let samples = interleave(plan.rounds_or(5), &contenders, |contender| {
        child::measure::<f64>(Probe::Idle(contender))
    })?;
    let mut table = Table::new(["Contender", "CPU µs per second"]);
    for (contender, samples) in contenders.into_iter().zip(&samples) {
        let micros = Summary::of(samples, |micros| *micros);
        let cell = match contender {
            Offlane => Target::AtMost(0.0).judge(micros.median, ""),
            _ => spread(micros),
        };
        table.row([name(contender), cell]);
    }
    Ok(table.to_string())
}
