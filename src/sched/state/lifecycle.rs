//! A group's life: it is added, reconfigured, shut down and terminated. The root ends last.

use super::State;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::Limits;
use crate::sched::entry::{Entry, GroupId, Payload, ROOT};
use crate::sched::group::{Group, Phase};
use crate::sched::line::Ticket;
use crate::sched::victims::Victims;
use crate::sched::watchers::Until;

impl<J: Payload, W> State<J, W> {
    /// Adds a lane to a running pool.
    pub(crate) fn add_lane(&mut self, limits: Limits) -> GroupId {
        let id = self.groups.add_lane(Group::new(limits, self.now), |id| self.lanes.insert(id));
        self.lane_count += 1;
        self.groups.edit(id);
        id
    }

    /// Forgets a terminated lane that no handle refers to any more.
    pub(crate) fn remove_lane(&mut self, id: GroupId) {
        self.timers.set(id, NEVER);
        self.lanes.remove(self.groups.remove_lane(id));
    }

    /// Replaces a group's limits, which the caller has validated. The root's are the threads' too.
    /// Returns an index that is now of no use, and may take long to drop.
    pub(crate) fn set_limits(&mut self, id: GroupId, limits: Limits) -> Option<Victims> {
        let keep_alive = self.limits(id).keep_alive;
        let unused = self.groups.edit(id).configure(limits, self.now);
        if id == ROOT && self.workers.configure(limits) {
            // Each sleeper works out its new deadline from when it fell idle.
            self.idle.wake_all(&mut self.effects.unpark);
        }
        if id == ROOT && keep_alive != limits.keep_alive {
            let order = self.timers.rouse();
            self.order_timer(order);
        }
        self.workers.allow_start();
        self.unassign_while(None, |state| state.workers.busy() > state.workers.max());
        self.unassign_while(Some(id), |state| {
            state.groups.get(id).capacity().jobs_under_cap() > limits.max_threads
        });
        unused
    }

    /// Has a lane follow a change to the pool's `max_threads`.
    pub(crate) fn touch(&mut self, id: GroupId) {
        self.groups.edit(id);
    }

    /// Begins to drain, shut down or stop a group, unless it is already that far.
    pub(crate) fn advance(&mut self, id: GroupId, phase: Phase) {
        debug_assert!(phase <= Phase::Stopped);
        self.groups.edit(id).advance(phase, self.now);
    }

    /// Takes some jobs out of a stopped group. `from` is 0, and then what the last call returned.
    pub(crate) fn drain(
        &mut self,
        id: GroupId,
        from: Slot,
        drained: &mut Vec<Entry<J>>,
    ) -> Option<Slot> {
        self.groups.edit(id).drain(from, drained, self.now, &mut self.effects)
    }

    /// Holds termination up until the caller's `release_termination_holds(1)`.
    pub(crate) fn hold_termination(&mut self) {
        self.workers.hold_termination();
    }

    pub(crate) fn release_termination_holds(&mut self, count: usize) {
        self.workers.release_termination_holds(count);
    }

    #[inline]
    pub(super) fn terminate_if_done(&mut self, id: GroupId) {
        // The root owns the threads and the lanes, so it ends after them.
        let owns_nothing = || id != ROOT || (self.workers.are_gone() && self.lane_count == 0);
        if self.groups.get(id).is_done() && owns_nothing() {
            self.groups.edit(id).advance(Phase::Tidying, self.now);
            self.effects.terminate.push(id);
        }
    }

    pub(crate) fn finish_terminating(&mut self, id: GroupId) {
        self.groups.edit(id).advance(Phase::Terminated, self.now);
        if id == ROOT {
            let order = self.timers.rouse();
            return self.order_timer(order);
        }
        self.lanes.reset(self.groups.member(id));
        self.lane_count -= 1;
        if self.phase(ROOT) != Phase::Running {
            self.dropped_by_lanes += self.dropped(id);
        }
        if self.lane_count == 0 {
            self.lanes.reset(self.groups.member(ROOT));
        }
    }

    /// Whether nothing is running or due, in the group or in its lanes.
    pub(super) fn is_idle(&self, id: GroupId) -> bool {
        self.groups.get(id).is_idle() && (id != ROOT || self.lanes.totals().busy == 0)
    }

    pub(super) fn is_drained(&self, id: GroupId) -> bool {
        let has_work = |id: GroupId| self.groups.get(id).has_work_ahead(self.now);
        self.is_idle(id) && !has_work(id) && (id != ROOT || !self.groups.ids().any(has_work))
    }

    pub(crate) fn has_reached(&self, id: GroupId, until: Until) -> bool {
        match until {
            Until::Idle => self.is_idle(id),
            Until::Drained => self.is_drained(id),
            Until::Closed => self.phase(id) != Phase::Running,
            Until::Terminated => self.phase(id) == Phase::Terminated,
        }
    }

    /// Has `waker` woken at `until` or at `deadline`. Returns `None` if the wait is over.
    /// `waker` is taken if it is stored, and then holds the one that it replaced.
    pub(crate) fn watch(
        &mut self,
        id: GroupId,
        ticket: Option<Ticket>,
        (until, deadline): (Until, Tick),
        waker: &mut Option<W>,
    ) -> Option<Ticket> {
        if let Some(ticket) = ticket {
            let watchers = self.groups.edit_in_place(id).watchers();
            return watchers.swap_waker(until, ticket, waker.as_mut()?).then_some(ticket);
        }
        let waker = waker.take_if(|_| !self.has_reached(id, until))?;
        self.allow_timer_start();
        Some(self.groups.edit(id).watchers().insert(until, deadline, waker))
    }

    pub(crate) fn unwatch(&mut self, id: GroupId, until: Until, ticket: Ticket) -> Option<W> {
        self.groups.edit_in_place(id).watchers().remove(until, ticket)
    }
}
