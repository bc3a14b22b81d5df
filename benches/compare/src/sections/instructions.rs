//! Instructions and atomic operations per job of `burst`, as callgrind counts them.

use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::contender::Contender::{self, *};
use crate::drive::JOBS_PER_WARM_UP_JOB;
use crate::names::name;
use crate::plan::Plan;
use crate::report::number;
use crate::report::table::Table;
use crate::report::target::Target::AtMost;
use crate::workload::Workload;

/// The difference between two runs leaves out start-up. Each run, and its warm-up, is a whole
/// number of bursts.
const JOBS: [u64; 2] = [10_000, 40_000];

const CONTENDERS: &[Contender] = &[Offlane, Threadpool, Affinitypool];

#[derive(Debug, PartialEq)]
struct Counts {
    instructions: f64,
    atomics: f64,
}

pub fn run(plan: &Plan) -> Result<String> {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return Ok("Not measured: `valgrind` is not on the path.".to_owned());
    }
    let mut table = Table::new(["Contender", "Instructions per job", "Atomic operations per job"]);
    for contender in plan.contenders_or(CONTENDERS) {
        let Counts { instructions, atomics } = per_job(contender)?;
        // The driver's one sleep per burst is no cost per job.
        let atomics = (atomics * 10.0).round() / 10.0;
        let cell = |value: f64, limit: f64| match contender {
            Offlane => AtMost(limit).judge(value, ""),
            _ => number(value),
        };
        table.row([name(contender), cell(instructions, 1_700.0), cell(atomics, 18.0)]);
    }
    Ok(table.to_string())
}

fn per_job(contender: Contender) -> Result<Counts> {
    let (few, many) = (count(contender, JOBS[0])?, count(contender, JOBS[1])?);
    let measured = JOBS[1] - JOBS[0];
    let jobs = (measured + measured / JOBS_PER_WARM_UP_JOB) as f64;
    Ok(Counts {
        instructions: (many.instructions - few.instructions) / jobs,
        atomics: (many.atomics - few.atomics) / jobs,
    })
}

fn count(contender: Contender, jobs: u64) -> Result<Counts> {
    let folder = tempfile::tempdir()?;
    let mut command = Command::new("valgrind");
    command
        .current_dir(&folder)
        .args(["--tool=callgrind", "--collect-bus=yes", "--callgrind-out-file=profile"])
        .arg(env::current_exe()?)
        .args(["one", &name(Workload::Burst), &name(contender), "--jobs", &jobs.to_string()]);
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}:\n{errors}", output.status);
    let profile = fs::read_to_string(folder.path().join("profile"))?;
    totals(&profile).context("callgrind's profile has no totals for Ir and Ge")
}

/// `Ir` counts instructions, and `Ge` the global bus events that atomic operations cause.
fn totals(profile: &str) -> Option<Counts> {
    let line = |key: &str| profile.lines().find_map(|line| line.strip_prefix(key));
    let total = |event: &str| {
        let column = line("events:")?.split_whitespace().position(|name| name == event)?;
        line("totals:")?.split_whitespace().nth(column)?.parse().ok()
    };
    Some(Counts { instructions: total("Ir")?, atomics: total("Ge")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_read_by_event_name() {
        let counts = totals("events: Ge Ir\n16 3 4\ntotals: 18 1700\n");
        assert_eq!(counts, Some(Counts { instructions: 1_700.0, atomics: 18.0 }));
        assert_eq!(totals("events: Ir\ntotals: 1700\n"), None);
    }
}
