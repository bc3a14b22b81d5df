//! What users do: submit, wait, give up, change settings and shut down.

use super::super::super::{Ask, Claim, GroupId, Need, Phase, ROOT, Request, Reservation, Room};
use super::super::rig::{Job, JobId, PLAIN};
use super::{Books, Claimant, Figures, Known, Place, World};
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Cause, Lack, Limits, Outcome};

impl World {
    pub(super) fn submit(&mut self, group: GroupId, request: Request) {
        let (id, need) = (self.next_id(), request.need(self.now));
        let is_open = self.groups[&group].phase.admits(request.from_inside);
        let had_room = self.room_for_newcomer(group, need);
        let answer = self.state.admit(group, Job::new(id), request, self.now);
        // Evicting and shedding change what there is room for.
        let had_room = had_room.filter(|_| self.state.effects.removed.is_empty());
        let is_waiting = super::view::is_in_line(&self.state, group, id);
        let in_order = need.room == Room::Any
            && had_room.is_some()
            && !matches!(request.claim, Claim::Forced | Claim::Permit(_));
        let place = if is_waiting { Place::Line(need.room) } else { Place::Due };
        let (slot, deadline) = (Slot::MAX, request.deadline);
        self.jobs.push(Known { id, group, request, place, slot, deadline, in_order });
        self.books(group).submitted += u64::from(!is_waiting);
        let Err(refusal) = answer else {
            assert!(is_open && self.now < request.deadline, "should be turned away");
            let is_exempt = matches!(request.claim, Claim::Forced | Claim::Permit(_));
            assert!(is_exempt || is_waiting || had_room != Some(false), "admitted past a limit");
            assert!(!is_waiting || had_room != Some(true), "waits though there is room");
            self.step.triggering_job = Some((group, id));
            return;
        };
        self.end(id, refusal.outcome);
        if request.claim == Claim::SpareThread {
            self.books(group).submitted -= 1;
            self.books(group).outcomes[refusal.outcome as usize] -= 1;
            return;
        }
        self.check_refusal(group, &refusal.cause, (is_open, had_room), request.deadline);
    }

    fn check_refusal(
        &self,
        group: GroupId,
        cause: &Cause,
        (is_open, had_room): (bool, Option<bool>),
        deadline: Tick,
    ) {
        let is_true = match *cause {
            Cause::ShutDown => !is_open,
            Cause::Deadline => deadline <= self.now,
            Cause::Full(Lack::Time { .. }) | Cause::Discarded(Lack::Time { .. }) => {
                self.limits(group).auto_shed()
            }
            _ => had_room != Some(true),
        };
        assert!(is_true, "refused for {cause:?}, which is not so");
    }

    pub(super) fn abort(&mut self, id: JobId) {
        let job = *self.job(id);
        let found = self.state.cancel(job.group, (job.slot, id), Outcome::Aborted);
        assert_eq!(found, !job.has_started());
    }

    pub(super) fn retract(&mut self, id: JobId) {
        let job = *self.job(id);
        assert_eq!(self.state.retract(job.group, id), job.is_in_line());
        self.state.effects.removed.retain(|(removed, _)| removed.id != id);
        self.jobs.retain(|other| other.id != id || !job.is_in_line());
    }

    pub(super) fn abandon(&mut self, id: JobId) {
        let job = *self.job(id);
        let running_since = job.has_started().then_some(job.request.due);
        self.state.abandon(job.group, (job.slot, id), running_since);
        let is_kept = matches!(
            job.request.claim,
            Claim::Forced | Claim::SpareThread | Claim::Wait { limited: false }
        );
        let goes = self.limits(job.group).auto_shed() && !is_kept && !job.has_started();
        assert_eq!(self.state.effects.removed.iter().any(|(job, _)| job.id == id), goes);
    }

    pub(super) fn reserve(&mut self, group: GroupId, ask: Ask) {
        let id = self.next_id();
        let had_room = self.room_for_newcomer(group, ask.need);
        let answer = self.state.reserve(group, ask, &mut Some(id));
        self.claimants.push(Claimant {
            id,
            group,
            ask,
            ticket: None,
            waiting: false,
            permit: None,
        });
        self.note_answer(self.claimants.len() - 1, answer, had_room);
    }

