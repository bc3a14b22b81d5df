//! The dropped files whose last write failed with nobody to hear of it, so that they are not published.
//!
//! An entry applies while its file is as the failure left it. That ends when the file is written
//! again, and keeps a new file that inherits its inode number clear of the error.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

use super::file_id::FileId;
use crate::adapt::io::{copy_of, lock};

/// Past this, the oldest is forgotten.
const MAX_ENTRIES: usize = 1024;

/// Stands for a regular file's contents at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    id: FileId,
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub(super) fn of(metadata: io::Result<Metadata>) -> Option<Self> {
        let metadata = metadata.ok()?;
        let id = FileId::of(&metadata)?;
        Some(Self { id, length: metadata.len(), modified: metadata.modified().ok() })
    }
}

struct Entry {
    number: u64,
    stamp: Stamp,
    error: io::Error,
}

struct Table {
    entries: BTreeMap<FileId, Entry>,
    next_number: u64,
}

static TABLE: Mutex<Table> = Mutex::new(Table { entries: BTreeMap::new(), next_number: 0 });
/// So that the usual call takes no lock and makes no further system call.
static IS_EMPTY: AtomicBool = AtomicBool::new(true);

pub(super) fn remember(stamp: Stamp, error: io::Error) {
    let mut table = lock(&TABLE);
    let Table { entries, next_number } = &mut *table;
    entries.insert(stamp.id, Entry { number: *next_number, stamp, error });
    *next_number += 1;
    if entries.len() > MAX_ENTRIES {
        let oldest = entries.values().map(|entry| entry.number).min();
        entries.retain(|_, entry| Some(entry.number) != oldest);
    }
    IS_EMPTY.store(false, SeqCst);
}

/// Gives the error of the file at `path`, if it has one. It blocks.
pub(super) fn check(path: &Path) -> io::Result<()> {
    let Some(stamp) = stamp_at(path) else { return Ok(()) };
    match lock(&TABLE).entries.get(&stamp.id) {
        Some(entry) if entry.stamp == stamp => Err(copy_of(&entry.error)),
        _ => Ok(()),
    }
}

/// For a file that has been written again. Its stamp may not show that, since file times are coarse.
pub(super) fn forget(id: FileId) {
    if !IS_EMPTY.load(SeqCst) {
        let mut table = lock(&TABLE);
        table.entries.remove(&id);
        IS_EMPTY.store(table.entries.is_empty(), SeqCst);
    }
}

/// [`forget`] by name. It blocks.
pub(super) fn forget_at(path: &Path) {
    if let Some(stamp) = stamp_at(path) {
        forget(stamp.id);
    }
}

fn stamp_at(path: &Path) -> Option<Stamp> {
    if IS_EMPTY.load(SeqCst) { None } else { Stamp::of(path.metadata()) }
}
