//! Sharing the pool's `max_threads` slots out among its groups, and free room among their waiters.
//!
//! Every step ends with this. So a slot stays free only if no group can use it, and a newcomer who
//! finds room overtakes nobody.

use super::State;
use crate::base::slab::Slot;
use crate::model::{Cause, NO_KEY, Outcome, Room};
use crate::sched::entry::{Entry, GroupId, Payload, ROOT, Stage};
use crate::sched::lanes::Share;
use crate::sched::room::Supply;
use crate::sched::run::Host;

impl<J: Payload, W> State<J, W> {
    #[inline]
    pub(super) fn dispatch(&mut self) {
        if !self.groups.has_changed() {
            return;
        }
        let removed = self.effects.removed.len();
        if self.lane_count == 0 {
            self.review_held_slots(ROOT);
            self.fill(ROOT);
        } else {
            let start_had_failed = self.workers.start_failed();
            self.dispatch_among_lanes();
            // A waiter that has got in has the pool try again, for the other lanes too.
            if start_had_failed && !self.workers.start_failed() {
                self.dispatch_among_lanes();
            }
        }
        // Jobs that were shed meanwhile may have made room for permits that hold slots.
        if self.effects.removed.len() == removed {
            self.groups.note_dispatch();
        }
    }

    fn dispatch_among_lanes(&mut self) {
        self.for_each_touched(|state, id| {
            state.review_held_slots(id);
            state.review_share(id);
        });
        // First by turn. Filling a group before that would take slots from those who are owed them.
        self.share_by_turn();
        self.for_each_touched(|state, id| {
            if state.fill(id) {
                state.review_share(id);
            }
        });
        // The slots that are left have no worker. The pool grows for any group whose queue is full.
        let mut from = ROOT;
        while let Some(id) = self.lanes.overflowing_from(from).filter(|_| self.has_unowed_slot()) {
            self.fill(id);
            self.review_share(id);
            from = id + 1;
        }
    }

    fn has_unowed_slot(&self) -> bool {
        self.workers.free_slots() > self.lanes.totals().unused_guarantees && self.budget > 0
    }

    fn share_by_turn(&mut self) {
        while (self.workers.free_slots() > 0 || self.lanes.any_has_own_slot()) && self.budget > 0 {
            let Some(id) = self.lanes.next(self.now) else { break };
            if self.use_slot(id) || (self.spare_slots(id) > 0 && self.serve_waiter(id)) {
                self.review_share(id);
            } else if self.groups.get(id).has_job_to_start() || self.spare_slots(id) == 0 {
                // No worker can be had, or the free slots are guaranteed to others.
                break;
            } else {
                // Workers have taken its last jobs since its review, without a step.
                let share = Share { contends: false, ..self.share_of(id) };
                self.lanes.update(self.groups.member(id), share, self.now);
            }
        }
    }

    /// Gives a group all the slots that it may have and has a use for, and serves its line. Returns
    /// whether that was any.
    #[inline]
    fn fill(&mut self, id: GroupId) -> bool {
        let budget = self.budget;
        while self.budget > 0 && (self.use_slot(id) || self.serve_waiter(id)) {}
        self.budget < budget
    }

    /// Puts one more slot to use: for a job if there is a worker for it, or else for a permit.
    #[inline]
    fn use_slot(&mut self, id: GroupId) -> bool {
        let group = self.groups.get(id);
        let (held, excess) = (group.capacity().held(), group.own_room().excess_permits());
        if group.queue().backlog() + excess == 0 {
            return false;
        }
        let used = (group.queue().counts().woken > 0 && self.serve_waiter_between_futures(id))
            || self.start_in_held_slot(id)
            || self.spare_slots(id) > 0
                && (self.start_job(id, false) || (excess > held && self.hold_slots(id, held + 1)));
        self.budget = self.budget.saturating_sub(used.into());
        used
    }

    /// With no place in the queue to wait in, futures that are always due would keep the line from
    /// every thread. So it gets every other one.
    fn serve_waiter_between_futures(&mut self, id: GroupId) -> bool {
        let group = self.groups.get(id);
        let counts = *group.queue().counts();
        let competes = group.serves_line() && counts.places() == 0 && self.spare_slots(id) > 0;
        let has_room = || group.room(self.supply(id)).for_waiter().is_some();
        if !competes || !self.has_worker_for(id, false) || has_room() {
            return false;
        }
        let supply = Supply { spare: counts.woken + 1, ..self.supply(id) };
        let found = group.room(supply).for_waiter().filter(|it| it.1.room == Room::Any);
        let group = self.groups.edit(id);
        let Some((ticket, granted)) = found.filter(|_| group.take_turn_for_line()) else {
            return false;
        };
        if let Some(entry) = group.serve_waiter(ticket, granted, self.now, &mut self.effects) {
            let slot = group.accept(entry, self.now);
            self.assign(id, slot);
        }
        true
    }

