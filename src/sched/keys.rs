//! A group's keys: one record for each that is in use, and whose job is next.
//!
//! The jobs without a key have a record too. It joins the fair queue only while a key is in use.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use super::entry::{Rank, UNKEYED};
use super::fair::{Demand, FairQueue};
use super::key_map::KeyMap;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::{List, Slot};
use crate::model::{Key, Limits, NO_KEY, Room};

/// What one key has, or a whole group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) due: usize,
    /// The part of `due` that are futures which have been polled. They use no queue capacity.
    pub(crate) woken: usize,
    /// Jobs that are starting or running.
    pub(crate) running: usize,
    pub(crate) delayed: usize,
    pub(crate) suspended: usize,
    /// By `Room`.
    pub(crate) permits: [usize; 2],
    pub(crate) waiters: usize,
}

impl Counts {
    /// Jobs that use queue capacity.
    pub(crate) fn queued(&self) -> usize {
        self.due - self.woken + self.delayed
    }

    pub(crate) fn all_permits(&self) -> usize {
        self.permits.iter().sum()
    }

    /// The places in the queue that jobs and permits want.
    pub(crate) fn places(&self) -> usize {
        self.queued() + self.all_permits()
    }

    /// Whether one more of a key's jobs could start at once, as far as its `cap` goes.
    pub(super) fn is_below(&self, cap: usize) -> bool {
        self.running + self.due + self.permits[Room::Any as usize] < cap
    }
}

/// What keys' caps keep from starting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Blocked {
    pub(super) jobs: usize,
    /// Permits for any room, whose jobs would be blocked.
    pub(super) permits: usize,
}

#[derive(Clone, Debug)]
struct KeyRecord {
    key: Key,
    counts: Counts,
    /// Its due jobs of priority 0, by arrival.
    jobs: List,
    blocked: Blocked,
    /// Its place in `Keys::by_rank`.
    rank: Option<Rank>,
}

