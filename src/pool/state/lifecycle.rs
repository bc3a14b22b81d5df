//! Shutdown and termination.

use super::{Effects, Entry, Payload, Removal, Slot, State};
use crate::clock::{NEVER, Tick};
use crate::observe::Fate;

/// Phases only advance.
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
    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    pub(crate) fn shutdown(&mut self, now: Tick, effects: &mut Effects<J, P, W>) {
        if self.phase != Phase::Running {
            return;
        }
        self.close(Phase::ShutDown, effects);
        // A job that will never be due is never worth waiting for.
        let horizon = now.saturating_add(self.limits.delayed_grace).min(NEVER - 1);
        let far_off: Vec<Slot> = self
            .queue
            .delayed_order()
            .filter(|&slot| self.queue.entry(slot).since > horizon)
            .collect();
        for slot in far_off {
            effects.removed.push((self.withdraw(slot, Fate::ShutDown), Removal::ShutDown));
        }
        self.balance(effects);
    }

    /// Returns the queued jobs. Those promised to a thread count as running, and stay.
    pub(crate) fn shutdown_now(&mut self, effects: &mut Effects<J, P, W>) -> Vec<Entry<J>> {
        if self.phase >= Phase::Tidying {
            return Vec::new();
        }
        self.close(Phase::Stopped, effects);
        let unpromised = self.queue.service_order().skip(self.promised());
        let queued: Vec<Slot> = unpromised.chain(self.queue.delayed_order()).collect();
        let entries = queued.into_iter().map(|slot| self.withdraw(slot, Fate::Drained)).collect();
        self.balance(effects);
        entries
    }

    fn close(&mut self, phase: Phase, effects: &mut Effects<J, P, W>) {
        self.phase = phase;
        self.void_reservations(effects);
        self.idle.wake_all(effects);
    }

    /// Holds termination up until the caller's `release_attendants(1)`.
    pub(crate) fn attend(&mut self) {
        self.attendants += 1;
    }

    pub(crate) fn release_attendants(&mut self, count: usize, effects: &mut Effects<J, P, W>) {
        self.attendants -= count;
        self.balance(effects);
    }

    pub(super) fn advance_shutdown(&mut self, effects: &mut Effects<J, P, W>) {
        let remaining = self.threads + self.attendants + self.queue.due() + self.queue.delayed();
        if remaining == 0 && self.phase < Phase::Tidying {
            self.phase = Phase::Tidying;
            effects.terminate = true;
        }
    }

    pub(crate) fn finish_terminating(&mut self, effects: &mut Effects<J, P, W>) {
        self.phase = Phase::Terminated;
        self.rouse_timer(effects);
        self.balance(effects);
    }
}
