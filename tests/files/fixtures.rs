//! Pools, files and data for these tests.

#![cfg_attr(not(feature = "fs"), allow(dead_code, reason = "most tests need the feature"))]

use std::path::PathBuf;
use std::pin::pin;
use std::process::Command;
use std::{env, io, thread};

use offlane::{Builder, ErrorKind, JoinError, ThreadPoolExecutor};
use tempfile::TempDir;

use crate::support::{Occupied, occupy, wait_until, watchdog};

/// One thread and no queue.
pub fn narrow() -> Builder {
    Builder::single().queue_capacity(0)
}

pub fn narrow_pool() -> ThreadPoolExecutor {
    narrow().build().unwrap()
}

pub fn wait_until_idle(pool: &ThreadPoolExecutor) {
    wait_until("the pool is idle", || {
        let stats = pool.stats();
        stats.running + stats.queued + stats.waiters == 0
    });
}

/// Holds the only thread of `pool`, once its last job has let go of it.
pub fn fill(pool: &ThreadPoolExecutor) -> Occupied {
    wait_until_idle(pool);
    occupy(pool, 1)
}

/// Bytes in which a shift, a gap or a repeat shows.
pub fn pattern(length: usize) -> Vec<u8> {
    (0..length as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

/// The file lasts as long as the directory.
pub fn file_with(contents: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("file");
    std::fs::write(&path, contents).unwrap();
    (directory, path)
}

/// Polls a future that cannot be ready yet, and drops it.
pub async fn cancel(future: impl Future) {
    // A fresh budget, so that the poll gets as far as it can.
    tokio::task::yield_now().await;
    assert!(futures::poll!(pin!(future)).is_pending());
}

/// What the pool said, for an error that came from it.
#[track_caller]
pub fn pool_error<T>(result: io::Result<T>) -> ErrorKind {
    let error = result.err().expect("the call succeeded");
    assert_eq!(error.kind(), io::ErrorKind::Other);
    error.downcast::<JoinError>().unwrap().kind()
}

/// A command that runs the calling test alone.
pub fn this_test() -> Command {
    let program = env::current_exe().unwrap();
    let mut command = Command::new(if cfg!(unix) { "sh".as_ref() } else { program.as_path() });
    if cfg!(unix) {
        // A write past the limit on a file's size is then an error, and does not end the process.
        command.args(["-c", r#"trap '' XFSZ; exec "$0" "$@""#]).arg(&program);
    }
    command.args(["--exact", thread::current().name().unwrap()]);
    command
}

/// For a test that changes something about its whole process.
pub fn in_a_child(test: fn()) {
    if env::var_os("OFFLANE_IN_CHILD").is_some() {
        return watchdog(test);
    }
    let output = this_test().env("OFFLANE_IN_CHILD", "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}
