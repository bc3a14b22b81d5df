//! Throughput as the number of submitting threads grows.

use std::iter::once;

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{Affinitypool, Offlane, TokioCapped};
use crate::drive::Timing;
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::submitters::Submitters;
use crate::report::spread;
use crate::report::table::Table;
use crate::stats::{Summary, interleave};

pub fn run(plan: &Plan) -> Result<()> {
    let contenders = plan.contenders_or(&[Offlane, TokioCapped, Affinitypool]);
    let names = contenders.iter().copied().map(name);
    let mut table = Table::new(once("Threads".to_owned()).chain(names));
    for threads in [2, 4, 8, 16, 32, 64] {
        let samples = interleave(plan.rounds(), &contenders, |contender| {
            child::measure::<Timing>(Probe::Submitters(Submitters {
                contender,
                threads,
                budget: plan.budget,
            }))
        })?;
        let rates = samples
            .iter()
            .map(|samples| spread(Summary::of(samples, |timing| 1e6 / timing.wall_ns)));
        table.row(once(threads.to_string()).chain(rates));
    }
    println!("## Submitting threads\n");
    println!("Thousands of empty jobs per second. The threads split bursts of 1,000 among them.\n");
    println!("{table}");
    Ok(())
}
