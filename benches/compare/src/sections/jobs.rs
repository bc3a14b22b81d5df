//! Every contender on every workload, and offlane against its targets.

use anyhow::Result;

use crate::contender::Contender;
use crate::drive::Timing;
use crate::names::name;
use crate::placement::{self, Placement};
use crate::plan::Plan;
use crate::report::chart::Panel;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{ABSENT, PLACEMENT, number, spread};
use crate::stats::{Summary, interleave};
use crate::workload::Workload;

/// A contender's nanoseconds per job.
pub type Cost = (Contender, Summary);

pub fn run(plan: &Plan) -> Result<String> {
    let mut contenders =
        plan.contenders_or(if plan.quick { &Contender::QUICK } else { &Contender::STANDARD });
    // `sparse` is judged against tokio.
    if plan.quick && plan.workloads.contains(&Workload::Sparse) {
        contenders.push(Contender::Tokio);
    }
    // Workloads take turns too, so that each one's runs meet many placements.
    let rows: Vec<(Workload, Contender)> = (plan.workloads.iter())
        .flat_map(|&workload| contenders.iter().map(move |&contender| (workload, contender)))
        .collect();
    let runs = interleave(plan.rounds(), &rows, |(workload, contender)| {
        placement::observe(|| plan.time(workload, contender, false))
    })?;

    let mut verdicts = Table::new([
        "Workload",
        PLACEMENT,
        "offlane, ns per job",
        "`offlane::spawn_blocking`",
        "Against tokio",
        "Fastest peer",
        "Its ns per job",
        "Against that peer",
    ]);
    let mut panels = Vec::new();
    for (&workload, runs) in plan.workloads.iter().zip(runs.chunks(contenders.len())) {
        for (rank, group) in placement::group(runs).into_iter().enumerate() {
            let table = timing_table(contenders.iter().copied().map(name), &group.samples);
            println!("### {} ({} runs)\n\n{table}", name(workload), group.label());
            let costs = group.samples.iter().map(|samples| cost(workload, samples));
            let costs: Vec<Cost> = contenders.iter().copied().zip(costs).collect();
            let heading = [name(workload), group.label()];
            verdicts.row(heading.into_iter().chain(verdict(workload, &costs)));
            if rank == 0 {
                panels.push(panel(workload, group.placement, &costs));
            }
        }
    }
    plan.chart("speed.svg", &panels)?;
    Ok(format!(
        "{} rounds. How many times as fast offlane is: by wall time, and on `sparse` by CPU \
         time.\n\n{verdicts}",
        plan.rounds()
    ))
}

pub fn timing_table(names: impl IntoIterator<Item = String>, samples: &[Vec<Timing>]) -> Table {
    let mut table = Table::new(["Contender", "Wall ns per job", "CPU ns per job"]);
    for (name, samples) in names.into_iter().zip(samples) {
        let wall = Summary::of(samples, |timing| timing.wall_ns);
        let cpu = Summary::of(samples, |timing| timing.cpu_ns);
        table.row([name, spread(wall), spread(cpu)]);
    }
    table
}

/// The nanoseconds per job that the workload is judged by.
pub fn cost(workload: Workload, samples: &[Timing]) -> Summary {
    if workload.is_judged_by_cpu() {
        Summary::of(samples, |timing| timing.cpu_ns)
    } else {
        Summary::of(samples, |timing| timing.wall_ns)
    }
}

fn cost_of(costs: &[Cost], contender: Contender) -> Option<Summary> {
    costs.iter().find(|row| row.0 == contender).map(|row| row.1)
}

pub fn fastest_peer(costs: &[Cost]) -> Option<Cost> {
    let peers = costs.iter().copied().filter(|row| row.0.is_peer());
    peers.min_by(|a, b| a.1.median.total_cmp(&b.1.median))
}

fn verdict(workload: Workload, costs: &[Cost]) -> [String; 6] {
    let offlane = cost_of(costs, Contender::Offlane);
    let fastest = fastest_peer(costs);
    let against = |other: Option<Summary>, target: Option<Target>| {
        let speedup = other?.median / offlane?.median;
        Some(match target {
            Some(target) => target.judge(speedup, "×"),
            None => format!("{}×", number(speedup)),
        })
    };
    [
        offlane.map(spread),
        cost_of(costs, Contender::OfflaneDropIn).map(spread),
        against(cost_of(costs, Contender::Tokio), workload.tokio_target()),
        fastest.map(|row| name(row.0)),
        fastest.map(|row| spread(row.1)),
        against(fastest.map(|row| row.1), workload.peer_target()),
    ]
    .map(|cell| cell.unwrap_or_else(|| ABSENT.to_owned()))
}

fn panel(workload: Workload, placement: Placement, costs: &[Cost]) -> Panel {
    let (subtitle, figure): (&str, fn(f64) -> f64) = if workload.is_judged_by_cpu() {
        ("CPU microseconds per job; shorter is better", |ns| ns / 1e3)
    } else {
        ("thousands of jobs per second; longer is better", |ns| 1e6 / ns)
    };
    let bars = costs.iter().map(|&(contender, ns)| (contender, figure(ns.median)));
    let title = format!("{}, CPUs {}", name(workload), placement.name());
    Panel { title, subtitle, bars: bars.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Contender::{Offlane, OfflaneNospin, Rayon, Tokio};

    fn verdict(workload: Workload, medians: &[(Contender, f64)]) -> [String; 6] {
        let cost = |&(contender, ns): &(Contender, f64)| (contender, Summary::of(&[ns], |ns| *ns));
        super::verdict(workload, &medians.iter().map(cost).collect::<Vec<Cost>>())
    }

    #[test]
    fn offlane_is_never_its_own_peer() {
        let costs = [(Offlane, 100.0), (OfflaneNospin, 50.0), (Tokio, 2_000.0), (Rayon, 80.0)];
        let [_, _, tokio, peer, _, against_peer] = verdict(Workload::Burst, &costs);
        assert_eq!(tokio, "20.0×");
        assert_eq!(peer, "rayon");
        assert_eq!(against_peer, "0.80× (≥ 1.5×, **missed**)");
    }

    #[test]
    fn sparse_allows_a_tenth_more_cpu_than_tokio() {
        let against_tokio = |ns: f64| verdict(Workload::Sparse, &[(Offlane, ns), (Tokio, 100.0)]);
        assert!(against_tokio(109.0)[2].contains("met"));
        assert!(against_tokio(111.0)[2].contains("missed"));
    }

    #[test]
    fn a_missing_contender_gives_no_verdict() {
        assert_eq!(verdict(Workload::Serial, &[(Offlane, 100.0)])[2..], [ABSENT; 4]);
    }
}
