//! Builds a contender, and hands it to a measurement.

use std::env;
use std::num::NonZeroUsize;
use std::time::Duration;

use ::tokio::runtime::{self, Runtime};
use anyhow::Result;
use offlane::{Builder, ThreadPoolExecutor};

use super::interface::Pool;
use super::offlane::{DropIn, Keys, Lanes, OneKey};
use super::{peers, tokio};
use crate::contender::Contender;

/// offlane's default, which the bounded peers get too.
pub const DEFAULT_QUEUE: usize = 1_024;

/// A measurement that works on any pool.
pub trait Trial {
    type Output;

    fn run<P: Pool>(self, runtime: &'static Runtime, pool: &'static P) -> Result<Self::Output>;
}

pub struct Setup {
    pub contender: Contender,
    /// Worker threads of the tokio runtime.
    pub cpus: usize,
    pub threads: usize,
    /// Applies to the contenders that have a bound.
    pub queue: usize,
    /// Gives the runtime an IO driver, which changes how its idle workers sleep.
    pub io: bool,
}

impl Setup {
    /// One thread per CPU and the default queue.
    pub fn new(contender: Contender) -> Self {
        let cpus = crate::system::cpus();
        Self { contender, cpus, threads: cpus, queue: DEFAULT_QUEUE, io: false }
    }

    pub fn run<T: Trial>(&self, trial: T) -> Result<T::Output> {
        let Self { threads, queue, .. } = *self;
        let runtime = self.runtime()?;
        match self.contender {
            Contender::Offlane
            | Contender::OfflaneNospin
            | Contender::OfflaneCpuBound
            | Contender::OfflaneLow
            | Contender::OfflaneSized
            | Contender::OfflaneShed
            | Contender::OfflaneAuto => trial.run(runtime, self.offlane()?),
            Contender::OfflaneLanes => trial.run(runtime, leak(Lanes::of(self.offlane()?)?)),
            Contender::OfflaneKeys => trial.run(runtime, leak(Keys(self.offlane()?))),
            Contender::OfflaneOneKey => trial.run(runtime, leak(OneKey(self.offlane()?))),
            Contender::OfflaneDropIn => trial.run(runtime, &DropIn),
            Contender::Tokio | Contender::TokioCapped | Contender::TokioSharded => {
                trial.run(runtime, &tokio::Plain)
            }
            Contender::TokioSemaphore => trial.run(runtime, leak(tokio::Waiting::new(threads))),
            Contender::TokioTry => trial.run(runtime, leak(tokio::Trying::new(threads + queue))),
            Contender::Blocking => {
                blocking::set_max_blocking_threads(NonZeroUsize::try_from(threads)?);
                trial.run(runtime, &peers::Blocking)
            }
            Contender::Rayon => {
                let builder = rayon::ThreadPoolBuilder::new().num_threads(threads);
                trial.run(runtime, leak(builder.build()?))
            }
            Contender::Threadpool => trial.run(runtime, leak(threadpool::ThreadPool::new(threads))),
            Contender::Affinitypool => {
                trial.run(runtime, leak(affinitypool::Threadpool::new(threads)))
            }
            Contender::Qubit => {
                let builder = qubit_thread_pool::FixedThreadPool::builder()
                    .pool_size(threads)
                    .queue_capacity(queue);
                trial.run(runtime, leak(builder.build()?))
            }
        }
    }

    pub fn runtime(&self) -> Result<&'static Runtime> {
        let is_sharded = if self.contender == Contender::TokioSharded { "1" } else { "0" };
        // SAFETY: a probe builds its runtime before it starts any thread.
        unsafe { env::set_var("TOKIO_UNSTABLE_SHARDED_BLOCKING_QUEUE", is_sharded) };
        let mut builder = runtime::Builder::new_multi_thread();
        builder.worker_threads(self.cpus).enable_time();
        if self.io {
            builder.enable_io();
        }
        if matches!(
            self.contender,
            Contender::TokioCapped | Contender::TokioSharded | Contender::TokioTry
        ) {
            builder.max_blocking_threads(self.threads);
        }
        Ok(leak(builder.build()?))
    }

    pub fn offlane(&self) -> Result<&'static ThreadPoolExecutor> {
        let builder = ThreadPoolExecutor::builder().max_threads(self.threads);
        let builder = match self.contender {
            Contender::OfflaneNospin => builder.spin(false),
            Contender::OfflaneCpuBound | Contender::OfflaneSized => Builder::cpu_bound(),
            Contender::OfflaneShed => Builder::cpu_bound().shed_load(Duration::from_millis(5)),
            Contender::OfflaneAuto => Builder::cpu_bound().auto_shed(true),
            Contender::OfflaneLow => Builder::cpu_bound().low_os_priority(true),
            _ => builder,
        };
        let builder = match self.queue {
            DEFAULT_QUEUE if self.contender != Contender::OfflaneSized => builder,
            queue => builder.queue_capacity(queue),
        };
        Ok(leak(builder.name("bench").build()?))
    }
}

/// A probe's process ends with its measurement. Leaking spares the drivers a reference count, and
/// spares the exit a wait for an overloaded pool's backlog.
pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}
