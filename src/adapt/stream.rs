//! Mapping a stream through a pool.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use pin_project_lite::pin_project;

use super::JobSet;
use super::feeder::Feeder;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::JoinError;
use crate::task::JoinHandle;

/// Enough finished results can wait behind a slow item for the other threads to stay busy.
const IN_FLIGHT_PER_THREAD: usize = 4;
const MAX_DEFAULT_IN_FLIGHT: usize = 4096;

/// However high `max_in_flight` is, a poll ends after this many submissions.
const MAX_ITEMS_PER_POLL: usize = MAX_DEFAULT_IN_FLIGHT;

/// The jobs whose results have not been yielded.
struct InFlight<R> {
    ordered: VecDeque<JoinHandle<R>>,
    /// The last poll of `ordered` found no result. Dropping it then counts as a caller leaving.
    is_awaited: bool,
    unordered: JobSet<R>,
}

impl<R> InFlight<R> {
    fn len(&self) -> usize {
        self.ordered.len() + self.unordered.len()
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<R, JoinError>>> {
        let Some(first) = self.ordered.front_mut() else {
            return Pin::new(&mut self.unordered).poll_next(cx);
        };
        self.is_awaited = true;
        let result = ready!(Pin::new(first).poll(cx));
        self.is_awaited = false;
        self.ordered.pop_front();
        Poll::Ready(Some(result))
    }
}

impl<R> Drop for InFlight<R> {
    fn drop(&mut self) {
        // Last first, or the running jobs would free threads for the queued ones.
        while let Some(mut job) = self.ordered.pop_back() {
            job.set_awaited(false);
            if self.is_awaited {
                job.give_up();
            }
            job.abort();
        }
    }
}

pin_project! {
    /// The stream of results from [`map_stream`](ThreadPoolExecutor::map_stream).
    ///
    /// Each item gives one result. A panic is that item's error, and the stream goes on; after
    /// shutdown each item gives `ShutDown`. Dropping the stream aborts its jobs.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// use futures::{StreamExt, stream};
    ///
    /// let mut squares = offlane::default_pool().map_stream(stream::iter(1..=3), |n| n * n);
    /// while let Some(square) = squares.next().await {
    ///     println!("{}", square?);
    /// }
    /// # Ok(()) }
    /// ```
    #[must_use = "streams do nothing unless polled"]
    pub struct MapStream<S: Stream, F, R> {
        #[pin]
        source: S,
        source_ended: bool,
        // Dropped before `in_flight`, or aborting those jobs would make room for the one in line.
        feeder: Feeder,
        in_flight: InFlight<R>,
        max_in_flight: usize,
        keep_order: bool,
        map: Arc<F>,
        // Keeps the pool open.
        pool: ThreadPoolExecutor,
    }
}

impl ThreadPoolExecutor {
    /// Runs `map` on each item of `source` as a job, and yields the results in the items' order.
    ///
    /// Items are taken only as fast as the pool and the consumer allow, so memory stays flat. Each
    /// [waits for room](JobBuilder::wait_for_room), and is never refused for lack of it.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use futures::{TryStreamExt, stream};
    ///
    /// let pool = offlane::Builder::cached(2).build()?;
    /// let lengths: Vec<usize> = pool.map_stream(stream::iter(["a", "bb", "ccc"]), str::len).try_collect().await?;
    /// assert_eq!(lengths, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn map_stream<S, F, R>(&self, source: S, map: F) -> MapStream<S, F, R>
    where
        S: Stream<Item: Send + 'static>,
        F: Fn(S::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        self.job().map_stream(source, map)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::map_stream`] with these options for each item's job.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use futures::{StreamExt, stream};
    ///
    /// let backfill = offlane::default_pool().job().priority(-1).map_stream(stream::iter(0..10), |n| n + 1);
    /// assert_eq!(backfill.count().await, 10);
    /// # }
    /// ```
    #[track_caller]
    pub fn map_stream<S, F, R>(self, source: S, map: F) -> MapStream<S, F, R>
    where
        S: Stream<Item: Send + 'static>,
        F: Fn(S::Item) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        let threads = self.pool.pool().read(|state, id| state.thread_limit(id));
        MapStream {
            source,
            source_ended: false,
            in_flight: InFlight {
                ordered: VecDeque::new(),
                is_awaited: false,
                unordered: JobSet::new(),
            },
            max_in_flight: threads.saturating_mul(IN_FLIGHT_PER_THREAD).min(MAX_DEFAULT_IN_FLIGHT),
            keep_order: true,
            map: Arc::new(map),
            pool: self.pool.clone(),
            feeder: Feeder::new(self.past_waiter_limit()),
        }
    }
}

impl<S: Stream, F, R> MapStream<S, F, R> {
    /// Yields results as they finish, so that one slow item holds up no others.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// use futures::{TryStreamExt, stream};
    ///
    /// let squares = offlane::default_pool().map_stream(stream::iter(1..=3), |n| n * n).unordered();
    /// assert_eq!(squares.try_collect::<Vec<u32>>().await?.iter().sum::<u32>(), 14);
    /// # Ok(()) }
    /// ```
    pub fn unordered(mut self) -> Self {
        self.keep_order = false;
        self
    }

