//! The JDK's `invokeAll` and `invokeAny`.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::invocation::Invocation;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::JoinError;

async fn all<F, T>(mut jobs: Invocation<F, T>) -> Vec<Result<T, JoinError>>
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    let mut results: Vec<_> = std::iter::repeat_with(|| None).take(jobs.unfinished()).collect();
    while let Some((position, result)) = jobs.next().await {
        results[position] = Some(result);
    }
    let (ids, error) = (jobs.unfinished_ids(), jobs.unfinished_error());
    let or_error = |(position, result): (usize, Option<_>)| {
        result.unwrap_or_else(|| Err(error(ids.get(&position).copied())))
    };
    results.into_iter().enumerate().map(or_error).collect()
}

async fn any<F, T, E>(mut jobs: Invocation<F, Result<T, E>>) -> Result<T, InvokeAnyError<E>>
where
    F: FnOnce() -> Result<T, E> + Send + 'static,
    T: Send + 'static,
    E: Send + 'static,
{
    let mut failure = InvokeAnyError::NoJobs;
    while let Some((_, result)) = jobs.next().await {
        failure = match result {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => InvokeAnyError::Failed(error),
            Err(error) => InvokeAnyError::Join(error),
        };
    }
    let unfinished = || InvokeAnyError::Join(jobs.unfinished_error()(None));
    Err(if jobs.unfinished() == 0 { failure } else { unfinished() })
}

impl ThreadPoolExecutor {
    /// Runs all `jobs` and gives each one's own result, in their order.
    ///
    /// Jobs [wait for room](JobBuilder::wait_for_room), so there may be more than the queue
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
        all(Invocation::new(self, jobs, limit, None))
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
        any(Invocation::new(self, jobs, limit, Some(Result::is_ok)))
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
