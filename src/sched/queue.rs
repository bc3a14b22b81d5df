//! Where jobs wait, and the order among those of one key: by priority, first in first out, and
//! never before they are due.

use std::collections::{BTreeMap, BTreeSet};
use std::{iter, mem};

use super::indexes::{Indexes, Needs, Rank, Victims, set_member};
use super::key_lists::KeyLists;
use super::{Entry, Payload, STEP_LIMIT};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::{List, Slab, Slot};
use crate::model::{Key, Limits, NO_KEY};

/// How many priority levels [`Queue::ahead_of`] adds up.
const COUNTED_LEVELS: usize = 32;

/// What happens to a due job's place in the order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Append,
    PutBack,
    Remove,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first.
pub(super) struct Queue<J> {
    /// Includes the chosen jobs.
    due: usize,
    /// The due jobs with no priority and no key, which need no index.
    normal: List,
    last_order: Tick,
    slab: Slab<Entry<J>>,
    /// Whether even those jobs are in an index, or in one that is being built.
    indexes_all: bool,
    /// The other due jobs, by arrival.
    ranked: List,
    chosen: List,
    chosen_count: usize,
    delayed: usize,
    by_due_time: BTreeMap<Tick, List>,
    /// How many ranked jobs each priority other than 0 has.
    levels: BTreeMap<i32, usize>,
    /// The sum of `levels`.
    prioritized: usize,
    deadlines: BTreeSet<(Tick, Slot)>,
    key_lists: KeyLists,
    indexes: Indexes,
    /// The indexes for settings that are about to apply, and the slot up to which they are built.
    next_indexes: Option<Box<(Indexes, Slot)>>,
}

