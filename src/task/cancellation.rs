//! What stands in for `Thread.interrupt`.

use std::collections::BTreeMap;
use std::fmt;
use std::future::poll_fn;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::header::{HAS_DEADLINE, HAS_TOKEN, INTERRUPTED, TOKEN_TAKEN};
use super::{Header, Job, Scheduler, alarm, current};
use crate::base::clock::{Clock, NEVER, Tick};
use crate::base::contain::{contain, drop_contained};
use crate::base::parker::Parker;
use crate::base::sync::Mutex;
use crate::model::JobId;

/// Sets the job's token and ends its sleeps. This runs user code.
pub(super) fn interrupt(job: &dyn Job) {
    job.header().set(INTERRUPTED);
    wake_sleepers(job);
}

pub(super) fn wake_sleepers(job: &dyn Job) {
    let mut sleepers = BTreeMap::new();
    job.with_extras(&mut |extras| sleepers = std::mem::take(&mut extras.sleepers));
    sleepers.into_values().for_each(|sleeper| _ = contain(|| sleeper.wake()));
}

/// A thread's or a task's place among those that `wake_sleepers` wakes.
struct Sleeper<'a> {
    job: &'a dyn Job,
    number: u64,
    /// When it is woken in any case.
    alarm: Tick,
}

impl<'a> Sleeper<'a> {
    fn new(job: &'a dyn Job, alarm: Tick) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { job, number: NEXT.fetch_add(1, Ordering::Relaxed), alarm }
    }

    fn register(&self, waker: &Waker) {
        self.replace(Some(waker.clone()));
        if self.alarm != NEVER {
            alarm::set((self.alarm, self.number), waker.clone());
        }
    }

    fn replace(&self, mut waker: Option<Waker>) {
        self.job.with_extras(&mut |extras| {
            waker = match waker.take() {
                Some(waker) => extras.sleepers.insert(self.number, waker),
                None => extras.sleepers.remove(&self.number),
            }
        });
        drop_contained(waker);
    }
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        self.replace(None);
        if self.alarm != NEVER {
            alarm::cancel((self.alarm, self.number));
        }
    }
}

/// Blocks until `wake_sleepers` or `deadline`. `is_over` is asked once this thread can be woken.
pub(super) fn sleep_unless(
    job: &dyn Job,
    clock: &Clock,
    deadline: Tick,
    is_over: impl FnOnce() -> bool,
) {
    let (parker, sleeper) = (Arc::new(Parker::new()), Sleeper::new(job, NEVER));
    sleeper.register(&Arc::clone(&parker).into());
    if !is_over() {
        parker.park_until(clock, deadline);
    }
}

fn deadline_of(job: &dyn Job) -> Tick {
    let mut deadline = None;
    if job.header().has(HAS_DEADLINE) {
        job.with_extras(&mut |extras| deadline = extras.deadline);
    }
    deadline.unwrap_or(NEVER)
}

/// Has the `shutdown_now` of `host` set the token, until the job leaves its thread.
pub(crate) fn watch_token(job: &Arc<dyn Job>, host: &dyn Scheduler) {
    if !job.header().set_and_probe(TOKEN_TAKEN, TOKEN_TAKEN) {
        host.watch_token(job);
    }
}

/// The running jobs that have asked for their token, for `shutdown_now` to reach.
/// The flag says that it has been called.
#[derive(Default)]
pub(crate) struct Tokens(Mutex<(bool, JobsById)>);

type JobsById = BTreeMap<JobId, Arc<dyn Job>>;

impl Tokens {
    pub(crate) fn add(&self, job: &Arc<dyn Job>) {
        let mut tokens = self.0.lock();
        if tokens.0 {
            drop(tokens);
            return interrupt(&**job);
        }
        tokens.1.insert(job.header().id, Arc::clone(job));
    }

    /// Forgets a job that has left its thread. The caller still holds it, so this frees nothing.
    #[inline]
    pub(crate) fn remove(&self, header: &Header) {
        if header.has(TOKEN_TAKEN) {
            header.clear(TOKEN_TAKEN);
            self.0.lock().1.remove(&header.id);
        }
    }

    /// Sets the token of every job that is running, or will.
    pub(crate) fn stop(&self) {
        let mut tokens = self.0.lock();
        tokens.0 = true;
        let jobs = std::mem::take(&mut tokens.1);
        drop(tokens);
        jobs.into_values().for_each(|job| interrupt(&*job));
    }
}

