//! The JDK's `ThreadPoolExecutor` on `burst`, as a reference.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::jobs;
use crate::contender::Contender;
use crate::names::name;
use crate::placement::interleave_commonest;
use crate::plan::Plan;
use crate::pools::DEFAULT_QUEUE;
use crate::workload::{BURST, Workload};
use crate::{child, system};

pub fn run(plan: &Plan) -> Result<String> {
    let Some(version) = jdk_version() else {
        return Ok("Not measured: no `java` with a compiler is on the path.".to_owned());
    };
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("Burst.java");
    fs::write(&source, include_str!("Burst.java"))?;
    let mut java = Command::new("java");
    java.arg(source).args([system::cpus(), DEFAULT_QUEUE, BURST].map(|n| n.to_string()));

    let rows = [Some(Contender::Offlane), None];
    let samples = interleave_commonest(plan.rounds_or(7), &rows, |row| match row {
        Some(contender) => plan.time(Workload::Burst, contender, false),
        None => child::read_json(&mut java),
    })?;
    let names = rows.map(|row| row.map_or_else(|| format!("JDK {version}"), name));
    Ok(jobs::timing_table(names, &samples).to_string())
}

/// Asks for the compiler module, since a bare runtime cannot launch a source file.
fn jdk_version() -> Option<String> {
    let output = Command::new("java").arg("--list-modules").output().ok()?;
    let modules = String::from_utf8(output.stdout).ok()?;
    let version = modules.lines().find_map(|line| line.strip_prefix("jdk.compiler@"))?;
    Some(version.to_owned())
}
