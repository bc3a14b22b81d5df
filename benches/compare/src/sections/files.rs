//! `offlane::fs` beside std, `tokio::fs` and `async-fs`, on cached files.

use anyhow::Result;
use tempfile::TempDir;

use crate::child;
use crate::drive::Timing;
use crate::names::name;
use crate::placement::interleave_alike;
use crate::plan::Plan;
use crate::probes::Probe;
use crate::probes::files::{self, Files, Library, Shape};
use crate::report::table::Table;
use crate::report::target::Target::{self, AtLeast};
use crate::report::{ABSENT, PLACEMENT, spread};
use crate::stats::Summary;

/// The two that decide the verdict come first.
const LIBRARIES: [Library; 4] = [Library::Offlane, Library::Tokio, Library::AsyncFs, Library::Std];

/// How many times as fast as `tokio::fs` offlane should be.
fn target(shape: Shape) -> Target {
    match shape {
        Shape::Walk | Shape::Small | Shape::Stream | Shape::Append => AtLeast(2.5),
        Shape::Small64 => AtLeast(2.0),
        Shape::StreamBuffered | Shape::AppendBuffered => AtLeast(1.0),
    }
}

pub fn run(plan: &Plan) -> Result<String> {
    let root = TempDir::new()?;
    files::create(root.path())?;
    let libraries = if plan.quick { &LIBRARIES[..2] } else { &LIBRARIES };
    let mut table = Table::new([
        "Workload",
        PLACEMENT,
        "offlane",
        "`tokio::fs`",
        "`async-fs`",
        "std",
        "Against tokio",
    ]);
    for &shape in &plan.shapes {
        let groups = interleave_alike(plan.rounds_or(11), libraries, |library| {
            let probe = Files { library, shape, root: root.path().to_owned(), budget: plan.budget };
            child::measure::<Timing>(Probe::Files(probe))
        })?;
        for group in groups {
            let wall = |samples: &Vec<Timing>| Summary::of(samples, |timing| timing.wall_ns);
            let times = Vec::from_iter(group.samples.iter().map(wall));
            let mut cells = vec![name(shape), group.label()];
            cells.extend(times.iter().copied().map(spread));
            cells.resize(2 + LIBRARIES.len(), ABSENT.to_owned());
            cells.push(target(shape).judge(times[1].median / times[0].median, "×"));
            table.row(cells);
        }
    }
    Ok(table.to_string())
}
