//! Goodput, latency and memory at twice the load that the CPUs can carry.

use std::time::Duration;

use anyhow::Result;

use crate::contender::Contender::{self, *};
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::overload::{Outcome, Overload};
use crate::report::chart::{self, Panel};
use crate::report::table::Table;
use crate::report::target::Target::{AtLeast, AtMost};
use crate::report::{ABSENT, spread};
use crate::stats::{Summary, interleave};
use crate::{child, system};

/// The job length at which everyone runs, and which is charted.
const MAIN_JOB: Duration = Duration::from_millis(1);
const JOBS: [Duration; 3] = [MAIN_JOB, Duration::from_micros(200), Duration::from_millis(5)];

/// These keep waits short, and finish close together.
const PROTECTED: [Contender; 4] = [OfflaneSized, OfflaneShed, TokioTry, Qubit];
/// These let waits outgrow the callers' patience. One run shows that.
const UNPROTECTED: [Contender; 8] =
    [Offlane, Tokio, TokioCapped, TokioSemaphore, Blocking, Rayon, Threadpool, Affinitypool];

struct Row {
    contender: Contender,
    runs: usize,
    goodput: Summary,
    rejected: Summary,
    p99_ms: Option<Summary>,
    peak_mib: Summary,
    threads: usize,
}

impl Row {
    fn new(contender: Contender, outcomes: &[Outcome]) -> Self {
        let p99s: Vec<f64> = outcomes.iter().filter_map(|run| run.p99_ms).collect();
        Self {
            contender,
            runs: outcomes.len(),
            goodput: Summary::of(outcomes, |run| run.goodput),
            rejected: Summary::of(outcomes, |run| run.rejected),
            p99_ms: (!p99s.is_empty()).then(|| Summary::of(&p99s, |p99| *p99)),
            peak_mib: Summary::of(outcomes, |run| run.peak_mib),
            threads: outcomes.iter().map(|run| run.threads).fold(0, usize::max),
        }
    }
}

pub fn run(plan: &Plan) -> Result<()> {
    println!("## Overload\n");
    println!(
        "For 3 s, twice the work that the CPUs can do. Each job owns 64 KiB, and its caller leaves \
         after 100 ms. `offlane-sized`, `tokio-try` and `qubit` have a queue of 16 per CPU; \
         `offlane` and `offlane-shed` keep the default of 1,024.\n"
    );
    let mut verdicts = Table::new(["Job", "Figure", "Result"]);
    let mut sized_on_main_job = None;
    for job in JOBS {
        let mut rows = measure(plan, job, &PROTECTED, plan.rounds_or(3))?;
        if job == MAIN_JOB {
            rows.extend(measure(plan, job, &UNPROTECTED, plan.rounds_or(1))?);
            chart::draw(&plan.out.join("overload.svg"), &panels(&rows))?;
            sized_on_main_job = goodput(&rows, OfflaneSized);
        }
        println!("### Jobs of {job:?}\n\n{}", table(&rows));
        for (figure, result) in judge(job, &rows) {
            verdicts.row([format!("{job:?}"), figure, result]);
        }
        // With long jobs, a full queue of 16 per CPU takes nearly all of a caller's patience. The
        // sized pools may then collapse too, and matching them would prove nothing.
        let pair = goodput(&rows, OfflaneShed).zip(sized_on_main_job);
        if let Some((shed, sized)) = pair.filter(|_| job > MAIN_JOB) {
            let figure = format!("offlane-shed: goodput against offlane-sized at {MAIN_JOB:?}");
            verdicts.row([format!("{job:?}"), figure, AtLeast(0.95).judge(shed / sized, "×")]);
        }
    }
    println!("### Targets\n\n{verdicts}");
    Ok(())
}

fn measure(plan: &Plan, job: Duration, eligible: &[Contender], rounds: usize) -> Result<Vec<Row>> {
    let (contenders, pace) = (plan.among(eligible), plan.pace);
    let samples = interleave(rounds, &contenders, |contender| {
        child::measure(Probe::Overload(Overload { contender, job, pace }))
    })?;
    let rows = contenders.into_iter().zip(samples);
    Ok(rows.map(|(contender, runs)| Row::new(contender, &runs)).collect())
}

fn goodput(rows: &[Row], contender: Contender) -> Option<f64> {
    let row = rows.iter().find(|row| row.contender == contender)?;
    Some(row.goodput.median)
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::new([
        "Contender",
        "Goodput, %",
        "Rejected, %",
        "p99 of answers, ms",
        "Peak memory, MiB",
        "Threads",
        "Runs",
    ]);
    for row in rows {
        table.row([
            name(row.contender),
            spread(row.goodput),
            spread(row.rejected),
            row.p99_ms.map_or_else(|| ABSENT.to_owned(), spread),
            spread(row.peak_mib),
            row.threads.to_string(),
            row.runs.to_string(),
        ]);
    }
    table
}

/// The figures that have a target, each with its verdict.
fn judge(job: Duration, rows: &[Row]) -> Vec<(String, String)> {
    let find = |wanted: Contender| rows.iter().find(|row| row.contender == wanted);
    let peers = rows.iter().filter(|row| row.contender.is_peer());
    let best = peers.max_by(|a, b| a.goodput.median.total_cmp(&b.goodput.median));
    let (sized, shed) = (find(OfflaneSized), find(OfflaneShed));

    let mut verdicts = Vec::new();
    for (ours, other, share) in [(sized, best, 0.97), (shed, sized, 0.95), (shed, best, 0.95)] {
        if let Some((ours, other)) = ours.zip(other) {
            let figure =
                format!("{}: goodput against {}", name(ours.contender), name(other.contender));
            let ratio = ours.goodput.median / other.goodput.median;
            verdicts.push((figure, AtLeast(share).judge(ratio, "×")));
        }
    }
    if let Some(sized) = sized.filter(|_| job == MAIN_JOB) {
        let cpus = system::cpus() as f64;
        let p99 = sized.p99_ms.map_or(f64::NAN, |p99| p99.median);
        let limits = [
            ("p99", p99, 50.0, " ms"),
            ("peak memory", sized.peak_mib.median, 16.0 * cpus.max(2.0), " MiB"),
            // The runtime's workers and the pool's, the main thread, and a timer.
            ("threads", sized.threads as f64, 2.0 * cpus + 2.0, ""),
        ];
        for (figure, value, limit, unit) in limits {
            verdicts.push((
                format!("{}: {figure}", name(OfflaneSized)),
                AtMost(limit).judge(value, unit),
            ));
        }
    }
    verdicts
}

fn panels(rows: &[Row]) -> [Panel; 2] {
    let bars =
        |figure: fn(&Row) -> f64| rows.iter().map(|row| (row.contender, figure(row))).collect();
    [
        Panel {
            title: "Goodput at twice the capacity".to_owned(),
            subtitle: "answers in time, % of capacity; longer is better",
            bars: bars(|row| row.goodput.median),
        },
        Panel {
            title: "Peak memory".to_owned(),
            subtitle: "MiB; shorter is better",
            bars: bars(|row| row.peak_mib.median),
        },
    ]
}
