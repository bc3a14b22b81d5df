//! A group's keys: what each has, and whose job is next.
//!
//! While any key is in use, each promise of a worker is for a *chosen* job, which counts as running
//! for its key from then on. So a key's cap and its share of the queue are exact while workers wake.

use std::cmp::Reverse;

use super::fair::{Demand, Fair};
use super::group::Group;
use super::indexes::Rank;
use super::key_map::KeyMap;
use super::{Payload, Room, STEP_LIMIT};
use crate::base::clock::Tick;
use crate::base::heap::{Heap, Member};
use crate::base::shrink::Shrink;
use crate::base::slab::Slot;
use crate::model::{Key, Lack, NO_KEY};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeyState {
    pub(super) key: Key,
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
    /// Where it is in `Keys::ready`, while its best job may start.
    position: Option<usize>,
    /// Of its best job, or of the last one that was.
    priority: i32,
}

impl Member for KeyState {
    #[inline]
    fn move_to(&mut self, position: usize) {
        self.position = Some(position);
    }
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
    /// Empty, or `NO_KEY`, whose due and running jobs are counted too, and then the keys in use.
    all: Vec<KeyState>,
    /// Where each is in `all`, which is also its number in `ready` and `fair`.
    indices: KeyMap<usize>,
    /// The keys whose best job may start, by its rank. The first one's priority is served.
    ready: Heap<Rank>,
    fair: Fair,
}

impl Keys {
    pub(super) fn new() -> Self {
        let (all, indices) = (Vec::new(), KeyMap::new());
        Self { blocked: 0, blocked_permits: 0, all, indices, ready: Heap::new(), fair: Fair::new() }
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
        self.ready.as_slice().len()
    }

    pub(super) fn first_ready(&self) -> Option<Key> {
        self.ready.as_slice().first().map(|first| self.all[first.1].key)
    }

    pub(super) fn is_ready(&self, key: Key) -> bool {
        self.get(key).position.is_some()
    }

    #[inline]
    pub(super) fn get(&self, key: Key) -> KeyState {
        self.indices.get(key).map_or_else(KeyState::default, |&index| self.all[index])
    }

    pub(super) fn all(&self) -> &[KeyState] {
        &self.all
    }

    /// One step of a walk that starts at `usize::MAX`: some keys from before `end`, and the next
    /// `end`, if any. Keys only ever move to the front, so a walk may meet one twice but misses none.
    pub(super) fn walk(&self, end: usize) -> (&[KeyState], Option<usize>) {
        let end = end.min(self.all.len());
        let start = end.saturating_sub(STEP_LIMIT);
        (&self.all[start..end], (start > 0).then_some(start))
    }

    /// Adds the key if it is new.
    #[inline]
    fn index_of(&mut self, key: Key) -> usize {
        *self.indices.get_or_insert_with(key, || {
            self.all.push(KeyState { key, ..KeyState::default() });
            self.all.len() - 1
        })
    }

    #[inline]
    fn set_rank(&mut self, index: usize, rank: Option<Rank>) {
        match (self.all[index].position, rank) {
            (None, Some(rank)) => self.ready.push(rank, index, &mut self.all),
            (Some(position), Some(rank)) if self.ready.as_slice()[position].0 != rank => {
                self.ready.replace(position, rank, &mut self.all);
            }
            (Some(position), None) => {
                self.ready.remove(position, &mut self.all);
                self.all[index].position = None;
            }
            _ => {}
        }
    }

    /// Forgets a key that is not ready and whose account is closed.
    fn remove(&mut self, index: usize) {
        self.indices.remove(self.all.swap_remove(index).key);
        self.fair.swap_remove(index);
        if let Some(moved) = self.all.get(index) {
            *self.indices.get_mut(moved.key).expect("a key in use has an index") = index;
            moved.position.inspect(|&position| self.ready.reindex(position, index));
        }
        self.all.shrink_if_sparse();
    }

    #[cfg(all(test, not(offlane_loom)))]
    pub(super) fn add_debt(&mut self, key: Key) {
        self.indices.get(key).inspect(|&&index| self.fair.add_debt(index));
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
        let index = self.keys.index_of(NO_KEY);
        self.review_key(index, now, |it| (it.due, it.running) = (due, running));
    }

    /// Changes a key's counts, after the queue has changed to match.
    #[inline]
    pub(super) fn count_for(&mut self, key: Key, now: Tick, change: impl FnOnce(&mut KeyState)) {
        if self.keys.are_in_use() {
            let index = self.keys.index_of(key);
            self.review_key(index, now, change);
        }
    }

    #[inline(never)]
    fn review_key(&mut self, index: usize, now: Tick, change: impl FnOnce(&mut KeyState)) {
        let Keys { all, blocked, blocked_permits, .. } = &mut self.keys;
        let state = &mut all[index];
        let (key, was) = (state.key, *state);
        change(state);
        let cap = if key == NO_KEY { usize::MAX } else { self.limits.max_running_per_key };
        state.blocked = state.due.saturating_sub(cap.saturating_sub(state.running));
        *blocked = *blocked + state.blocked - was.blocked;
        let left_by_jobs = cap.saturating_sub(state.running + state.due);
        state.blocked_permits = state.permits[Room::Any as usize].saturating_sub(left_by_jobs);
        *blocked_permits = *blocked_permits + state.blocked_permits - was.blocked_permits;

        let best = (state.due > state.blocked).then(|| self.queue.first_of(key)).flatten();
        state.priority = best.map_or(was.priority, |(_, slot)| self.queue.entry(slot).priority);
        let (state, keys) = (*state, &mut self.keys);
        keys.set_rank(index, best.map(|(rank, _)| rank));
        let has_jobs = state.due + state.running > 0;
        if has_jobs {
            let (running, contends_at) = (state.running, best.map(|_| state.priority));
            keys.fair.update(index, Demand { weight: 1, running, contends_at, has_jobs }, now);
        } else {
            keys.fair.close(index, state.priority, now);
        }
        if key == NO_KEY {
            return;
        }
        if state.waiters + was.waiters > 0 {
            self.line.rank_key(key, state.queued(), state.is_below(cap));
        }
        if state.queued() + state.running + state.waiters == 0 {
            keys.remove(index);
            if keys.count() == 0 {
                // Only `NO_KEY` is left, so the counting stops.
                keys.set_rank(0, None);
                keys.fair.close(0, keys.all[0].priority, now);
                keys.remove(0);
            }
        }
    }

    /// Applies changed settings to the keys of one step of a [`Keys::walk`].
    pub(super) fn review_keys(&mut self, end: usize, now: Tick) -> Option<usize> {
        let (some, next) = self.keys.walk(end);
        for key in Vec::from_iter(some.iter().map(|it| it.key)) {
            self.count_for(key, now, |_| ());
        }
        next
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
            let Keys { all, ready, fair, .. } = &mut self.keys;
            let Some(&(_, best)) = ready.as_slice().first() else { break };
            let index = fair.first(all[best].priority, now).expect("a ready key contends");
            let key = all[index].key;
            self.queue.choose(self.queue.first_of(key).expect("a ready key has a job").1);
            self.review_key(index, now, |it| (it.due, it.running) = (it.due - 1, it.running + 1));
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
        let ready = self.keys.ready.sorted().map(|index| self.keys.all[index].key);
        let capped = self.keys.all.iter().filter(|it| it.due > 0 && it.position.is_none());
        let capped = capped.take(self.keys.blocked).map(|it| it.key);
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
