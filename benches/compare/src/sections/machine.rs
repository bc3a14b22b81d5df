//! The hardware, and how far apart its CPUs are.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use crate::report::spread;
use crate::stats::Summary;
use crate::{placement, system};

const LOOKS: usize = 50;
const GAP: Duration = Duration::from_millis(60);

pub fn run() -> Result<String> {
    let hardware = format!("**Hardware:** {} CPUs, {}.", system::cpus(), system::cpu_model());
    let mut trips = Vec::new();
    for _ in 0..LOOKS {
        trips.extend(placement::round_trip_ns()?);
        thread::sleep(GAP);
    }
    if trips.is_empty() {
        return Ok(hardware);
    }
    let trip = spread(Summary::of(&trips, |ns| *ns));
    Ok(format!("{hardware}\nA cache line's round trip between two pinned threads takes {trip} ns."))
}
