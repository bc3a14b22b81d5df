//! Futures and streams on a pool, beside a second tokio runtime with as many threads.

use anyhow::Result;
use serde::de::DeserializeOwned;

use crate::child;
use crate::placement::interleave_alike;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::event_loop::Answers;
use crate::probes::futures::{Futures, Host, Load};
use crate::report::table::Table;
use crate::report::target::Target::{AtLeast, AtMost};
use crate::report::{ABSENT, spread};
use crate::stats::{Summary, interleave};

/// The two that decide the verdicts come first.
const HOSTS: [Host; 3] = [Host::Offlane, Host::SecondRuntime, Host::SameRuntime];

pub fn run(plan: &Plan) -> Result<String> {
    let hosts = if plan.quick { &HOSTS[..2] } else { &HOSTS };
    let mut table =
        Table::new(["Workload", "offlane", "A second runtime", "`tokio::spawn`", "Target"]);
    let mut row = |name: &str, figures: Vec<Summary>, judge: fn(f64, f64) -> String| {
        let mut cells = vec![name.to_owned()];
        cells.extend(figures.iter().copied().map(spread));
        cells.resize(1 + HOSTS.len(), ABSENT.to_owned());
        cells.push(judge(figures[0].median, figures[1].median));
        table.row(cells);
    };

    let query = interleave(plan.rounds_or(5), hosts, |host| measure(plan, Load::Query, host))?;
    let batches = summaries(&query, |run: &Answers| run.jobs_per_second);
    row("query, batches per second", batches, |ours, peer| AtLeast(0.95).judge(ours / peer, "×"));
    let p99 = summaries(&query, |run| run.p99_us);
    row("query, handler's p99, µs", p99, |ours, peer| AtMost(1.0).judge(ours / peer, "×"));

    let ping = |host| measure::<f64>(plan, Load::Ping, host);
    for group in interleave_alike(plan.rounds_or(7), hosts, ping)? {
        let name = format!("ping, round trips per second ({})", group.label());
        let trips = summaries(&group.samples, |trips| *trips);
        row(&name, trips, |ours, peer| AtLeast(0.8).judge(ours / peer, "×"));
    }

    let waits = interleave(plan.rounds_or(3), hosts, |host| measure(plan, Load::Tenants, host))?;
    let waits = summaries(&waits, |wait: &f64| *wait);
    row("tenants, quiet key's p99 wait, batches", waits, |ours, _| AtMost(3.0).judge(ours, ""));
    Ok(table.to_string())
}

fn measure<T: DeserializeOwned>(plan: &Plan, load: Load, host: Host) -> Result<T> {
    child::measure(Probe::Futures(Futures { load, host, pace: plan.pace }))
}

fn summaries<T>(samples: &[Vec<T>], figure: impl Fn(&T) -> f64) -> Vec<Summary> {
    samples.iter().map(|runs| Summary::of(runs, &figure)).collect()
}
