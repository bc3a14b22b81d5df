//! The pool's `tracing` events. `docs/operations.md` lists their fields, which are stable.
//!
//! Users' text goes into fields as strings, never into the message, so subscribers escape it.

#![cfg_attr(not(feature = "tracing"), allow(unused_variables, dead_code))]

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::clock::Tick;
use crate::model::{DumpedJob, ErrorKind, JobId, Limits, Name, Origin};

/// The least time between two events of a kind that can come in storms.
const THROTTLE_INTERVAL: Tick = 1_000_000_000;

/// A subscriber is user code: its panic is contained, and no lock is held here.
macro_rules! emit {
    ($level:ident, $events:expr, $event:literal, $($fields:tt)*) => {
        #[cfg(feature = "tracing")]
        crate::base::contain::contain(|| {
            tracing::$level!(target: "offlane", event = $event, pool = $events.pool(), lane = $events.lane(), $($fields)*)
        });
    };
}

#[derive(Debug, Default)]
struct Throttle {
    quiet_until: AtomicU64,
    unreported: AtomicU64,
}

impl Throttle {
    /// If an event is due, how many occurrences it stands for.
    fn pass(&self, now: Tick) -> Option<u64> {
        let quiet_until = self.quiet_until.load(Relaxed);
        let next = now.saturating_add(THROTTLE_INTERVAL);
        if now >= quiet_until
            && self.quiet_until.compare_exchange(quiet_until, next, Relaxed, Relaxed).is_ok()
        {
            return Some(self.unreported.swap(0, Relaxed) + 1);
        }
        self.unreported.fetch_add(1, Relaxed);
        None
    }
}

#[derive(Debug, Default)]
pub(crate) struct Events {
    name: Name,
    rejections: Throttle,
    expiries: Throttle,
    panics: Throttle,
    spawn_failures: Throttle,
    #[cfg(feature = "os-priority")]
    priority_refused: std::sync::atomic::AtomicBool,
}

impl Events {
    pub(crate) fn new(name: &Name) -> Self {
        Self { name: name.clone(), ..Self::default() }
    }

    fn pool(&self) -> &str {
        self.name.pool().unwrap_or(&self.name)
    }

    fn lane(&self) -> Option<&str> {
        self.name.pool().map(|_| &*self.name)
    }

    pub(crate) fn thread_started(&self, thread: &str) {
        emit!(debug, self, "thread_started", thread, "worker started");
    }

    pub(crate) fn thread_stopped(&self, thread: &str) {
        emit!(debug, self, "thread_stopped", thread, "worker stopped");
    }

    pub(crate) fn thread_spawn_failed(&self, error: &io::Error, now: Tick) {
        if let Some(count) = self.spawn_failures.pass(now) {
            let error = error.to_string();
            emit!(error, self, "thread_spawn_failed", error, count, "could not start a thread");
        }
    }

    #[cfg(feature = "os-priority")]
    pub(crate) fn os_priority_refused(&self, error: &io::Error) {
        if !self.priority_refused.swap(true, Relaxed) {
            let error = error.to_string();
            emit!(warn, self, "os_priority_refused", error, "workers run at the normal priority");
        }
    }

    pub(crate) fn job_rejected(&self, id: JobId, origin: &Origin, reason: ErrorKind, now: Tick) {
        let (job_id, label, location) = (id.number(), origin.label(), origin.location);
        if reason == ErrorKind::Expired {
            if let Some(count) = self.expiries.pass(now) {
                emit!(warn, self, "job_expired", job_id, label, %location, count, "job waited too long to start");
            }
        } else if let Some(count) = self.rejections.pass(now) {
            emit!(warn, self, "job_rejected", job_id, label, %location, ?reason, count, "job rejected");
        }
    }

    pub(crate) fn job_panicked(&self, id: JobId, origin: &Origin, panic: Option<&str>, now: Tick) {
        let (job_id, label, location) = (id.number(), origin.label(), origin.location);
        if let Some(count) = self.panics.pass(now) {
            emit!(error, self, "job_panicked", job_id, label, %location, panic, count, "job panicked");
        }
    }

    pub(crate) fn job_slow(&self, job: &DumpedJob) {
        let (job_id, label, location, thread) =
            (job.id.number(), job.label.as_deref(), job.location, job.thread.as_deref());
        let run_seconds = job.age.as_secs_f64();
        emit!(warn, self, "job_slow", job_id, label, %location, thread, run_seconds, "job is still running");
    }

    /// Reports a change if there were `old` limits, and warns of limits that mislead.
    pub(crate) fn configured(&self, old: Option<&Limits>, new: &Limits) {
        let Limits { core_threads, max_threads, queue_capacity, policy, .. } = *new;
        if old.is_some() {
            let keep_alive_seconds = crate::base::clock::duration(new.keep_alive).as_secs_f64();
            emit! { info, self, "reconfigured", core_threads, max_threads, queue_capacity,
            keep_alive_seconds, ?policy, "pool reconfigured" }
        }
        if new.max_is_unreachable() && !old.is_some_and(Limits::max_is_unreachable) {
            emit! { warn, self, "max_threads_unreachable", core_threads, max_threads,
            "an unbounded queue never fills, so this pool stays at core_threads; bound it or use Growth::ThreadsFirst" }
        }
    }

    pub(crate) fn growth_order_changed(&self, limits: &Limits) {
        let Limits { core_threads, max_threads, .. } = *limits;
        emit! { warn, self, "growth_order_changed", core_threads, max_threads,
        "the config sets core_threads, so the queue now fills before the pool grows past it; set growth to choose the order" }
    }

    pub(crate) fn unknown_lane(&self) {
        emit! { warn, self, "unknown_lane",
        "the config has settings for a lane that has not been built; check its name" }
    }

    pub(crate) fn terminated(&self) {
        emit!(info, self, "terminated", "pool terminated");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_is_one_event_a_second_and_none_goes_uncounted() {
        let throttle = Throttle::default();
        let passed: Vec<u64> =
            (0..=2000).filter_map(|millis| throttle.pass(millis * 1_000_000)).collect();
        assert_eq!(passed, [1, 1000, 1000]);
    }
}
