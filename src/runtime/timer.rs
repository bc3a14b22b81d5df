//! The timer thread: it starts on demand, runs no jobs, and sleeps until something is due.

use std::sync::Arc;

use super::registry::{ThreadKey, thread_name};
use super::{Pool, Shared, current};
use crate::base::contain::{catch, panic_as_error};
use crate::base::priority::at_normal_priority;
use crate::base::sync::thread;
use crate::sched::TimerStep;

impl Shared {
    pub(super) fn start_timer(self: &Arc<Self>) {
        let key = self.registry.expect_thread(None);
        let pool = Arc::clone(self);
        let builder = thread::Builder::new().name(thread_name(&self.settings.name, "timer"));
        let spawned =
            catch(|| at_normal_priority(move || builder.spawn(move || pool.keep_time(key))));
        match spawned.unwrap_or_else(|payload| Err(panic_as_error("spawning", payload))) {
            Ok(handle) => self.registry.spawned(key, handle),
            Err(error) => {
                self.registry.forget(key);
                self.events.thread_spawn_failed(&error, self.clock.now());
                let error = Arc::new(error);
                current::serve_during(self.id, || self.decide(|state| state.timer_failed(&error)));
            }
        }
        self.release_termination_holds(1);
    }

    fn keep_time(self: &Arc<Self>, key: ThreadKey) {
        current::serve_for_life(self.id);
        loop {
            // The hold keeps the pool from terminating while this thread runs user code for it.
            let step = self.decide(|state| {
                state.hold_termination();
                state.timer_visit()
            });
            if let TimerStep::FindSlowJobs(group, threshold) = step {
                let pool = self.lock().groups.get(&group).and_then(|parts| parts.pool.clone());
                if let Some(pool) = pool {
                    Pool::of(&*pool).report_slow_jobs(threshold, self.clock.now());
                }
            }
            self.release_termination_holds(1);
            match step {
                TimerStep::SleepUntil(until) => {
                    _ = self.timer_parker.park_until(&self.clock, until)
                }
                TimerStep::FindSlowJobs(..) | TimerStep::Again => {}
                TimerStep::Exit => return self.registry.exit(key),
            }
        }
    }
}