    /// A permit's slot never keeps a job of its own group from starting. The permit gets the job's
    /// place in the queue instead.
    #[inline]
    fn start_in_held_slot(&mut self, id: GroupId) -> bool {
        let group = self.groups.get(id);
        let held = group.capacity().held();
        held > 0
            && group.jobs_below_cap() > 0
            && self.start_job(id, true)
            && self.hold_slots(id, held - 1)
    }

    /// Takes back the slots that a group's permits no longer need, or may no longer have.
    #[inline]
    fn review_held_slots(&mut self, id: GroupId) {
        if self.groups.get(id).capacity().held() == 0 {
            return;
        }
        // First, or the slot of a permit that has just become a job could go to another lane.
        while self.start_in_held_slot(id) {}
        let group = self.groups.get(id);
        let allowed = self.thread_limit(id).saturating_sub(group.capacity().jobs_under_cap());
        self.hold_slots(
            id,
            group.capacity().held().min(group.own_room().excess_permits()).min(allowed),
        );
    }

    fn hold_slots(&mut self, id: GroupId, slots: usize) -> bool {
        self.workers.note_held(self.groups.edit(id).hold_slots(slots), slots);
        true
    }

    /// Gives the group's next job a worker, if there is such a job and a worker can be had. The
    /// caller has checked for a slot. If it `is_urgent`, the growth order does not matter.
    #[inline]
    pub(super) fn start_job(&mut self, id: GroupId, is_urgent: bool) -> bool {
        if !self.groups.get(id).has_job_to_start() || !self.has_worker_for(id, is_urgent) {
            return false;
        }
        let next = self.groups.edit(id).next(self.now, &mut self.effects);
        next.inspect(|&slot| self.assign(id, slot)).is_some()
    }

    #[inline]
    pub(super) fn has_worker_for(&self, id: GroupId, is_urgent: bool) -> bool {
        if self.workers.idle() > 0 {
            return self.workers.busy() < self.workers.max();
        }
        let group = self.groups.get(id);
        self.workers.may_grow(is_urgent || group.overflows() || group.unused_guarantee() > 0)
    }

    #[inline]
    pub(super) fn assign(&mut self, id: GroupId, slot: Slot) {
        if self.workers.idle() == 0 {
            self.start_thread();
        }
        self.workers.assign(id, slot);
        self.groups.edit(id).assign(slot, Host::Worker, self.now);
    }

    pub(super) fn start_thread(&mut self) {
        self.workers.start();
        self.effects.spawn += 1;
    }

    /// Sends the latest starting jobs back to their queues, while `is_one_too_many`. With `of`,
    /// only jobs of that group.
    pub(super) fn unassign_while(
        &mut self,
        of: Option<GroupId>,
        is_one_too_many: impl Fn(&Self) -> bool,
    ) {
        while is_one_too_many(self) {
            let mut starting = self.workers.starting().iter().copied();
            let Some((id, slot)) = starting.rfind(|job| of.is_none_or(|id| id == job.0)) else {
                break;
            };
            self.workers.unassign(id, slot);
            self.groups.edit(id).make_due(slot, self.now);
        }
    }

    /// Takes out a job in any stage, for the step's caller to resolve with `cause`.
    pub(super) fn fail(&mut self, id: GroupId, slot: Slot, cause: Cause, outcome: Outcome) {
        let group = self.groups.edit(id);
        if group.queue().entry(slot).record.stage() == Stage::Starting {
            self.workers.unassign(id, slot);
        }
        group.fail_as(slot, cause, outcome, self.now, &mut self.effects);
    }

    /// Serves the first waiter for whom there is room, if there is one.
    #[inline]
    fn serve_waiter(&mut self, id: GroupId) -> bool {
        self.groups.get(id).serves_line() && self.serve_first_waiter(id)
    }

