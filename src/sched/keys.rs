//! A group's keys: what each has, and whose job is next.
//!
//! While any key is in use, each promise of a worker is for a *chosen* job, which counts as running
//! for its key from then on. So a key's cap and its share of the queue are exact while workers wake.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::fair::{Demand, Fair};
use super::group::Group;
use super::indexes::Rank;
use super::{Payload, Room, STEP_LIMIT};
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Key, Lack, NO_KEY};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeyState {
    /// Due jobs that are not chosen.
    pub(super) due: usize,
    /// Running and chosen jobs.
    pub(super) running: usize,
    pub(super) delayed: usize,
    /// By `Room`.
    pub(super) permits: [usize; 2],
    pub(super) waiters: usize,
    /// The part of `due` that the key's cap keeps from starting.
    blocked: usize,
    /// The permits for any room whose jobs the cap would keep from starting.
    blocked_permits: usize,
    /// Of its best job, while that may start.
    rank: Option<Rank>,
    /// Of its best job, or of the last one that was.
    priority: i32,
}

impl KeyState {
    pub(super) fn queued(&self) -> usize {
        self.due + self.delayed + self.permits[0] + self.permits[1]
    }

    /// Delayed jobs without a key are not counted: some may be older than the counting.
    pub(super) fn add_delayed(&mut self, key: Key) {
        self.delayed += usize::from(key != NO_KEY);
    }

    pub(super) fn remove_delayed(&mut self, key: Key) {
        self.delayed -= usize::from(key != NO_KEY);
    }

    /// Whether one more job could start at once, as far as the cap goes.
    pub(super) fn is_below(&self, cap: usize) -> bool {
        self.running + self.due + self.permits[Room::Any as usize] < cap
    }
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job reads comes first.
pub(super) struct Keys {
    /// The sums of the keys' fields.
    pub(super) blocked: usize,
    pub(super) blocked_permits: usize,
    /// Empty, or the keys in use and `NO_KEY`, whose due and running jobs are counted too.
    all: BTreeMap<Key, KeyState>,
    /// The keys that have a job that may start. The first one's priority is served.
    ready: BTreeSet<(Rank, Key)>,
    pub(super) fair: Fair<Key>,
}

impl Keys {
    pub(super) fn new() -> Self {
        let (all, ready) = Default::default();
        Self { blocked: 0, blocked_permits: 0, all, ready, fair: Fair::new() }
    }

    #[inline]
    pub(super) fn are_in_use(&self) -> bool {
        !self.all.is_empty()
    }

    pub(super) fn count(&self) -> usize {
        self.all.len().saturating_sub(1)
    }

    /// How many keys have a job that may start.
    pub(super) fn contenders(&self) -> usize {
        self.ready.len()
    }

    pub(super) fn first_ready(&self) -> Option<Key> {
        self.ready.first().map(|first| first.1)
    }

    pub(super) fn is_ready(&self, key: Key) -> bool {
        self.get(key).rank.is_some()
    }

    pub(super) fn get(&self, key: Key) -> KeyState {
        self.all.get(&key).copied().unwrap_or_default()
    }

    /// The keys from `first` on, by their hash.
    pub(super) fn from(&self, first: Key) -> impl Iterator<Item = (Key, &KeyState)> {
        self.all.range(first..).map(|(key, state)| (*key, state))
    }
}

impl<J: Payload, W> Group<J, W> {
    /// Starts to count by key, if `key` is the first. Comes before anything of that key is added.
    #[inline]
    pub(super) fn use_key(&mut self, key: Key, now: Tick) {
        if key != NO_KEY && !self.keys.are_in_use() {
            self.start_counting(now);
        }
    }

    fn start_counting(&mut self, now: Tick) {
        while self.queue.chosen() < self.promised {
            let Some((_, slot)) = self.queue.first_of(NO_KEY) else { break };
            self.queue.choose(slot);
        }
        let chosen = self.queue.chosen();
        let (due, running) = (self.queue.due() - chosen, self.running + self.inline + chosen);
        self.keys.all.insert(NO_KEY, KeyState { due, running, ..KeyState::default() });
        self.review_key(NO_KEY, now, |_| ());
    }

    /// Changes a key's counts, after the queue has changed to match.
    #[inline]
    pub(super) fn count_for(&mut self, key: Key, now: Tick, change: impl FnOnce(&mut KeyState)) {
        if self.keys.are_in_use() {
            self.review_key(key, now, change);
        }
    }

