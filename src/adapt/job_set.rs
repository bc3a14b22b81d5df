//! Many jobs, awaited in the order in which they finish.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_core::Stream;

use super::spawn_blocking;
use crate::base::contain::drop_contained;
use crate::base::sync::Mutex;
use crate::model::{JobId, JoinError};
use crate::task::{AbortHandle, JoinHandle, with_budget};

#[derive(Default)]
struct Finished {
    /// An id may be here twice, or be that of a job that has left the set.
    ids: VecDeque<JobId>,
    waker: Option<Waker>,
}

/// One job's waker.
struct Notice {
    id: JobId,
    finished: Arc<Mutex<Finished>>,
}

impl Wake for Notice {
    fn wake(self: Arc<Self>) {
        let mut finished = self.finished.lock();
        finished.ids.push_back(self.id);
        let waker = finished.waker.take();
        drop(finished);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// A set of jobs from any pools, like tokio's `JoinSet`. Results come in the order of completion,
/// also as a [`Stream`]. Dropping the set aborts its jobs.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = offlane::Builder::cpu_bound().build()?;
/// let mut set: offlane::JobSet<u32> = (1..=3).map(|n| pool.submit(move || n * n)).collect();
/// let mut sum = 0;
/// while let Some(square) = set.join_next().await {
///     sum += square?;
/// }
/// assert_eq!(sum, 14);
/// # Ok(()) }
/// ```
pub struct JobSet<T> {
    jobs: HashMap<JobId, JoinHandle<T>>,
    finished: Arc<Mutex<Finished>>,
    /// The last poll found no result. Dropping the set then counts as a caller leaving.
    is_awaited: bool,
}

impl<T> JobSet<T> {
    /// An empty set.
    ///
    /// ```
    /// assert!(offlane::JobSet::<()>::new().is_empty());
    /// ```
    pub fn new() -> Self {
        Self { jobs: HashMap::new(), finished: Arc::default(), is_awaited: false }
    }

    /// Adds a job, however it was submitted.
    ///
    /// ```
    /// let mut set = offlane::JobSet::new();
    /// set.insert(offlane::default_pool().job().priority(1).submit(|| 42));
    /// ```
    pub fn insert(&mut self, mut handle: JoinHandle<T>) -> AbortHandle {
        handle.set_awaited(false);
        let abort_handle = handle.abort_handle();
        let waker = self.notice(handle.id());
        let needs_a_look = handle.poll_finished(&waker).is_ready() || handle.is_unjudged();
        self.jobs.insert(handle.id(), handle);
        if needs_a_look {
            waker.wake();
        }
        abort_handle
    }

    /// Adds a job on the [default pool](crate::default_pool()).
    ///
    /// ```
    /// let mut set = offlane::JobSet::new();
    /// set.spawn_blocking(|| 42);
    /// ```
    #[track_caller]
    pub fn spawn_blocking<F>(&mut self, job: F) -> AbortHandle
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.insert(spawn_blocking(job))
    }

    /// How many jobs have not been joined.
    ///
    /// ```
    /// assert_eq!(offlane::JobSet::from_iter([offlane::spawn_blocking(|| ())]).len(), 1);
    /// ```
    pub fn len(&self) -> usize {
        self.jobs.len()
    }

    /// Whether every job has been joined.
    ///
    /// ```
    /// assert!(!offlane::JobSet::from_iter([offlane::spawn_blocking(|| ())]).is_empty());
    /// ```
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// The next result, or `None` if the set is empty. It is cancel-safe.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let mut set = offlane::JobSet::from_iter([offlane::spawn_blocking(|| 42)]);
    /// assert_eq!(set.join_next().await.unwrap().unwrap(), 42);
    /// assert!(set.join_next().await.is_none());
    /// # }
    /// ```
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| self.poll_join_next(cx)).await
    }

    /// Like [`join_next`](Self::join_next), with the job's id. An error has [its own](JoinError::id).
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let mut set = offlane::JobSet::new();
    /// let id = set.spawn_blocking(|| 42).id();
    /// assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), (id, 42));
    /// # }
    /// ```
    pub async fn join_next_with_id(&mut self) -> Option<Result<(JobId, T), JoinError>> {
        poll_fn(|cx| self.poll_join_next_with_id(cx)).await
    }

    /// [`join_next`](Self::join_next) for a future that is written by hand. Only the latest waker
    /// is woken.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let mut set = offlane::JobSet::from_iter([offlane::spawn_blocking(|| 42)]);
    /// assert_eq!(std::future::poll_fn(|cx| set.poll_join_next(cx)).await.unwrap().unwrap(), 42);
    /// # }
    /// ```
    pub fn poll_join_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, JoinError>>> {
        self.poll_finished(cx).map(|handle| Some(handle?.take()))
    }

    /// Like [`poll_join_next`](Self::poll_join_next), with the job's id.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let mut set = offlane::JobSet::new();
    /// let id = set.spawn_blocking(|| 42).id();
    /// let next = std::future::poll_fn(|cx| set.poll_join_next_with_id(cx)).await;
    /// assert_eq!(next.unwrap().unwrap(), (id, 42));
    /// # }
    /// ```
    pub fn poll_join_next_with_id(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<(JobId, T), JoinError>>> {
        self.poll_finished(cx).map(|handle| handle.map(take_with_id))
    }

    /// Every value, in the order of completion.
    ///
    /// # Errors
    ///
    /// The first error, at which the other jobs are aborted. tokio's method panics there, but a
    /// rejection is no reason to.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// let set: offlane::JobSet<u32> = (1..=3).map(|n| offlane::spawn_blocking(move || n)).collect();
    /// assert_eq!(set.join_all().await?.iter().sum::<u32>(), 6);
    /// # Ok(()) }
    /// ```
    pub async fn join_all(mut self) -> Result<Vec<T>, JoinError> {
        let mut values = Vec::with_capacity(self.len());
        while let Some(result) = self.join_next().await {
            values.push(result?);
        }
        Ok(values)
    }

    /// The next result if one is ready.
    ///
    /// ```
    /// let mut set = offlane::JobSet::new();
    /// set.insert(offlane::default_pool().job().delay(std::time::Duration::MAX).submit(|| ()));
    /// assert!(set.try_join_next().is_none());
    /// ```
    pub fn try_join_next(&mut self) -> Option<Result<T, JoinError>> {
        Some(self.pop_finished()?.take())
    }

    /// Like [`try_join_next`](Self::try_join_next), with the job's id.
    ///
    /// ```
    /// assert!(offlane::JobSet::<()>::new().try_join_next_with_id().is_none());
    /// ```
    pub fn try_join_next_with_id(&mut self) -> Option<Result<(JobId, T), JoinError>> {
        self.pop_finished().map(take_with_id)
    }

    /// Aborts every job, and waits for those that are running. Their results are dropped.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let mut set = offlane::JobSet::new();
    /// set.spawn_blocking(|| offlane::CancellationToken::current().sleep(std::time::Duration::MAX));
    /// set.shutdown().await;
    /// assert!(set.is_empty());
    /// # }
    /// ```
    pub async fn shutdown(&mut self) {
        self.abort_all();
        // Dropped unread, so that a panic reaches `on_unawaited_panic`.
        while poll_fn(|cx| self.poll_finished(cx)).await.is_some() {}
    }

    /// Aborts every job. They stay in the set, to be joined.
    ///
    /// ```
    /// let mut set = offlane::JobSet::new();
    /// set.insert(offlane::default_pool().job().delay(std::time::Duration::MAX).submit(|| ()));
    /// set.abort_all();
    /// assert!(set.try_join_next().unwrap().unwrap_err().is_cancelled());
    /// ```
    pub fn abort_all(&mut self) {
        // Jobs that have not started go first, or the running ones would free threads for them.
        let running: Vec<&JoinHandle<T>> =
            self.jobs.values().filter(|handle| !handle.abort_unstarted()).collect();
        running.into_iter().for_each(JoinHandle::abort);
    }

    /// Empties the set and lets its jobs run on.
    ///
    /// ```
    /// let mut set = offlane::JobSet::from_iter([offlane::spawn_blocking(|| ())]);
    /// set.detach_all();
    /// assert!(set.is_empty());
    /// ```
    pub fn detach_all(&mut self) {
        self.jobs.clear();
        (self.finished, self.is_awaited) = (Arc::default(), false);
    }

    pub(super) fn pop_finished(&mut self) -> Option<JoinHandle<T>> {
        // An overload gives notice of unfinished jobs too, so that they can be refused here.
        let has_ended = |job: &JoinHandle<T>| {
            job.is_finished() || job.poll_or_refuse(&self.notice(job.id())).is_ready()
        };
        let mut ids = std::iter::from_fn(|| self.finished.lock().ids.pop_front());
        let id = ids.find(|id| self.jobs.get(id).is_some_and(has_ended))?;
        self.jobs.remove(&id)
    }

    fn notice(&self, id: JobId) -> Waker {
        Waker::from(Arc::new(Notice { id, finished: Arc::clone(&self.finished) }))
    }

    /// With `None`, `waker` is woken when the next job finishes.
    pub(super) fn pop_finished_or_register(&mut self, waker: &Waker) -> Option<JoinHandle<T>> {
        let next = self.pop_finished().or_else(|| {
            let waker = waker.clone();
            let replaced = self.finished.lock().waker.replace(waker);
            drop_contained(replaced);
            self.pop_finished()
        });
        self.is_awaited = next.is_none();
        if self.is_awaited {
            JoinHandle::note_all_awaited(self.jobs.values());
        }
        next
    }

    /// The handle of the next job to finish, with its result still in it.
    pub(super) fn poll_finished(&mut self, cx: &mut Context<'_>) -> Poll<Option<JoinHandle<T>>> {
        if self.is_empty() {
            return Poll::Ready(None);
        }
        with_budget(cx, |cx| {
            let next = self.pop_finished_or_register(cx.waker());
            if next.is_some() { Poll::Ready(next) } else { Poll::Pending }
        })
    }
}

fn take_with_id<T>(handle: JoinHandle<T>) -> Result<(JobId, T), JoinError> {
    handle.take().map(|value| (handle.id(), value))
}

impl<T> Stream for JobSet<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.poll_join_next(cx)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len(), Some(self.len()))
    }
}

impl<T> Default for JobSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<JoinHandle<T>> for JobSet<T> {
    fn extend<I: IntoIterator<Item = JoinHandle<T>>>(&mut self, handles: I) {
        for handle in handles {
            self.insert(handle);
        }
    }
}

impl<T> FromIterator<JoinHandle<T>> for JobSet<T> {
    fn from_iter<I: IntoIterator<Item = JoinHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

impl<T> Drop for JobSet<T> {
    fn drop(&mut self) {
        if self.is_awaited {
            self.jobs.values().for_each(JoinHandle::give_up);
        }
        self.abort_all();
        let waker = self.finished.lock().waker.take();
        drop_contained(waker);
    }
}

impl<T> fmt::Debug for JobSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobSet").field("len", &self.len()).finish()
    }
}
