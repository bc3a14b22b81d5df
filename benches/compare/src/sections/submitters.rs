//! Throughput as the number of submitting threads grows.

use std::iter::once;

use anyhow::Result;

use crate::child;
use crate::contender::Contender::{self, *};
use crate::drive::Timing;
use crate::names::name;
use crate::placement::interleave_commonest;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::submitters::Submitters;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{number, spread};
use crate::stats::Summary;

const THREADS: [usize; 4] = [2, 8, 32, 64];

/// Thousands of jobs per second, at each of `THREADS`.
struct Rates {
    contender: Contender,
    rates: [Summary; THREADS.len()],
}

impl Rates {
    /// The throughput with the most threads, over that with the fewest.
    fn kept(&self) -> f64 {
        let [first, .., last] = self.rates;
        last.median / first.median
    }

    /// Orders contenders as the geometric mean of their rates does.
    fn score(&self) -> f64 {
        self.rates.iter().map(|rate| rate.median).product()
    }
}

pub fn run(plan: &Plan) -> Result<String> {
    let contenders =
        plan.contenders_or(&[Offlane, TokioCapped, Blocking, Rayon, Threadpool, Affinitypool]);
    let cases: Vec<(Contender, usize)> =
        contenders.iter().flat_map(|&contender| THREADS.map(|count| (contender, count))).collect();
    let samples = interleave_commonest(plan.rounds_or(7), &cases, |(contender, threads)| {
        let probe = Submitters { contender, threads, budget: plan.budget };
        child::measure::<Timing>(Probe::Submitters(probe))
    })?;
    let rates = samples.chunks(THREADS.len()).map(|samples| {
        std::array::from_fn(|column| Summary::of(&samples[column], |timing| 1e6 / timing.wall_ns))
    });
    let rows: Vec<Rates> = contenders
        .into_iter()
        .zip(rates)
        .map(|(contender, rates)| Rates { contender, rates })
        .collect();

    let columns = THREADS.map(|count| format!("{count} threads"));
    let mut table =
        Table::new(once("Contender".to_owned()).chain(columns).chain(once("Kept".to_owned())));
    for row in &rows {
        let kept = format!("{}×", number(row.kept()));
        table.row(once(name(row.contender)).chain(row.rates.map(spread)).chain(once(kept)));
    }
    Ok(format!("{table}\n{}", verdict(&rows).unwrap_or_default()))
}

fn verdict(rows: &[Rates]) -> Option<String> {
    let offlane = rows.iter().find(|row| row.contender == Offlane)?;
    let peers = rows.iter().filter(|row| row.contender.is_peer());
    let best = peers.max_by(|a, b| a.score().total_cmp(&b.score()))?;
    // A peer that speeds up has no fall, so offlane need only hold its own rate.
    let kept = Target::AtLeast(best.kept().min(1.0)).judge(offlane.kept(), "×");
    Some(format!("The fastest peer is {}. offlane keeps {kept}.", name(best.contender)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn falling(contender: Contender, first: f64, last: f64) -> Rates {
        let rates = [first, first, last, last].map(|rate| Summary::of(&[rate], |rate| *rate));
        Rates { contender, rates }
    }

    #[test]
    fn the_fastest_peer_sets_the_fall_that_is_allowed() {
        let judge = |last: f64| {
            let peers = [falling(Rayon, 900.0, 450.0), falling(Blocking, 100.0, 100.0)];
            let rows: Vec<Rates> = once(falling(Offlane, 1_000.0, last)).chain(peers).collect();
            verdict(&rows).unwrap()
        };
        assert_eq!(judge(600.0), "The fastest peer is rayon. offlane keeps 0.60× (≥ 0.5×, met).");
        assert!(judge(400.0).contains("missed"));
    }
}
