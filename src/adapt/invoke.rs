//! The JDK's `invokeAll` and `invokeAny`.

use std::collections::HashMap;
use std::error::Error;
use std::future::poll_fn;
use std::iter::Enumerate;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, vec};

use super::JobSet;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::base::clock::{Tick, ticks};
use crate::model::{Cause, JobId, JoinError};
use crate::runtime::{Reserve, Watch};
use crate::sched::Until;
use crate::task::JoinHandle;

/// Jobs that are submitted as slots come free, under one time limit. Dropping it aborts them.
struct Invocation<F, T> {
    pool: ThreadPoolExecutor,
    unsubmitted: Enumerate<vec::IntoIter<F>>,
    /// Dropped before `submitted`, so that the slots which that frees pass on.
    reserve: Reserve,
    submitted: JobSet<T>,
    positions: HashMap<JobId, usize>,
    limit: Tick,
    deadline: Tick,
    alarm: Watch,
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Invocation<F, T> {
    #[track_caller]
    fn new(job: JobBuilder<'_>, jobs: impl IntoIterator<Item = F>, limit: Duration) -> Self {
        let deadline = job.pool.pool().clock().after(limit);
        Self {
            pool: job.pool.clone(),
            unsubmitted: Vec::from_iter(jobs).into_iter().enumerate(),
            reserve: job.clone().reserve(),
            submitted: JobSet::new(),
            positions: HashMap::new(),
            limit: ticks(limit),
            deadline,
            alarm: Watch::new(job.pool.pool(), Until::Terminated, deadline),
        }
    }

    fn unfinished(&self) -> usize {
        self.unsubmitted.len() + self.submitted.len()
    }

    /// The next job to finish and its position, or `None` when all have or the time is up.
    async fn next(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        let handle = poll_fn(|cx| self.poll_next(cx)).await?;
        Some((self.positions.remove(&handle.id())?, handle.take()))
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<JoinHandle<T>>> {
        loop {
            if let Poll::Ready(Some(handle)) = self.submitted.poll_finished(cx) {
                return Poll::Ready(Some(handle));
            }
            if self.unfinished() == 0 {
                return Poll::Ready(None);
            }
            if self.is_overdue() || self.submit_one(cx).is_pending() {
                ready!(self.alarm.poll(cx.waker()));
                return Poll::Ready(self.submitted.pop_finished());
            }
        }
    }

    fn is_overdue(&self) -> bool {
        self.pool.pool().clock().now() >= self.deadline
    }

    fn submit_one(&mut self, cx: &Context<'_>) -> Poll<()> {
        if self.unsubmitted.len() == 0 {
            return Poll::Pending;
        }
        let permit = ready!(self.reserve.poll_permit(cx.waker()));
        let (position, job) = self.unsubmitted.next().expect("checked above");
        let handle = self.reserve.package(job);
        permit.spend(&handle);
        self.positions.insert(self.submitted.insert(handle).id(), position);
        Poll::Ready(())
    }

    /// The error of a job that `next` never gave.
    fn unfinished_error(&self, id: Option<JobId>) -> JoinError {
        let cause = if !self.is_overdue() && self.pool.is_terminated() {
            Cause::ShutDown
        } else {
            Cause::TimeLimit(self.limit)
        };
        JoinError::new(id.unwrap_or_else(JobId::next), &self.pool.pool().common.name, cause)
    }

    async fn all(mut self) -> Vec<Result<T, JoinError>> {
        let mut results: Vec<_> = std::iter::repeat_with(|| None).take(self.unfinished()).collect();
        while let Some((position, result)) = self.next().await {
            results[position] = Some(result);
        }
        for (&id, &position) in &self.positions {
            results[position] = Some(Err(self.unfinished_error(Some(id))));
        }
        results
            .into_iter()
            .map(|result| result.unwrap_or_else(|| Err(self.unfinished_error(None))))
            .collect()
    }
}

impl<F, T, E> Invocation<F, Result<T, E>>
where
    F: FnOnce() -> Result<T, E> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    async fn any(mut self) -> Result<T, InvokeAnyError<E>> {
        let mut failure = InvokeAnyError::NoJobs;
        while let Some((_, result)) = self.next().await {
            failure = match result {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error)) => InvokeAnyError::Failed(error),
                Err(error) => InvokeAnyError::Join(error),
            };
        }
        Err(if self.unfinished() == 0 {
            failure
        } else {
            InvokeAnyError::Join(self.unfinished_error(None))
        })
    }
}

