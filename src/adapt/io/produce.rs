//! A closure that pushes items, as a stream.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use futures_core::{FusedStream, Stream};

use super::channel::{Channel, Receiver, Unsent};
use super::jobs::Jobs;
use super::lock::lock;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::JoinError;
use crate::task::CancellationToken;

/// The consumer may hold as many again, which it has taken out and not yet yielded.
const CAPACITY: usize = 128;

type Source<T> = Box<dyn FnOnce(&mut Producer<T>) + Send>;

/// The stream from [`produce`](ThreadPoolExecutor::produce).
///
/// It ends when the closure returns. A panic or a shutdown gives one error, after the items that
/// came before it. Waiting for an item is cancel-safe.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// use futures::TryStreamExt;
///
/// let mut greetings = offlane::default_pool().produce(|out| _ = out.send("hello"));
/// assert_eq!(greetings.try_next().await?, Some("hello"));
/// assert_eq!(greetings.try_next().await?, None);
/// # Ok(()) }
/// ```
#[must_use = "streams do nothing unless polled"]
pub struct Produce<T> {
    receiver: Receiver<T>,
    /// The mutex only makes the stream `Sync`.
    unstarted: Mutex<Option<Source<T>>>,
    jobs: Jobs,
}

/// Where the closure of [`produce`](ThreadPoolExecutor::produce) puts its items.
///
/// ```
/// fn countdown(out: &mut offlane::Producer<u8>) {
///     let _ = (1..=3).rev().try_for_each(|number| out.send(number));
/// }
/// let numbers = offlane::default_pool().produce(countdown);
/// assert_eq!(futures::executor::block_on_stream(numbers).count(), 3);
/// ```
pub struct Producer<T> {
    channel: Arc<Channel<T>>,
    token: CancellationToken,
}

impl ThreadPoolExecutor {
    /// Runs `source` as one job, and yields the items that it sends.
    ///
    /// This is for cursors that borrow, such as a database's rows. The job starts at the first poll,
    /// waits for room, and keeps its thread until it returns, also while the consumer is behind.
    /// So prefer [`iter`](Self::iter) where there is an iterator that can be moved.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// use futures::TryStreamExt;
    ///
    /// let text = String::from("borrowed from the job's own stack");
    /// let words = offlane::default_pool().produce(move |out| {
    ///     for word in text.split(' ') {
    ///         if out.send(word.len()).is_err() {
    ///             break;
    ///         }
    ///     }
    /// });
    /// assert_eq!(words.try_collect::<Vec<_>>().await?, [8, 4, 3, 5, 3, 5]);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn produce<F, T>(&self, source: F) -> Produce<T>
    where
        F: FnOnce(&mut Producer<T>) + Send + 'static,
        T: Send + 'static,
    {
        self.job().produce(source)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::produce`] with these options. A delay counts from this call. At the
    /// deadline [`send`](Producer::send) fails, and the stream ends with an error.
    ///
    /// ```
    /// let rows = offlane::default_pool().job().key("tenant 7").produce(|out| _ = out.send("row"));
    /// assert_eq!(futures::executor::block_on_stream(rows).count(), 1);
    /// ```
    #[track_caller]
    pub fn produce<F, T>(self, source: F) -> Produce<T>
    where
        F: FnOnce(&mut Producer<T>) + Send + 'static,
        T: Send + 'static,
    {
        let unstarted = Mutex::new(Some(Box::new(source) as Source<T>));
        Produce { receiver: Receiver::new(), unstarted, jobs: Jobs::new(self) }
    }
}

impl<T> Producer<T> {
    /// Hands `item` to the stream. Blocks while the consumer is behind, which is by 256 items at most.
    ///
    /// # Errors
    ///
    /// Gives `item` back once the stream has been dropped, the job's deadline has passed, or the pool
    /// has stopped with [`shutdown_now`](ThreadPoolExecutor::shutdown_now). The closure should return.
    /// Each also sets the job's [`CancellationToken`], which a long search between items can look at.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use futures::StreamExt;
    ///
    /// let endless = offlane::default_pool().produce(|out| while out.send("tick").is_ok() {});
    /// assert_eq!(endless.take(1000).count().await, 1000);
    /// # }
    /// ```
    pub fn send(&mut self, mut item: T) -> Result<(), T> {
        while !self.token.is_cancelled() {
            match self.channel.send(item, CAPACITY) {
                Ok(()) => return Ok(()),
                Err(Unsent::Closed(item)) => return Err(item),
                Err(Unsent::Full(unsent)) => item = unsent,
            }
            self.channel.wait_until_empty(&self.token);
        }
        Err(item)
    }
}

impl<T: Send + 'static> Stream for Produce<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { receiver, unstarted, jobs } = self.get_mut();
        receiver.poll_next(cx, |channel| {
            let source = lock(unstarted).take();
            jobs.submit(move || {
                // A closure that `shutdown_now` or a deadline cut short is followed by a job without
                // one. The pool refuses that, which gives the stream its error.
                let Some(source) = source else { return true };
                let mut producer = Producer { channel, token: CancellationToken::current() };
                source(&mut producer);
                !producer.token.is_cancelled()
            })
        })
    }
}

impl<T: Send + 'static> FusedStream for Produce<T> {
    fn is_terminated(&self) -> bool {
        self.receiver.has_ended()
    }
}

impl<T> Unpin for Produce<T> {}

impl<T> fmt::Debug for Produce<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Produce").field("pool", &self.jobs.pool().name()).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Producer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}
