//! What spinning gains on a free machine, and what it costs on a crowded one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::Result;

use super::speed;
use crate::contender::Contender::{Offlane, OfflaneNospin};
use crate::names::name;
use crate::plan::Plan;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{number, spread};
use crate::stats::interleave;
use crate::{system, work};

pub fn run(plan: &Plan) -> Result<()> {
    let target = Some(Target::AtMost(1.1));
    println!("## Spinning\n\nWall ns per job; on `sparse`, CPU ns.\n");
    println!("### Alone\n\n{}", compare(plan, false, None)?);
    let crowded = beside_a_hog(|| compare(plan, false, target))?;
    println!("### Beside a CPU hog\n\n{crowded}");
    println!("### Pinned to one CPU\n\n{}", compare(plan, true, target)?);
    Ok(())
}

fn compare(plan: &Plan, pinned: bool, target: Option<Target>) -> Result<Table> {
    let mut table = Table::new(["Workload", "With spinning", "Without", "With, over without"]);
    for &workload in &plan.workloads {
        let samples = interleave(plan.rounds(), &[Offlane, OfflaneNospin], |contender| {
            plan.time(workload, contender, pinned)
        })?;
        let [with, without] = [0, 1].map(|row| speed::cost(workload, &samples[row]));
        let ratio = with.median / without.median;
        let verdict = match target {
            Some(target) => target.judge(ratio, "×"),
            None => format!("{}×", number(ratio)),
        };
        table.row([name(workload), spread(with), spread(without), verdict]);
    }
    Ok(table)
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
