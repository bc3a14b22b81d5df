//! The machine's floor for a hand-off between threads.

use anyhow::Result;

use crate::plan::Plan;
use crate::probes::Probe;
use crate::report::spread;
use crate::stats::Summary;
use crate::{child, system};

pub fn run(plan: &Plan) -> Result<()> {
    println!("## The machine's floor\n");
    if system::cpus() < 2 {
        println!("Skipped: two spinning threads need two CPUs.\n");
        return Ok(());
    }
    let samples = (0..plan.rounds()).map(|_| child::measure(Probe::Floor));
    let samples: Vec<f64> = samples.collect::<Result<_>>()?;
    let trip = spread(Summary::of(&samples, |ns| *ns));
    println!("A cache line's round trip between two spinning threads takes {trip} ns.\n");
    Ok(())
}
