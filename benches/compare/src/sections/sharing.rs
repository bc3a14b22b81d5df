//! What lanes and keys cost, beside the same jobs on a plain pool.

use anyhow::Result;

use crate::contender::Contender::{Offlane, OfflaneKeys, OfflaneLanes, OfflaneOneKey};
use crate::placement::interleave_alike;
use crate::plan::Plan;
use crate::report::table::Table;
use crate::report::target::Target::AtMost;
use crate::report::{ABSENT, PLACEMENT, spread};
use crate::stats::Summary;
use crate::workload::Workload;

pub fn run(plan: &Plan) -> Result<String> {
    let mut contenders = plan.among(&[OfflaneLanes, OfflaneKeys, OfflaneOneKey]);
    contenders.insert(0, Offlane);
    let groups = interleave_alike(plan.rounds(), &contenders, |contender| {
        plan.time(Workload::Many, contender, false)
    })?;
    let mut table = Table::new([
        "Workload",
        PLACEMENT,
        "Wall ns per job",
        "CPU ns per job",
        "Time over that of `many`",
    ]);
    for group in groups {
        let plain = Summary::of(&group.samples[0], |timing| timing.wall_ns).median;
        for (contender, samples) in contenders.iter().zip(&group.samples) {
            let wall = Summary::of(samples, |timing| timing.wall_ns);
            let cpu = Summary::of(samples, |timing| timing.cpu_ns);
            let at_most = |bound: f64| AtMost(bound).judge(wall.median / plain, "×");
            let (row, verdict) = match contender {
                OfflaneLanes => ("lanes", at_most(1.3)),
                OfflaneKeys => ("keys", at_most(2.0)),
                // No slower, give or take the noise and the keyed jobs' own cost.
                OfflaneOneKey => ("one-key", at_most(1.1)),
                _ => ("many", ABSENT.to_owned()),
            };
            table.row([row.to_owned(), group.label(), spread(wall), spread(cpu), verdict]);
        }
    }
    Ok(table.to_string())
}
