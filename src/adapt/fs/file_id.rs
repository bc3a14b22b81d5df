//! Tells which file a path or a descriptor leads to.

use std::fs::Metadata;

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
}