/// Tells a running job that its result is no longer wanted. Aborting the job sets it, and so do
/// its [deadline](crate::JobBuilder::deadline) and
/// [`shutdown_now`](crate::ThreadPoolExecutor::shutdown_now). It is never cleared, and belongs to
/// one job: it can be sent to other threads, and never concerns the worker's next job.
///
/// ```
/// use offlane::CancellationToken;
///
/// let (started, has_started) = std::sync::mpsc::channel();
/// let job = offlane::spawn_blocking(move || {
///     let token = CancellationToken::current();
///     started.send(()).unwrap();
///     while token.sleep(std::time::Duration::from_secs(60)) {
///         println!("polling");
///     }
///     "stopped"
/// });
/// has_started.recv()?;
/// job.abort();
/// assert_eq!(job.blocking_join()?, "stopped");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CancellationToken {
    job: Option<Arc<dyn Job>>,
    /// The token reads the clock itself, so that it is on time without the pool's timer.
    deadline: Tick,
}

impl CancellationToken {
    /// The token of the job that this thread is running. Outside a job, one that is never set.
    ///
    /// ```
    /// assert!(!offlane::CancellationToken::current().is_cancelled());
    /// ```
    pub fn current() -> Self {
        let frame = current::innermost();
        if let Some((job, pool)) = &frame {
            job.header().set(HAS_TOKEN);
            pool.iter().for_each(|pool| watch_token(job, &**pool));
        }
        let job = frame.map(|frame| frame.0);
        Self { deadline: job.as_deref().map_or(NEVER, deadline_of), job }
    }

    /// Whether the job has been asked to stop. Cheap enough for an inner loop.
    ///
    /// ```
    /// let sum = offlane::spawn_blocking(|| {
    ///     let token = offlane::CancellationToken::current();
    ///     (1..=100).take_while(|_| !token.is_cancelled()).sum::<u32>()
    /// });
    /// assert_eq!(sum.blocking_join()?, 5050);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.header().has(INTERRUPTED))
            || (self.deadline != NEVER && self.deadline <= Clock::default().now())
    }

    /// A future that is ready once the token is set. It borrows nothing, works on any executor, and
    /// is cancel-safe. If the job ends with its token unset, only its deadline can still set it.
    ///
    /// It is for async work that a job has started elsewhere, or blocks on. A [spawned
    /// future](crate::ThreadPoolExecutor::spawn) need not await its own token: it is dropped instead.
    ///
    /// ```
    /// let (started, has_started) = std::sync::mpsc::channel();
    /// let job = offlane::spawn_blocking(move || {
    ///     let cancelled = offlane::CancellationToken::current().cancelled();
    ///     started.send(()).unwrap();
    ///     futures::executor::block_on(cancelled);
    ///     "stopped"
    /// });
    /// has_started.recv()?;
    /// job.abort();
    /// assert_eq!(job.blocking_join()?, "stopped");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + Sync + use<> {
        let token = self.clone();
        async move {
            let Some(job) = &token.job else { return std::future::pending().await };
            let sleeper = Sleeper::new(&**job, token.deadline);
            poll_fn(|cx| {
                if !token.is_cancelled() {
                    sleeper.register(cx.waker());
                }
                if token.is_cancelled() { Poll::Ready(()) } else { Poll::Pending }
            })
            .await
        }
    }

    /// Sleeps for `span` and returns true, or returns false as soon as the token is set.
    ///
    /// ```
    /// let slept = offlane::spawn_blocking(|| offlane::CancellationToken::current().sleep(std::time::Duration::from_millis(1)));
    /// assert!(slept.blocking_join()?);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn sleep(&self, span: Duration) -> bool {
        let Some(job) = &self.job else {
            std::thread::sleep(span);
            return true;
        };
        let clock = Clock::default();
        let until = clock.after(span).min(self.deadline);
        // The wake-up of a future ends a sleep on its thread too, which then goes on.
        while !self.is_cancelled() && clock.now() < until {
            sleep_unless(&**job, &clock, until, || self.is_cancelled());
        }
        !self.is_cancelled()
    }
}

impl fmt::Debug for CancellationToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CancellationToken").field("is_cancelled", &self.is_cancelled()).finish()
    }
}

impl UnwindSafe for CancellationToken {}
impl RefUnwindSafe for CancellationToken {}
