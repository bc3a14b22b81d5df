//! Writes to the recorder for all the pools, or all the lanes, of one name.
//!
//! A gauge that the exporter has forgotten comes back as zero. So the sums are kept here, and
//! gauges are set to them. A recorder is user code: its panic is contained, and no lock is held.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicI64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use metrics::{Recorder, with_recorder};

use super::series::{self, FIRST_COUNTER, GAUGES, Handles, Keys, MAX_BYTES, SUMMED, TALLIED};
use super::tally::Tally;
use crate::base::clock::{Tick, duration};
use crate::base::contain::{Contained, contain};
use crate::model::Name;

/// A recorder's address, which is all that tells it from another, and a pool's or lane's name.
type Identity = (usize, Name);

type SharedHandles = Arc<Contained<Handles>>;

static BY_NAME: Mutex<BTreeMap<Identity, Weak<SharedMeters>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The handles that this thread used last, which spares most updates a lock.
    static LAST_USED: Cell<Option<SharedHandles>> = const { Cell::new(None) };
    /// A recorder that uses a pool while it hands out handles must not be asked for more.
    static RENEWING: Cell<bool> = const { Cell::new(false) };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn address_of<T: ?Sized>(value: &T) -> usize {
    std::ptr::from_ref(value).addr()
}

/// The address that stands for the recorder in force until one is installed.
const NO_RECORDER: usize = 0;

/// That recorder is a static with no size. An installed one with no size is boxed, at address 1.
fn identify(recorder: &dyn Recorder) -> usize {
    let address = address_of(recorder);
    if size_of_val(recorder) == 0 && address > 1 { NO_RECORDER } else { address }
}

/// Whether it is in force on every thread. Only a new thread is sure to have no local one.
fn is_global(recorder: usize) -> bool {
    let global = std::thread::Builder::new().spawn(|| with_recorder(identify));
    global.is_ok_and(|thread| thread.join().is_ok_and(|global| global == recorder))
}

/// One of a group's numbers, by its place, before and after a step.
#[derive(Clone, Copy, Default)]
pub(super) struct Change {
    pub(super) at: usize,
    pub(super) old: u64,
    pub(super) new: u64,
}

pub(super) struct SharedMeters {
    name: Identity,
    /// The one in `name`, or else the first that it has met since.
    recorder: AtomicUsize,
    keys: Keys,
    /// For each gauge, the sum over the pools or what its tally gives.
    sums: [AtomicI64; GAUGES.len()],
    tallies: Mutex<[Tally; TALLIED]>,
    newest: Mutex<SharedHandles>,
    /// The address of `newest`.
    newest_address: AtomicUsize,
}

impl SharedMeters {
    /// Binds to the recorder that is installed now, or else to the first that is.
    pub(crate) fn register(pool: &Name) -> Option<Arc<Self>> {
        contain(|| with_recorder(|recorder| Self::find_or_add(pool, recorder)))
    }

    fn find_or_add(pool: &Name, recorder: &dyn Recorder) -> Arc<Self> {
        series::describe(recorder);
        let (name, keys): (Identity, Keys) = ((identify(recorder), pool.clone()), Keys::new(pool));
        let handles = Arc::new(Contained::new(keys.register(recorder, name.0)));
        let mut by_name = lock(&BY_NAME);
        let find = |name: &Identity| by_name.get(name).and_then(Weak::upgrade);
        let early = find(&(NO_RECORDER, pool.clone()));
        let namesake = find(&name).or_else(|| early.clone().filter(|_| is_global(name.0)));
        let meters = namesake.unwrap_or_else(|| {
            Arc::new(Self {
                name: name.clone(),
                recorder: AtomicUsize::new(name.0),
                keys,
                sums: std::array::from_fn(|_| AtomicI64::new(0)),
                tallies: Mutex::default(),
                newest: Mutex::new(Arc::clone(&handles)),
                newest_address: AtomicUsize::new(0),
            })
        });
        by_name.insert(meters.name.clone(), Arc::downgrade(&meters));
        drop((by_name, early));
        meters.adopt(&handles);
        meters
    }

    /// Makes `handles` the ones to use, and writes to every series that has a value to keep.
    fn adopt(&self, handles: &SharedHandles) {
        let mut newest = lock(&self.newest);
        self.newest_address.store(address_of(&**handles), Relaxed);
        let older = mem::replace(&mut *newest, Arc::clone(handles));
        drop((newest, older));
        contain(|| {
            (0..GAUGES.len()).for_each(|at| self.show(handles, at));
            handles.touch_counters();
        });
    }

