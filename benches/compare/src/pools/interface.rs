//! What every contender offers, with static dispatch and no boxing.

/// The pool had no room for the job, or shed it. Any other failure is a panic.
#[derive(Debug)]
pub struct Rejected;

pub trait Job<T>: FnOnce() -> T + Send + 'static {}
impl<T, F: FnOnce() -> T + Send + 'static> Job<T> for F {}

pub trait Answer<T>: Future<Output = Result<T, Rejected>> + Send + 'static {}
impl<T, F: Future<Output = Result<T, Rejected>> + Send + 'static> Answer<T> for F {}

pub trait Pool: Sync + 'static {
    /// Hands the job over, then gives the future of its answer. Only a waiting semaphore is ever
    /// pending in the first step; without that step it would run a burst one job at a time.
    fn submit<T: Send + 'static>(
        &'static self,
        job: impl Job<T>,
    ) -> impl Future<Output = impl Answer<T>> + Send;
}
