//! What spinning costs on a crowded machine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;

use super::jobs;
use crate::contender::Contender::{Offlane, OfflaneNospin};
use crate::names::name;
use crate::placement::interleave_commonest;
use crate::plan::Plan;
use crate::report::spread;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::workload::Workload;
use crate::{system, work};

pub fn run(plan: &Plan) -> Result<String> {
    let mut table = Table::new([
        "Workload",
        "Beside a CPU hog: with",
        "Without",
        "Ratio",
        "On one CPU: with",
        "Without",
        "Ratio",
    ]);
    for &workload in &plan.workloads {
        let crowded = beside_a_hog(|| compare(plan, workload, false))?;
        let pinned = compare(plan, workload, true)?;
        table.row([name(workload)].into_iter().chain(crowded).chain(pinned));
    }
    Ok(table.to_string())
}

fn compare(plan: &Plan, workload: Workload, pinned: bool) -> Result<[String; 3]> {
    let samples =
        interleave_commonest(plan.rounds_or(7), &[Offlane, OfflaneNospin], |contender| {
            plan.time(workload, contender, pinned)
        })?;
    let [with, without] = [0, 1].map(|row| jobs::cost(workload, &samples[row]));
    let verdict = Target::AtMost(1.1).judge(with.median / without.median, "×");
    Ok([spread(with), spread(without), verdict])
}

/// Keeps half of the CPUs busy from this process, so the probes' CPU time leaves the hog out.
fn beside_a_hog<T>(measure: impl FnOnce() -> T) -> T {
    /// Stops the hog after a panic too, when the scope would otherwise wait for ever.
    struct Stop<'a>(&'a AtomicBool);

    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let stopped = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        for _ in 0..system::cpus().div_ceil(2) {
            scope.spawn(|| {
                while !stopped.load(Ordering::Relaxed) {
                    work::compute(100_000);
                }
            });
        }
        measure()
    })
}
