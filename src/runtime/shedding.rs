//! Telling the state machine of callers who leave, and having handles ask for their jobs' fate.

use std::sync::Arc;

use super::Pool;
use super::shared::Locked;
use crate::sched::{Credits, Leaving};
use crate::task::{Header, has_just_had_an_answer};

impl Pool {
    /// A step that takes no place in a queue, so that the intake may stay open.
    fn decide_for_caller<T>(&self, events: impl FnOnce(&mut Locked) -> T) -> T {
        let (shared, step) = (&self.shared, (self.clock().now(), Credits::Keep));
        let (value, effects) = shared.run_step(shared.lock(), step, events, || ());
        shared.apply(effects);
        value
    }

    pub(super) fn caller_left(&self, header: &Header, aborts: bool) {
        let leaving = Leaving { aborts, is_answered: has_just_had_an_answer() };
        let is_proof = self.decide_for_caller(|Locked { state, running, .. }| {
            state.caller_left(self.group, header.place(), leaving, || {
                let (_, job) = running.all().find(|(_, job)| job.id == header.id)?;
                Some((job.key, job.past))
            })
        });
        if is_proof {
            self.have_queue_judged();
        }
    }

    pub(super) fn judge_queued(&self, header: &Header) {
        self.decide_for_caller(|locked| locked.state.judge_queued(self.group, header.place()));
    }

    /// Wakes the callers of the queued jobs, since only a poll may refuse one. The oldest go first,
    /// so that the others are judged without them.
    fn have_queue_judged(&self) {
        let (mut jobs, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            next = self.read(|state, id| {
                state.due_jobs(id, from, |it| jobs.push((it.record.since(), Arc::clone(&it.job))))
            });
        }
        jobs.sort_unstable_by_key(|job| job.0);
        jobs.into_iter().for_each(|(_, job)| job.ask_for_poll().fire());
    }
}