    /// The most items that are submitted and not yet yielded. Default: four times the pool's
    /// `max_threads`, up to 4,096.
    ///
    /// # Panics
    ///
    /// If `items` is 0.
    ///
    /// ```
    /// # #[tokio::main] async fn main() {
    /// use futures::{StreamExt, stream};
    ///
    /// let frames = offlane::default_pool().map_stream(stream::iter(0..4), |_| vec![0_u8; 1 << 20]);
    /// assert_eq!(frames.max_in_flight(2).count().await, 4);
    /// # }
    /// ```
    #[track_caller]
    pub fn max_in_flight(mut self, items: usize) -> Self {
        assert!(items > 0, "max_in_flight is 0, so no item could run; set it to 1 or more");
        self.max_in_flight = items;
        self
    }
}

impl<S, F, R> MapStream<S, F, R>
where
    S: Stream<Item: Send + 'static>,
    F: Fn(S::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    /// Submits items until the source, the pool or the limit says stop.
    fn feed(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let most = this.in_flight.len().saturating_add(MAX_ITEMS_PER_POLL);
        while !*this.source_ended && this.in_flight.len() < *this.max_in_flight {
            if this.in_flight.len() == most {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            ready!(this.feeder.poll_ready(cx.waker()));
            let Some(item) = ready!(this.source.as_mut().poll_next(cx)) else {
                *this.source_ended = true;
                break;
            };
            let map = Arc::clone(this.map);
            let handle = this.feeder.submit(move || map(item));
            if *this.keep_order {
                this.in_flight.ordered.push_back(handle);
            } else {
                this.in_flight.unordered.insert(handle);
            }
        }
        Poll::Ready(())
    }
}

impl<S, F, R> Stream for MapStream<S, F, R>
where
    S: Stream<Item: Send + 'static>,
    F: Fn(S::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    type Item = Result<R, JoinError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let _ = self.as_mut().feed(cx);
        let this = self.project();
        match ready!(this.in_flight.poll_next(cx)) {
            Some(result) => Poll::Ready(Some(result)),
            None if *this.source_ended => Poll::Ready(None),
            None => Poll::Pending,
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let (least, most) = if self.source_ended { (0, Some(0)) } else { self.source.size_hint() };
        let taken = self.in_flight.len();
        (least.saturating_add(taken), most.and_then(|most| most.checked_add(taken)))
    }
}

impl<S, F, R> FusedStream for MapStream<S, F, R>
where
    S: Stream<Item: Send + 'static>,
    F: Fn(S::Item) -> R + Send + Sync + 'static,
    R: Send + 'static,
{
    fn is_terminated(&self) -> bool {
        self.source_ended && self.in_flight.len() == 0
    }
}

impl<S: Stream, F, R> fmt::Debug for MapStream<S, F, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MapStream")
            .field(
                "in_flight",
                &(self.in_flight.len() - usize::from(self.feeder.has_job_in_line())),
            )
            .finish_non_exhaustive()
    }
}
