//! Allocations per job, and bytes per queued job. Both are counts, so one run each is enough.

use anyhow::Result;

use crate::child;
use crate::contender::Contender;
use crate::names::name;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::memory::Memory;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::report::{ABSENT, number};

pub fn run(plan: &Plan) -> Result<String> {
    let mut table = Table::new(["Contender", "Allocations per job", "Bytes per queued job"]);
    for contender in plan.among(&Contender::STANDARD) {
        let cell = |memory: Memory, target: Option<Target>| -> Result<String> {
            let value: f64 = child::measure(Probe::Memory(memory))?;
            // A queue that grows once more, or a thread that starts late, is no cost per job.
            let value = (value * 100.0).round() / 100.0;
            Ok(match target {
                Some(target) if contender == Contender::Offlane => target.judge(value, ""),
                _ => number(value),
            })
        };
        let allocations = cell(Memory::AllocationsPerJob(contender), Some(Target::AtMost(1.0)))?;
        let bytes = match contender {
            // These start a thread, or hold the caller back, instead of queueing.
            Contender::OfflaneDropIn | Contender::Tokio | Contender::TokioSemaphore => {
                ABSENT.to_owned()
            }
            _ => cell(Memory::BytesPerQueuedJob(contender), None)?,
        };
        table.row([name(contender), allocations, bytes]);
    }
    Ok(table.to_string())
}
