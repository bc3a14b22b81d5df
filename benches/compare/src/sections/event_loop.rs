//! What a full CPU pool does to the event loop beside it.

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{OfflaneCpuBound, OfflaneLow, Tokio};
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::event_loop::{Answers, EventLoop};
use crate::report::table::Table;
use crate::report::target::Target::{self, AtLeast, AtMost};
use crate::report::{ABSENT, number, spread};
use crate::stats::{Summary, interleave};

pub fn run(plan: &Plan) -> Result<String> {
    // The first two cases are what the others are held against.
    let mut cases = vec![None, Some(OfflaneCpuBound), Some(OfflaneLow)];
    if !plan.quick {
        cases.extend(plan.among(&[Tokio]).into_iter().map(Some));
    }
    let samples = interleave(plan.rounds_or(5), &cases, |beside| {
        child::measure::<Answers>(Probe::EventLoop(EventLoop { beside, pace: plan.pace }))
    })?;
    let p99 = |runs: &[Answers]| Summary::of(runs, |run| run.p99_us);
    let jobs = |runs: &[Answers]| Summary::of(runs, |run| run.jobs_per_second);
    let (idle_p99, usual_jobs) = (p99(&samples[0]).median, jobs(&samples[1]).median);

    let mut table = Table::new([
        "Beside",
        "Calls per second",
        "p50, µs",
        "p99, µs",
        "p99 over idle",
        "Jobs per second",
        &format!("Jobs over {}", name(OfflaneCpuBound)),
    ]);
    for (beside, runs) in cases.into_iter().zip(&samples) {
        let ratio = |ratio: f64, target: Target| match beside {
            Some(OfflaneLow) => target.judge(ratio, "×"),
            Some(_) => format!("{}×", number(ratio)),
            None => ABSENT.to_owned(),
        };
        table.row([
            beside.map_or_else(|| "an idle machine".to_owned(), name),
            number(Summary::of(runs, |run| run.calls_per_second).median),
            number(Summary::of(runs, |run| run.p50_us).median),
            spread(p99(runs)),
            ratio(p99(runs).median / idle_p99, AtMost(1.5)),
            beside.map_or_else(|| ABSENT.to_owned(), |_| spread(jobs(runs))),
            ratio(jobs(runs).median / usual_jobs, AtLeast(0.95)),
        ]);
    }
    Ok(table.to_string())
}