    /// For one that has a ticket.
    pub(super) fn poll(&mut self, at: usize) {
        let Claimant { id, group, ask, ticket, waiting, permit } = self.claimants[at];
        let had_room = match (waiting, permit) {
            (false, None) => self.room_for_newcomer(group, ask.need),
            _ => Some(!waiting),
        };
        let answer = self.state.poll_reservation(group, ask, ticket.unwrap(), &mut Some(id));
        self.note_answer(at, answer, had_room);
    }

    fn note_answer(&mut self, at: usize, answer: Reservation, had_room: Option<bool>) {
        let claimant = &mut self.claimants[at];
        match answer {
            Reservation::Granted(room) => {
                assert_ne!(had_room, Some(false), "a permit past a limit");
                (claimant.ticket, claimant.permit) = (None, Some(room));
            }
            Reservation::Waiting(ticket) => {
                assert_ne!(had_room, Some(true), "waits though there is room");
                (claimant.ticket, claimant.waiting) = (Some(ticket), true);
            }
            Reservation::Refused(cause) => {
                let Claimant { group, ask, .. } = self.claimants.remove(at);
                let is_open = self.groups[&group].phase.admits(ask.from_inside);
                self.check_refusal(group, &cause, (is_open, had_room), ask.deadline);
            }
        }
    }

    /// For one that has a permit and no ticket. Shutdown may have voided it.
    pub(super) fn spend(&mut self, at: usize) {
        let Claimant { group, ask, permit, .. } = self.claimants.remove(at);
        let Need { room, key, bytes } = ask.need;
        let due = if room == Room::Queue { self.now + 5 } else { 0 };
        let (claim, from_inside) = (Claim::Permit(permit.unwrap_or(room)), ask.from_inside);
        self.submit(group, Request { claim, key, bytes, due, from_inside, ..PLAIN });
    }

    pub(super) fn release(&mut self, at: usize) {
        let Claimant { id, group, ask, ticket, waiting, permit } = self.claimants.remove(at);
        match ticket {
            Some(ticket) => {
                assert_eq!(self.state.leave_line(group, ask.need, ticket), waiting.then_some(id));
            }
            None => {
                self.state.release(group, Need { room: permit.unwrap_or(Room::Any), ..ask.need });
            }
        }
    }

    /// Whether the runtime would accept the limits, for a new lane if there is no `group`.
    pub(super) fn allows(&self, group: Option<GroupId>, limits: &Limits) -> bool {
        let threads = if group == Some(ROOT) { limits } else { self.limits(ROOT) }.max_threads;
        let old = group.map_or(0, |group| self.groups[&group].guarantee());
        self.guaranteed() - old + limits.guaranteed_threads <= threads
            && (group.is_some() || self.groups[&ROOT].phase == Phase::Running)
    }

    pub(super) fn reconfigure(&mut self, group: GroupId, limits: Limits) {
        let books = self.books(group);
        let order = |of: &Limits| (of.max_running_per_key, of.aging_step);
        books.is_changing |= order(&books.limits) != order(&limits);
        books.limits = limits;
        self.state.set_limits(group, limits);
        self.state.finish_step_for_all();
    }

    pub(super) fn review_keys(&mut self, group: GroupId) {
        self.books(group).is_changing = false;
        assert_eq!(self.state.review_keys(group, usize::MAX), None);
    }

    pub(super) fn add_lane(&mut self, limits: Limits) {
        let group = self.state.add_lane(limits);
        assert!(self.groups.insert(group, Books::new(limits)).is_none(), "the id is in use");
        self.figures.insert(group, Figures::default());
    }

    pub(super) fn remove_lane(&mut self, group: GroupId) {
        self.groups.remove(&group);
        self.state.remove_lane(group);
    }

    pub(super) fn close(&mut self, group: GroupId, phase: Phase) {
        let is_closed = |id: GroupId| group == ROOT || id == group;
        for (_, books) in self.groups.iter_mut().filter(|(id, _)| is_closed(**id)) {
            books.phase = books.phase.max(phase);
        }
        match phase {
            Phase::Draining => return self.state.begin_draining(group),
            Phase::ShutDown => self.state.shutdown(group, self.now),
            _ => {
                for entry in self.state.shutdown_now(group) {
                    let job = self.end(entry.job.id, Outcome::Drained);
                    assert!(is_closed(job.group) && job.place != Place::Chosen, "took {job:?}");
                }
            }
        }
        for claimant in self.claimants.iter_mut().filter(|it| is_closed(it.group)) {
            claimant.permit = None;
        }
    }
}
