//! The matrix again, with a bridge or a file as the subject.
//!
//! `Site::Closure` is the blocking value's `next`, `read` or `write`, `Site::CapturesDrop` is its
//! destructor, and `Site::ResultDrop` is that of an item which nobody took.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};

use futures::future::LocalBoxFuture;
use futures::{FutureExt, Stream, TryStreamExt};
use offlane::{Builder, JoinError, PendingJob, ThreadPoolExecutor};
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use super::plan::{Cell, End, Fault, Site};
use super::probe::{Probe, Token, muted};
use super::waker::waker;
use crate::support::{Counter, occupy, terminate, wait_until, watchdog};

const DATA: [u8; 3] = *b"abc";

const FAULTS: [Fault; 5] =
    [Fault::Panic, Fault::Inspect, Fault::Submit, Fault::Reconfigure, Fault::Shutdown];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bridge {
    Iter,
    Produce,
    Reader,
    Writer,
    File,
    /// Dropped with its write outstanding, and read back by name through a job with a key.
    DroppedFile,
}

impl Bridge {
    fn has_value(self) -> bool {
        !matches!(self, Self::File | Self::DroppedFile)
    }

    /// Whether `end` is one of a bridge's, and leads through `site`. If so, the fault must fire.
    fn reaches(self, site: Site, end: End) -> bool {
        use End::*;
        let runs = matches!(end, Awaited | Unread | QueuedAtShutdown | DrainedRun);
        let is_given_up = matches!(end, Detached | DrainedDropped);
        match site {
            Site::Closure => self.has_value() && (runs || is_given_up && self == Self::Writer),
            Site::CapturesDrop => self.has_value() && (runs || is_given_up || end == AfterShutdown),
            Site::ResultDrop => matches!(self, Self::Iter | Self::Produce) && end == Unread,
            Site::WakerClone | Site::WakerDrop => runs || is_given_up,
            Site::WakerWake => runs || end == DrainedDropped,
            _ => false,
        }
    }
}

#[test]
fn an_iterator_bears_every_fault() {
    play_all(Bridge::Iter);
}

#[test]
fn a_producer_bears_every_fault() {
    play_all(Bridge::Produce);
}

#[test]
fn a_reader_bears_every_fault() {
    play_all(Bridge::Reader);
}

#[test]
fn a_writer_bears_every_fault() {
    play_all(Bridge::Writer);
}

#[test]
fn a_file_bears_every_fault() {
    play_all(Bridge::File);
}

#[test]
fn a_dropped_file_bears_every_fault() {
    play_all(Bridge::DroppedFile);
}

fn play_all(bridge: Bridge) {
    watchdog(move || {
        for &site in Site::ALL {
            for &end in End::ALL.iter().filter(|&&end| bridge.reaches(site, end)) {
                for cell in FAULTS.map(|fault| Cell { site, fault, end }) {
                    // Shown only on a failure, whose cell is then the last.
                    println!("{cell:?}");
                    play(bridge, cell);
                }
            }
        }
    });
}

/// Visits a site in each call, and as it is dropped.
struct Blocking<T> {
    inner: T,
    token: Token,
    items_made: Counter,
}

impl<T> Blocking<T> {
    fn visit(&mut self) -> &mut T {
        self.token.probe().visit(Site::Closure);
        &mut self.inner
    }
}

impl<T: Iterator<Item = u8>> Iterator for Blocking<T> {
    type Item = (u8, Token);

    fn next(&mut self) -> Option<Self::Item> {
        let byte = self.visit().next()?;
        self.items_made.bump();
        Some((byte, self.token.probe().token(Site::ResultDrop)))
    }
}

impl<T: Read> Read for Blocking<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.visit().read(buffer)
    }
}

impl<T: Write> Write for Blocking<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.visit().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.visit().flush()
    }
}

/// Moves [`DATA`] through a bridge, and gives what came out.
type Transfer<'a> = LocalBoxFuture<'a, io::Result<Vec<u8>>>;

struct Stage {
    pool: ThreadPoolExecutor,
    probe: Arc<Probe>,
    target: NamedTempFile,
    items_made: Counter,
    writes_accepted: Counter,
}

impl Stage {
    fn new(cell: Cell) -> Self {
        let builder = Builder::single().spin(false);
        Self {
            probe: Probe::new(cell, builder.weak_pool()),
            pool: builder.build().unwrap(),
            target: NamedTempFile::new().unwrap(),
            items_made: Counter::new(),
            writes_accepted: Counter::new(),
        }
    }

    fn blocking<T>(&self, inner: T) -> Blocking<T> {
        let token = self.probe.token(Site::CapturesDrop);
        Blocking { inner, token, items_made: self.items_made.clone() }
    }

