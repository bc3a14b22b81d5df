//! The state machine's side of the [intake](crate::sched::intake).
//!
//! A step collects before it looks at a queue, and recalls a group's credits before it takes a
//! place there or changes a limit. Credits are out only while a new job would wake no sleeper and
//! start no thread. A step that ends that recalls them before it unlocks, and so finds any job that
//! came in between (invariant 5).

use std::mem;

use super::State;
use crate::sched::entry::{GroupId, Payload, STEP_LIMIT};
use crate::sched::intake::{Credits, Intake};

/// How many groups may have credits at once, so that finding one and recalling all are quick.
const MAX_BORROWERS: usize = 32;

impl<J: Payload, W> State<J, W> {
    /// If not, the intake is empty and stays so.
    #[inline]
    pub(crate) fn has_lent(&self) -> bool {
        !self.borrowers.is_empty()
    }

    /// What a step that has settled must still do with the intake. It then settles again.
    #[inline]
    pub(crate) fn take_credits_due(&mut self) -> Option<Credits> {
        match self.credits_due.take()? {
            // Only once jobs queue behind each other, so a pool at rest never pays for a recall.
            Credits::Offer(id) => {
                let unstarted =
                    self.groups.get(id).queue().counts().due + self.workers.starting().len();
                let is_worth_it = unstarted > 1 && self.borrowers.len() < MAX_BORROWERS;
                (is_worth_it && self.allowance(id) > 0).then_some(Credits::Offer(id))
            }
            other => Some(other),
        }
    }

    /// Takes the intake's jobs. `queue_arrivals` follows, outside the intake's lock.
    #[inline]
    pub(crate) fn collect(&mut self, intake: &mut Intake<J>, credits: Credits) {
        match credits {
            Credits::Keep => {}
            Credits::TopUp(id) if !self.borrowers.contains(&id) => {}
            Credits::Offer(id) | Credits::TopUp(id) => {
                let for_keys = self.groups.get(id).own_room().places_within_any_share();
                intake.allow(id, self.allowance(id), for_keys);
                self.idle.note_load(self.now);
                if !self.borrowers.contains(&id) {
                    self.borrowers.push(id);
                }
            }
            Credits::Recall(id) => {
                intake.allow(id, 0, 0);
                self.borrowers.retain(|&other| other != id);
            }
            Credits::RecallAll => self.borrowers.drain(..).for_each(|id| intake.allow(id, 0, 0)),
        }
        intake.collect(&mut self.arrivals);
    }

    #[inline]
    pub(crate) fn queue_arrivals(&mut self) {
        if self.arrivals.is_empty() {
            return;
        }
        let mut arrivals = mem::take(&mut self.arrivals);
        for entry in arrivals.drain(..) {
            let group = self.groups.edit(entry.record.group());
            group.ledger_mut().collected += 1;
            group.accept(entry, self.now);
        }
        self.arrivals = arrivals;
        self.workers.allow_start();
        self.dispatch();
        // Now, since the rest of this step may shorten a queue again.
        self.for_each_touched(|state, id| {
            let group = state.groups.edit_in_place(id);
            let queued = group.queue().counts().queued();
            group.ledger_mut().note_queued(queued);
        });
    }

    /// How many jobs of the group may be in the intake.
    pub(super) fn allowance(&self, id: GroupId) -> usize {
        let (group, workers) = (self.groups.get(id), &self.workers);
        let needs_a_step = self.idle.needs_waking() || workers.starts_for_each_job();
        if needs_a_step || !group.is_plain() || self.is_cut_off(id) {
            return 0;
        }
        let has_guarantees = self.lanes.totals().guaranteed > 0;
        let without_a_start =
            match if has_guarantees { workers.max() } else { workers.within_reach() } {
                most if workers.count() >= most => STEP_LIMIT,
                _ if self.lane_count == 0 => workers.idle(),
                _ => 0,
            };
        group.own_room().free_places().min(without_a_start).min(STEP_LIMIT)
    }
}
