//! A blocking iterator as a stream.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures_core::{FusedStream, Stream};

use super::channel::{Channel, Receiver};
use super::inner::Inner;
use super::jobs::Jobs;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::JoinError;
use crate::task::CancellationToken;

/// The most items that one job takes, and so the most that wait for the consumer.
const MAX_CHUNK: usize = 512;

/// A job that has run this long takes no more items, so that other jobs get their turn.
const TIME_SLICE: Duration = Duration::from_micros(500);

/// The stream from [`iter`](ThreadPoolExecutor::iter).
///
/// A panic or a shutdown gives one error, after the items that came before it, and ends the stream.
/// Waiting for an item is cancel-safe. Dropping the stream drops the iterator on the pool.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// use futures::StreamExt;
///
/// let mut numbers = offlane::default_pool().iter(1..=3);
/// while let Some(number) = numbers.next().await {
///     println!("{}", number?);
/// }
/// # Ok(()) }
/// ```
#[must_use = "streams do nothing unless polled"]
pub struct Iter<I: Iterator + Send + 'static> {
    receiver: Receiver<I::Item>,
    inner: Arc<Inner<I>>,
}

impl ThreadPoolExecutor {
    /// Runs a blocking iterator on the pool, and yields its items.
    ///
    /// Each item is handed over as soon as it is there. A job starts when the consumer has run out,
    /// takes up to 512 items if they come fast, and gives its thread back. It waits for room, and
    /// is never refused for lack of it. A `next` that blocks keeps its thread, and may be one that the
    /// consumer has not yet asked for.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use std::io::BufRead;
    /// use futures::StreamExt;
    ///
    /// let mut lines = offlane::default_pool().iter("one\ntwo".as_bytes().lines());
    /// assert_eq!(lines.next().await.unwrap()??, "one");
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn iter<I>(&self, items: I) -> Iter<I::IntoIter>
    where
        I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>,
    {
        self.job().iter(items)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::iter`], whose jobs all have these options. A delay counts once, from
    /// this call. A job that misses the deadline or `max_queue_wait` ends the stream with an error.
    ///
    /// ```
    /// let numbers = offlane::default_pool().job().key("tenant 7").label("scan").iter(1..=3);
    /// assert_eq!(futures::executor::block_on_stream(numbers).count(), 3);
    /// ```
    #[track_caller]
    pub fn iter<I>(self, items: I) -> Iter<I::IntoIter>
    where
        I: IntoIterator<IntoIter: Send + 'static, Item: Send + 'static>,
    {
        Iter { receiver: Receiver::new(), inner: Inner::new(Jobs::new(self), items.into_iter()) }
    }
}

impl<I: Iterator<Item: Send> + Send + 'static> Iter<I> {
    /// Waits for a `next` that is under way. Returns the iterator, and the items that were taken
    /// from it and not yielded, or `None` if it has panicked. This works after a shutdown too.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use futures::StreamExt;
    ///
    /// let mut numbers = offlane::default_pool().iter(1..=4);
    /// numbers.next().await;
    /// let (rest, taken) = numbers.into_inner().await.unwrap();
    /// assert!(taken.into_iter().chain(rest).eq(2..=4));
    /// # }
    /// ```
    pub async fn into_inner(mut self) -> Option<(I, Vec<I::Item>)> {
        let taken = self.receiver.stop().await;
        Some((self.inner.take()?, taken))
    }
}

/// Returns whether the iterator has ended.
fn send_chunk<I: Iterator>(items: &mut I, channel: &Channel<I::Item>) -> bool {
    let (token, began) = (CancellationToken::current(), Instant::now());
    for _ in 0..MAX_CHUNK {
        // An iterator that heeds the token ends early. The next job then reports the shutdown.
        let Some(item) = items.next() else { return !token.is_cancelled() };
        let sent = channel.send(item, usize::MAX).is_ok();
        if !sent || token.is_cancelled() || began.elapsed() >= TIME_SLICE {
            break;
        }
    }
    false
}

impl<I: Iterator<Item: Send> + Send + 'static> Stream for Iter<I> {
    type Item = Result<I::Item, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { receiver, inner } = self.get_mut();
        receiver.poll_next(cx, |channel| {
            let in_job = Arc::clone(inner);
            inner.jobs().read(move || {
                in_job.with(|items| send_chunk(items, &channel)).expect("a panic ends the stream")
            })
        })
    }
}

impl<I: Iterator<Item: Send> + Send + 'static> FusedStream for Iter<I> {
    fn is_terminated(&self) -> bool {
        self.receiver.has_ended()
    }
}

impl<I: Iterator + Send + 'static> Unpin for Iter<I> {}

impl<I: Iterator + Send + 'static> fmt::Debug for Iter<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Iter")
            .field("pool", &self.inner.jobs().pool().name())
            .finish_non_exhaustive()
    }
}
