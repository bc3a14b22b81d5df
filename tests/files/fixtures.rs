//! Pools, files and data for these tests.

#![cfg_attr(not(feature = "fs"), allow(dead_code, reason = "most tests need the feature"))]

use std::io;
use std::path::PathBuf;
use std::pin::pin;

use offlane::{Builder, ErrorKind, JoinError, ThreadPoolExecutor};
use tempfile::TempDir;

use crate::support::{Occupied, occupy, wait_until};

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
