//! The hardware, and its floor for a hand-off between threads.

use anyhow::Result;

use crate::plan::Plan;
use crate::probes::Probe;
use crate::report::spread;
use crate::stats::Summary;
use crate::{child, system};

pub fn run(plan: &Plan) -> Result<String> {
    let hardware = format!("**Hardware:** {} CPUs, {}.", system::cpus(), system::cpu_model());
    // Two spinning threads need two CPUs.
    if system::cpus() < 2 {
        return Ok(hardware);
    }
    let samples = (0..plan.rounds()).map(|_| child::measure(Probe::Floor));
    let samples: Vec<f64> = samples.collect::<Result<_>>()?;
    let trip = spread(Summary::of(&samples, |ns| *ns));
    Ok(format!(
        "{hardware}\nA cache line's round trip between two spinning threads takes {trip} ns."
    ))
}
