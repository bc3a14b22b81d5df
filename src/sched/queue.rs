//! The order in which jobs leave: by priority, first in first out, and never before they are due.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::Payload;
use super::indexes::Indexes;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::{List, Slab, Slot};
use crate::model::{LabelRow, Limits};

#[derive(Clone, Debug)]
pub(crate) struct Entry<J> {
    pub(crate) job: J,
    /// When it became due, or will.
    pub(crate) since: Tick,
    /// When it expires unless it has started.
    pub(crate) deadline: Tick,
    pub(crate) priority: i32,
    pub(crate) label: LabelRow,
    /// It was promised its place, so it is neither evicted nor shed.
    pub(crate) pinned: bool,
    pub(crate) delayed: bool,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first.
pub(super) struct Queue<J> {
    due: usize,
    /// Priority 0, kept out of `levels` so that a pool without priorities never searches.
    normal: List,
    slab: Slab<Entry<J>>,
    delayed: usize,
    levels: BTreeMap<i32, List>,
    by_due_time: BTreeMap<Tick, List>,
    deadlines: BTreeSet<(Tick, Slot)>,
    indexes: Option<Box<Indexes>>,
}

impl<J: Payload> Queue<J> {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            due: 0,
            normal: List::EMPTY,
            slab: Slab::new(),
            delayed: 0,
            levels: BTreeMap::new(),
            by_due_time: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            indexes: Indexes::for_limits(limits),
        }
    }

    #[inline]
    pub(super) fn due(&self) -> usize {
        self.due
    }

    #[inline]
    pub(super) fn delayed(&self) -> usize {
        self.delayed
    }

    /// The entry in `slot`, which must be occupied.
    #[inline]
    pub(super) fn entry(&self, slot: Slot) -> &Entry<J> {
        self.slab.get(slot).expect("a queued slot is occupied")
    }

    /// Whether job `id` is still in `slot`.
    pub(super) fn holds(&self, slot: Slot, id: u64) -> bool {
        self.slab.get(slot).is_some_and(|entry| entry.job.id() == id)
    }

    #[inline]
    pub(super) fn push(&mut self, mut entry: Entry<J>) -> Slot {
        let slot = if entry.delayed {
            self.delayed += 1;
            self.slab.push_back(self.by_due_time.entry(entry.since).or_insert(List::EMPTY), entry)
        } else {
            self.due += 1;
            if let Some(indexes) = &mut self.indexes {
                entry.since = indexes.stamp(entry.since);
            }
            let list = match entry.priority {
                0 => &mut self.normal,
                priority => self.levels.entry(priority).or_insert(List::EMPTY),
            };
            let slot = self.slab.push_back(list, entry);
            self.index(slot, true);
            slot
        };
        self.entry(slot).job.set_slot(slot);
        slot
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> Entry<J> {
        let &Entry { delayed, since, priority, .. } = self.entry(slot);
        if delayed {
            self.delayed -= 1;
            return remove_keyed(&mut self.slab, &mut self.by_due_time, since, slot);
        }
        self.due -= 1;
        self.index(slot, false);
        match priority {
            0 => self.slab.remove(&mut self.normal, slot),
            _ => remove_keyed(&mut self.slab, &mut self.levels, priority, slot),
        }
    }

    #[inline]
    fn index(&mut self, slot: Slot, present: bool) {
        let entry = self.slab.get(slot).expect("a queued slot is occupied");
        if let Some(indexes) = &mut self.indexes {
            indexes.update(slot, entry, present);
        }
        match (entry.deadline, present) {
            (NEVER, _) => false,
            (deadline, true) => self.deadlines.insert((deadline, slot)),
            (deadline, false) => self.deadlines.remove(&(deadline, slot)),
        };
    }

    /// The due job to start next.
    #[inline]
    pub(super) fn best(&self) -> Option<Slot> {
        if self.levels.is_empty() { self.normal.first() } else { self.best_ranked() }
    }

    #[inline(never)]
    fn best_ranked(&self) -> Option<Slot> {
        self.service_order().next()
    }

    /// The due jobs, in the order in which they would start.
    pub(super) fn service_order(&self) -> impl Iterator<Item = Slot> {
        let aged = self.indexes.as_ref().and_then(|indexes| indexes.aged_order());
        let strict = aged.is_none().then(|| {
            let urgent = self.levels.range(1..).rev().map(|(_, list)| *list);
            let background = self.levels.range(..0).rev().map(|(_, list)| *list);
            self.slots(urgent.chain([self.normal]).chain(background))
        });
        aged.into_iter().flatten().chain(strict.into_iter().flatten())
    }

    /// The jobs that are not due, soonest first.
    pub(super) fn delayed_order(&self) -> impl Iterator<Item = Slot> {
        self.slots(self.by_due_time.values().copied())
    }

    fn slots(&self, lists: impl Iterator<Item = List>) -> impl Iterator<Item = Slot> {
        lists.flat_map(|list| self.slab.iter(list).map(|(slot, _)| slot))
    }

    /// The job to evict, sparing the first `promised`, which threads are already coming for.
    pub(super) fn first_to_evict(&self, promised: usize) -> Option<Slot> {
        self.first_unpromised(self.indexes.as_ref()?.eviction_order(), promised)
    }

    /// The job to shed first, sparing the first `promised`.
    pub(super) fn first_to_shed(&self, promised: usize) -> Option<Slot> {
        self.first_unpromised(self.indexes.as_ref()?.shedding_order(), promised)
    }

    fn first_unpromised(
        &self,
        mut order: impl Iterator<Item = Slot>,
        promised: usize,
    ) -> Option<Slot> {
        let spared: BTreeSet<Slot> = self.service_order().take(promised).collect();
        order.find(|slot| !spared.contains(slot))
    }

    /// The earliest deadline among the due jobs.
    pub(super) fn first_deadline(&self) -> Option<(Tick, Slot)> {
        self.deadlines.first().copied()
    }

    /// The delayed job that falls due first, and when.
    pub(super) fn first_delayed(&self) -> Option<(Tick, Slot)> {
        let (due, list) = self.by_due_time.first_key_value()?;
        Some((*due, list.first()?))
    }

    /// When the job that has been due longest became so.
    pub(super) fn oldest_since(&self) -> Option<Tick> {
        let heads = self.levels.values().chain([&self.normal]).filter_map(|list| list.first());
        heads.map(|slot| self.entry(slot).since).min()
    }

    /// Rebuilds the indexes for changed settings.
    pub(super) fn reindex(&mut self, limits: &Limits) {
        let mut slots: Vec<Slot> = self.service_order().collect();
        slots.sort_by_key(|&slot| self.entry(slot).since);
        let entries: Vec<Entry<J>> = slots.into_iter().map(|slot| self.remove(slot)).collect();
        self.indexes = Indexes::for_limits(limits);
        for entry in entries {
            self.push(entry);
        }
    }

    /// Gives a burst's memory back once nothing is due.
    #[inline]
    pub(super) fn trim(&mut self) {
        if self.due == 0 && self.slab.is_oversized(self.delayed) {
            self.move_to_new_slab();
        }
    }

    #[cold]
    fn move_to_new_slab(&mut self) {
        let mut old = mem::replace(&mut self.slab, Slab::new());
        self.delayed = 0;
        for mut list in mem::take(&mut self.by_due_time).into_values() {
            while let Some(slot) = list.first() {
                self.push(old.remove(&mut list, slot));
            }
        }
    }
}

fn remove_keyed<K: Ord, T>(
    slab: &mut Slab<T>,
    lists: &mut BTreeMap<K, List>,
    key: K,
    slot: Slot,
) -> T {
    let list = lists.get_mut(&key).expect("a queued entry is listed under its key");
    let value = slab.remove(list, slot);
    if list.first().is_none() {
        lists.remove(&key);
    }
    value
}
