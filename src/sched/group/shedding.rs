//! What a group tells its [`Shedder`](crate::sched::shedding::Shedder), and asks it.

use super::Group;
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Lack, Shedding};
use crate::sched::entry::{Payload, Record};
use crate::sched::run::Run;
use crate::sched::shedding::{Backlog, Departure, Finished, Threshold};

impl<J: Payload, W> Group<J, W> {
    /// A job has left its thread, for which `taken` jobs have left the queue already. With no
    /// setting, this is one branch until a caller is late.
    #[inline]
    pub(super) fn sample(&mut self, run: &Run, is_done: bool, taken: usize, now: Tick) {
        if self.shedder.is_watching() || self.limits.auto_shed() {
            let (past, stretch) = (run.record.past(run.started), now.saturating_sub(run.started));
            let job = is_done.then(|| Finished {
                key: run.record.options().key,
                caller: run.caller,
                run_time: past.ran + stretch,
                latency: now.saturating_sub(past.since),
            });
            self.shedder.note_stopped(job, stretch, self.queue.backlog() + taken, now);
        }
    }

    /// Returns true if this caller completes the proof of an overload.
    pub(crate) fn note_left(&mut self, departure: Departure, threads: f64, now: Tick) -> bool {
        let threshold = match self.limits.shedding {
            Shedding::Off => return false,
            Shedding::AtFirstPoll => Threshold::HIGH,
            Shedding::AtSubmission => Threshold::LOW,
        };
        let backlog = Backlog { jobs: self.queue.backlog(), threads };
        self.shedder.note_left(departure, backlog, now, || (threshold, self.ledger.mean_run_time()))
    }

    /// Refuses a due job that its caller would not wait for. It has a `slot` if it is queued.
    pub(crate) fn judge(
        &mut self,
        (record, slot): (&Record, Option<Slot>),
        threads: f64,
        now: Tick,
    ) -> Result<(), Lack> {
        // With no backlog a job waits for nothing, or only for its own key.
        if self.queue.backlog() == 0 || !self.shedder.judges(record.options().key, now) {
            return Ok(());
        }
        let is_default = self.limits.shedding == Shedding::AtFirstPoll;
        let verdict = self.shedder.judge(self.queue.position(record, slot, now), threads, now);
        verdict.map_err(|(expected_wait, patience)| Lack::Time {
            expected_wait,
            patience,
            is_default,
        })
    }
}
