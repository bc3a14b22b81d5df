//! `offlane::fs` beside std, `tokio::fs` and `async-fs`, on cached files.

use std::iter::once;

use anyhow::Result;
use tempfile::TempDir;

use crate::child;
use crate::drive::Timing;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::files::{self, Files, Library, Shape};
use crate::report::spread;
use crate::report::table::Table;
use crate::report::target::Target;
use crate::stats::{Summary, interleave};

const LIBRARIES: [Library; 4] = [Library::Std, Library::Tokio, Library::AsyncFs, Library::Offlane];

/// The name, the work, and how many times as fast as tokio and as `async-fs` offlane should be.
const ROWS: [(&str, Shape, [f64; 2]); 6] = [
    ("walk", Shape::Walk { metadata: true }, [4.0, 4.0]),
    ("names", Shape::Walk { metadata: false }, [1.0, 1.0]),
    ("small", Shape::Small { tasks: 1 }, [2.5, 2.5]),
    ("small-64", Shape::Small { tasks: 64 }, [2.0, 1.0]),
    ("stream", Shape::Stream, [10.0, 1.0]),
    ("append", Shape::Append, [20.0, 1.0]),
];

pub fn run(plan: &Plan) -> Result<String> {
    let root = TempDir::new()?;
    files::create(root.path())?;
    let mut table = Table::new([
        "Workload",
        "std",
        "`tokio::fs`",
        "`async-fs`",
        "offlane",
        "Against tokio",
        "Against `async-fs`",
    ]);
    for (name, shape, targets) in ROWS {
        let samples = interleave(plan.rounds(), &LIBRARIES, |library| {
            let probe = Files { library, shape, root: root.path().to_owned(), budget: plan.budget };
            child::measure::<Timing>(Probe::Files(probe))
        })?;
        let times @ [_, tokio, async_fs, offlane] =
            std::array::from_fn(|column| Summary::of(&samples[column], |timing| timing.wall_ns));
        let verdicts = [tokio, async_fs]
            .into_iter()
            .zip(targets)
            .map(|(peer, target)| Target::AtLeast(target).judge(peer.median / offlane.median, "×"));
        table.row(once(name.to_owned()).chain(times.map(spread)).chain(verdicts));
    }
    Ok(table.to_string())
}
