//! A stream as a future that works ahead of its consumer.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::ahead::{Ahead, MAX_AHEAD};
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::base::clock::{Clock, Tick};
use crate::model::JoinError;
use crate::task::{AbortOnDrop, with_budget};

/// A poll that has run this long makes no more items, so that other jobs get their turn.
const TIME_SLICE: Tick = 100_000;

/// The stream from [`stream`](ThreadPoolExecutor::stream).
///
/// A refusal, a panic, a deadline, `shutdown_now` or the end of its runtime gives one error, after
/// the items that came before it, and ends the stream. Waiting for an item is cancel-safe. Dropping
/// this aborts the work.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// use futures::StreamExt;
///
/// let mut numbers = offlane::default_pool().stream(futures::stream::iter(1..=3));
/// while let Some(number) = numbers.next().await {
///     println!("{}", number?);
/// }
/// # Ok(()) }
/// ```
#[must_use = "dropping it stops the stream"]
pub struct PoolStream<T> {
    stage: Stage,
    ahead: Arc<Ahead<T>>,
}

enum Stage {
    Working(AbortOnDrop<()>),
    /// The error is held back while the last items are handed out.
    Finished(Option<JoinError>),
    Ended,
}

impl ThreadPoolExecutor {
    /// Polls `stream` on the pool, and yields its items in order. It is one
    /// [future](Self::spawn), which starts at once.
    ///
    /// It works at most 8 items ahead, and then holds no thread until the consumer has taken 4. It
    /// gives its thread up after 8 items in a row, or after the item that ends 100 µs of work.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use futures::{StreamExt, TryStreamExt, stream};
    ///
    /// let pool = offlane::Builder::cpu_bound().build()?;
    /// let factorials = pool.stream(stream::iter(3..=5_u64).map(|n| (1..=n).product::<u64>()));
    /// assert_eq!(factorials.try_collect::<Vec<_>>().await?, [6, 24, 120]);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn stream<S>(&self, stream: S) -> PoolStream<S::Item>
    where
        S: Stream<Item: Send + 'static> + Send + 'static,
    {
        PoolStream::new(self.job(), Box::pin(stream))
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::stream`] with these options, which apply as for [`spawn`](Self::spawn).
    ///
    /// ```
    /// let rows = offlane::default_pool().job().key("tenant 7").stream(futures::stream::iter(1..=3));
    /// assert_eq!(futures::executor::block_on_stream(rows).count(), 3);
    /// ```
    #[track_caller]
    pub fn stream<S>(self, stream: S) -> PoolStream<S::Item>
    where
        S: Stream<Item: Send + 'static> + Send + 'static,
    {
        PoolStream::new(self, Box::pin(stream))
    }
}

impl<T: Send + 'static> PoolStream<T> {
    #[track_caller]
    fn new(job: JobBuilder<'_>, mut stream: Pin<Box<dyn Stream<Item = T> + Send>>) -> Self {
        let (ahead, clock) = (Arc::new(Ahead::new()), job.pool.pool().clock().clone());
        let made = Arc::clone(&ahead);
        let work = std::future::poll_fn(move |cx| work_ahead(stream.as_mut(), &made, &clock, cx));
        Self { stage: Stage::Working(job.spawn_boxed(Box::pin(work), true).abort_on_drop()), ahead }
    }
}

/// One turn on a thread. It is ready when the stream has ended.
fn work_ahead<T>(
    mut stream: Pin<&mut (dyn Stream<Item = T> + Send)>,
    ahead: &Ahead<T>,
    clock: &Clock,
    cx: &mut Context<'_>,
) -> Poll<()> {
    let (until, mut made) = (clock.now().saturating_add(TIME_SLICE), 0);
    while ahead.has_room(cx.waker()) {
        if made == MAX_AHEAD || (made > 0 && clock.now() >= until) {
            cx.waker().wake_by_ref();
            break;
        }
        let Some(item) = ready!(stream.as_mut().poll_next(cx)) else { return Poll::Ready(()) };
        ahead.push(item);
        made += 1;
    }
    Poll::Pending
}

impl<T> Stream for PoolStream<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { stage, ahead } = self.get_mut();
        loop {
            // Work that stays ahead of its consumer must not keep the task from yielding.
            let mut is_empty = false;
            let item = with_budget(cx, |cx| {
                let item = ahead.pop(cx.waker());
                is_empty = item.is_none();
                item.map_or(Poll::Pending, Poll::Ready)
            });
            if !is_empty {
                if let Stage::Working(job) = stage {
                    job.note_answered();
                }
                return item.map(|item| Some(Ok(item)));
            }
            match stage {
                Stage::Working(job) => {
                    *stage = Stage::Finished(ready!(Pin::new(job).poll(cx)).err())
                }
                Stage::Finished(error) => {
                    let error = error.take();
                    *stage = Stage::Ended;
                    return Poll::Ready(error.map(Err));
                }
                Stage::Ended => return Poll::Ready(None),
            }
        }
    }
}

impl<T> FusedStream for PoolStream<T> {
    fn is_terminated(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }
}

impl<T> fmt::Debug for PoolStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolStream").field("is_terminated", &self.is_terminated()).finish()
    }
}
