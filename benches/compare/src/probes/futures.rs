//! Futures and streams on a pool, on the event loop itself, or on a second tokio runtime.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_lite::stream::{self, Boxed};
use futures_lite::{Stream, StreamExt};
use offlane::{Builder, ThreadPoolExecutor};
use serde::{Deserialize, Serialize};
use tokio::runtime::{self, Runtime};
use tokio::sync::mpsc;
use tokio::{task, time};

use super::event_loop::call_handler;
use crate::contender::Contender;
use crate::pools::{Setup, leak};
use crate::work::{self, Pace};
use crate::{drive, stats};

const FUTURES: usize = 64;
const BATCH: Duration = Duration::from_millis(1);
/// How far a pool's stream works ahead. The peers' channels hold as many.
const AHEAD: usize = 8;
const WARM_UP: Duration = Duration::from_millis(100);
const PING_LENGTH: Duration = Duration::from_millis(500);
const QUIET_LENGTH: Duration = Duration::from_secs(2);
const QUIET_GAP: Duration = Duration::from_millis(4);

/// Where the futures are polled.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Host {
    Offlane,
    SecondRuntime,
    SameRuntime,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Load {
    /// Gives [`Answers`](super::event_loop::Answers), whose jobs are batches.
    Query,
    /// Gives the round trips per second.
    Ping,
    /// Gives the p99 of the quiet key's waits, in batch lengths.
    Tenants,
}

#[derive(Serialize, Deserialize)]
pub struct Futures {
    pub load: Load,
    pub host: Host,
    pub pace: Pace,
}

#[derive(Clone, Copy)]
enum Executor {
    Pool(&'static ThreadPoolExecutor),
    Runtime(&'static Runtime),
}

impl Executor {
    fn spawn(self, future: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Pool(pool) => drop(pool.spawn(future)),
            Self::Runtime(runtime) => drop(runtime.spawn(future)),
        }
    }

    fn stream<T: Send + 'static>(
        self,
        key: &str,
        items: impl Stream<Item = T> + Send + 'static,
    ) -> Boxed<T> {
        if let Self::Pool(pool) = self {
            return pool
                .job()
                .key(key)
                .stream(items)
                .map(|it| it.expect("a stream failed"))
                .boxed();
        }
        let ((sender, mut receiver), mut items) = (mpsc::channel(AHEAD), items.boxed());
        self.spawn(async move {
            while let (Ok(room), Some(item)) = (sender.reserve().await, items.next().await) {
                room.send(item);
                // tokio's own budget would allow 128 batches in a row.
                task::yield_now().await;
            }
        });
        stream::poll_fn(move |cx| receiver.poll_recv(cx)).boxed()
    }
}

impl Futures {
    pub fn measure(self) -> Result<serde_json::Value> {
        let setup = Setup { io: true, ..Setup::new(Contender::Offlane) };
        let runtime = setup.runtime()?;
        let mut second = runtime::Builder::new_multi_thread();
        let executor = match self.host {
            Host::Offlane => Executor::Pool(leak(Builder::fixed(setup.threads).build()?)),
            Host::SecondRuntime => {
                Executor::Runtime(leak(second.worker_threads(setup.threads).build()?))
            }
            Host::SameRuntime => Executor::Runtime(runtime),
        };
        let steps = self.pace.steps(BATCH);
        Ok(match self.load {
            Load::Query => {
                let done = flood(runtime, executor, steps);
                serde_json::to_value(call_handler(runtime, self.pace, done)?)?
            }
            Load::Ping => ping(runtime, executor).into(),
            Load::Tenants => {
                flood(runtime, executor, steps);
                drive::in_task(runtime, quiet_waits(executor, steps))?.into()
            }
        })
    }
}

/// Starts endless streams of batches, each read by a task on `runtime`, and counts what they read.
fn flood(runtime: &Runtime, executor: Executor, steps: u64) -> &'static AtomicU64 {
    let done = leak(AtomicU64::new(0));
    for _ in 0..FUTURES {
        runtime.spawn(async move {
            let batches =
                executor.stream("flooding", stream::repeat_with(move || work::compute(steps)));
            batches.for_each(|()| _ = done.fetch_add(1, Relaxed)).await;
        });
    }
    done
}

/// Feeds one stream a batch at a time, and measures how long each waits to be started.
async fn quiet_waits(executor: Executor, steps: u64) -> Result<f64> {
    let (sender, mut inputs) = mpsc::channel::<Instant>(1);
    let batches = stream::poll_fn(move |cx| inputs.poll_recv(cx)).map(move |sent| {
        let wait = sent.elapsed();
        work::compute(steps);
        wait.div_duration_f64(BATCH)
    });
    let (mut batches, mut waits) = (executor.stream("quiet", batches), Vec::new());
    time::sleep(WARM_UP).await;
    let start = Instant::now();
    while start.elapsed() < QUIET_LENGTH {
        time::sleep(QUIET_GAP).await;
        sender.send(Instant::now()).await?;
        waits.push(batches.next().await.context("the quiet stream ended")?);
    }
    stats::percentile(&mut waits, 99).context("no batch was made")
}

fn ping(runtime: &Runtime, executor: Executor) -> f64 {
    /// On a cache line of its own, so that counting does not slow the pairs down.
    #[derive(Default)]
    #[repr(align(128))]
    struct Trips(AtomicU64);

    let pairs: &[Trips; FUTURES] = leak(std::array::from_fn(|_| Trips::default()));
    for Trips(trips) in pairs {
        runtime.spawn(async move {
            let ((ask, mut questions), (answer, mut answers)) =
                (mpsc::channel(1), mpsc::channel(1));
            executor.spawn(async move {
                while let Some(number) = questions.recv().await {
                    answer.send(number + 1).await.expect("the task has gone");
                }
            });
            for number in 0.. {
                ask.send(number).await.expect("the future has gone");
                assert_eq!(answers.recv().await, Some(number + 1));
                trips.store(number + 1, Relaxed);
            }
        });
    }
    let total = || pairs.iter().map(|trips| trips.0.load(Relaxed)).sum::<u64>();
    thread::sleep(WARM_UP);
    let (start, before) = (Instant::now(), total());
    thread::sleep(PING_LENGTH);
    (total() - before) as f64 / start.elapsed().as_secs_f64()
}
