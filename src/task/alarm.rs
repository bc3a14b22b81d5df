//! Wakes a task at a token's deadline. A token may outlast its pool, and so that pool's timer.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread;

use crate::base::clock::{Clock, Tick, duration};
use crate::base::contain::{contain, drop_contained};
use crate::base::priority::at_normal_priority;

/// For this long, a thread with no alarm left waits for another.
const KEEP_ALIVE: Tick = 100_000_000;

/// When it rings, and a number that tells it from the others of that moment.
pub(super) type Alarm = (Tick, u64);

struct Alarms {
    wakers: BTreeMap<Alarm, Waker>,
    has_thread: bool,
}

static FIRST_CHANGED: Condvar = Condvar::new();

fn lock() -> MutexGuard<'static, Alarms> {
    static ALARMS: Mutex<Alarms> =
        Mutex::new(Alarms { wakers: BTreeMap::new(), has_thread: false });
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Replaces the alarm's waker, if it has one. If the OS gives no thread, every alarm rings early.
pub(super) fn set(alarm: Alarm, waker: Waker) {
    let mut alarms = lock();
    if alarms.wakers.first_key_value().is_none_or(|(first, _)| alarm < *first) {
        FIRST_CHANGED.notify_one();
    }
    let replaced = alarms.wakers.insert(alarm, waker);
    let had_thread = std::mem::replace(&mut alarms.has_thread, true);
    drop(alarms);
    drop_contained(replaced);
    let start = || thread::Builder::new().name("offlane-alarm".to_owned()).spawn(ring).map(drop);
    if !had_thread && at_normal_priority(start).is_err() {
        let mut alarms = lock();
        alarms.has_thread = false;
        let wakers = std::mem::take(&mut alarms.wakers);
        drop(alarms);
        wakers.into_values().for_each(|waker| _ = contain(|| waker.wake()));
    }
}

pub(super) fn cancel(alarm: Alarm) {
    let mut alarms = lock();
    let waker = alarms.wakers.remove(&alarm);
    if alarms.wakers.is_empty() {
        FIRST_CHANGED.notify_one();
    }
    drop(alarms);
    drop_contained(waker);
}

fn ring() {
    let (clock, mut alarms, mut was_idle) = (Clock::default(), lock(), false);
    loop {
        let left = alarms.wakers.keys().next().map(|first| first.0.saturating_sub(clock.now()));
        if left == Some(0) {
            let due = alarms.wakers.pop_first();
            drop(alarms);
            contain(|| due.map(|(_, waker)| waker.wake()));
            alarms = lock();
        } else if left.is_none() && was_idle {
            alarms.has_thread = false;
            return;
        } else {
            let waited = FIRST_CHANGED.wait_timeout(alarms, duration(left.unwrap_or(KEEP_ALIVE)));
            let (guard, wait) = waited.unwrap_or_else(PoisonError::into_inner);
            (alarms, was_idle) = (guard, left.is_none() && wait.timed_out());
        }
    }
}
