//! Where a group's jobs are while they are not running, and which is next.
//!
//! A job keeps its slot through all its stages. `enter` and `leave` are the only code that lists
//! and counts it, and each change ends with a review of its key.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::{iter, mem};

use super::entry::{Entry, Need, Payload, Place, Rank, Record, STEP_LIMIT, Stage, UNKEYED};
use super::keys::{Counts, Keys};
use super::ranking::Ranking;
use super::shedding::Position;
use super::victims::Victims;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::{List, Slab, Slot};
use crate::model::{Key, Limits, NO_KEY};

#[derive(Clone, Debug)]
pub(super) struct Queue<J> {
    /// The sums over all keys.
    counts: Counts,
    entries: Slab<Entry<J>>,
    keys: Keys,
    /// The latest `since` among the jobs that were due on arrival, and among those that fell due.
    latest: [Tick; 2],
    ranking: Ranking,
    victims: Victims,
    delayed: BTreeMap<Tick, List>,
    delayed_bytes: u128,
    suspended: List,
    deadlines: BTreeSet<(Tick, Slot)>,
    /// After a change of settings, the first job and the first key that have yet to follow it.
    stale_from: Option<Slot>,
}

impl<J: Payload> Queue<J> {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            counts: Counts::default(),
            entries: Slab::new(),
            keys: Keys::new(limits),
            latest: [0; 2],
            ranking: Ranking::new(limits.aging_step),
            victims: Victims::new(limits),
            delayed: BTreeMap::new(),
            delayed_bytes: 0,
            suspended: List::EMPTY,
            deadlines: BTreeSet::new(),
            stale_from: None,
        }
    }

    /// Adds a job that is due or delayed.
    #[inline]
    pub(super) fn push(&mut self, mut entry: Entry<J>, now: Tick) -> Slot {
        if entry.record.stage() == Stage::Due {
            order_after(&mut self.latest[0], &mut entry.record);
        }
        if entry.record.options().key != NO_KEY {
            let key = self.open_key(entry.record.options().key, now);
            entry.record.set_key_slot(key);
        }
        self.store(entry, now)
    }

    /// Takes back a job that has been running, in `stage`.
    pub(super) fn put_back(&mut self, mut entry: Entry<J>, stage: Stage, now: Tick) -> Slot {
        self.count(entry.record.key_slot(), |counts| counts.running -= 1);
        entry.record.set_stage(stage);
        order_after(&mut self.latest[0], &mut entry.record);
        self.store(entry, now)
    }

    #[inline]
    fn store(&mut self, entry: Entry<J>, now: Tick) -> Slot {
        let (key, expires) = (entry.record.key_slot(), entry.record.expires());
        let slot = self.entries.insert(entry);
        self.entries[slot].job.set_slot(slot);
        if expires != NEVER {
            self.deadlines.insert((expires, slot));
        }
        self.enter(slot, false);
        self.review(key, now);
        slot
    }

    /// Moves a job to another stage. One that loses its thread goes back to the front.
    #[inline]
    pub(super) fn move_to(&mut self, slot: Slot, stage: Stage, now: Tick) {
        self.leave(slot);
        let record = &mut self.entries[slot].record;
        let (was, key) = (record.stage(), record.key_slot());
        if was == Stage::Suspended {
            record.set_since(now);
        }
        if stage == Stage::Due && was != Stage::Starting {
            order_after(&mut self.latest[usize::from(was == Stage::Delayed)], record);
        }
        record.set_stage(stage);
        self.enter(slot, was == Stage::Starting);
        self.review(key, now);
    }

    /// Takes out a job that will not run.
    pub(super) fn remove(&mut self, slot: Slot, now: Tick) -> Entry<J> {
        self.leave(slot);
        let entry = self.take(slot);
        self.review(entry.record.key_slot(), now);
        entry
    }

    /// Takes a starting job out. It counts as running until [`stop`](Self::stop) or `put_back`.
    #[inline]
    pub(super) fn take(&mut self, slot: Slot) -> Entry<J> {
        let entry = self.entries.remove(slot);
        if entry.record.expires() != NEVER {
            self.deadlines.remove(&(entry.record.expires(), slot));
        }
        entry
    }

    #[inline]
    pub(super) fn stop(&mut self, record: &Record, now: Tick) {
        self.count(record.key_slot(), |counts| counts.running -= 1);
        self.review(record.key_slot(), now);
    }

    /// Takes the next job out in place of one that has `ended`, unless a job may have expired.
    #[inline]
    pub(super) fn take_next_after(&mut self, ended: &Record, now: Tick) -> Option<Entry<J>> {
        if self.backlog() == 0
            || self.is_stale()
            || self.first_deadline().is_some_and(|it| it.0 <= now)
        {
            return None;
        }
        if ended.key_slot() != UNKEYED
            || self.keys.contenders() > 0
            || self.ranking.has_priorities()
        {
            return Some(self.choose_next_after(ended, now));
        }
        let slot = self.keys.jobs(UNKEYED).first()?;
        self.leave(slot);
        if self.counts.due == self.keys.blocked().jobs {
            self.review(UNKEYED, now);
        }
        Some(self.take(slot))
    }

    /// The same for a job that is starting, unless a due job would get the thread that this frees.
    #[inline]
    pub(super) fn take_starting_after(
        &mut self,
        ended: &Record,
        slot: Slot,
        now: Tick,
    ) -> Option<Entry<J>> {
        (self.counts.due == 0 && self.entries[slot].record.expires() > now).then(|| {
            self.stop(ended, now);
            self.take(slot)
        })
    }

    #[inline(never)]
    fn choose_next_after(&mut self, ended: &Record, now: Tick) -> Entry<J> {
        self.stop(ended, now);
        let slot = self.next(now).expect("a job's end does not shorten the backlog");
        self.move_to(slot, Stage::Starting, now);
        self.take(slot)
    }

    #[inline]
    fn count(&mut self, key: Slot, change: impl Fn(&mut Counts)) {
        change(&mut self.counts);
        change(self.keys.edit(key).0);
    }

    #[inline]
    fn enter(&mut self, slot: Slot, at_front: bool) {
        let record = &mut self.entries[slot].record;
        let (key, priority) = (record.key_slot(), record.options().priority);
        match record.stage() {
            Stage::Due => {
                let woken = usize::from(record.is_started_future());
                self.victims.set(slot, record, true);
                if priority != 0 || key != UNKEYED {
                    self.ranking.insert(slot, record);
                }
                let (counts, jobs) = self.keys.edit(key);
                for counts in [counts, &mut self.counts] {
                    counts.due += 1;
                    counts.woken += woken;
                }
                match (priority, at_front) {
                    (0, false) => self.entries.push_back(jobs, slot),
                    (0, true) => self.entries.push_front(jobs, slot),
                    _ => {}
                }
            }
            Stage::Starting => self.count(key, |counts| counts.running += 1),
            Stage::Delayed | Stage::Suspended => self.park(slot),
        }
    }

    #[inline]
    fn leave(&mut self, slot: Slot) {
        let record = &mut self.entries[slot].record;
        let (key, priority) = (record.key_slot(), record.options().priority);
        match record.stage() {
            Stage::Due => {
                let woken = usize::from(record.is_started_future());
                self.victims.set(slot, record, false);
                if priority != 0 || key != UNKEYED {
                    self.ranking.remove(slot, record);
                }
                let (counts, jobs) = self.keys.edit(key);
                for counts in [counts, &mut self.counts] {
                    counts.due -= 1;
                    counts.woken -= woken;
                }
                if priority == 0 {
                    self.entries.unlink(jobs, slot);
                }
            }
            Stage::Starting => self.count(key, |counts| counts.running -= 1),
            Stage::Delayed | Stage::Suspended => self.unpark(slot),
        }
    }

    fn park(&mut self, slot: Slot) {
        let record = &self.entries[slot].record;
        let key = record.key_slot();
        if record.stage() == Stage::Suspended {
            self.entries.push_back(&mut self.suspended, slot);
            return self.count(key, |counts| counts.suspended += 1);
        }
        self.delayed_bytes += record.options().bytes as u128;
        let list = self.delayed.entry(record.since()).or_insert(List::EMPTY);
        self.entries.push_back(list, slot);
        self.count(key, |counts| counts.delayed += 1);
    }

    fn unpark(&mut self, slot: Slot) {
        let record = &self.entries[slot].record;
        let (key, due) = (record.key_slot(), record.since());
        if record.stage() == Stage::Suspended {
            self.entries.unlink(&mut self.suspended, slot);
            return self.count(key, |counts| counts.suspended -= 1);
        }
        self.delayed_bytes -= record.options().bytes as u128;
        let list = self.delayed.get_mut(&due).expect("a delayed job is listed under its time");
        self.entries.unlink(list, slot);
        if list.first().is_none() {
            self.delayed.remove(&due);
        }
        self.count(key, |counts| counts.delayed -= 1);
    }

    fn open_key(&mut self, key: Key, now: Tick) -> Slot {
        let is_first = self.keys.len() == 0;
        let slot = self.keys.open(key);
        if is_first {
            self.review(UNKEYED, now);
        }
        slot
    }

    #[inline]
    fn review(&mut self, key: Slot, now: Tick) {
        if self.keys.len() > 0 {
            let best = self.first_of(key).map(|slot| &self.entries[slot].record);
            let best = best.map(|it| (it.rank(self.ranking.aging_step()), it.options().priority));
            self.keys.review(key, best, now);
        }
    }

    /// Counts a permit or a waiter in or out, for the group and for its key.
    pub(super) fn count_for(&mut self, need: Need, now: Tick, change: impl Fn(&mut Counts)) {
        if need.key == NO_KEY {
            return change(&mut self.counts);
        }
        let key = self.open_key(need.key, now);
        self.count(key, change);
        self.review(key, now);
    }

    pub(super) fn void_permits(&mut self) {
        if mem::take(&mut self.counts.permits) != [0; 2] {
            self.stale_from = Some(0);
        }
        self.keys.void_permits();
    }

    /// The job that the next thread is for.
    #[inline]
    pub(super) fn next(&mut self, now: Tick) -> Option<Slot> {
        while self.keys.contenders() > 0 {
            let key = self.keys.next(now)?;
            if self.keys.may_start(key) {
                return self.first_of(key);
            }
            // Its cap has just been lowered.
            self.review(key, now);
        }
        self.first_of(UNKEYED)
    }

    #[inline]
    fn first_of(&self, key: Slot) -> Option<Slot> {
        if self.ranking.has_priorities() {
            return self.jobs_of(key).next();
        }
        self.keys.jobs(key).first()
    }

    /// A key's due jobs, in the order in which they would start.
    pub(super) fn jobs_of(&self, key: Slot) -> impl Iterator<Item = Slot> {
        let rank = |slot: &Slot| Rank::from(self.entries[*slot].record.since());
        let mut normal = self.entries.iter(self.keys.jobs(key)).peekable();
        let mut others = self.ranking.of_key(key).peekable();
        iter::from_fn(move || match others.peek() {
            Some(other) => {
                normal.next_if(|it| rank(it) < other.0).or_else(|| Some(others.next()?.1))
            }
            None => normal.next(),
        })
    }

    /// Takes new settings. Returns an index that is now of no use, and may take long to drop.
    pub(super) fn configure(&mut self, old: &Limits, new: &Limits) -> Option<Victims> {
        self.keys.configure(new);
        self.ranking.set_aging_step(new.aging_step);
        let victims = Some(Victims::new(new)).filter(|it| !it.lists_the_same_as(&self.victims));
        let order = |of: &Limits| (of.aging_step, of.max_running_per_key, of.max_queued_per_key);
        if victims.is_some() || order(old) != order(new) {
            self.stale_from = Some(0);
        }
        victims.map(|victims| mem::replace(&mut self.victims, victims))
    }

    /// Whether some jobs or keys have yet to follow a change of settings.
    pub(super) fn is_stale(&self) -> bool {
        self.stale_from.is_some()
    }

    /// Has some more of them follow it.
    pub(super) fn refresh(&mut self, now: Tick) {
        let Some(from) = self.stale_from else { return };
        let some = from..from.saturating_add(STEP_LIMIT as Slot / 2);
        for slot in Vec::from_iter(self.entries.occupied(some.clone())) {
            let record = &mut self.entries[slot].record;
            if record.stage() == Stage::Due {
                let key = record.key_slot();
                self.victims.set(slot, record, true);
                self.ranking.rerank(slot, record);
                self.review(key, now);
            }
        }
        for key in Vec::from_iter(self.keys.within(some.clone())) {
            self.review(key, now);
        }
        self.stale_from =
            Some(some.end).filter(|&next| next < self.entries.end().max(self.keys.end()));
    }

    pub(super) fn take_changed_key(&mut self) -> Option<Key> {
        self.keys.take_changed()
    }

    pub(super) fn counts(&self) -> &Counts {
        &self.counts
    }

    pub(super) fn counts_of(&self, key: Key) -> Counts {
        self.keys.slot_of(key).map_or_else(Counts::default, |slot| *self.keys.counts(slot))
    }

    pub(super) fn keys(&self) -> &Keys {
        &self.keys
    }

    pub(super) fn victims(&self) -> &Victims {
        &self.victims
    }

    /// Due jobs that lack nothing but a thread.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.counts.due - self.keys.blocked().jobs
    }

    pub(super) fn delayed_bytes(&self) -> u128 {
        self.delayed_bytes
    }

    pub(super) fn entry(&self, slot: Slot) -> &Entry<J> {
        &self.entries[slot]
    }

    /// The job's record, if it is still in that place.
    pub(super) fn find(&self, (slot, id): Place) -> Option<&Record> {
        self.entries.get(slot).filter(|entry| entry.job.id() == id).map(|entry| &entry.record)
    }

    /// The jobs with a slot in `range`, and whether any may be beyond it.
    pub(super) fn within(&self, range: Range<Slot>) -> (Vec<Slot>, bool) {
        (self.entries.occupied(range.clone()).collect(), range.end < self.entries.end())
    }

    /// About how many due jobs have `priority` or a higher one.
    pub(super) fn ahead_of(&self, priority: i32) -> usize {
        self.ranking.at_or_above(priority, self.counts.due)
    }

    /// What is ahead of a due job. It has a `slot` if it is queued.
    pub(super) fn position(&self, record: &Record, slot: Option<Slot>, now: Tick) -> Position {
        let (key, priority) = (record.options().key, record.options().priority);
        let (own, due) = (self.keys.slot_of(key), self.counts_of(key).due);
        let rank = |record: &Record| record.rank(self.ranking.aging_step());
        // Most jobs are judged at the back, so this first counts from there.
        let behind = (priority == 0 && !self.ranking.has_priorities())
            .then(|| slot.map_or(0, |slot| self.entries.iter_from(slot).take(STEP_LIMIT).count()));
        let ahead = if let Some(behind) = behind.filter(|&behind| behind < STEP_LIMIT) {
            due - behind
        } else {
            let jobs = own.into_iter().flat_map(|key| self.jobs_of(key)).take(STEP_LIMIT);
            jobs.take_while(|&other| rank(&self.entries[other].record) < rank(record)).count()
        };
        let above = priority.checked_add(1).map_or(0, |higher| self.ahead_of(higher));
        Position {
            key,
            waited: now.saturating_sub(record.since()),
            ahead,
            other_keys: self.keys.contenders_besides(own, priority),
            above: above.saturating_sub(ahead),
        }
    }

    /// The jobs that are not due, soonest first.
    pub(super) fn delayed(&self) -> impl Iterator<Item = Slot> {
        self.delayed.values().flat_map(|list| self.entries.iter(*list))
    }

    /// The suspended jobs, from the one that has been so longest.
    pub(super) fn suspended(&self) -> impl Iterator<Item = Slot> {
        self.entries.iter(self.suspended)
    }

    /// The delayed job that falls due first, and when.
    pub(super) fn first_delayed(&self) -> Option<(Tick, Slot)> {
        self.delayed.first_key_value().and_then(|(due, list)| Some((*due, list.first()?)))
    }

    pub(super) fn last_delayed(&self) -> Option<(Tick, Slot)> {
        self.delayed.last_key_value().and_then(|(due, list)| Some((*due, list.last()?)))
    }

    pub(super) fn first_deadline(&self) -> Option<(Tick, Slot)> {
        self.deadlines.first().copied()
    }

    /// When the job that has been due longest became so.
    pub(super) fn oldest_since(&self) -> Option<Tick> {
        let plain = self.keys.jobs(UNKEYED).first().map(|slot| self.entries[slot].record.since());
        plain.into_iter().chain(self.ranking.oldest_since()).min()
    }
}

/// Raises `since` by the nanosecond that keeps the jobs of one moment in their order of arrival.
#[inline]
fn order_after(latest: &mut Tick, record: &mut Record) {
    *latest = record.since().max(latest.saturating_add(1));
    record.set_since(*latest);
}
