//! Shutdown and termination.

use super::{Entry, GroupId, Payload, ROOT, State};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Outcome};

/// A group's phases only advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// Refuses new jobs and finishes the accepted ones.
    ShutDown,
    /// Has also given back its queue and signalled its running jobs.
    Stopped,
    /// The termination hook is running.
    Tidying,
    Terminated,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn shutdown(&mut self, id: GroupId, now: Tick) {
        if self.groups[id].phase != Phase::Running {
            return;
        }
        self.close(id, Phase::ShutDown);
        let group = &mut self.groups[id];
        // A job that will never be due is never worth waiting for.
        let horizon = now.saturating_add(group.limits.delayed_grace).min(NEVER - 1);
        let is_far_off = |slot: &Slot| group.queue.entry(*slot).since > horizon;
        for slot in Vec::from_iter(group.queue.delayed_order().filter(is_far_off)) {
            group.fail(slot, Cause::ShutDown, &mut self.effects);
        }
        self.finish_step(id);
    }

    /// Returns the queued jobs. Those promised to a thread count as running, and stay.
    pub(crate) fn shutdown_now(&mut self, id: GroupId) -> Vec<Entry<J>> {
        if self.groups[id].phase >= Phase::Tidying {
            return Vec::new();
        }
        self.close(id, Phase::Stopped);
        let group = &mut self.groups[id];
        let unpromised = group.queue.service_order().skip(group.promised);
        let queued: Vec<Slot> = unpromised.chain(group.queue.delayed_order()).collect();
        let entries = queued.into_iter().map(|slot| group.withdraw(slot, Outcome::Drained));
        let entries = entries.collect();
        self.finish_step(id);
        entries
    }

    fn close(&mut self, id: GroupId, phase: Phase) {
        self.groups[id].phase = phase;
        self.groups[id].line.void(&mut self.effects.wake);
        if id == ROOT {
            self.threads.idle.wake_all(&mut self.effects);
        }
    }

    /// Holds termination up until the caller's `release_termination_holds(1)`.
    pub(crate) fn hold_termination(&mut self) {
        self.threads.termination_holds += 1;
    }

    pub(crate) fn release_termination_holds(&mut self, count: usize) {
        self.threads.termination_holds -= count;
        self.check_idle(ROOT);
    }

    /// Does what waits for a group to have nothing running or due.
    #[inline]
    pub(super) fn check_idle(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        group.queue.trim();
        if !group.is_idle() {
            return;
        }
        group.watchers.wake_at_idle(group.phase, &mut self.effects.wake);
        // The root owns the threads, so it ends after them.
        let threads =
            if id == ROOT { self.threads.count + self.threads.termination_holds } else { 0 };
        let is_closing = matches!(group.phase, Phase::ShutDown | Phase::Stopped);
        if is_closing && threads + group.queue.delayed() == 0 {
            group.phase = Phase::Tidying;
            self.effects.terminate.push(id);
        }
    }

    pub(crate) fn finish_terminating(&mut self, id: GroupId) {
        self.groups[id].phase = Phase::Terminated;
        self.rouse_timer();
        self.check_idle(id);
    }
}
