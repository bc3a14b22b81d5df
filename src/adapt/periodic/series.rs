//! What drives a periodic job. Each run is an ordinary job, submitted when the one before it has ended.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::{Schedule, wake_driven};
use crate::base::clock::Tick;
use crate::base::contain::{Contained, contain};
use crate::base::sync::Mutex;
use crate::model::{Admission, Cause, ErrorKind, JobId, Options, Start};
use crate::runtime::{Pool, Reserve, Watch};
use crate::sched::Until;
use crate::task::{AbortHandle, Abortable, JoinHandle, discard};

/// How many unread results are kept.
const HISTORY: usize = 64;

/// The least time from a refused run to the next, or a tiny period would spin on a full pool.
const PAUSE_AFTER_REFUSAL: Tick = 1_000_000;

/// A run gives `None` if it found the series detached.
type Run<T> = JoinHandle<Option<T>>;

/// Runs take turns with it, so its lock is never contended.
type SharedJob<T> = Arc<Mutex<Contained<Box<dyn FnMut() -> T + Send>>>>;

pub(super) struct Results<T> {
    pub(super) unread: VecDeque<Run<T>>,
    pub(super) reader: Option<Waker>,
    pub(super) detached: bool,
}

impl<T> Results<T> {
    /// Takes out the oldest result if one more would be too many.
    fn make_room(&mut self) -> Option<Run<T>> {
        (self.unread.len() >= HISTORY).then(|| self.unread.pop_front()).flatten()
    }
}

#[derive(Default)]
struct Status {
    aborted: bool,
    /// Set under the lock of the results, together with the last of them.
    ended: bool,
    current_run: Option<AbortHandle>,
    /// Set while the series waits outside the queue.
    sleeper: Option<Waker>,
}

pub(super) struct Control {
    id: JobId,
    status: Mutex<Status>,
}

impl Abortable for Control {
    fn abort(&self) {
        let mut status = self.status.lock();
        status.aborted = true;
        let (run, sleeper) = (status.current_run.take(), status.sleeper.take());
        drop(status);
        run.inspect(AbortHandle::abort);
        sleeper.into_iter().for_each(Waker::wake);
    }

    fn is_finished(&self) -> bool {
        self.status.lock().ended
    }

    fn id(&self) -> JobId {
        self.id
    }
}

pub(super) fn start<T: Send + 'static>(
    pool: &Arc<Pool>,
    options: Options,
    schedule: Schedule,
    job: impl FnMut() -> T + Send + 'static,
) -> (Arc<Control>, Arc<Mutex<Results<T>>>) {
    let control = Arc::new(Control { id: JobId::next(), status: Mutex::default() });
    let results = Results { unread: VecDeque::new(), reader: None, detached: false };
    let (results, with_span) = (Arc::new(Mutex::new(results)), options.with_span);
    let series = Series {
        pool: Arc::clone(pool),
        options,
        schedule,
        control: Arc::clone(&control),
        results: Arc::clone(&results),
    };
    let job: SharedJob<T> = Arc::new(Mutex::new(Contained::new(Box::new(job))));
    wake_driven::start(pool, with_span, series.run(job));
    (control, results)
}

struct Series<T> {
    pool: Arc<Pool>,
    options: Options,
    schedule: Schedule,
    control: Arc<Control>,
    results: Arc<Mutex<Results<T>>>,
}

