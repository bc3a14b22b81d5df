//! The files that were dropped with writes outstanding, for later calls to wait on.
//!
//! They are known by identity and not by name, so any path that leads to one finds it. Only regular
//! files count: a pipe's writer may be waiting for the very call that would wait for it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::SetOnce;

use super::changes::FileId;
use super::descriptor::Descriptor;
use crate::adapt::io::lock;

/// A file from `from_std` has no id until a job has looked at it. The number tells drops apart.
type Key = (Option<FileId>, u64);

#[derive(Clone)]
struct Entry {
    file: Weak<Descriptor>,
    closed: Closed,
}

pub(super) type Closed = Arc<SetOnce<()>>;

static ENTRIES: Mutex<BTreeMap<Key, Entry>> = Mutex::new(BTreeMap::new());
/// Their number, so that the usual call takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Keeps its file open and listed.
pub(super) struct Closing {
    file: Option<Arc<Descriptor>>,
    key: Key,
}

impl Closing {
    pub(super) fn new(file: &Arc<Descriptor>) -> Self {
        static DROPS: AtomicU64 = AtomicU64::new(0);
        let key = (file.known_id(), DROPS.fetch_add(1, SeqCst));
        if file.may_be_regular() {
            let entry = Entry { file: Arc::downgrade(file), closed: Closed::default() };
            lock(&ENTRIES).insert(key, entry);
            COUNT.fetch_add(1, SeqCst);
        }
        Self { file: Some(Arc::clone(file)), key }
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        self.file = None;
        let entry = lock(&ENTRIES).remove(&self.key);
        if let Some(entry) = entry {
            COUNT.fetch_sub(1, SeqCst);
            let _ = entry.closed.set(());
        }
    }
}

pub(super) fn is_empty() -> bool {
    COUNT.load(SeqCst) == 0
}

/// Does not block, and so may say yes for nothing.
pub(super) fn may_include(file: FileId) -> bool {
    !is_empty() && [Some(file), None].into_iter().any(|id| !entries_of(id).is_empty())
}

/// What a call on `paths` must wait for. It blocks.
pub(super) fn at(paths: &[PathBuf]) -> Vec<Closed> {
    let mut found = Vec::new();
    for id in paths.iter().filter_map(|path| FileId::of(&path.metadata().ok()?)) {
        let is_same =
            |entry: &Entry| entry.file.upgrade().is_some_and(|file| file.id() == Some(id));
        let unnamed = entries_of(None).into_iter().filter(is_same);
        found.extend(entries_of(Some(id)).into_iter().chain(unnamed).map(|entry| entry.closed));
    }
    found
}

fn entries_of(id: Option<FileId>) -> Vec<Entry> {
    lock(&ENTRIES).range((id, 0)..=(id, u64::MAX)).map(|(_, entry)| entry.clone()).collect()
}