impl<J: Payload> Queue<J> {
    pub(super) fn new(limits: &Limits) -> Self {
        let indexes = Indexes::new(Needs::of(limits));
        Self {
            due: 0,
            normal: List::EMPTY,
            last_order: 0,
            slab: Slab::new(),
            indexes_all: indexes.cover_plain_jobs(),
            ranked: List::EMPTY,
            chosen: List::EMPTY,
            chosen_count: 0,
            delayed: 0,
            by_due_time: BTreeMap::new(),
            levels: BTreeMap::new(),
            prioritized: 0,
            deadlines: BTreeSet::new(),
            key_lists: KeyLists::new(),
            indexes,
            next_indexes: None,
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

    #[inline]
    pub(super) fn chosen(&self) -> usize {
        self.chosen_count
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
        let deadline = entry.deadline;
        let slot = if entry.delayed {
            self.delayed += 1;
            self.slab.push_back(self.by_due_time.entry(entry.since).or_insert(List::EMPTY), entry)
        } else {
            self.due += 1;
            self.last_order = entry.since.max(self.last_order + 1);
            entry.order = self.last_order;
            let is_ranked = entry.is_ranked();
            let list = if is_ranked { &mut self.ranked } else { &mut self.normal };
            let slot = self.slab.push_back(list, entry);
            if is_ranked || self.indexes_all {
                self.index(slot, Change::Append);
            }
            slot
        };
        if deadline != NEVER {
            set_member(&mut self.deadlines, (deadline, slot), true);
        }
        self.entry(slot).job.set_slot(slot);
        slot
    }

    /// A shorter `push` for a due job with no priority, key or deadline.
    #[inline(always)]
    pub(super) fn push_plain(&mut self, mut entry: Entry<J>) {
        self.due += 1;
        self.last_order = entry.since.max(self.last_order + 1);
        entry.order = self.last_order;
        let slot = self.slab.push_back(&mut self.normal, entry);
        self.entry(slot).job.set_slot(slot);
        if self.indexes_all {
            self.index(slot, Change::Append);
        }
    }

    /// A shorter way to take the next job. Gives `None` unless all that are queued are plain.
    #[inline(always)]
    pub(super) fn pop_plain(&mut self) -> Option<Entry<J>> {
        let others = self.ranked.first().is_some() | self.chosen.first().is_some();
        if others | self.indexes_all | !self.deadlines.is_empty() {
            return None;
        }
        self.slab.pop_front(&mut self.normal).inspect(|_| self.due -= 1)
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot) -> Entry<J> {
        let &Entry { delayed, deadline, .. } = self.entry(slot);
        if deadline != NEVER {
            set_member(&mut self.deadlines, (deadline, slot), false);
        }
        if delayed {
            return self.remove_delayed(slot);
        }
        self.due -= 1;
        self.unlist(slot)
    }

    fn remove_delayed(&mut self, slot: Slot) -> Entry<J> {
        self.delayed -= 1;
        let due = self.entry(slot).since;
        let list = self.by_due_time.get_mut(&due).expect("a delayed job is listed under its time");
        let entry = self.slab.remove(list, slot);
        if list.first().is_none() {
            self.by_due_time.remove(&due);
        }
        entry
    }

    /// Takes a due job out of its list and the indexes.
    #[inline]
    fn unlist(&mut self, slot: Slot) -> Entry<J> {
        let entry = self.entry(slot);
        let is_ranked = entry.is_ranked();
        if entry.chosen {
            self.chosen_count -= 1;
            return self.slab.remove(&mut self.chosen, slot);
        }
        if is_ranked || self.indexes_all {
            self.index(slot, Change::Remove);
        }
        self.slab.remove(if is_ranked { &mut self.ranked } else { &mut self.normal }, slot)
    }

    /// Sets a due job aside for a worker that is coming. It keeps its slot.
    pub(super) fn choose(&mut self, slot: Slot) {
        let entry = Entry { chosen: true, ..self.unlist(slot) };
        self.chosen_count += 1;
        self.slab.push_back(&mut self.chosen, entry);
    }

    /// Puts the job that was chosen last back where it was, and returns its key.
    pub(super) fn unchoose(&mut self) -> Key {
        let slot = self.chosen.last().expect("a job is chosen");
        let entry = Entry { chosen: false, ..self.unlist(slot) };
        let (key, list) =
            (entry.key, if entry.is_ranked() { &mut self.ranked } else { &mut self.normal });
        self.slab.push_front(list, entry);
        self.index(slot, Change::PutBack);
        key
    }

    #[inline(never)]
    fn index(&mut self, slot: Slot, change: Change) {
        let entry = self.slab.get(slot).expect("a queued slot is occupied");
        let present = change != Change::Remove;
        self.indexes.update(slot, entry, present);
        if let Some(next) = &mut self.next_indexes {
            next.0.update(slot, entry, present);
        }
        if entry.priority != 0 {
            let count = self.levels.entry(entry.priority).or_default();
            let adjust = |count: usize| if present { count + 1 } else { count - 1 };
            (*count, self.prioritized) = (adjust(*count), adjust(self.prioritized));
            if *count == 0 {
                self.levels.remove(&entry.priority);
            }
        } else if entry.key != NO_KEY && present {
            self.key_lists.insert(entry.key, slot, change == Change::PutBack);
        } else if entry.key != NO_KEY {
            self.key_lists.remove(entry.key, slot);
        }
    }

    /// The job for a worker to take: the first chosen one, or else the best without a key.
    #[inline]
    pub(super) fn next(&self) -> Option<Slot> {
        match (self.chosen.first(), self.ranked.first()) {
            (None, None) => self.normal.first(),
            (chosen, _) => chosen.or_else(|| Some(self.first_of(NO_KEY)?.1)),
        }
    }

    #[inline(never)]
    pub(super) fn first_of(&self, key: Key) -> Option<(Rank, Slot)> {
        if self.prioritized > 0 {
            return self.order_of(key).next();
        }
        let slot = if key == NO_KEY { self.normal.first() } else { self.key_lists.of(key).next() }?;
        Some((self.indexes.rank(self.entry(slot)), slot))
    }

    /// A key's due jobs that are not chosen, in the order in which they would start.
    pub(super) fn order_of(&self, key: Key) -> impl Iterator<Item = (Rank, Slot)> {
        let normal = self.slab.iter(if key == NO_KEY { self.normal } else { List::EMPTY });
        let normal = normal.map(|(slot, _)| slot).chain(self.key_lists.of(key));
        let mut normal = normal.map(|slot| (self.indexes.rank(self.entry(slot)), slot)).peekable();
        let mut ranked = self.indexes.prioritized(key).peekable();
        iter::from_fn(move || match ranked.peek() {
            Some(other) => normal.next_if(|plain| plain < other).or_else(|| ranked.next()),
            None => normal.next(),
        })
    }

    pub(super) fn chosen_order(&self) -> impl Iterator<Item = Slot> {
        self.slab.iter(self.chosen).map(|(slot, _)| slot)
    }

    /// The jobs that are not due, soonest first.
    pub(super) fn delayed_order(&self) -> impl Iterator<Item = Slot> {
        self.by_due_time.values().flat_map(|list| self.slab.iter(*list).map(|(slot, _)| slot))
    }

    /// Some due job, whichever is cheapest to find.
    pub(super) fn any_due(&self) -> Option<Slot> {
        self.chosen.first().or(self.normal.first()).or(self.ranked.first())
    }

    /// About how many due jobs, other than chosen ones, have `priority` or a higher one.
    pub(super) fn ahead_of(&self, priority: i32) -> usize {
        let unchosen = self.due - self.chosen_count;
        let mut levels = self.levels.range(priority..);
        let counted: usize = levels.by_ref().take(COUNTED_LEVELS).map(|level| level.1).sum();
        match levels.next() {
            Some(_) => unchosen,
            None if priority > 0 => counted,
            None => counted + unchosen - self.prioritized,
        }
    }

    /// The jobs to evict, in order, sparing the `promised` ones that threads are coming for.
    pub(super) fn eviction_order(
        &self,
        victims: Victims,
        promised: usize,
    ) -> impl Iterator<Item = Slot> {
        self.unpromised(self.indexes.eviction_order(victims), promised)
    }

    /// The job to shed first, sparing the `promised` ones.
    pub(super) fn first_to_shed(&self, promised: usize) -> Option<Slot> {
        self.unpromised(self.indexes.shedding_order(), promised).next()
    }

    fn unpromised(
        &self,
        order: impl Iterator<Item = Slot>,
        promised: usize,
    ) -> impl Iterator<Item = Slot> {
        let unchosen = self.order_of(NO_KEY).take(promised.saturating_sub(self.chosen_count));
        let spared: BTreeSet<Slot> = unchosen.map(|(_, slot)| slot).collect();
        order.filter(move |slot| !spared.contains(slot))
    }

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
        let heads = [self.normal, self.ranked].into_iter().filter_map(List::first);
        heads.map(|slot| self.entry(slot).since).min()
    }

    /// Builds a part of the indexes that `limits` will need. Returns whether more is left.
    pub(super) fn prepare_for(&mut self, limits: &Limits) -> bool {
        let needs = Needs::of(limits);
        if needs == self.indexes.needs {
            return false;
        }
        self.next_indexes.take_if(|next| next.0.needs != needs);
        let next = self.next_indexes.get_or_insert_with(|| Box::new((Indexes::new(needs), 0)));
        self.indexes_all = true;
        let (indexes, built) = &mut **next;
        let end = self.slab.end().min(built.saturating_add(STEP_LIMIT as Slot));
        for slot in mem::replace(built, end)..end {
            if let Some(entry) = self.slab.get(slot).filter(|it| !it.delayed && !it.chosen) {
                indexes.update(slot, entry, true);
            }
        }
        end < self.slab.end()
    }

    /// Switches to the indexes for `limits`, and returns any that are now of no use.
    pub(super) fn reindex(&mut self, limits: &Limits) -> Option<Indexes> {
        while self.prepare_for(limits) {}
        let mut unused = self.next_indexes.take()?.0;
        if unused.needs == Needs::of(limits) {
            mem::swap(&mut self.indexes, &mut unused);
        }
        self.indexes_all = self.indexes.cover_plain_jobs();
        Some(unused)
    }

    /// Gives a burst's memory back once nothing is due.
    #[inline]
    pub(super) fn trim(&mut self) {
        if self.due == 0 && self.slab.is_oversized(self.delayed) && self.delayed <= STEP_LIMIT {
            self.move_to_new_slab();
        }
    }

    #[cold]
    fn move_to_new_slab(&mut self) {
        let mut old = mem::replace(&mut self.slab, Slab::new());
        (self.delayed, self.key_lists) = (0, KeyLists::new());
        self.deadlines.clear();
        for mut list in mem::take(&mut self.by_due_time).into_values() {
            while let Some(slot) = list.first() {
                self.push(old.remove(&mut list, slot));
            }
        }
    }
}
