//! The timer thread: it starts on demand, runs no jobs, and sleeps until something is due.

use std::sync::Arc;

use super::launch::panic_as_error;
use super::registry::{ThreadKey, thread_name};
use super::state::TimerStep;
use super::{Shared, current};
use crate::clock::{NEVER, Tick};
use crate::contain::{catch, contain};
use crate::sync::thread;

impl Shared {
    pub(super) fn start_timer(self: &Arc<Self>) {
        let key = self.registry.expect_thread();
        let pool = Arc::clone(self);
        let builder = thread::Builder::new().name(thread_name(&self.name, "timer"));
        let spawned = catch(|| builder.spawn(move || pool.keep_time(key)));
        match spawned.unwrap_or_else(|payload| Err(panic_as_error("spawning", payload))) {
            Ok(handle) => self.registry.spawned(key, handle),
            Err(error) => {
                self.registry.forget(key);
                let jobs = self.decide(|state, effects| state.timer_failed(effects));
                self.events.thread_spawn_failed(&error, self.clock.now());
                self.fail_for_want_of_a_thread(jobs, &Arc::new(error));
            }
        }
        self.decide(|state, effects| state.release_attendants(1, effects));
    }

    fn keep_time(self: &Arc<Self>, key: ThreadKey) {
        current::serve_for_life(self);
        let mut next_slow_job = NEVER;
        loop {
            let now = self.clock.now();
            let step = self.decide(|state, effects| {
                state.attend();
                state.timer_visit(next_slow_job, now, effects)
            });
            next_slow_job = match step {
                TimerStep::FindSlowJobs(threshold) => self.report_slow_jobs(threshold, now),
                _ => NEVER,
            };
            self.decide(|state, effects| state.release_attendants(1, effects));
            match step {
                TimerStep::SleepUntil(until) => {
                    _ = self.timer_parker.park_until(&self.clock, until)
                }
                TimerStep::FindSlowJobs(_) => {}
                TimerStep::Exit => return self.registry.exit(key),
            }
        }
    }

    /// Returns when the next running job will pass `threshold`.
    fn report_slow_jobs(&self, threshold: Tick, now: Tick) -> Tick {
        let (mut slow, mut next) = (Vec::new(), NEVER);
        for desk in self.registry.desks() {
            desk.find_slow(threshold, now, &mut slow, &mut next);
        }
        for job in &slow {
            self.events.job_slow(job);
            #[cfg(feature = "metrics")]
            if let Some(meters) = &self.meters {
                meters.job_slow();
            }
            if let Some(hook) = &self.worker_hooks().slow_job {
                contain(|| hook(job));
            }
        }
        next
    }
}
