//! What holds after every step.

use std::collections::BTreeMap;

use super::super::super::timing::Timer;
use super::super::super::{Claim, GroupId, Need, Phase, ROOT, Room, Until};
use super::super::view::{self, view};
use super::{Doing, Event, Figures, Known, Place, World};
use crate::base::clock::NEVER;
use crate::model::{Growth, Levels, NO_KEY};

impl World {
    pub(super) fn check(&self, event: Event, before: &BTreeMap<GroupId, Figures>) {
        self.check_workers();
        self.check_timer();
        self.step.started.inspect(|job| self.check_order(job));
        for (&group, books) in &self.groups {
            self.check_counts(group);
            self.check_phase(group);
            self.check_threads_taken(group, event, &before[&group]);
            self.check_bytes(group, event, &before[&group]);
            if !books.is_changing {
                self.check_keys(group, event, &before[&group]);
                self.check_capacity(group, event, &before[&group]);
                self.check_queue_moves(group);
                self.check_line_moves(group);
            }
        }
    }

    /// Invariant 5, and that each promise has its worker.
    fn check_workers(&self) {
        let asleep = self.workers_that(|doing| matches!(doing, Doing::Asleep { .. }));
        let unparked = self.workers_that(|doing| matches!(doing, Doing::Unparked { .. }));
        let running = self.workers_that(|doing| matches!(doing, Doing::Running(_)));
        let promised: usize = self.figures.values().map(|it| it.slots.promised).sum();
        let workers = self.workers.len().min(self.max_threads());
        assert!(promised == 0 || running + promised <= workers, "a promise has no worker");
        assert!(promised == 0 || asleep == 0 || unparked > 0, "invariant 5");
        let view = view(&self.state);
        assert_eq!((view.sleepers.len(), view.searching), (asleep, unparked), "stale idle count");
        assert_eq!((view.running, view.termination_holds), (running, 0));
        assert_eq!(view::promises(&self.state).count(), promised);
    }

    fn check_timer(&self) {
        assert_eq!(view(&self.state).timer, self.timer);
        let of_jobs = self.jobs.iter().map(|job| match job.place {
            Place::Delayed | Place::Line(Room::Queue) => (job.request.due.min(job.deadline), true),
            _ if job.has_started() => (NEVER, false),
            _ => (job.deadline, false),
        });
        let waiting = self.claimants.iter().filter(|claimant| claimant.waiting);
        for (moment, needs_timer) in of_jobs.chain(waiting.map(|it| (it.ask.deadline, false))) {
            let in_time = match self.timer {
                Timer::Off => moment == NEVER || (self.timer_failed && !needs_timer),
                Timer::Awake => true,
                Timer::AsleepUntil(until) => until <= moment,
            };
            assert!(in_time, "the timer will miss {moment}");
        }
    }

    /// Within a key and a priority, jobs start as they were submitted, from the line too.
    fn check_order(&self, started: &Known) {
        let (group, key) = (started.group, started.request.key);
        // A joiner runs the job that it waits for, unless the key has a cap.
        let is_free = started.place != Place::Running && self.cap(group, key) == usize::MAX;
        // Without a key, a job that needs no bytes may pass one that does.
        let class = |job: &Known| {
            (job.request.key, job.request.priority, key == NO_KEY && job.request.bytes > 0)
        };
        let is_passed = |job: &&Known| {
            job.id < started.id
                && job.in_order
                && !job.has_started()
                && (job.place != Place::Chosen || started.place == Place::Running)
                && class(job) == class(started)
        };
        let passed = self.jobs_of(group).find(is_passed).filter(|_| started.in_order && !is_free);
        assert!(passed.is_none(), "{started:?} passed {passed:?}");
    }

    /// Invariant 8, and that bytes and keys are given back.
    fn check_counts(&self, group: GroupId) {
        let (books, figures) = (&self.groups[&group], &self.figures[&group]);
        let expected = Levels {
            threads: self.workers.len(),
            idle: self.free_workers(),
            running: figures.running + figures.slots.promised + figures.inline,
            queued: figures.queued(),
            delayed: figures.delayed,
            reserved: figures.permits,
            waiters: figures.waiters.len(),
            bytes: figures.bytes,
            keys: figures.keys.keys().filter(|&&key| key != NO_KEY).count(),
        };
        assert_eq!(self.state.levels(group), expected, "group {group}");
        let ledger = self.state.ledger(group);
        assert_eq!((ledger.submitted, ledger.outcomes), (books.submitted, books.outcomes));
        let live = (expected.queued + expected.running) as u64;
        assert_eq!(books.submitted, live + books.outcomes.iter().sum::<u64>(), "invariant 8");
    }

    fn check_phase(&self, group: GroupId) {
        let phase = self.groups[&group].phase;
        assert_eq!(self.state.phase(group), phase);
        let mut family = self.jobs.iter().filter(|job| group == ROOT || job.group == group);
        let is_idle = family.all(|job| job.is_in_line() || job.place == Place::Delayed);
        assert_eq!(self.state.has_reached(group, Until::Idle), is_idle);
        let is_live = |id: &GroupId| *id != ROOT && self.groups[id].phase != Phase::Terminated;
        let owns_more =
            group == ROOT && (!self.workers.is_empty() || self.groups.keys().any(is_live));
        let is_done = self.jobs_of(group).next().is_none() && !owns_more;
        if phase > Phase::Draining {
            assert_eq!(phase >= Phase::Tidying, is_done, "group {group} terminates out of turn");
            assert!(self.figures[&group].waiters.is_empty(), "a waiter outlives shutdown");
        }
    }

