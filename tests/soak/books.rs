//! The soak's own account of what each job did, to hold against what the pool says.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use offlane::{CancellationToken, JoinError};

use crate::random::Random;

static OPEN_BOOKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// On a worker between jobs, its pool's books. Those of a job that was moved are another pool's.
    static IDLE_WORKER_OF: Cell<Option<Arc<Books>>> = const { Cell::new(None) };
}

/// Each pool's hooks, closures and results hold its books, so one that is never dropped shows here.
pub fn open_books() -> usize {
    OPEN_BOOKS.load(SeqCst)
}

pub fn mark_worker(books: &Arc<Books>) {
    IDLE_WORKER_OF.set(Some(Arc::clone(books)));
}

/// Jobs that run on their submitter, or inside another job, are outside the pool's limit.
fn count_as_running(body: impl FnOnce()) {
    let Some(books) = IDLE_WORKER_OF.take() else { return body() };
    let running = books.running.fetch_add(1, SeqCst) + 1;
    assert!(running <= books.ceiling, "{running} jobs run on {} threads", books.ceiling);
    body();
    books.running.fetch_sub(1, SeqCst);
    IDLE_WORKER_OF.set(Some(books));
}

/// One pool's.
pub struct Books {
    /// The highest that its `max_threads` will ever be.
    pub ceiling: usize,
    running: AtomicUsize,
}

impl Books {
    pub fn new(ceiling: usize) -> Arc<Self> {
        OPEN_BOOKS.fetch_add(1, SeqCst);
        Arc::new(Self { ceiling, running: AtomicUsize::new(0) })
    }

    pub fn job(self: &Arc<Self>, random: &mut Random) -> (Job, Receipt) {
        let act = match random.below(4096) {
            0..8 => Act::Panic,
            8..12 => Act::Yield,
            12 => Act::Sleep(random.micros(200)),
            _ => Act::Return,
        };
        let record = Record { _books: Arc::clone(self), act, runs: 0.into(), drops: 0.into() };
        let record = Arc::new(record);
        (Job(Arc::clone(&record)), Receipt(record))
    }
}

impl Drop for Books {
    fn drop(&mut self) {
        OPEN_BOOKS.fetch_sub(1, SeqCst);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Act {
    Return,
    Panic,
    Yield,
    Sleep(Duration),
}

struct Record {
    _books: Arc<Books>,
    act: Act,
    runs: AtomicU8,
    drops: AtomicU8,
}

/// What a closure captures.
pub struct Job(Arc<Record>);

impl Job {
    pub fn run(self) -> Receipt {
        self.run_with(|| ())
    }

    pub fn run_with(self, also: impl FnOnce()) -> Receipt {
        self.0.runs.fetch_add(1, SeqCst);
        count_as_running(|| {
            also();
            match self.0.act {
                Act::Yield => std::thread::yield_now(),
                Act::Sleep(span) => _ = CancellationToken::current().sleep(span),
                Act::Return | Act::Panic => {}
            }
        });
        let receipt = Receipt(Arc::clone(&self.0));
        if self.0.act == Act::Panic {
            resume_unwind(Box::new(receipt));
        }
        receipt
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.drops.fetch_add(1, SeqCst);
    }
}

/// Stands for one job. The submitter keeps one, and the job returns another or panics with it.
pub struct Receipt(Arc<Record>);

impl Receipt {
    /// A result is this job's own, and comes after its closure was dropped. An error means that the
    /// job never ran.
    #[track_caller]
    pub fn check(&self, result: Result<Self, JoinError>) {
        let returned = match result.map_err(JoinError::try_into_panic) {
            Ok(receipt) => Some((receipt, false)),
            Err(Ok(payload)) => Some((*payload.downcast().expect("a foreign panic"), true)),
            Err(Err(_)) => None,
        };
        let counts = (self.0.runs.load(SeqCst), self.0.drops.load(SeqCst));
        assert_eq!(counts, (u8::from(returned.is_some()), 1), "runs and drops");
        if let Some((receipt, panicked)) = returned {
            assert!(self.is(&receipt), "another job's result");
            assert_eq!(panicked, self.0.act == Act::Panic);
        }
    }

    /// Whether the job has been dropped, having run or not.
    pub fn is_settled(&self) -> bool {
        self.0.drops.load(SeqCst) == 1
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Covers the jobs that nobody waits for.
impl Drop for Record {
    fn drop(&mut self) {
        let (runs, drops) = (*self.runs.get_mut(), *self.drops.get_mut());
        assert!(runs <= 1 && drops == 1, "a job ran {runs} times and was dropped {drops} times");
    }
}
