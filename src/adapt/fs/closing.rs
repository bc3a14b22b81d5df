//! The files that were dropped with a write outstanding, for later calls to wait on.
//!
//! They are known by identity and not by name, so any path that leads to one finds it. Only regular
//! files count: a pipe's writer may be waiting for the very call that would wait for it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use super::descriptor::Descriptor;
use super::file_id::FileId;
use crate::adapt::io::lock;
use crate::base::contain::contain;

/// A file from `from_std` has no id until a job has looked at it. The number tells drops apart.
type Key = (Option<FileId>, u64);

/// What to do once some files are closed. Each of them has a reference, and the last runs it.
type Next = Arc<Mutex<Option<Box<dyn FnOnce() + Send>>>>;

struct Entry {
    file: Weak<Descriptor>,
    waiting: Vec<Next>,
}

static ENTRIES: Mutex<BTreeMap<Key, Entry>> = Mutex::new(BTreeMap::new());
/// Their number, so that the usual call takes no lock.
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Keeps its file listed.
pub(super) struct Closing(Key);

impl Closing {
    pub(super) fn new(file: &Arc<Descriptor>) -> Self {
        static DROPS: AtomicU64 = AtomicU64::new(0);
        let key = (file.known_id(), DROPS.fetch_add(1, SeqCst));
        lock(&ENTRIES).insert(key, Entry { file: Arc::downgrade(file), waiting: Vec::new() });
        COUNT.fetch_add(1, SeqCst);
        Self(key)
    }
}

impl Drop for Closing {
    fn drop(&mut self) {
        let entry = lock(&ENTRIES).remove(&self.0);
        COUNT.fetch_sub(1, SeqCst);
        entry.into_iter().flat_map(|entry| entry.waiting).for_each(run_if_last);
    }
}

fn run_if_last(next: Next) {
    if let Some(next) = Arc::into_inner(next).and_then(|next| lock(&next).take()) {
        // It may wake a task, and a waker that panics must not cost the other calls their turn.
        contain(next);
    }
}

pub(super) fn is_empty() -> bool {
    COUNT.load(SeqCst) == 0
}

/// What a call on `paths` must wait for. It blocks.
pub(super) fn at(paths: &[PathBuf]) -> Vec<Key> {
    let mut found = Vec::new();
    for id in paths.iter().filter_map(|path| FileId::of(&path.metadata().ok()?)) {
        let is_same = |file: &Weak<Descriptor>| file.upgrade().is_some_and(|f| f.id() == Some(id));
        let unnamed = entries_of(None).into_iter().filter(|(_, file)| is_same(file));
        found.extend(entries_of(Some(id)).into_iter().chain(unnamed).map(|(key, _)| key));
    }
    found
}

/// Calls `next` once `files` are closed, on the thread that closes the last.
pub(super) fn after(files: &[Key], next: impl FnOnce() + Send + 'static) {
    let next: Next = Arc::new(Mutex::new(Some(Box::new(next))));
    for key in files {
        if let Some(entry) = lock(&ENTRIES).get_mut(key) {
            entry.waiting.push(Arc::clone(&next));
        }
    }
    run_if_last(next);
}

fn entries_of(id: Option<FileId>) -> Vec<(Key, Weak<Descriptor>)> {
    let entries = lock(&ENTRIES);
    entries.range((id, 0)..=(id, u64::MAX)).map(|(key, entry)| (*key, entry.file.clone())).collect()
}
