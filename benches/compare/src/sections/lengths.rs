//! One caller's round trip as its jobs get longer.

use std::time::Duration;

use anyhow::Result;

use super::jobs::{self, Cost};
use crate::child;
use crate::contender::Contender::{self, Offlane};
use crate::drive::Timing;
use crate::names::name;
use crate::placement::interleave_commonest;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::speed::Speed;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{ABSENT, spread};
use crate::stats::Summary;
use crate::workload::Workload;

const MICROS: [u64; 7] = [0, 1, 2, 5, 10, 20, 50];

pub fn run(plan: &Plan) -> Result<String> {
    let mut contenders = plan.among(&Contender::STANDARD);
    contenders.retain(|contender| contender.is_peer());
    contenders.insert(0, Offlane);
    // Lengths take turns too, since each is judged by the one before it.
    let rows: Vec<(u64, Contender)> = MICROS
        .into_iter()
        .flat_map(|micros| contenders.iter().map(move |&contender| (micros, contender)))
        .collect();
    let samples = interleave_commonest(plan.rounds_or(7), &rows, |(micros, contender)| {
        child::measure::<Timing>(Probe::Speed(Speed {
            workload: Workload::Serial,
            contender,
            length: Some(Duration::from_micros(micros)),
            budget: plan.budget,
            pace: plan.pace,
            pinned: false,
        }))
    })?;

    let mut table = Table::new([
        "Job, µs",
        "offlane, ns per job",
        "Step",
        "Fastest peer",
        "Its ns per job",
        "Against that peer",
    ]);
    let mut previous = None;
    for (micros, samples) in MICROS.into_iter().zip(samples.chunks(contenders.len())) {
        let costs = samples.iter().map(|samples| Summary::of(samples, |timing| timing.wall_ns));
        let costs: Vec<Cost> = contenders.iter().copied().zip(costs).collect();
        let (offlane, peer) = (costs[0].1, jobs::fastest_peer(&costs));
        let trip = Trip { micros, ns: offlane.median };
        let cells = [
            Some(micros.to_string()),
            Some(spread(offlane)),
            previous.replace(trip).map(|previous| step(previous, trip)),
            peer.map(|peer| name(peer.0)),
            peer.map(|peer| spread(peer.1)),
            peer.map(|peer| Target::AtLeast(1.0).judge(peer.1.median / offlane.median, "×")),
        ];
        table.row(cells.map(|cell| cell.unwrap_or_else(|| ABSENT.to_owned())));
    }
    Ok(table.to_string())
}

#[derive(Clone, Copy)]
struct Trip {
    micros: u64,
    ns: f64,
}

/// A round trip over the shorter one plus the added work. A cliff shows as a large step.
fn step(shorter: Trip, longer: Trip) -> String {
    let added_ns = (longer.micros - shorter.micros) as f64 * 1e3;
    Target::AtMost(1.5).judge(longer.ns / (shorter.ns + added_ns), "×")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_work_is_no_cliff_but_an_added_sleep_is() {
        let shorter = Trip { micros: 2, ns: 3_000.0 };
        assert_eq!(step(shorter, Trip { micros: 5, ns: 6_000.0 }), "1.00× (≤ 1.5×, met)");
        assert!(step(shorter, Trip { micros: 5, ns: 20_000.0 }).contains("missed"));
    }
}
