//! Shutdown and termination. What is done to the root is done to its lanes too, and it ends last.

use std::ops::Range;

use super::group::Group;
use super::{Entry, GroupId, Payload, ROOT, State};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Limits, Outcome};

/// A group's phases only advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// Admits only what the jobs of the pools that shut down together submit.
    Draining,
    /// Refuses new jobs and finishes the accepted ones.
    ShutDown,
    /// Has also given back its queue and signalled its running jobs.
    Stopped,
    /// The termination hook is running.
    Tidying,
    Terminated,
}

/// Shutdown keeps the delayed jobs that are due by then. One that is never due is not worth the wait.
fn horizon(limits: &Limits, now: Tick) -> Tick {
    now.saturating_add(limits.delayed_grace).min(NEVER - 1)
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// The group, and for the root its lanes too.
    pub(crate) fn family(&self, id: GroupId) -> Range<GroupId> {
        if id == ROOT { 0..self.groups.len() } else { id..id + 1 }
    }

    pub(crate) fn begin_draining(&mut self, id: GroupId) {
        for id in self.family(id) {
            self.advance(id, Phase::Draining);
        }
    }

    pub(crate) fn shutdown(&mut self, id: GroupId, now: Tick) {
        self.set_time(now);
        for id in self.family(id) {
            if self.advance(id, Phase::ShutDown) {
                self.drop_far_off_jobs(id, now);
            }
        }
        self.finish_closing(id);
    }

    fn drop_far_off_jobs(&mut self, id: GroupId, now: Tick) {
        let group = &mut self.groups[id];
        let horizon = horizon(&group.limits, now);
        let is_far_off = |slot: &Slot| group.queue.entry(*slot).since > horizon;
        for slot in Vec::from_iter(group.queue.delayed_order().filter(is_far_off)) {
            group.fail(slot, Cause::ShutDown, now, &mut self.effects);
        }
    }

    /// Returns the queued jobs. Those promised to a thread count as running, and stay.
    pub(crate) fn shutdown_now(&mut self, id: GroupId) -> Vec<Entry<J>> {
        let mut entries = Vec::new();
        for id in self.family(id) {
            self.advance(id, Phase::Stopped);
            let group = &mut self.groups[id];
            let unpromised = group.service_order(usize::MAX).into_iter().skip(group.promised);
            for slot in Vec::from_iter(unpromised.chain(group.queue.delayed_order())) {
                entries.push(group.withdraw(slot, Outcome::Drained, self.now));
            }
        }
        self.finish_closing(id);
        entries
    }

    fn finish_closing(&mut self, id: GroupId) {
        if id == ROOT { self.finish_step_for_all() } else { self.finish_step(id) }
    }

    /// Returns false if the group is already that far.
    fn advance(&mut self, id: GroupId, phase: Phase) -> bool {
        let group = &mut self.groups[id];
        if group.phase >= phase {
            return false;
        }
        group.phase = phase;
        group.watchers.wake_at_close(&mut self.effects.wake);
        if phase > Phase::Draining {
            group.void_line(self.now, &mut self.effects);
            if id == ROOT {
                self.threads.idle.wake_all(&mut self.effects);
            }
        }
        true
    }

    /// Holds termination up until the caller's `release_termination_holds(1)`.
    pub(crate) fn hold_termination(&mut self) {
        self.threads.termination_holds += 1;
    }

    pub(crate) fn release_termination_holds(&mut self, count: usize) {
        self.threads.termination_holds -= count;
        self.check_idle(ROOT);
    }

    /// Whether nothing is running or due, in the group or in its lanes.
    #[inline]
    pub(super) fn is_idle(&self, id: GroupId) -> bool {
        self.groups[id].is_idle() && (id != ROOT || self.lanes.busy == 0)
    }

    /// Whether a graceful shutdown now would neither run a job nor end one that waits for room.
    pub(super) fn is_drained(&self, id: GroupId) -> bool {
        let has_more = |group: &Group<J, W>| {
            let is_kept = |(due, _)| due <= horizon(&group.limits, self.now);
            group.queue.first_delayed().is_some_and(is_kept) || group.line.has_due_job()
        };
        self.is_idle(id) && !self.groups[self.family(id)].iter().any(has_more)
    }

    /// Does what waits for a group to have nothing running or due.
    #[inline]
    pub(super) fn check_idle(&mut self, id: GroupId) {
        self.groups[id].queue.trim();
        if self.is_idle(id) {
            self.act_on_idle(id);
        }
    }

    fn act_on_idle(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        group.watchers.wake_at_idle(group.phase, &mut self.effects.wake);
        // The root owns the threads and the lanes, so it ends after them.
        let owned = match id {
            ROOT => self.threads.count + self.threads.termination_holds + self.lanes.count,
            _ => 0,
        };
        let is_closing = matches!(group.phase, Phase::ShutDown | Phase::Stopped);
        if is_closing && owned + group.queue.delayed() == 0 {
            let freed = group.guarantee();
            group.phase = Phase::Tidying;
            self.effects.terminate.push(id);
            self.touch(id);
            if freed > 0 {
                self.lanes.guaranteed -= freed;
                self.share_freed_guarantee();
            }
        }
        if id != ROOT {
            self.check_idle(ROOT);
        }
    }

    pub(crate) fn finish_terminating(&mut self, id: GroupId) {
        self.groups[id].phase = Phase::Terminated;
        match id {
            ROOT => self.rouse_timer(),
            _ => self.retire_lane(id),
        }
        self.check_idle(id);
    }
}
