//! What stands between one runtime and its end: holds, and threads to close.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::Closer;
use crate::base::contain::contain;
use crate::base::sync::Padded;

/// A spent closer's last thread may still be in a `thread_local!` destructor, so this many are kept.
const RECENT_CLOSERS: usize = 64;

#[derive(Default)]
struct State {
    holds: usize,
    /// A placeholder is queued or running, and will look at this state again.
    has_placeholder: bool,
    is_ending: bool,
    /// When tokio's blocking pool last had a thread besides the placeholder's.
    spare_thread_seen: Option<Instant>,
    closers: Vec<(u64, Box<dyn Closer>)>,
    watchers: BTreeMap<u64, Waker>,
    last_watcher: u64,
    /// Futures on pools, which its timers and sockets must outlast.
    tasks: usize,
}

#[derive(Default)]
pub(super) struct ExitState {
    state: Mutex<State>,
    changed: Condvar,
    /// `is_ending`, for each poll of a future to read.
    end_has_come: Padded<AtomicBool>,
}

impl ExitState {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the caller must start a placeholder.
    pub(super) fn add_hold(&self) -> bool {
        let mut state = self.lock();
        state.holds += 1;
        !mem::replace(&mut state.has_placeholder, true)
    }

    pub(super) fn remove_hold(&self) {
        self.lock().holds -= 1;
        self.changed.notify_all();
    }

    pub(super) fn placeholder_was_refused(&self) {
        self.lock().has_placeholder = false;
    }

    pub(super) fn has_placeholder(&self) -> bool {
        self.lock().has_placeholder
    }

    /// Lets the placeholder go, if nothing is left for it to wait for or to close.
    pub(super) fn dismiss_placeholder(&self) -> bool {
        let mut state = self.lock();
        let is_done = state.holds == 0 && !state.is_ending;
        state.has_placeholder &= !is_done;
        is_done
    }

    pub(super) fn is_ending(&self) -> bool {
        self.lock().is_ending
    }

    /// The same without the lock, so a no may be out of date.
    pub(super) fn end_has_come(&self) -> bool {
        self.end_has_come.load(Ordering::Acquire)
    }

    /// Wakes the watchers.
    pub(super) fn begin_ending(&self) {
        let mut state = self.lock();
        state.is_ending = true;
        self.end_has_come.store(true, Ordering::Release);
        self.changed.notify_all();
        let watchers = mem::take(&mut state.watchers);
        drop(state);
        watchers.into_values().for_each(|waker| _ = contain(|| waker.wake()));
    }

    pub(super) fn has_tasks(&self) -> bool {
        self.lock().tasks > 0
    }

    pub(super) fn wait_for_tasks(&self, limit: Duration) {
        drop(self.changed.wait_timeout_while(self.lock(), limit, |state| state.tasks > 0));
    }

    /// Waits up to `limit` for the last hold to go, or for the runtime to begin ending.
    pub(super) fn pause(&self, limit: Duration) {
        let goes_on = |state: &mut State| state.holds > 0 && !state.is_ending;
        drop(self.changed.wait_timeout_while(self.lock(), limit, goes_on));
    }

    /// A [`pause`](Self::pause) that lasts only while tokio is known to have a spare thread.
    pub(super) fn stay(&self, limit: Duration) {
        let goes_on = |state: &mut State| {
            state.holds > 0 && !state.is_ending && state.spare_thread_seen.is_some()
        };
        drop(self.changed.wait_timeout_while(self.lock(), limit, goes_on));
    }

    /// Waits up to `limit` for the last hold to go, and then takes the closers. `None` if time ran
    /// out or there are none, and then the placeholder is dismissed.
    pub(super) fn next_closers(&self, limit: Duration) -> Option<Vec<Box<dyn Closer>>> {
        let waited = self.changed.wait_timeout_while(self.lock(), limit, |state| state.holds > 0);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if state.holds > 0 || state.closers.is_empty() {
            state.has_placeholder = false;
            return None;
        }
        Some(state.closers.drain(..).map(|(_, closer)| closer).collect())
    }

    /// Does nothing if `key` has a closer. Returns false if no placeholder is left to run one.
    pub(super) fn add_closer(&self, key: u64, make: impl FnOnce() -> Box<dyn Closer>) -> bool {
        let mut state = self.lock();
        if state.is_ending && !state.has_placeholder {
            return false;
        }
        if state.closers.iter().any(|(known, _)| *known == key) {
            return true;
        }
        state.closers.push((key, make()));
        let old = state.closers.len().saturating_sub(RECENT_CLOSERS);
        let spent = state.closers[..old].iter().position(|(_, closer)| closer.is_spent());
        let spent = spent.map(|index| state.closers.remove(index));
        drop((state, spent));
        true
    }

    /// Returns the watcher's key, and gives the waker back if the runtime is ending.
    pub(super) fn add_watcher(&self, waker: Waker, is_task: bool) -> (u64, Option<Waker>) {
        let mut state = self.lock();
        state.tasks += usize::from(is_task);
        state.last_watcher += 1;
        let key = state.last_watcher;
        (key, if state.is_ending { Some(waker) } else { state.watchers.insert(key, waker) })
    }

    pub(super) fn remove_watcher(&self, key: u64, is_task: bool) -> Option<Waker> {
        let mut state = self.lock();
        state.tasks -= usize::from(is_task);
        if state.is_ending && state.tasks == 0 {
            self.changed.notify_all();
        }
        state.watchers.remove(&key)
    }

    pub(super) fn note_spare_thread(&self) {
        self.lock().spare_thread_seen = Some(Instant::now());
    }

    pub(super) fn forget_spare_thread(&self) {
        self.lock().spare_thread_seen = None;
        self.changed.notify_all();
    }

    pub(super) fn had_spare_thread_within(&self, age: Duration) -> bool {
        self.lock().spare_thread_seen.is_some_and(|seen| seen.elapsed() < age)
    }
}
