//! The state machine itself: it puts the parts together, and says what a step is.
//!
//! A step is [`begin`](State::begin), any number of events, and [`settle`](State::settle). An event
//! only changes what it is about, such as a job that arrives or ends. `settle` then does all that
//! has become possible, so no event can forget to.
//!
//! Each file here has the events of one topic.

mod admission;
mod credits;
mod dispatch;
mod invariants;
mod joins;
mod lifecycle;
mod shedding;
mod timing;
mod views;
mod visits;
mod waiting;
mod yielding;

pub(crate) use admission::Admitted;
pub(crate) use joins::{Inline, Obstacle};
pub(crate) use shedding::Leaving;
pub(crate) use timing::TimerStep;
pub(crate) use views::KeyJobs;
pub(crate) use visits::{Next, Visit};
pub(crate) use waiting::{Ask, Reservation};
pub(crate) use yielding::{Advice, Siblings};

use super::effects::{Effects, TimerOrder};
use super::entry::{Entry, GroupId, Payload, ROOT, STEP_LIMIT};
use super::group::{Group, Phase};
use super::groups::Groups;
use super::idle::IdleStack;
use super::intake::Credits;
use super::lanes::Lanes;
use super::timers::Timers;
use super::watchers::Until;
use super::workers::Workers;
use crate::base::clock::{NEVER, Tick};
use crate::model::Limits;

#[derive(Clone, Debug)]
pub(crate) struct State<J, W> {
    /// The latest time that a step was given.
    now: Tick,
    /// How many more jobs and waiters this step may move.
    budget: usize,
    /// Lanes that have not terminated. With none, `lanes` is not kept up to date.
    lane_count: usize,
    /// Whether a worker may go from one plain job to the next without a step. `settle` sets it.
    allows_follow_on: bool,
    /// What the lanes that terminated during the pool's shutdown had dropped.
    dropped_by_lanes: usize,
    workers: Workers,
    idle: IdleStack,
    groups: Groups<J, W>,
    lanes: Lanes,
    timers: Timers,
    /// The groups that have credits in the intake.
    borrowers: Vec<GroupId>,
    /// What this step has still to do about those.
    credits_due: Option<Credits>,
    /// Taken from the intake, and queued once its lock is released. Empty between steps.
    arrivals: Vec<Entry<J>>,
    effects: Effects<J, W>,
}

impl<J: Payload, W> State<J, W> {
    pub(crate) fn new(limits: Limits, now: Tick) -> Self {
        let mut lanes = Lanes::new();
        Self {
            now,
            budget: STEP_LIMIT,
            lane_count: 0,
            dropped_by_lanes: 0,
            allows_follow_on: false,
            workers: Workers::new(limits),
            idle: IdleStack::new(),
            groups: Groups::new(Group::new(limits, now), lanes.insert(ROOT)),
            lanes,
            timers: Timers::new(),
            borrowers: Vec::new(),
            credits_due: None,
            arrivals: Vec::new(),
            effects: Effects::new(),
        }
    }

    /// Threads read the clock before they take the lock, so `now` may be behind the last step's.
    #[inline]
    pub(crate) fn begin(&mut self, now: Tick) {
        self.now = self.now.max(now);
        self.budget = STEP_LIMIT;
    }

    /// Ends a step. `changed` is called for each group whose numbers may have changed.
    #[inline]
    pub(crate) fn settle(&mut self, mut changed: impl FnMut(&Self, GroupId)) {
        loop {
            self.dispatch();
            self.for_each_touched(Self::follow_up);
            // A lane that ends frees its guarantee for the others.
            if !self.groups.has_changed() {
                break;
            }
        }
        self.wake_workers();
        self.allows_follow_on = self.workers.count() <= self.workers.max()
            && self.lanes.totals().unused_guarantees <= self.workers.free_slots();
        self.for_each_touched(|state, id| {
            if cfg!(debug_assertions) {
                state.check_invariants(id);
            }
            changed(state, id);
        });
        self.groups.clear_touched();
    }

