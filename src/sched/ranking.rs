//! The due jobs that have a priority or a key, in the orders that their lists do not give.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Rank, Record, Stage};
use crate::base::clock::Tick;
use crate::base::slab::{List, Slab, Slot};

/// How many priority levels [`Ranking::at_or_above`] adds up.
const COUNTED_LEVELS: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct Ranking {
    /// The jobs with a priority, by key and then in order of service. All jobs age alike, so that
    /// order changes only with `aging_step`.
    prioritized: BTreeSet<(Slot, Rank, Slot)>,
    /// How many of those each priority has.
    levels: BTreeMap<i32, usize>,
    /// When each job became due, listed in that order.
    arrivals: Slab<Tick>,
    by_arrival: List,
    aging_step: Tick,
}

impl Ranking {
    pub(super) fn new(aging_step: Tick) -> Self {
        Self {
            prioritized: BTreeSet::new(),
            levels: BTreeMap::new(),
            arrivals: Slab::new(),
            by_arrival: List::EMPTY,
            aging_step,
        }
    }

    pub(super) fn aging_step(&self) -> Tick {
        self.aging_step
    }

    /// A job keeps its old rank until [`rerank`](Self::rerank).
    pub(super) fn set_aging_step(&mut self, aging_step: Tick) {
        self.aging_step = aging_step;
    }

    pub(super) fn insert(&mut self, slot: Slot, record: &mut Record) {
        let arrival = self.arrivals.insert(record.since());
        // A job that has lost its thread again is older than the others.
        if self.oldest_since().is_some_and(|oldest| record.since() < oldest) {
            self.arrivals.push_front(&mut self.by_arrival, arrival);
        } else {
            self.arrivals.push_back(&mut self.by_arrival, arrival);
        }
        let rank = record.rank(self.aging_step);
        let listing = record.listing();
        *listing.0 = rank;
        *listing.1 = arrival;
        let priority = record.options().priority;
        if priority != 0 {
            self.prioritized.insert((record.key_slot(), rank, slot));
            *self.levels.entry(priority).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, slot: Slot, record: &mut Record) {
        let (&mut rank, &mut arrival) = record.listing();
        self.arrivals.unlink(&mut self.by_arrival, arrival);
        self.arrivals.remove(arrival);
        let priority = record.options().priority;
        if priority != 0 {
            self.prioritized.remove(&(record.key_slot(), rank, slot));
            let count = self.levels.get_mut(&priority).expect("a listed job's level is counted");
            *count -= 1;
            if *count == 0 {
                self.levels.remove(&priority);
            }
        }
    }

    pub(super) fn rerank(&mut self, slot: Slot, record: &mut Record) {
        if record.options().priority != 0 {
            let (key, rank) = (record.key_slot(), record.rank(self.aging_step));
            self.prioritized.remove(&(key, std::mem::replace(record.listing().0, rank), slot));
            self.prioritized.insert((key, rank, slot));
        }
    }

    pub(super) fn has_priorities(&self) -> bool {
        !self.prioritized.is_empty()
    }

    /// A key's jobs with a priority, in order of service.
    pub(super) fn of_key(&self, key: Slot) -> impl Iterator<Item = (Rank, Slot)> {
        let own = (key, Rank::MIN, 0)..=(key, Rank::MAX, Slot::MAX);
        self.prioritized.range(own).map(|&(_, rank, slot)| (rank, slot))
    }

    /// About how many of the `due` jobs have `priority` or a higher one.
    pub(super) fn at_or_above(&self, priority: i32, due: usize) -> usize {
        let mut levels = self.levels.range(priority..);
        let counted: usize = levels.by_ref().take(COUNTED_LEVELS).map(|level| level.1).sum();
        match levels.next() {
            Some(_) => due,
            None if priority > 0 => counted,
            None => counted + due - self.prioritized.len(),
        }
    }

    pub(super) fn oldest_since(&self) -> Option<Tick> {
        Some(self.arrivals[self.by_arrival.first()?])
    }
}

/// Sorts one group's jobs in the order in which they would start, if keys took turns.
pub(crate) fn sort_for_service<T>(jobs: &mut Vec<T>, aging_step: Tick, of: impl Fn(&T) -> &Record) {
    let order = |record: &Record| match record.stage() {
        Stage::Starting => (0, 0, Rank::from(record.since())),
        Stage::Due => (1, record.options().key, record.rank(aging_step)),
        Stage::Delayed | Stage::Suspended => (2, 0, Rank::from(record.since())),
    };
    jobs.sort_by_key(|job| order(of(job)));
    let mut last = None;
    let mut with_turns = Vec::from_iter(jobs.drain(..).map(|job| {
        let (stage, key, rank) = order(of(&job));
        let priority = if stage == 1 { of(&job).options().priority } else { 0 };
        // Never above the key's job before it, so that ageing keeps its effect.
        let (level, turn) = match last {
            Some((same, level, turn)) if same == (stage, key) => (priority.min(level), turn + 1),
            _ => (priority, 0_usize),
        };
        last = Some(((stage, key), level, turn));
        ((stage, Reverse(level), turn, rank), job)
    }));
    with_turns.sort_by_key(|job| job.0);
    jobs.extend(with_turns.into_iter().map(|job| job.1));
}