    #[inline(never)]
    fn review_key(&mut self, key: Key, now: Tick, change: impl FnOnce(&mut KeyState)) {
        let Keys { all, ready, fair, blocked, blocked_permits } = &mut self.keys;
        let state = all.entry(key).or_default();
        let was = *state;
        change(state);
        let cap = if key == NO_KEY { usize::MAX } else { self.limits.max_running_per_key };
        state.blocked = state.due.saturating_sub(cap.saturating_sub(state.running));
        *blocked = *blocked + state.blocked - was.blocked;
        let left_by_jobs = cap.saturating_sub(state.running + state.due);
        state.blocked_permits = state.permits[Room::Any as usize].saturating_sub(left_by_jobs);
        *blocked_permits = *blocked_permits + state.blocked_permits - was.blocked_permits;

        let best = (state.due > state.blocked).then(|| self.queue.first_of(key)).flatten();
        state.rank = best.map(|(rank, _)| rank);
        state.priority = best.map_or(was.priority, |(_, slot)| self.queue.entry(slot).priority);
        if state.rank != was.rank {
            was.rank.inspect(|rank| _ = ready.remove(&(*rank, key)));
            ready.extend(state.rank.map(|rank| (rank, key)));
        }
        let has_jobs = state.due + state.running > 0;
        if has_jobs {
            let (running, contends_at) = (state.running, best.map(|_| state.priority));
            fair.update(key, Demand { weight: 1, running, contends_at, has_jobs }, now);
        } else {
            fair.close(key, state.priority, now);
        }
        if key == NO_KEY {
            return;
        }
        if state.waiters + was.waiters > 0 {
            self.line.rank_key(key, state.queued(), state.is_below(cap));
        }
        if state.queued() + state.running + state.waiters == 0 {
            all.remove(&key);
            if all.len() == 1 {
                self.keys = Keys::new();
            }
        }
    }

    /// Applies changed settings to some keys from `first` on. Returns where to go on, if anywhere.
    pub(super) fn review_keys(&mut self, first: Key, now: Tick) -> Option<Key> {
        let keys: Vec<Key> =
            self.keys.from(first).map(|(key, _)| key).take(STEP_LIMIT + 1).collect();
        keys.iter().take(STEP_LIMIT).for_each(|&key| self.count_for(key, now, |_| ()));
        keys.get(STEP_LIMIT).copied()
    }

    /// Makes the chosen jobs match the promises.
    #[inline]
    pub(super) fn choose_for_promises(&mut self, now: Tick) {
        if self.keys.are_in_use() || self.queue.chosen() > self.promised {
            self.match_promises(now);
        }
    }

    fn match_promises(&mut self, now: Tick) {
        while self.queue.chosen() > self.promised {
            let key = self.queue.unchoose();
            self.count_for(key, now, |it| (it.due, it.running) = (it.due + 1, it.running - 1));
        }
        while self.queue.chosen() < self.promised {
            let Some(&(_, best)) = self.keys.ready.first() else { break };
            let level = self.keys.get(best).priority;
            let key = self.keys.fair.first(level, now).expect("a ready key contends");
            self.queue.choose(self.queue.first_of(key).expect("a ready key has a job").1);
            self.count_for(key, now, |it| (it.due, it.running) = (it.due - 1, it.running + 1));
        }
    }

    /// The limit that keeps a key with `queued` jobs from queueing one more, if any does.
    pub(super) fn key_lack(&self, queued: usize, free: usize) -> Option<Lack> {
        match self.limits.max_queued_per_key {
            Some(limit) => (queued >= limit).then_some(Lack::KeyLimit { limit }),
            None => (queued >= free.max(1)).then_some(Lack::KeyShare { queued, free }),
        }
    }

    /// Up to `limit` due jobs in the order in which they would start, if keys took turns.
    pub(super) fn service_order(&self, limit: usize) -> Vec<Slot> {
        let chosen = self.queue.chosen_order();
        if !self.keys.are_in_use() {
            return chosen.chain(self.queue.order_of(NO_KEY).map(|it| it.1)).take(limit).collect();
        }
        let ready = self.keys.ready.iter().map(|&(_, key)| key);
        let capped = self.keys.from(NO_KEY).filter(|(_, it)| it.due > 0 && it.rank.is_none());
        let capped = capped.take(self.keys.blocked).map(|(key, _)| key);
        let mut jobs = Vec::new();
        for key in ready.chain(capped).take(limit) {
            // Never above the key's job before it, so that ageing keeps its effect.
            let mut level = i32::MAX;
            for (turn, (rank, slot)) in self.queue.order_of(key).take(limit).enumerate() {
                level = level.min(self.queue.entry(slot).priority);
                jobs.push((Reverse(level), turn, rank, slot));
            }
        }
        jobs.sort_unstable();
        chosen.chain(jobs.into_iter().map(|job| job.3)).take(limit).collect()
    }
}
