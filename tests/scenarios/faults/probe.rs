//! What all user code in a cell calls: it counts the visit, and commits the fault at the chosen site.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};

use offlane::{AbortHandle, JoinHandle, ThreadPoolExecutor, WeakPool};

use super::plan::{Cell, Fault, Site};
use crate::support::{HOUR, balanced_stats};

thread_local!(static MUTED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Keeps the fault from firing in what the test itself does, such as dropping a result it has read.
pub fn muted<T>(body: impl FnOnce() -> T) -> T {
    MUTED.set(true);
    let value = body();
    MUTED.set(false);
    value
}

/// Unwinds without the panic hook, so it prints nothing and takes no backtrace.
pub fn panic_quietly() -> ! {
    resume_unwind(Box::new("injected"))
}

pub struct Probe {
    pub cell: Cell,
    /// What the faults act on.
    pub pool: Mutex<WeakPool>,
    visits: Mutex<[usize; Site::ALL.len()]>,
    visited: Condvar,
    pub armed: AtomicBool,
    fired: AtomicBool,
    /// The fault fired, and if it re-entered the pool, that call came back without a panic.
    pub carried_out: AtomicBool,
    /// What `Fault::Abort` aborts.
    pub targets: Mutex<Vec<AbortHandle>>,
    /// Every job but the subject.
    pub others: Mutex<Vec<JoinHandle<()>>>,
}

impl Probe {
    pub fn new(cell: Cell, pool: WeakPool) -> Arc<Self> {
        Arc::new(Self {
            cell,
            pool: Mutex::new(pool),
            visits: Mutex::new([0; Site::ALL.len()]),
            visited: Condvar::new(),
            armed: AtomicBool::new(false),
            fired: AtomicBool::new(false),
            carried_out: AtomicBool::new(false),
            targets: Mutex::default(),
            others: Mutex::default(),
        })
    }

    pub fn visit(&self, site: Site) {
        self.visits.lock().unwrap()[site as usize] += 1;
        self.visited.notify_all();
        if site != self.cell.site || !self.armed.load(SeqCst) || MUTED.get() {
            return;
        }
        let first = !self.fired.swap(true, SeqCst);
        // These serve the whole pool, which must bear a panic from every call.
        let repeats = matches!(site, Site::HookDrop | Site::Event | Site::Meter | Site::Histogram);
        if self.cell.fault == Fault::Panic && (first || repeats) {
            self.carried_out.store(true, SeqCst);
            panic_quietly();
        }
        if first {
            let pool = self.pool.lock().unwrap().upgrade();
            self.reenter(&pool.unwrap());
            self.carried_out.store(true, SeqCst);
        }
    }

    fn reenter(&self, pool: &ThreadPoolExecutor) {
        match self.cell.fault {
            Fault::Panic => unreachable!(),
            Fault::Inspect => assert_eq!(balanced_stats(pool).name, pool.dump().name),
            Fault::Submit => self.submit_other(pool),
            Fault::Abort => {
                let targets = self.targets.lock().unwrap().clone();
                targets.iter().for_each(AbortHandle::abort);
            }
            Fault::Reconfigure if pool.stats().lane_of.is_some() => {
                pool.reconfigure(|change| change.weight(2).priority_aging(HOUR)).unwrap()
            }
            Fault::Reconfigure => pool.reconfigure(|change| change.keep_alive(HOUR)).unwrap(),
            Fault::Shutdown => pool.shutdown(),
        }
    }

    /// Submits a job that neither competes with the subject for room nor is pushed out in its place.
    pub fn submit_other(&self, pool: &ThreadPoolExecutor) {
        let other = pool.job().bypass_queue_limit().submit(|| ());
        self.others.lock().unwrap().push(other);
    }

    pub fn visits(&self, site: Site) -> usize {
        self.visits.lock().unwrap()[site as usize]
    }

    pub fn wait_for(&self, site: Site, count: usize) {
        let visits = self.visits.lock().unwrap();
        drop(self.visited.wait_while(visits, |visits| visits[site as usize] < count).unwrap());
    }

    pub fn token(self: &Arc<Self>, site: Site) -> Token {
        Token { probe: Arc::clone(self), site }
    }
}

/// Visits its site when dropped.
pub struct Token {
    probe: Arc<Probe>,
    site: Site,
}

impl Token {
    pub fn probe(&self) -> &Arc<Probe> {
        &self.probe
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.probe.visit(self.site);
    }
}
