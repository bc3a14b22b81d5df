//! What holds in every state, judged by the world's own books.

use super::super::timing::Timer;
use super::super::{Claim, Phase, Room};
use super::rig::JobId;
use super::view::{View, view};
use super::world::{Doing, Event, Expected, World};
use crate::base::clock::{NEVER, Tick};
use crate::sched::ROOT;

impl World {
    pub(super) fn check(&self, now: Tick) {
        let view = view(&self.state);
        self.check_queue();
        self.check_workers(&view);
        self.check_waiters(&view);
        self.check_timer(&view);
        self.check_termination();
        self.check_counters(now);
    }

    /// The queue holds exactly the jobs that were admitted and have not left, in order.
    fn check_queue(&self) {
        let mut previous = None;
        let mut count = 0;
        for entry in self.state.queue_head(ROOT, usize::MAX).take(self.queue.len() + 1) {
            let job = self.expected(entry.job.id);
            assert_eq!(
                (entry.deadline, entry.priority, entry.is_pinned(), entry.delayed),
                (job.deadline, job.priority, job.pinned, job.delayed)
            );
            assert!(entry.since >= job.due, "a job was backdated");
            assert!(previous.is_none_or(|first| self.may_precede(first, job.id)), "out of order");
            previous = Some(job.id);
            count += 1;
        }
        assert_eq!([self.queue.len(), self.state.unstarted(ROOT)], [count; 2], "a job was lost");
    }

    /// The reference for the order of service.
    pub(super) fn may_precede(&self, first: JobId, second: JobId) -> bool {
        let step = self.limits().aging_step;
        let (first, second) = (self.expected(first), self.expected(second));
        let rank = |job: &Expected| {
            let urgency = i128::from(job.priority);
            match (job.delayed, step) {
                (true, _) => (true, i128::from(job.due), job.arrival),
                (false, NEVER) => (false, -urgency, job.arrival),
                // Between levels, a tie may go either way.
                (false, _) => (false, i128::from(job.stamp) - urgency * i128::from(step), 0),
            }
        };
        let same_level = !first.delayed && !second.delayed && first.priority == second.priority;
        rank(first) <= rank(second) && (!same_level || first.arrival < second.arrival)
    }

    fn check_workers(&self, view: &View) {
        let asleep = self.workers_that(|doing| matches!(doing, Doing::Asleep { .. }));
        let unparked = self.workers_that(|doing| matches!(doing, Doing::Unparked { .. }));
        if self.due() > 0 {
            assert!(!self.workers.is_empty(), "a due job has no thread");
            assert!(asleep == 0 || unparked > 0, "invariant 5: a due job waits on a sleeper");
        }
        assert_eq!((view.sleepers.len(), view.searching), (asleep, unparked), "stale idle count");
        assert_eq!(view.running, self.running());
        assert_eq!(view.termination_holds, self.termination_holds);

        let limits = self.limits();
        let is_surplus = !self.is_open() || self.workers.len() > limits.max_threads;
        assert!(asleep == 0 || !is_surplus, "a worker that should exit sleeps");
        let lasting =
            self.workers_that(|doing| matches!(doing, Doing::Asleep { until: NEVER, .. }));
        let core = if limits.core_timeout { 0 } else { limits.core_threads };
        assert!(lasting <= core, "a worker that should time out never will");
    }

    fn check_waiters(&self, view: &View) {
        assert_eq!(view.reserved, [Room::Any, Room::Queue].map(|room| self.permits(room)));
        for waiter in self.claimants.iter().filter(|claimant| claimant.waiting) {
            assert!(self.is_open() && !self.has_room(waiter.room), "a waiter starves");
        }
    }

    fn check_timer(&self, view: &View) {
        assert_eq!(view.timer, self.timer);
        for job in &self.queue {
            let moment = if job.delayed { job.due } else { job.deadline };
            let in_time = match self.timer {
                Timer::Off => moment == NEVER || (self.timer_failed && !job.delayed),
                Timer::Awake => true,
                Timer::AsleepUntil(until) => until <= moment,
            };
            assert!(in_time, "the timer will miss {job:?}");
        }
    }

