//! offlane's `map` beside rayon's `par_iter`, on the same number of threads.

use anyhow::Result;

use crate::child;
use crate::placement::interleave_commonest;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::map::{Batch, Map};
use crate::report::spread;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::stats::Summary;

pub fn run(plan: &Plan) -> Result<String> {
    let mut table = Table::new(["Batch", "offlane, ms", "rayon, ms", "offlane over rayon"]);
    for batch in [Batch::Even, Batch::Uneven] {
        let samples = interleave_commonest(plan.rounds_or(7), &[false, true], |with_rayon| {
            child::measure::<f64>(Probe::Map(Map { batch, with_rayon, pace: plan.pace }))
        })?;
        let [offlane, rayon] = [0, 1].map(|row| Summary::of(&samples[row], |ms| *ms));
        let verdict = Target::AtMost(1.25).judge(offlane.median / rayon.median, "×");
        table.row([batch.description().to_owned(), spread(offlane), spread(rayon), verdict]);
    }
    Ok(table.to_string())
}
