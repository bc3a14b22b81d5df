//! An async handler's answer time, seen by a client on loopback, while CPU jobs fill a pool.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::pools::{Pool, Setup, Trial, leak};
use crate::stats;
use crate::work::{self, Pace};

const TASKS: usize = 64;
const JOB: Duration = Duration::from_millis(5);
const HANDLER: Duration = Duration::from_micros(200);
const PERIOD: Duration = Duration::from_millis(1);
const WARM_UP: Duration = Duration::from_millis(200);
const LENGTH: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct EventLoop {
    /// The pool that is kept full; `None` leaves the machine idle.
    pub beside: Option<Contender>,
    pub pace: Pace,
}

#[derive(Serialize, Deserialize)]
pub struct Answers {
    pub p50_us: f64,
    pub p99_us: f64,
    pub calls_per_second: f64,
    pub jobs_per_second: f64,
}

impl EventLoop {
    pub fn measure(self) -> Result<Answers> {
        let contender = self.beside.unwrap_or(Contender::Tokio);
        Setup { io: true, ..Setup::new(contender) }.run(self)
    }
}

impl Trial for EventLoop {
    type Output = Answers;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Answers> {
        let done = leak(AtomicU64::new(0));
        if self.beside.is_some() {
            for _ in 0..TASKS {
                runtime.spawn(keep_full(pool, self.pace.steps(JOB), done));
            }
        }

        call_handler(runtime, self.pace, done)
    }
}

/// Times the handler on `runtime`, while other work counts its jobs in `done`.
pub fn call_handler(runtime: &Runtime, pace: Pace, done: &AtomicU64) -> Result<Answers> {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let mut client = Client::connect(listener.local_addr()?)?;
    runtime.spawn(serve(listener, pace.steps(HANDLER)));
    client.call_for(WARM_UP)?;
    let (start, before) = (Instant::now(), done.load(Relaxed));
    let mut micros = client.call_for(LENGTH)?;
    let (seconds, jobs) = (start.elapsed().as_secs_f64(), done.load(Relaxed) - before);
    Ok(Answers {
        p50_us: stats::percentile(&mut micros, 50).context("no call was made")?,
        p99_us: stats::percentile(&mut micros, 99).context("no call was made")?,
        calls_per_second: micros.len() as f64 / seconds,
        jobs_per_second: jobs as f64 / seconds,
    })
}

async fn keep_full<P: Pool>(pool: &'static P, steps: u64, done: &'static AtomicU64) {
    let job = move || {
        work::compute(steps);
        done.fetch_add(1, Relaxed);
    };
    loop {
        pool.submit(job).await.await.expect("the pool rejected a job that it had room for");
    }
}

/// Echoes each byte of one connection, after `steps` of arithmetic on the event loop.
async fn serve(listener: TcpListener, steps: u64) {
    let (mut stream, _) = listener.accept().await.expect("accepting the client failed");
    stream.set_nodelay(true).expect("setting TCP_NODELAY failed");
    while let Ok(byte) = stream.read_u8().await {
        work::compute(steps);
        stream.write_u8(byte).await.expect("answering the client failed");
    }
}

struct Client(TcpStream);

impl Client {
    fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self(stream))
    }

    /// Calls once per period, and skips the calls that fall due during a slow answer. Returns
    /// each call's microseconds.
    fn call_for(&mut self, length: Duration) -> Result<Vec<f64>> {
        let mut micros = Vec::new();
        let start = Instant::now();
        let mut due = start;
        while due < start + length {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let (question, mut answer) = ([micros.len() as u8], [0]);
            let sent = Instant::now();
            self.0.write_all(&question)?;
            self.0.read_exact(&mut answer)?;
            micros.push(sent.elapsed().as_secs_f64() * 1e6);
            ensure!(answer == question, "the handler gave the wrong answer");
            due = (due + PERIOD).max(Instant::now());
        }
        Ok(micros)
    }
}