    /// A step that gives a group a slot keeps to both `max_threads` and to the guarantees.
    fn check_threads_taken(&self, group: GroupId, event: Event, before: &Figures) {
        let figures = &self.figures[&group];
        let gave_up =
            self.step.stopped.is_some_and(|it| (it.group, it.place) == (group, Place::Running));
        if figures.running + figures.guests + usize::from(gave_up) > before.running + before.guests
        {
            let at_once = figures.running + figures.guests;
            assert!(at_once <= self.limits(group).max_threads, "over the lane's cap");
        }
        if figures.taken() + usize::from(gave_up) <= before.taken() {
            return;
        }
        let taken: usize = self.figures.values().map(Figures::taken).sum();
        assert!(taken <= self.max_threads(), "invariant 3, after {event:?}");
        assert!(figures.taken() + figures.guests <= self.limits(group).max_threads, "over the cap");
        let is_own = figures.taken() <= self.groups[&group].guarantee();
        let is_borrowed = (before.is_shut_out || figures.is_shut_out) && figures.taken() == 1;
        let is_spare = self.kept_for_others(group) <= self.free_slots();
        assert!(is_own || is_borrowed || is_spare, "a guaranteed thread was lent to {group}");
    }

    fn check_bytes(&self, group: GroupId, event: Event, before: &Figures) {
        let figures = &self.figures[&group];
        let is_within = figures.bytes <= self.limits(group).max_bytes || figures.holders == 1;
        assert!(is_within || figures.bytes <= before.bytes || is_forced(event), "over max_bytes");
    }

    fn check_keys(&self, group: GroupId, event: Event, before: &Figures) {
        let is_unsettled = self.may_overfill(event)
            // Its place was granted while a thread was free.
            || matches!(event, Event::Spend(_));
        for (&key, now) in self.figures[&group].keys.iter().filter(|(key, _)| **key != NO_KEY) {
            let was = before.key(key);
            let stopped =
                self.step.stopped.is_some_and(|it| (it.group, it.request.key) == (group, key));
            let has_grown = now.running + usize::from(stopped) > was.running;
            assert!(!has_grown || now.running <= self.cap(group, key), "over the key's cap");
            let limit = self.limits(group).max_queued_per_key.unwrap_or(usize::MAX);
            let allowed = limit.max(was.due + was.delayed);
            assert!(now.due + now.delayed <= allowed || is_unsettled, "over max_queued_per_key");
        }
    }

    /// Invariant 3.
    fn check_capacity(&self, group: GroupId, event: Event, before: &Figures) {
        let allowed = self.limits(group).queue_capacity.max(before.places_used());
        let used = self.figures[&group].places_used();
        // A guest may take the slot of a permit that its own joiner holds.
        let took_held = matches!(event, Event::Join(..)) && before.slots.held > 0;
        assert!(used <= allowed || took_held || self.may_overfill(event), "over queue_capacity");
    }

    /// Whether jobs that were accepted may have lost their threads, or never needed room.
    fn may_overfill(&self, event: Event) -> bool {
        is_forced(event)
            || self.step.start_had_failed
            || matches!(event, Event::FailSpawn(_) | Event::Yield(_))
            || matches!(event, Event::Reconfigure(..) | Event::ReviewKeys(_))
    }

    /// Invariant 12, for the queue.
    fn check_queue_moves(&self, group: GroupId) {
        let (figures, threads) = (&self.figures[&group], self.limits(ROOT));
        assert!(figures.slots.held <= figures.startable_permits, "a slot is held for nothing");
        assert!(
            figures.backlog() == 0 || figures.slots.held == 0 || self.free_workers() == 0,
            "a permit keeps a job of its group from a worker"
        );
        if figures.backlog() == 0 || self.spare_slots(group) == 0 {
            return;
        }
        let overflows = figures.places_used() + figures.slots.held - figures.startable_permits
            > self.limits(group).queue_capacity;
        let would_grow = threads.growth == Growth::ThreadsFirst
            || self.workers.len() < threads.core_threads.max(1)
            || self.unused_guarantee(group) > 0
            || overflows;
        let may_try = !view::start_failed(&self.state) || self.workers.is_empty();
        assert!(self.free_workers() == 0, "invariant 12: a job of {group} waits beside a worker");
        assert!(!(would_grow && may_try), "invariant 12: no thread starts for a job of {group}");
    }

    /// Invariant 12, for the line.
    fn check_line_moves(&self, group: GroupId) {
        let waiters = &self.figures[&group].waiters;
        let fits = |need: Need| self.has_bytes(group, need) && !self.may_be_held_back(group, need);
        for &need in waiters.iter().filter(|&&need| self.has_place(group, need) && fits(need)) {
            // A key's waiters keep their order.
            let is_ahead = |other: &Need| {
                need.key != NO_KEY
                    && (other.key, other.room) == (need.key, need.room)
                    && !fits(*other)
            };
            assert!(waiters.iter().any(is_ahead), "invariant 12: {need:?} of {group} has room");
        }
    }
}

fn is_forced(event: Event) -> bool {
    matches!(event, Event::Submit(_, request) if request.claim == Claim::Forced)
}
