//! The pool's OS threads: their indexes, their names, and the handles to join them by.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::mem;
use std::time::{Duration, Instant};

use super::worker_slot::{WorkerRef, WorkerSlot};
use crate::base::contain::drop_contained;
use crate::base::parker::Parker;
use crate::base::sync::atomic::{AtomicBool, Ordering};
use crate::base::sync::{Mutex, Padded, thread};

/// What Linux keeps of a thread's name.
const NAME_BYTES: usize = 15;

pub(super) fn thread_name(pool: &str, suffix: impl Display) -> String {
    let suffix = format!("-{suffix}");
    let room = NAME_BYTES.saturating_sub(suffix.len()).min(pool.len());
    let cut = (0..=room).rev().find(|&cut| pool.is_char_boundary(cut)).unwrap_or(0);
    format!("{}{suffix}", &pool[..cut])
}

/// Past this many, exited threads are detached, since each unjoined one keeps its stack mapped.
const MAX_UNJOINED: usize = 4096;

/// Between looks at threads that are ending. Nothing else waits for that, so they do not announce it.
const PAUSE: Duration = Duration::from_micros(100);

/// Stands for a thread from before it is spawned.
pub(super) type ThreadKey = u64;

#[derive(Default)]
struct Threads {
    /// By worker index.
    slots: Vec<Option<WorkerRef>>,
    /// `None` until the spawn call has returned.
    live: BTreeMap<ThreadKey, Option<thread::JoinHandle<()>>>,
    /// The live threads that are workers, or were.
    workers: BTreeMap<ThreadKey, WorkerRef>,
    /// Each exiting thread joins these, so that few are ever kept.
    exited: Vec<thread::JoinHandle<()>>,
    reaping: bool,
    last_key: ThreadKey,
}

#[derive(Default)]
pub(super) struct Registry {
    threads: Mutex<Threads>,
    /// Held while joining, so that a second joiner does not return before the first.
    joining: Mutex<()>,
}

impl Registry {
    /// Takes the lowest free index.
    pub(super) fn new_slot(&self, pool: &str) -> WorkerRef {
        let slots = &mut self.threads.lock().slots;
        let index = slots.iter().position(Option::is_none).unwrap_or(slots.len());
        if index == slots.len() {
            slots.push(None);
        }
        let (parker, name) = (Padded(Parker::new()), thread_name(pool, index));
        let publishing = AtomicBool::new(false);
        slots[index].insert(WorkerRef::new(WorkerSlot { parker, publishing, index, name })).clone()
    }

    /// `index` must be a live worker's.
    pub(super) fn slot(&self, index: usize) -> WorkerRef {
        self.threads.lock().slots[index].clone().expect("a worker has its slot until it exits")
    }

    /// Waits for the few instructions, with no user code, between counting a job and publishing it.
    pub(super) fn wait_for_publishers(&self) {
        for slot in self.slots() {
            while slot.publishing.load(Ordering::Acquire) {
                thread::yield_now();
            }
        }
    }

    pub(super) fn free_slot(&self, slot: &WorkerRef) {
        self.threads.lock().slots[slot.index] = None;
    }

    pub(super) fn slots(&self) -> Vec<WorkerRef> {
        self.threads.lock().slots.iter().flatten().cloned().collect()
    }

    pub(super) fn expect_thread(&self, worker: Option<&WorkerRef>) -> ThreadKey {
        let mut threads = self.threads.lock();
        threads.last_key += 1;
        let key = threads.last_key;
        threads.live.insert(key, None);
        threads.workers.extend(worker.map(|slot| (key, slot.clone())));
        key
    }

    pub(super) fn spawned(&self, key: ThreadKey, handle: thread::JoinHandle<()>) {
        let mut threads = self.threads.lock();
        match threads.live.get_mut(&key) {
            Some(slot) => *slot = Some(handle),
            None => threads.exited.push(handle),
        }
    }

    /// For a thread that never served: it is not joined.
    pub(super) fn forget(&self, key: ThreadKey) {
        let mut threads = self.threads.lock();
        threads.workers.remove(&key);
        threads.live.remove(&key);
    }

    /// The calling thread's last act: it joins the threads that exited before it, unless another is
    /// doing so. A thread that is stuck in a `thread_local!` destructor thus holds up only one more.
    pub(super) fn exit(&self, key: ThreadKey) {
        let mut threads = self.threads.lock();
        if !mem::replace(&mut threads.reaping, true) {
            while !threads.exited.is_empty() {
                let earlier = mem::take(&mut threads.exited);
                drop(threads);
                join(earlier);
                threads = self.threads.lock();
            }
            threads.reaping = false;
        }
        threads.workers.remove(&key);
        let own = threads.live.remove(&key).flatten();
        if threads.exited.len() < MAX_UNJOINED {
            threads.exited.extend(own);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.threads.lock().live.is_empty()
    }

    /// Waits until each of the present workers has given up its slot, and returns those, or is seen
    /// with a job. `has_job` takes a worker's index.
    pub(super) fn wait_until_leaving(&self, has_job: impl Fn(usize) -> bool) -> Vec<ThreadKey> {
        let began = Instant::now();
        let has_slot = |worker: &WorkerRef| {
            let slots = &self.threads.lock().slots;
            slots[worker.index].as_ref().is_some_and(|slot| WorkerRef::ptr_eq(slot, worker))
        };
        let mut workers = self.threads.lock().workers.clone();
        workers.retain(|_, worker| {
            while has_slot(worker) {
                if has_job(worker.index) {
                    return false;
                }
                pause(began);
            }
            true
        });
        workers.into_keys().collect()
    }

    /// Joins these workers, which are on their way out, and every thread that has exited.
    pub(super) fn join_workers(&self, leaving: &[ThreadKey]) {
        let began = Instant::now();
        let is_early = |threads: &Threads| {
            threads.reaping || leaving.iter().any(|key| threads.workers.contains_key(key))
        };
        loop {
            let joining = self.joining.lock();
            let mut threads = self.threads.lock();
            if !is_early(&threads) {
                let handles = mem::take(&mut threads.exited);
                drop(threads);
                return join(handles);
            }
            drop((threads, joining));
            pause(began);
        }
    }

    /// For a terminated pool, whose threads are all on their way out.
    pub(super) fn join_all(&self) {
        let _joining = self.joining.lock();
        let mut threads = self.threads.lock();
        let mut handles = mem::take(&mut threads.exited);
        handles.extend(mem::take(&mut threads.live).into_values().flatten());
        drop(threads);
        join(handles);
    }
}

fn pause(began: Instant) {
    std::thread::sleep((began.elapsed() / 8).max(PAUSE));
}

fn join(handles: Vec<thread::JoinHandle<()>>) {
    for handle in handles {
        // Only a custom spawner's own code can have panicked.
        drop_contained(handle.join());
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    /// How many handles are kept for live threads, and for exited ones.
    fn kept(registry: &Registry) -> (usize, usize) {
        let threads = registry.threads.lock();
        (threads.live.len(), threads.exited.len())
    }

    #[test]
    fn only_the_last_thread_to_exit_stays_unjoined() {
        let registry = Registry::default();
        for _ in 0..3 {
            let key = registry.expect_thread(None);
            registry.spawned(key, thread::spawn(|| ()));
            registry.exit(key);
            assert_eq!(kept(&registry), (0, 1));
        }
        registry.forget(registry.expect_thread(None));
        assert_eq!(kept(&registry), (0, 1));
    }
}