impl KeyRecord {
    fn new(key: Key) -> Self {
        let (counts, blocked) = Default::default();
        Self { key, counts, jobs: List::EMPTY, blocked, rank: None }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Keys {
    records: FairQueue<KeyRecord>,
    slots: KeyMap<Slot>,
    /// The sum over the records.
    blocked: Blocked,
    /// How many keys have a job that may start.
    contenders: usize,
    /// Under ageing, the contenders by their best job. The first one's priority is served.
    by_rank: BTreeSet<(Rank, Slot)>,
    /// Keys with waiters whose counts have changed, for the line to hear of.
    changed: Vec<Key>,
    cap: usize,
    ages: bool,
    permits_are_void: bool,
}

impl Keys {
    pub(super) fn new(limits: &Limits) -> Self {
        let mut keys = Self {
            records: FairQueue::new(),
            slots: KeyMap::new(),
            blocked: Blocked::default(),
            contenders: 0,
            by_rank: BTreeSet::new(),
            changed: Vec::new(),
            cap: usize::MAX,
            ages: false,
            permits_are_void: false,
        };
        let first = keys.records.insert(KeyRecord::new(NO_KEY));
        debug_assert_eq!(first, UNKEYED);
        keys.configure(limits);
        keys
    }

    /// Each key follows the new limits from its next review on.
    pub(super) fn configure(&mut self, limits: &Limits) {
        self.cap = limits.max_running_per_key;
        self.ages = limits.aging_step != NEVER;
    }

    /// Each key loses its permits at its next review.
    pub(super) fn void_permits(&mut self) {
        self.permits_are_void = true;
    }

    /// How many keys are in use.
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn contenders(&self) -> usize {
        self.contenders
    }

    /// How many other keys contend at `priority`. The jobs without a key count as one.
    pub(super) fn contenders_besides(&self, own: Option<Slot>, priority: i32) -> usize {
        let contends = own.is_some_and(|it| self.records.demand(it).contends_at == Some(priority));
        let unkeyed = self.len() == 0 && own.is_none() && self.counts(UNKEYED).due > 0;
        self.records.total_weight(priority) as usize + usize::from(unkeyed) - usize::from(contends)
    }

    pub(super) fn blocked(&self) -> Blocked {
        Blocked {
            permits: if self.permits_are_void { 0 } else { self.blocked.permits },
            ..self.blocked
        }
    }

    pub(super) fn slot_of(&self, key: Key) -> Option<Slot> {
        if key == NO_KEY { Some(UNKEYED) } else { self.slots.get(key).copied() }
    }

    /// Adds the key if it is new. A review must follow, which forgets it if it is not in use.
    pub(super) fn open(&mut self, key: Key) -> Slot {
        *self.slots.get_or_insert_with(key, || self.records.insert(KeyRecord::new(key)))
    }

    pub(super) fn key(&self, slot: Slot) -> Key {
        self.records[slot].key
    }

    pub(super) fn counts(&self, slot: Slot) -> &Counts {
        &self.records[slot].counts
    }

    pub(super) fn jobs(&self, slot: Slot) -> List {
        self.records[slot].jobs
    }

    /// A key's counts and its list of jobs. A review must follow.
    #[inline]
    pub(super) fn edit(&mut self, slot: Slot) -> (&mut Counts, &mut List) {
        let record = &mut self.records[slot];
        (&mut record.counts, &mut record.jobs)
    }

    /// Whether the key's cap lets one more of its jobs start.
    pub(super) fn may_start(&self, slot: Slot) -> bool {
        slot == UNKEYED || self.counts(slot).running < self.cap
    }

    /// Follows a change to a key. `best` is the rank and the priority of its first due job.
    pub(super) fn review(&mut self, slot: Slot, best: Option<(Rank, i32)>, now: Tick) {
        let cap = if slot == UNKEYED { usize::MAX } else { self.cap };
        let record = &mut self.records[slot];
        if self.permits_are_void {
            record.counts.permits = [0; 2];
        }
        let KeyRecord { key, counts, .. } = *record;
        let free = cap.saturating_sub(counts.running);
        let blocked = Blocked {
            jobs: counts.due.saturating_sub(free),
            permits: counts.permits[Room::Any as usize]
                .saturating_sub(free.saturating_sub(counts.due)),
        };
        let was = mem::replace(&mut record.blocked, blocked);
        self.blocked.jobs = self.blocked.jobs + blocked.jobs - was.jobs;
        self.blocked.permits = self.blocked.permits + blocked.permits - was.permits;

        let best = best.filter(|_| free > 0);
        self.set_rank(slot, best.filter(|_| self.ages).map(|(rank, _)| rank));
        if slot != UNKEYED {
            let contended = self.records.demand(slot).contends_at.is_some();
            self.contenders =
                self.contenders + usize::from(best.is_some()) - usize::from(contended);
            if counts == Counts::default() {
                return self.close(slot, now);
            }
            if counts.waiters > 0 && self.changed.last() != Some(&key) {
                self.changed.push(key);
            }
        }
        let demand = Demand {
            weight: 1,
            running: counts.running,
            contends_at: best.map(|(_, priority)| priority),
            has_jobs: counts.due + counts.running + counts.waiters > 0,
        };
        self.records.update(slot, demand, now);
    }

    fn set_rank(&mut self, slot: Slot, rank: Option<Rank>) {
        let old = mem::replace(&mut self.records[slot].rank, rank);
        if old != rank {
            if let Some(old) = old {
                self.by_rank.remove(&(old, slot));
            }
            self.by_rank.extend(rank.map(|rank| (rank, slot)));
        }
    }

    fn close(&mut self, slot: Slot, now: Tick) {
        self.slots.remove(self.records.leave(slot, now).key);
        if self.len() == 0 {
            self.set_rank(UNKEYED, None);
            self.records.reset(UNKEYED);
        }
    }

    /// Under ageing, the key whose best job ranks highest.
    pub(super) fn longest_aged(&self) -> Option<Slot> {
        self.by_rank.first().map(|first| first.1)
    }

    /// The key whose job is next, among those in use.
    pub(super) fn next(&mut self, now: Tick) -> Option<Slot> {
        let oldest = self.longest_aged().and_then(|slot| self.records.demand(slot).contends_at);
        self.records.first(oldest.or_else(|| self.records.highest_priority())?, now)
    }

    /// The keys with a job that may start, roughly in the order in which they would.
    pub(super) fn in_order(&self) -> impl Iterator<Item = Slot> {
        self.records.contenders()
    }

    pub(super) fn take_changed(&mut self) -> Option<Key> {
        self.changed.pop()
    }

    /// The records with a number in `range`.
    pub(super) fn within(&self, range: Range<Slot>) -> impl Iterator<Item = Slot> {
        self.records.members(range)
    }

    /// One past the highest number.
    pub(super) fn end(&self) -> Slot {
        self.records.end()
    }
}