    /// `None` on a thread that has another recorder: a local one can be reached only where it is set.
    #[cold]
    fn renew(&self) -> Option<SharedHandles> {
        with_recorder(|recorder| {
            let found = identify(recorder);
            let is_first =
                self.recorder.compare_exchange(NO_RECORDER, found, SeqCst, SeqCst).is_ok();
            if self.recorder.load(SeqCst) != found || RENEWING.replace(true) {
                return None;
            }
            if is_first && found != NO_RECORDER {
                contain(|| series::describe(recorder));
            }
            let renewed = contain(|| Arc::new(Contained::new(self.keys.register(recorder, found))))
                .inspect(|handles| self.adopt(handles));
            RENEWING.set(false);
            renewed
        })
    }

    #[inline]
    fn write(&self, write: impl FnOnce(&Handles)) {
        let last_used = LAST_USED.try_with(Cell::take).ok().flatten();
        let mut handles = last_used
            .filter(|handles| address_of(&**handles) == self.newest_address.load(Relaxed))
            .unwrap_or_else(|| Arc::clone(&lock(&self.newest)));
        let is_new = || handles.recorder == NO_RECORDER && with_recorder(identify) != NO_RECORDER;
        if !handles.are_trusted() || is_new() {
            handles = self.renew().unwrap_or(handles);
        }
        contain(|| write(&handles));
        _ = LAST_USED.try_with(|last_used| last_used.set(Some(handles)));
    }

    /// Threads race to set a gauge. Each looks at the sum again afterwards, so the last one is right.
    #[inline]
    fn show(&self, handles: &Handles, at: usize) {
        let mut sum = self.sums[at].load(SeqCst);
        loop {
            handles.series.gauges[at].set(series::shown(at, sum));
            if mem::replace(&mut sum, self.sums[at].load(SeqCst)) == sum {
                return;
            }
        }
    }

    /// Limits on bytes add up, but past what `UNBOUNDED` allows for. Of waits, the longest is shown.
    #[inline(never)]
    fn tally(&self, &Change { at, old, new }: &Change) {
        let tally = &mut lock(&self.tallies)[at - SUMMED];
        tally.replace(old, new);
        let value = if at == MAX_BYTES { tally.sum() } else { tally.highest() };
        self.sums[at].store(i64::try_from(value).unwrap_or(-1), SeqCst);
    }

    pub(super) fn add(&self, changes: &[Change]) {
        // Before any call to the recorder, whose panic must not leave a sum wrong for good.
        for change @ &Change { at, old, new } in changes {
            match at {
                ..SUMMED => _ = self.sums[at].fetch_add(new as i64 - old as i64, SeqCst),
                SUMMED..FIRST_COUNTER => self.tally(change),
                _ => {}
            }
        }
        self.write(|handles| {
            for &Change { at, old, new } in changes {
                match at {
                    ..FIRST_COUNTER => self.show(handles, at),
                    _ => handles.series.counters[at - FIRST_COUNTER].increment(new - old),
                }
            }
        });
    }

    pub(crate) fn job_ran(&self, queue_wait: Tick, run_time: Tick) {
        self.write(|handles| {
            handles.series.queue_wait.record(duration(queue_wait));
            handles.series.run_time.record(duration(run_time));
        });
    }

    pub(crate) fn job_slow(&self) {
        self.write(|handles| handles.series.slow_jobs.increment(1));
    }
}

impl Drop for SharedMeters {
    fn drop(&mut self) {
        let mut by_name = lock(&BY_NAME);
        // A new pool may have taken the name since.
        if by_name.get(&self.name).is_some_and(|known| known.strong_count() == 0) {
            by_name.remove(&self.name);
        }
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_kept_only_while_a_pool_has_it() {
        let is_kept = || lock(&BY_NAME).keys().any(|name| &*name.1 == "short-lived");
        let [first, second] =
            [(); 2].map(|()| SharedMeters::register(&Name::new("short-lived", None)).unwrap());
        assert!(Arc::ptr_eq(&first, &second));
        drop(first);
        assert!(is_kept());
        drop(second);
        assert!(!is_kept());
    }
}