    fn check_termination(&self) {
        let phase = self.state.phase(ROOT);
        let is_empty = self.workers.is_empty() && self.queue.is_empty();
        assert_eq!(self.terminations, usize::from(phase >= Phase::Tidying), "the hook runs once");
        if phase >= Phase::Tidying {
            assert!(is_empty, "terminated early");
        } else {
            let is_held = !is_empty || self.termination_holds > 0;
            assert!(self.is_open() || is_held, "missed termination");
        }
        let timer_lingers = matches!(self.timer, Timer::AsleepUntil(_));
        assert!(phase != Phase::Terminated || !timer_lingers, "the timer outlives the pool");
    }

    /// Invariants 6 and 8.
    fn check_counters(&self, now: Tick) {
        let stats = self.state.stats(ROOT, now);
        let outcomes = stats.outcomes().map(|outcome| outcome.1);
        assert_eq!((stats.submitted, outcomes), (self.submitted, self.outcomes));
        let live = (stats.queued + stats.running) as u64;
        assert_eq!(stats.submitted, live + outcomes.iter().sum::<u64>(), "invariant 8");
        let waiters = self.claimants.iter().filter(|claimant| claimant.waiting).count();
        assert_eq!((stats.threads, stats.waiters), (self.workers.len(), waiters));
        assert_eq!(stats.queued, self.queue.len() - self.due().min(self.free_threads()));
    }

    /// Jobs and permits that would need the queue if `threads` more could take a job.
    fn overflow(&self, threads: usize) -> usize {
        let want_a_thread = self.due() + self.permits(Room::Any);
        let not_due = self.queue.len() - self.due() + self.permits(Room::Queue);
        want_a_thread.saturating_sub(threads) + not_due
    }

    fn unused_threads(&self) -> usize {
        self.limits().max_threads.saturating_sub(self.running())
    }

    /// How far the pool is over what its limits hold.
    pub(super) fn excess(&self) -> usize {
        self.overflow(self.unused_threads()).saturating_sub(self.limits().queue_capacity)
    }

    pub(super) fn may_overfill(&self, event: Event) -> bool {
        match event {
            Event::Submit(request) => request.claim == Claim::Forced,
            Event::Reconfigure(_) => true,
            // After the pool has shrunk, the job has no thread to trade.
            Event::Yield(_) => self.running() > self.limits().max_threads,
            _ => false,
        }
    }

    pub(super) fn has_room(&self, room: Room) -> bool {
        let (capacity, threads) = (self.limits().queue_capacity, self.unused_threads());
        match room {
            Room::Any => {
                self.due() + self.permits(Room::Any) < threads || self.overflow(threads) < capacity
            }
            Room::Queue => self.overflow(self.free_threads()) < capacity,
        }
    }

    pub(super) fn free_threads(&self) -> usize {
        self.workers.len().min(self.limits().max_threads).saturating_sub(self.running())
    }

    pub(super) fn running(&self) -> usize {
        self.workers_that(|doing| matches!(doing, Doing::Running(_)))
    }

    pub(super) fn workers_that(&self, matches: impl Fn(&Doing) -> bool) -> usize {
        self.workers.iter().filter(|worker| matches(&worker.doing)).count()
    }

    pub(super) fn due(&self) -> usize {
        self.queue.iter().filter(|job| !job.delayed).count()
    }

    fn permits(&self, room: Room) -> usize {
        let held = self.claimants.iter().filter(|held| !held.waiting && held.room == room);
        if self.is_open() { held.count() } else { 0 }
    }

    pub(super) fn expected(&self, id: JobId) -> &Expected {
        self.queue.iter().find(|job| job.id == id).expect("a job that has left is still queued")
    }
}
