//! The cost of a refusal, beside that of an accepted job.

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{self, Offlane, Qubit, TokioTry};
use crate::drive::Timing;
use crate::names::name;
use crate::placement::interleave_alike;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::rejection::Rejection;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{ABSENT, PLACEMENT, spread};
use crate::stats::Summary;
use crate::workload::Workload;

#[derive(Clone, Copy)]
enum Case {
    Accepted,
    Tried,
    Awaited(Contender),
}

pub fn run(plan: &Plan) -> Result<String> {
    let mut cases = vec![Case::Accepted, Case::Awaited(Offlane), Case::Tried];
    if !plan.quick {
        cases.extend(plan.among(&[TokioTry, Qubit]).into_iter().map(Case::Awaited));
    }
    let rejected = |rejection: Rejection| child::measure::<Timing>(Probe::Rejection(rejection));
    let groups = interleave_alike(plan.rounds(), &cases, |case| match case {
        Case::Accepted => plan.time(Workload::Burst, Offlane, false),
        Case::Tried => rejected(Rejection::Tried(plan.budget)),
        Case::Awaited(contender) => rejected(Rejection::Awaited(contender, plan.budget)),
    })?;

    let wall = |samples: &[Timing]| Summary::of(samples, |timing| timing.wall_ns);
    let mut table = Table::new(["Case", PLACEMENT, "Wall ns", "Over an accepted job"]);
    for group in groups {
        let accepted = wall(&group.samples[0]).median;
        for (&case, samples) in cases.iter().zip(&group.samples) {
            let cost = wall(samples);
            let label = match case {
                Case::Accepted => "offlane: accepted, on burst".to_owned(),
                Case::Tried => "offlane: refused by `try_submit`".to_owned(),
                Case::Awaited(contender) => {
                    format!("{}: submit and await the error", name(contender))
                }
            };
            let verdict = match case {
                Case::Tried | Case::Awaited(Offlane) => {
                    Target::AtMost(1.0).judge(cost.median / accepted, "×")
                }
                _ => ABSENT.to_owned(),
            };
            table.row([label, group.label(), spread(cost), verdict]);
        }
    }
    Ok(table.to_string())
}
