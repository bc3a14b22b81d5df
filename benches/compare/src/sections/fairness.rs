//! How lanes and keys split thread time, and how a quiet user fares during another's flood.

use anyhow::Result;

use crate::child;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::quiet_user::{Calls, QuietUser};
use crate::probes::split::{Sides, Split};
use crate::report::table::Table;
use crate::report::target::Target::AtMost;
use crate::report::{ABSENT, number, spread};
use crate::stats::{Summary, interleave};

const ROUNDS: usize = 3;

pub fn run(plan: &Plan) -> Result<String> {
    Ok(format!("{}\n{}", splits(plan)?, quiet_user(plan)?))
}

fn splits(plan: &Plan) -> Result<Table> {
    let cases =
        [Sides::Plain, Sides::Lanes(1, 1), Sides::Lanes(3, 1), Sides::Lanes(1, 3), Sides::Keys];
    let samples = interleave(plan.rounds_or(ROUNDS), &cases, |sides| {
        child::measure::<f64>(Probe::Split(Split { sides, pace: plan.pace }))
    })?;
    let mut table = Table::new([
        "Jobs of 1 ms and 12 ms in",
        "Thread time due to the short jobs, %",
        "They got, %",
        "Points off, at worst",
    ]);
    for (sides, samples) in cases.into_iter().zip(&samples) {
        let (name, due) = match sides {
            Sides::Plain => ("One queue".to_owned(), None),
            Sides::Keys => ("Two keys".to_owned(), Some(50.0)),
            Sides::Lanes(short, long) => (
                format!("Two lanes, weights {short} and {long}"),
                Some(100.0 * f64::from(short) / f64::from(short + long)),
            ),
        };
        let got = Summary::of(samples, |percent| *percent);
        let verdict = due.map(|due| AtMost(5.0).judge((due - got.min).max(got.max - due), ""));
        let cells = [Some(name), due.map(number), Some(spread(got)), verdict];
        table.row(cells.map(|cell| cell.unwrap_or_else(|| ABSENT.to_owned())));
    }
    Ok(table)
}

fn quiet_user(plan: &Plan) -> Result<Table> {
    let cases = [false, true];
    let samples = interleave(plan.rounds_or(ROUNDS), &cases, |with_keys| {
        child::measure::<Calls>(Probe::QuietUser(QuietUser { with_keys, pace: plan.pace }))
    })?;
    let mut table = Table::new([
        "A quiet user's calls",
        "Made",
        "Refused",
        "Jobs that started first",
        "Wait, ms",
    ]);
    for (with_keys, runs) in cases.into_iter().zip(&samples) {
        let refused: usize = runs.iter().map(|run| run.refused).sum();
        let served: Vec<_> = runs.iter().flat_map(|run| &run.served).collect();
        let [jobs_first, wait] = if served.is_empty() {
            [ABSENT; 2].map(str::to_owned)
        } else {
            let jobs_first = Summary::of(&served, |call| call.jobs_first as f64);
            [jobs_first, Summary::of(&served, |call| call.wait_ms)].map(spread)
        };
        let (name, verdict) = if with_keys {
            ("With keys", AtMost(0.0).judge(refused as f64, ""))
        } else {
            ("Without keys", refused.to_string())
        };
        let made = refused + served.len();
        table.row([name.to_owned(), made.to_string(), verdict, jobs_first, wait]);
    }
    Ok(table)
}