impl<T: Send + 'static> Series<T> {
    async fn run(mut self, job: SharedJob<T>) {
        let clock = self.pool.clock().clone();
        let began = clock.now();
        // A start that has passed means now, and leaves no ticks to catch up on.
        let mut due = self.options.start.due(began);
        let mut was_refused = false;
        let last_run = loop {
            self.options.start = Start::At(due);
            let Some(run) = self.submit(&job, due, was_refused).await else { break None };
            // Runs that follow each other without a break would hold the runtime for ever.
            self.options.holds_runtime = false;
            self.wait_in_line(&run, &mut due).await;
            poll_fn(|cx| run.poll_finished(cx.waker())).await;

            let (now, error) = (clock.now(), run.error_kind());
            was_refused = error == Some(ErrorKind::QueueFull);
            due = match error {
                None => self.schedule.next(due, now),
                Some(ErrorKind::Panicked) if self.schedule.survives_panics => {
                    self.schedule.next(due, now)
                }
                Some(ErrorKind::Aborted) => break None,
                Some(ErrorKind::Panicked | ErrorKind::ShutDown) => break Some(run),
                Some(ErrorKind::Expired) if now >= self.options.deadline => break Some(run),
                // Only without a timer thread does a run end before it is due.
                Some(_) if now < due => break Some(run),
                Some(_) => self.after_refusal(due),
            };
            self.report(Some(run), false);
        };
        drop(job);
        self.report(last_run, true);
    }

    fn waits_for_room(&self) -> bool {
        self.options.admission == Admission::Wait
    }

    fn after_refusal(&self, due: Tick) -> Tick {
        let now = self.pool.clock().now();
        self.schedule.next(due, now).max(now + PAUSE_AFTER_REFUSAL)
    }

    /// Queues the next run now if there is room, or else offers it when it is due. Returns `None` if
    /// the series has been aborted.
    async fn submit(&self, job: &SharedJob<T>, due: Tick, was_refused: bool) -> Option<Run<T>> {
        let permit = Reserve::new(&self.pool, self.options.clone()).now_or_never();
        let has_timer = permit.is_some() || self.sleep_until(due.min(self.options.deadline)).await;
        if self.control.status.lock().aborted {
            return None;
        }
        let run = self.package(job);
        // Waiters take all room as it comes, so without a place among them no run would get any.
        let has_waiters = || self.pool.read(|state, id| state.levels(id).waiters > 0);
        match permit {
            Some(permit) => permit.spend(&run),
            None if !has_timer => {
                let error = io::Error::other("no timer for the next run");
                discard(run.job(), Cause::SpawnFailed(Arc::new(error)));
            }
            None if was_refused || self.waits_for_room() || has_waiters() => {
                let options = self.options.clone().admitted_by(Admission::WaitUnlimited);
                self.pool.submit(&run, &options);
            }
            None => self.pool.submit(&run, &self.options.clone().admitted_by(Admission::Try)),
        }
        let mut status = self.control.status.lock();
        let (previous, aborted) = (status.current_run.replace(run.abort_handle()), status.aborted);
        drop((status, previous));
        if aborted {
            run.abort();
        }
        Some(run)
    }

    fn package(&self, job: &SharedJob<T>) -> Run<T> {
        let (job, results) = (Arc::clone(job), Arc::clone(&self.results));
        self.pool.package(&self.options, move || {
            let value = (**job.lock())();
            // Unwanted results are dropped here, while the worker still counts as busy.
            let mut results = results.lock();
            let (oldest, wanted) = (results.make_room(), !results.detached);
            drop((results, oldest));
            wanted.then_some(value)
        })
    }

    /// An abort or shutdown ends it early. Returns false if the want of a timer thread did.
    async fn sleep_until(&self, due: Tick) -> bool {
        let mut alarm = Watch::new(&self.pool, Until::Closed, due);
        poll_fn(|cx| {
            let mut status = self.control.status.lock();
            if status.aborted {
                return Poll::Ready(());
            }
            status.sleeper = Some(cx.waker().clone());
            drop(status);
            alarm.poll(cx.waker())
        })
        .await;
        self.control.status.lock().sleeper = None;
        self.pool.clock().now() >= due || self.pool.is_shut_down()
    }

    /// While `run` is in the line it keeps its place, and stands for the latest run that is `due`.
    /// Each one before that is reported as refused, unless the user asked to wait.
    async fn wait_in_line(&self, run: &Run<T>, due: &mut Tick) {
        while !run.header().has_left_line() && !self.waits_for_room() {
            let next = self.after_refusal(*due);
            let mut alarm = Watch::new(&self.pool, Until::Closed, next);
            let is_late = poll_fn(|cx| {
                if self.pool.poll_past_line(run.header(), cx.waker()).is_ready() {
                    return Poll::Ready(false);
                }
                ready!(alarm.poll(cx.waker()));
                Poll::Ready(self.pool.clock().now() >= next)
            });
            let refuse = || self.pool.refuse_behind(run.id(), &self.options);
            let Some(refused) = is_late.await.then(refuse).flatten() else { return };
            poll_fn(|cx| refused.poll_finished(cx.waker())).await;
            self.report(Some(refused), false);
            *due = next;
        }
    }

    /// A result that nobody will read is dropped with its handle, which reports an unread panic.
    fn report(&self, mut run: Option<Run<T>>, ended: bool) {
        let mut results = self.results.lock();
        let oldest = run.is_some().then(|| results.make_room());
        if !results.detached {
            results.unread.extend(run.take());
        }
        let last_run = ended.then(|| {
            let mut status = self.control.status.lock();
            status.ended = true;
            status.current_run.take()
        });
        let reader = results.reader.take();
        drop((results, run, oldest, last_run));
        contain(|| reader.map(Waker::wake));
    }
}