    async fn transfer(&self, bridge: Bridge) -> io::Result<Vec<u8>> {
        let (pool, mut bytes) = (&self.pool, Vec::new());
        match bridge {
            Bridge::Iter => return collect(pool.iter(self.blocking(DATA.into_iter()))).await,
            Bridge::Produce => {
                let mut items = self.blocking(DATA.into_iter());
                let source = pool.produce(move |out| _ = items.try_for_each(|item| out.send(item)));
                return collect(source).await;
            }
            Bridge::Reader => pool.reader(self.blocking(&DATA[..])).read_to_end(&mut bytes).await?,
            Bridge::Writer => {
                let mut writer = pool.writer(self.blocking(self.target.reopen()?));
                self.write(&mut writer).await?;
                return std::fs::read(&self.target);
            }
            Bridge::DroppedFile => {
                let fs = pool.job().key("tenant").fs();
                fs.from_std(self.target.reopen()?).write_all(&DATA).await?;
                self.writes_accepted.bump();
                return fs.read(&self.target).await;
            }
            Bridge::File => {
                let mut file = pool.fs().from_std(self.target.reopen()?);
                self.write(&mut file).await?;
                file.rewind().await?;
                file.read_to_end(&mut bytes).await?
            }
        };
        Ok(bytes)
    }

    async fn write(&self, writer: &mut (impl AsyncWriteExt + Unpin)) -> io::Result<()> {
        writer.write_all(&DATA).await?;
        self.writes_accepted.bump();
        writer.flush().await
    }
}

async fn collect(items: impl Stream<Item = Result<(u8, Token), JoinError>>) -> io::Result<Vec<u8>> {
    Ok(items.map_ok(|item| item.0).try_collect().await?)
}

/// `Ready(None)` if the poller's own waker has unwound into it, as nothing else may.
fn poll(transfer: &mut Transfer<'_>, probe: &Arc<Probe>) -> Poll<Option<io::Result<Vec<u8>>>> {
    let waker = waker(probe);
    let poll = || transfer.poll_unpin(&mut Context::from_waker(&waker));
    let polled = catch_unwind(AssertUnwindSafe(poll));
    muted(|| drop(waker));
    assert!(polled.is_ok() || probe.cell.site == Site::WakerClone, "polling panicked");
    polled.map_or(Poll::Ready(None), |polled| polled.map(Some))
}

/// Polls only after a wake-up, so a lost one is a hang. Gives `None` if nobody hears the outcome.
fn drive(stage: &Stage, bridge: Bridge) -> Option<io::Result<Vec<u8>>> {
    let Stage { pool, probe, .. } = stage;
    let (end, busy) = (probe.cell.end, occupy(pool, 1));
    if end == End::AfterShutdown {
        pool.shutdown();
    }
    probe.armed.store(true, SeqCst);
    let mut transfer = stage.transfer(bridge).boxed_local();
    // The second waker replaces the first.
    for _ in 0..2 {
        if let Poll::Ready(outcome) = poll(&mut transfer, probe) {
            return outcome;
        }
    }
    match end {
        End::Detached => return None,
        End::QueuedAtShutdown => pool.shutdown(),
        End::DrainedRun => pool.shutdown_now().into_iter().for_each(PendingJob::run),
        End::DrainedDropped => drop(pool.shutdown_now()),
        _ => {}
    }
    drop(busy);
    let mut wakes = 0;
    loop {
        probe.wait_for(Site::WakerWake, wakes + 1);
        if end == End::Unread {
            wait_until("the job has ended", || pool.stats().running == 0);
            return None;
        }
        wakes = probe.visits(Site::WakerWake);
        if let Poll::Ready(outcome) = poll(&mut transfer, probe) {
            return outcome;
        }
    }
}

fn play(bridge: Bridge, cell: Cell) {
    let stage = Stage::new(cell);
    let Stage { pool, probe, .. } = &stage;
    let panics_in = |site: Site| cell.fault == Fault::Panic && cell.site == site;
    // Only a producer's captures are dropped before its stream ends.
    let value_panics =
        panics_in(Site::Closure) || bridge == Bridge::Produce && panics_in(Site::CapturesDrop);

    match drive(&stage, bridge) {
        Some(Ok(bytes)) => {
            assert_eq!(bytes, DATA);
            assert!(!value_panics && !matches!(cell.end, End::AfterShutdown | End::DrainedDropped));
        }
        Some(Err(error)) => assert!(value_panics || pool.is_shutdown(), "{error}"),
        None => {}
    }

    wait_until("the fault has fired", || probe.carried_out.load(SeqCst));
    if stage.writes_accepted.get() > 0 && !value_panics {
        wait_until("the bytes are written", || std::fs::read(&stage.target).unwrap() == DATA);
    }
    assert!(pool.submit(|| ()).blocking_join().is_ok() || pool.is_shutdown());
    let stats = terminate(pool);
    assert_eq!((stats.threads, stats.running, stats.queued, stats.waiters), (0, 0, 0, 0));
    // Values, items and wakers all hold the probe.
    wait_until("everything is dropped", || Arc::strong_count(probe) == 1);
    assert_eq!(probe.visits(Site::CapturesDrop), usize::from(bridge.has_value()));
    assert_eq!(probe.visits(Site::ResultDrop), stage.items_made.get());
}