    /// What the step leaves for its caller, who empties it before unlocking.
    pub(crate) fn effects(&mut self) -> &mut Effects<J, W> {
        &mut self.effects
    }

    /// Goes on with the work that an earlier step had to leave.
    pub(crate) fn catch_up(&mut self) {
        if let Some(id) = self.groups.take_behind() {
            self.groups.edit(id).catch_up(self.now, &mut self.effects);
        }
        self.effects.is_behind = self.groups.any_is_behind();
    }

    /// `visit` may touch further groups, and those are visited too.
    #[inline]
    fn for_each_touched(&mut self, mut visit: impl FnMut(&mut Self, GroupId)) {
        let mut position = 0;
        while let Some(id) = self.groups.touched(position) {
            visit(self, id);
            position += 1;
        }
    }

    /// Does what follows from a group's state, once the threads are shared out.
    #[inline]
    fn follow_up(&mut self, id: GroupId) {
        let (limit, busy) = (self.thread_limit(id), self.workers.busy());
        let group = self.groups.edit_in_place(id);
        let own = group.capacity().on_workers();
        // Above a limit that has been lowered, each running job still has a thread.
        group.review(limit.max(if id == ROOT { busy } else { own }), self.now);
        if id == ROOT {
            group.ledger_mut().note_running_in_lanes(busy - own, self.now);
        }
        let (alarm, is_plain, has_work) = (group.next_alarm(), group.is_plain(), group.is_behind());
        if alarm != NEVER {
            let order = self.timers.arm(id, alarm);
            self.order_timer(order);
        }
        if !is_plain && self.borrowers.contains(&id) {
            self.credits_due = Some(Credits::RecallAll);
        }
        let is_behind = !self.wake_watchers(id) || has_work || self.budget == 0;
        if is_behind && self.groups.fall_behind(id) {
            self.effects.is_behind = true;
        }
        self.terminate_if_done(id);
    }

    fn allow_timer_start(&mut self) {
        let order = self.timers.allow_start();
        self.order_timer(order);
    }

    fn order_timer(&mut self, order: Option<TimerOrder>) {
        if order == Some(TimerOrder::Start) {
            self.workers.hold_termination();
        }
        self.effects.timer = self.effects.timer.or(order);
    }

    /// Returns false if some are left for another step.
    #[inline]
    fn wake_watchers(&mut self, id: GroupId) -> bool {
        if self.groups.edit_in_place(id).watchers().is_empty() {
            return true;
        }
        let (is_idle, phase) = (self.is_idle(id), self.phase(id));
        // That looks at every lane, so only for one who asks.
        let awaits_drain = self.groups.edit_in_place(id).watchers().any_waits_for(Until::Drained);
        let reached = [
            (Until::Idle, is_idle),
            (Until::Drained, awaits_drain && self.is_drained(id)),
            (Until::Closed, phase != Phase::Running),
            (Until::Terminated, phase == Phase::Terminated),
        ];
        let (watchers, wake) = (self.groups.edit_in_place(id).watchers(), &mut self.effects.wake);
        reached.into_iter().filter(|it| it.1).all(|(until, _)| watchers.wake(until, wake))
    }

    /// Invariant 5. A woken worker's own step repeats this after it has taken a job: a chain.
    #[inline]
    fn wake_workers(&mut self) {
        if self.workers_must_exit() {
            self.idle.wake_all(&mut self.effects.unpark);
        } else if !self.workers.starting().is_empty() {
            self.idle.wake_unless_searching(&mut self.effects.unpark);
        }
        // The next job would have a sleeper to wake, which a credit cannot do.
        if self.idle.needs_waking() && !self.borrowers.is_empty() {
            self.credits_due = Some(Credits::RecallAll);
        }
    }

    /// After shutdown, idle workers stay only for futures that will be polled again.
    #[inline]
    fn workers_must_exit(&self) -> bool {
        let root = self.groups.get(ROOT);
        let futures = root.capacity().futures() + self.lanes.totals().with_futures;
        self.workers.are_retiring() || (root.phase() > Phase::Draining && futures == 0)
    }
}
