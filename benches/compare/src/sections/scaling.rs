//! How the cost of an operation grows with the length of the queue.

use anyhow::Result;

use crate::child;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::scaling::{Costs, Kind, Scaling};
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{number, spread};
use crate::stats::{Summary, interleave};

const SIZES: [u64; 2] = [100_000, 1_000_000];

pub fn run(plan: &Plan) -> Result<String> {
    let [few, many] = SIZES.map(|jobs| jobs as f64);
    let logarithmic = Target::AtMost(many.ln() / few.ln());
    let at = |jobs: f64| format!("At {}", number(jobs));
    let mut table = Table::new(["Jobs", "Operation", &at(few), &at(many), "Growth"]);
    for kind in [Kind::Queued, Kind::Prioritised, Kind::Delayed] {
        let samples = interleave(plan.rounds_or(3), &SIZES, |jobs| {
            child::measure::<Costs>(Probe::Scaling(Scaling { kind, jobs }))
        })?;
        let mut row = |operation: &str, figure: fn(&Costs) -> f64| {
            let [short, long] = [0, 1].map(|size| Summary::of(&samples[size], figure));
            let growth = logarithmic.judge(long.median / short.median, "×");
            table.row([
                format!("{kind:?}"),
                operation.to_owned(),
                spread(short),
                spread(long),
                growth,
            ]);
        };
        row("submit", |costs| costs.submit);
        row("abort", |costs| costs.abort);
        row("drain", |costs| costs.drain);
    }
    Ok(table.to_string())
}
