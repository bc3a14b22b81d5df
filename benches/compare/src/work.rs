//! What runs inside a job.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

use crate::workload::Workload;

/// Rows in the database, and blocks in the file.
const KEYS: u64 = 2_048;
const BLOCK: usize = 4_096;

pub enum Work {
    Empty,
    Compute { steps: u64 },
    Sleep,
    Query(PathBuf),
    Read(File),
}

impl Work {
    /// Creates whatever files the workload needs in `folder`.
    pub fn prepare(workload: Workload, pace: Pace, folder: &Path) -> Result<Self> {
        if let Some(length) = workload.arithmetic() {
            return Ok(Self::Compute { steps: pace.steps(length) });
        }
        let path = folder.join("data");
        Ok(match workload {
            Workload::Io => Self::Sleep,
            Workload::Sqlite1 | Workload::Sqlite64 => {
                create_database(&path)?;
                Self::Query(path)
            }
            Workload::Pread1 | Workload::Pread64 => {
                let block = |key: u64| key.to_le_bytes().repeat(BLOCK / 8);
                fs::write(&path, (0..KEYS).map(block).collect::<Vec<_>>().concat())?;
                Self::Read(File::open(path)?)
            }
            _ => Self::Empty,
        })
    }

    /// Returns `key` when all went well: read back from the file, where there is one.
    #[inline]
    pub fn run(&self, key: u64) -> u64 {
        match self {
            Self::Empty => {}
            Self::Compute { steps } => compute(*steps),
            Self::Sleep => thread::sleep(Duration::from_millis(1)),
            Self::Query(path) => return query(path, key).expect("the query failed"),
            Self::Read(file) => return read(file, key),
        }
        key
    }
}

/// The key of a task's `job`th job. The odd stride visits every key, out of order.
pub fn key(job: u64) -> u64 {
    job.wrapping_mul(1_237) % KEYS
}

fn create_database(path: &Path) -> rusqlite::Result<()> {
    Connection::open(path)?.execute_batch(&format!(
        "PRAGMA synchronous = OFF;
         CREATE TABLE items (id INTEGER PRIMARY KEY, value INTEGER, padding BLOB);
         WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT {KEYS})
         INSERT INTO items SELECT id, id, zeroblob(100) FROM ids;"
    ))
}

#[inline(never)]
fn query(path: &Path, key: u64) -> rusqlite::Result<u64> {
    thread_local!(static CONNECTION: OnceCell<Connection> = const { OnceCell::new() });
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let open = || Connection::open_with_flags(path, flags).expect("opening the database failed");
    CONNECTION.with(|connection| {
        connection
            .get_or_init(open)
            .prepare_cached("SELECT value FROM items WHERE id = ?1")?
            .query_row([key as i64], |row| row.get::<_, u32>(0).map(u64::from))
    })
}

// Not inlined, or every empty job would pay for this stack frame.
#[inline(never)]
fn read(file: &File, key: u64) -> u64 {
    let mut block = [0; BLOCK];
    file.read_exact_at(&mut block, key * BLOCK as u64).expect("the read failed");
    u64::from_le_bytes(*block.last_chunk().expect("a block holds a key"))
}

/// A chain of dependent operations that the compiler can neither skip nor shorten.
#[inline(never)]
pub fn compute(steps: u64) {
    let mut state = black_box(steps) | 1;
    for _ in 0..steps {
        state = (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}

/// Steps of [`compute`] per microsecond. Measured once per run, so all contenders do equal work.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace(pub f64);

impl Pace {
    pub fn measure() -> Self {
        const STEPS: u64 = 200_000;
        let attempt = |_| {
            let start = Instant::now();
            compute(STEPS);
            STEPS as f64 / (start.elapsed().as_secs_f64() * 1e6)
        };
        // The fastest attempt is the one that nothing interrupted.
        Self((0..100).map(attempt).fold(0.0, f64::max))
    }

    pub fn steps(self, length: Duration) -> u64 {
        (self.0 * length.as_secs_f64() * 1e6).round() as u64
    }
}
