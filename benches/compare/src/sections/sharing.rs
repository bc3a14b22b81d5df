//! What lanes and keys cost, beside the same jobs on a plain pool.

use anyhow::Result;

use crate::contender::Contender::{Offlane, OfflaneKeys, OfflaneLanes};
use crate::plan::Plan;
use crate::report::table::Table;
use crate::report::target::Target::AtLeast;
use crate::report::{ABSENT, spread};
use crate::stats::{Summary, interleave};
use crate::workload::Workload;

pub fn run(plan: &Plan) -> Result<String> {
    let contenders = [vec![Offlane], plan.among(&[OfflaneLanes, OfflaneKeys])].concat();
    let samples = interleave(plan.rounds(), &contenders, |contender| {
        plan.time(Workload::Many, contender, false)
    })?;
    let plain = Summary::of(&samples[0], |timing| timing.wall_ns).median;
    let mut table =
        Table::new(["Workload", "Wall ns per job", "CPU ns per job", "Speed against `many`"]);
    for (contender, samples) in contenders.into_iter().zip(&samples) {
        let wall = Summary::of(samples, |timing| timing.wall_ns);
        let cpu = Summary::of(samples, |timing| timing.cpu_ns);
        let verdict = AtLeast(0.7).judge(plain / wall.median, "×");
        let (row, verdict) = match contender {
            OfflaneLanes => ("lanes", verdict),
            OfflaneKeys => ("keys", verdict),
            _ => ("many", ABSENT.to_owned()),
        };
        table.row([row.to_owned(), spread(wall), spread(cpu), verdict]);
    }
    Ok(table.to_string())
}