    fn serve_first_waiter(&mut self, id: GroupId) -> bool {
        let found = self.groups.get(id).room(self.supply(id)).for_waiter();
        let Some((ticket, granted)) = found else { return false };
        let job = self.groups.edit(id).serve_waiter(ticket, granted, self.now, &mut self.effects);
        if let Some(entry) = job {
            self.accept(entry);
        }
        self.budget = self.budget.saturating_sub(1);
        // It may have been let in on the strength of a spare slot, which must not go elsewhere.
        // If its job takes a permit's slot instead, the spare one is for that permit.
        let held = self.groups.get(id).capacity().held();
        if self.use_slot(id) && self.groups.get(id).capacity().held() < held {
            self.use_slot(id);
        }
        true
    }

    /// Queues a job for which there is room.
    #[inline]
    pub(super) fn accept(&mut self, entry: Entry<J>) {
        let (id, key) = (entry.record.group(), entry.record.options().key);
        let is_due = entry.record.stage() == Stage::Due;
        self.groups.edit(id).accept(entry, self.now);
        if !is_due {
            return;
        }
        self.workers.allow_start();
        self.idle.note_arrival(self.now);
        if self.workers.starts_for_each_job() {
            self.start_thread();
        }
        // A job that got in past its key's share, because a thread could be had, gets that thread
        // whatever the growth order. Other keys' jobs may be next. A set limit is exact, so then
        // they get threads too.
        while key != NO_KEY
            && self.spare_slots(id) > 0
            && self.groups.get(id).own_room().is_past_share(key)
        {
            if !self.start_job(id, true)
                || self.groups.get(id).limits().max_queued_per_key.is_none()
            {
                break;
            }
        }
    }

    /// How many more slots the group could have now.
    #[inline]
    pub(super) fn spare_slots(&self, id: GroupId) -> usize {
        let (group, free) = (self.groups.get(id), self.workers.free_slots());
        let below_cap = group.jobs_below_cap().saturating_sub(group.capacity().held());
        if self.lanes.totals().guaranteed == 0 {
            return below_cap.min(free);
        }
        let unguaranteed = free.saturating_sub(self.lanes.kept_from(self.groups.member(id)));
        let borrowed = usize::from(self.is_cut_off(id) && group.capacity().slots() == 0);
        below_cap.min(free).min(unguaranteed.max(group.unused_guarantee()).max(borrowed))
    }

    /// Whether every thread is guaranteed to another lane.
    #[inline]
    pub(super) fn is_cut_off(&self, id: GroupId) -> bool {
        let max = self.workers.max();
        self.lanes.totals().guaranteed >= max
            && self.lanes.guaranteed_besides(self.groups.member(id)) >= max
    }

    #[inline]
    pub(super) fn supply(&self, id: GroupId) -> Supply {
        Supply {
            spare: self.spare_slots(id),
            idle: self.workers.idle(),
            max_threads: self.thread_limit(id),
            is_cut_off: self.is_cut_off(id),
        }
    }

    /// Tells `lanes` what a group has and wants.
    pub(super) fn review_share(&mut self, id: GroupId) {
        self.lanes.update(self.groups.member(id), self.share_of(id), self.now);
    }

    fn share_of(&self, id: GroupId) -> Share {
        let group = self.groups.get(id);
        let capacity = group.capacity();
        let room = group.room(Supply { spare: 1, idle: 1, ..Supply::default() });
        let has_job = group.has_job_to_start() && group.jobs_below_cap() > 0;
        let has_other_use = || {
            group.jobs_below_cap() > capacity.held()
                && (room.excess_permits() > capacity.held()
                    || (group.serves_line() && room.for_waiter().is_some()))
        };
        let contends = has_job || has_other_use();
        // Its permits may need threads before a waiter can have one.
        let could_use_more = || {
            let spare = group.jobs_below_cap().saturating_sub(capacity.held());
            group.queue().counts().all_permits() > 0
                && group
                    .room(Supply { spare, idle: usize::MAX, ..Supply::default() })
                    .for_waiter()
                    .is_some()
        };
        Share {
            weight: group.limits().weight,
            guarantee: group.guarantee(),
            slots: capacity.slots(),
            running: capacity.on_workers(),
            contends,
            has_own_slot: has_job && capacity.held() > 0,
            overflows: if group.serves_line() {
                contends || could_use_more()
            } else {
                contends && group.overflows()
            },
            is_cut_off: self.is_cut_off(id),
            has_waiters: group.serves_line(),
            is_busy: !group.is_idle(),
            has_futures: capacity.futures() > 0,
        }
    }
}
