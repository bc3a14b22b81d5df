//! Tells work that was done ahead whether this module has changed its file since.
//!
//! Changes are numbered, and each file's latest is kept in a table of fixed size. Files that share
//! a row only cost each other a needless trip.

use std::fs::Metadata;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

const ROWS: usize = 1024;

static COUNT: AtomicU64 = AtomicU64::new(0);
static LATEST_BY_FILE: [AtomicU64; ROWS] = [const { AtomicU64::new(0) }; ROWS];
static LATEST_BY_PATH: AtomicU64 = AtomicU64::new(0);

/// The same for every name and handle of a file. Only on Unix is it also unique.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileId(u64, u64);

impl FileId {
    /// `None` for anything but a regular file.
    pub(super) fn of(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let id = {
            use std::os::unix::fs::MetadataExt;
            Some(Self(metadata.dev(), metadata.ino()))
        };
        // std has no stable file index there. A pipe may claim to be a file, but was never created.
        #[cfg(windows)]
        let id = {
            use std::os::windows::fs::MetadataExt;
            Some(Self(0, metadata.creation_time())).filter(|id| id.1 != 0)
        };
        #[cfg(not(any(unix, windows)))]
        let id = Some(Self(0, 0));
        id.filter(|_| metadata.is_file())
    }

    fn latest_change(self) -> &'static AtomicU64 {
        &LATEST_BY_FILE[(self.0 ^ self.1) as usize % ROWS]
    }
}

/// Call it after the change, and before anybody is told of it.
pub(super) fn file_changed(file: FileId) {
    record(file.latest_change());
}

/// For a change by path, where finding out which file it hit would cost a system call. It does not
/// cover contents.
pub(super) fn path_changed() {
    record(&LATEST_BY_PATH);
}

fn record(latest: &AtomicU64) {
    latest.fetch_max(COUNT.fetch_add(1, SeqCst) + 1, SeqCst);
}

/// A point in the order of changes. Take it before looking at the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Version(u64);

impl Version {
    pub(super) fn now() -> Self {
        Self(COUNT.load(SeqCst))
    }

    pub(super) fn has_file(self, file: FileId) -> bool {
        file.latest_change().load(SeqCst) <= self.0
    }

    pub(super) fn has_paths(self) -> bool {
        LATEST_BY_PATH.load(SeqCst) <= self.0
    }
}