impl ThreadPoolExecutor {
    /// Runs all `jobs` and gives each one's own result, in their order.
    ///
    /// Jobs wait for slots as in [`reserve`](Self::reserve), so there may be more than the queue
    /// holds. `limit` after this call, those that have not finished are aborted and give `Expired`;
    /// `Duration::MAX` means no limit. Dropping the future aborts them too.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let jobs = (1..=3).map(|n| move || n * 10);
    /// let results = offlane::default_pool().invoke_all(jobs, std::time::Duration::from_secs(60)).await;
    /// assert_eq!(results.into_iter().flatten().collect::<Vec<u32>>(), [10, 20, 30]);
    /// # }
    /// ```
    #[track_caller]
    pub fn invoke_all<I, F, T>(
        &self,
        jobs: I,
        limit: Duration,
    ) -> impl Future<Output = Vec<Result<T, JoinError>>> + Send + use<I, F, T>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.job().invoke_all(jobs, limit)
    }

    /// Runs `jobs` as [`invoke_all`](Self::invoke_all) does until one returns `Ok`, and aborts the rest.
    ///
    /// # Errors
    ///
    /// The last failure if all fail, `Expired` at the time limit, or `NoJobs`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let attempts = ["x", "42", "y"].map(|text| move || text.parse::<u32>());
    /// assert_eq!(offlane::default_pool().invoke_any(attempts, std::time::Duration::from_secs(60)).await?, 42);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn invoke_any<I, F, T, E>(
        &self,
        jobs: I,
        limit: Duration,
    ) -> impl Future<Output = Result<T, InvokeAnyError<E>>> + Send + use<I, F, T, E>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        self.job().invoke_any(jobs, limit)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::invoke_all`] with these options for each job.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let results = offlane::default_pool().job().label("probe").invoke_all([|| 1], std::time::Duration::MAX).await;
    /// assert_eq!(results.len(), 1);
    /// # }
    /// ```
    #[track_caller]
    pub fn invoke_all<I, F, T>(
        self,
        jobs: I,
        limit: Duration,
    ) -> impl Future<Output = Vec<Result<T, JoinError>>> + Send + use<I, F, T>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        Invocation::new(self, jobs, limit).all()
    }

    /// [`ThreadPoolExecutor::invoke_any`] with these options for each job.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// let probe = offlane::default_pool().job().label("probe");
    /// assert!(probe.invoke_any([std::env::current_dir], std::time::Duration::MAX).await.is_ok());
    /// # }
    /// ```
    #[track_caller]
    pub fn invoke_any<I, F, T, E>(
        self,
        jobs: I,
        limit: Duration,
    ) -> impl Future<Output = Result<T, InvokeAnyError<E>>> + Send + use<I, F, T, E>
    where
        I: IntoIterator<Item = F>,
        F: FnOnce() -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        Invocation::new(self, jobs, limit).any()
    }
}

/// Why [`invoke_any`](ThreadPoolExecutor::invoke_any) has no value.
///
/// ```
/// # #[tokio::main] async fn main() {
/// let outcome = offlane::default_pool().invoke_any([|| Err::<(), _>("down")], std::time::Duration::MAX).await;
/// assert!(matches!(outcome, Err(offlane::InvokeAnyError::Failed("down"))));
/// # }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum InvokeAnyError<E> {
    /// It was given no jobs.
    NoJobs,
    /// No job succeeded, and the last to end returned this.
    Failed(E),
    /// The time ran out, or no job succeeded and the last to end gave no result.
    Join(JoinError),
}

impl<E: fmt::Display> fmt::Display for InvokeAnyError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoJobs => f.write_str("invoke_any was given no jobs"),
            Self::Failed(error) => write!(f, "no job succeeded: {error}"),
            Self::Join(error) => write!(f, "no job succeeded: {error}"),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> Error for InvokeAnyError<E> {}
