//! Goodput, latency and memory under more load than the CPUs can carry.

use anyhow::Result;

use crate::contender::Contender::{self, *};
use crate::flood::Flood;
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::overload::{Outcome, Overload};
use crate::report::chart::Panel;
use crate::report::table::Table;
use crate::report::target::Target::AtLeast;
use crate::report::{ABSENT, spread};
use crate::stats::{Summary, interleave};
use crate::{child, system};

/// Who is held against the yardstick, and the part of its goodput that each should keep.
const JUDGED: [(Contender, f64); 2] = [(OfflaneCpuBound, 0.9), (OfflaneAuto, 0.95)];
/// These run on the rows that the chart shows. The other rows have only the first three.
const MAIN: [Contender; 4] = [OfflaneCpuBound, OfflaneAuto, OfflaneSized, Tokio];
const CHARTED: [Flood; 4] = [Flood::Tiny, Flood::Short, Flood::Medium, Flood::Long];
/// The row that is reported in full, and who else runs on it.
const DETAILED: Flood = Flood::Short;
const OTHERS: &[Contender] = &[OfflaneShed, TokioTry];

struct Row {
    contender: Contender,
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
            goodput: Summary::of(outcomes, |run| run.goodput),
            rejected: Summary::of(outcomes, |run| run.rejected),
            p99_ms: (!p99s.is_empty()).then(|| Summary::of(&p99s, |p99| *p99)),
            peak_mib: Summary::of(outcomes, |run| run.peak_mib),
            threads: outcomes.iter().map(|run| run.threads).fold(0, usize::max),
        }
    }
}

pub fn run(plan: &Plan) -> Result<String> {
    let columns = ["Row", "Sized queue"].map(str::to_owned).into_iter().chain(MAIN.map(name));
    let verdicts = JUDGED.map(|(judged, _)| format!("{} over sized", name(judged)));
    let mut goodputs = Table::new(columns.chain(verdicts));
    let (mut details, mut panels, mut detail_panels) = (String::new(), Vec::new(), Vec::new());
    for &flood in &plan.floods {
        let rows = measure(plan, flood)?;
        let table = details_table(&rows);
        println!("### {}\n\n{table}", name(flood));
        goodputs.row(goodput_cells(flood, &rows));
        if CHARTED.contains(&flood) {
            let title = format!("Twice the load, jobs of {}", job_length(flood));
            let subtitle = "answered in time, % of capacity; longer is better";
            panels.push(panel(title, subtitle, &rows, |row| Some(row.goodput)));
        }
        if flood == DETAILED {
            details = format!("`{}` in full:\n\n{table}", name(flood));
            let title = |figure: &str| format!("{figure}, jobs of {}", job_length(flood));
            detail_panels = vec![
                panel(title("p99 of answers"), "ms; shorter is better", &rows, |row| row.p99_ms),
                panel(title("Peak memory"), "MiB; shorter is better", &rows, |row| {
                    Some(row.peak_mib)
                }),
            ];
        }
    }
    panels.append(&mut detail_panels);
    plan.chart("overload.svg", &panels)?;
    Ok(format!("Goodput, %:\n\n{goodputs}\n{details}"))
}

fn measure(plan: &Plan, flood: Flood) -> Result<Vec<Row>> {
    let others = if flood == DETAILED && !plan.quick { OTHERS } else { &[] };
    let main = if CHARTED.contains(&flood) && !plan.quick { &MAIN } else { &MAIN[..3] };
    let contenders = plan.contenders_or(&[main, others].concat());
    // One run is thousands of requests over several seconds.
    let samples = interleave(plan.rounds_or(1), &contenders, |contender| {
        child::measure(Probe::Overload(Overload { contender, flood, pace: plan.pace }))
    })?;
    Ok(contenders.into_iter().zip(samples).map(|(who, runs)| Row::new(who, &runs)).collect())
}

fn find(rows: &[Row], contender: Contender) -> Option<&Row> {
    rows.iter().find(|row| row.contender == contender)
}

fn goodput_cells(flood: Flood, rows: &[Row]) -> Vec<String> {
    let goodput = |contender: Contender| find(rows, contender).map(|row| row.goodput);
    let verdicts = JUDGED.map(|(judged, share)| {
        Some(AtLeast(share).judge(goodput(judged)?.median / goodput(OfflaneSized)?.median, "×"))
    });
    let figures = MAIN.map(|contender| goodput(contender).map(spread)).into_iter().chain(verdicts);
    let mut cells = vec![name(flood), flood.sized_queue(system::cpus()).to_string()];
    cells.extend(figures.map(|cell| cell.unwrap_or_else(|| ABSENT.to_owned())));
    cells
}

fn details_table(rows: &[Row]) -> Table {
    let mut table = Table::new([
        "Contender",
        "Goodput, %",
        "Rejected, %",
        "p99 of answers, ms",
        "Peak memory, MiB",
        "Threads",
    ]);
    for row in rows {
        table.row([
            name(row.contender),
            spread(row.goodput),
            spread(row.rejected),
            row.p99_ms.map_or_else(|| ABSENT.to_owned(), spread),
            spread(row.peak_mib),
            row.threads.to_string(),
        ]);
    }
    table
}

fn job_length(flood: Flood) -> String {
    format!("{} ms", flood.mean_job().as_micros() as f64 / 1e3)
}

fn panel(
    title: String,
    subtitle: &'static str,
    rows: &[Row],
    figure: fn(&Row) -> Option<Summary>,
) -> Panel {
    let bar = |contender: Contender| Some((contender, figure(find(rows, contender)?)?.median));
    Panel { title, subtitle, bars: MAIN.into_iter().filter_map(bar).collect() }
}
