//! When jobs that can stop part-way, as a batch's can, should give their threads up.

use super::group::Group;
use super::{GroupId, Need, Payload, Room, State};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Key, NO_KEY};

/// The jobs that share one piece of work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Team {
    pub(crate) priority: i32,
    pub(crate) key: Key,
    /// How many of them have yielded, and are in the queue.
    pub(crate) queued: usize,
}

/// What one of a team's running jobs should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Advice {
    /// Go on, and offer a helper: a thread is free for it.
    Grow,
    GoOn,
    /// End if the rest of the team can do the work. If not, yield, provided that the queue `has_place`.
    Shrink {
        has_place: bool,
    },
    /// Yield, so that the lanes' weights decide.
    TakeTurns,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn advise(&self, id: GroupId, team: Team, now: Tick) -> Advice {
        let (group, threads) = (&self.groups[id], &self.threads);
        let (key, key_cap) = (group.keys.get(team.key), group.cap_of(team.key));
        let is_over_a_limit = group.slots() > self.thread_limit(id)
            || threads.running > threads.limits.max_threads
            || key.running > key_cap;
        let other_lanes = self.lanes.has_contender_besides(&group.share)
            && group.slots() > group.guarantee()
            && threads.free_slots() == 0;
        let (has_rival, has_free_place) = (group.has_rival(team, now), group.free_places() > 0);
        if is_over_a_limit || has_rival || group.is_awaited(team) {
            // A rival that takes the thread leaves its place.
            let trades = has_rival && !is_over_a_limit && !other_lanes;
            Advice::Shrink { has_place: has_free_place || trades }
        } else if other_lanes && has_free_place {
            Advice::TakeTurns
        } else if other_lanes {
            Advice::Shrink { has_place: false }
        } else if key.is_below(key_cap) && self.has_spare_thread(id) {
            Advice::Grow
        } else {
            Advice::GoOn
        }
    }
}

impl<J: Payload, W> Group<J, W> {
    fn cap_of(&self, key: Key) -> usize {
        if key == NO_KEY { usize::MAX } else { self.limits.max_running_per_key }
    }

    /// Whether a queued job that does not rank lower could start if the team had one thread less.
    fn has_rival(&self, team: Team, now: Tick) -> bool {
        let has_aged_past = |slot| {
            let (entry, step) = (self.queue.entry(slot), self.limits.aging_step);
            let levels =
                if step == NEVER { 0 } else { now.saturating_sub(entry.since) / step.max(1) };
            let gap = i64::from(team.priority) - i64::from(entry.priority);
            gap > 0 && levels >= gap.unsigned_abs()
        };
        let own = self.keys.get(team.key);
        if own.running >= self.cap_of(team.key) {
            let mut due = self.queue.order_of(team.key).take(team.queued + 1).map(|it| it.1);
            let ranks = |slot| self.queue.entry(slot).priority >= team.priority;
            if due.by_ref().take(team.queued).any(has_aged_past)
                || due.any(|slot| ranks(slot) || has_aged_past(slot))
            {
                return true;
            }
        }
        let spoken_for = team.queued + self.promised.saturating_sub(self.queue.chosen());
        let best = || self.queue.first_of(self.keys.first_ready().unwrap_or(NO_KEY));
        self.backlog() > team.queued
            && (self.queue.ahead_of(team.priority) > spoken_for
                || best().is_some_and(|best| has_aged_past(best.1)))
    }

    /// Whether a waiter in the line lacks only a thread, or its key's turn, that the team has.
    fn is_awaited(&self, team: Team) -> bool {
        let could_start = |need: Need| {
            let is_below_cap = self.keys.get(need.key).is_below(self.cap_of(need.key));
            need.room == Room::Any
                && self.check_bytes(need.bytes).is_ok()
                && (is_below_cap || need.key == team.key)
        };
        self.backlog() <= team.queued
            && self.line.has_waiter_ranking(team.priority)
            && self.line.firsts().any(|first| could_start(first.1))
    }
}
