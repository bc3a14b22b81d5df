//! One user floods a small pool, and another calls now and then.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use offlane::{Builder, JobBuilder};
use serde::{Deserialize, Serialize};
use tokio::time;

use crate::contender::Contender;
use crate::drive;
use crate::pools::{Setup, leak};
use crate::work::{self, Pace};

const JOB: Duration = Duration::from_millis(5);
const CALLS: usize = 50;
const GAP: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize)]
pub struct QuietUser {
    pub with_keys: bool,
    pub pace: Pace,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Calls {
    pub refused: usize,
    pub served: Vec<Served>,
}

#[derive(Serialize, Deserialize)]
pub struct Served {
    /// How many other jobs started while this one waited.
    pub jobs_first: u64,
    pub wait_ms: f64,
}

impl QuietUser {
    pub fn measure(self) -> Result<Calls> {
        let runtime = Setup::new(Contender::Offlane).runtime()?;
        let pool = leak(Builder::fixed(2).queue_capacity(64).build()?);
        let job_of = move |user: &str| -> JobBuilder<'static> {
            if self.with_keys { pool.job().key(user) } else { pool.job() }
        };
        let (steps, started) = (self.pace.steps(JOB), leak(AtomicU64::new(0)));
        let run = move || {
            let start = (started.fetch_add(1, Relaxed), Instant::now());
            work::compute(steps);
            start
        };
        runtime.spawn(async move {
            loop {
                while job_of("flooding").try_submit(run).is_ok() {}
                time::sleep(Duration::from_millis(1)).await;
            }
        });
        drive::in_task(runtime, async move {
            let mut handles = Vec::new();
            for _ in 0..CALLS {
                time::sleep(GAP).await;
                handles.push((started.load(Relaxed), Instant::now(), job_of("quiet").submit(run)));
            }
            let mut calls = Calls::default();
            for (started_before, submitted, handle) in handles {
                match handle.await {
                    Ok((place, start)) => calls.served.push(Served {
                        jobs_first: place - started_before,
                        wait_ms: (start - submitted).as_secs_f64() * 1e3,
                    }),
                    Err(error) if error.is_rejected() => calls.refused += 1,
                    Err(error) => return Err(error.into()),
                }
            }
            Ok(calls)
        })
    }
}
