//! Sorted views of the due jobs. Each exists only while a setting needs it.

use std::collections::BTreeSet;

use super::Entry;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Limits, PolicyKind};

#[derive(Clone, Debug, Default)]
pub(super) struct Indexes {
    /// The wait that is worth one priority level.
    aging_step: Tick,
    /// Service order under ageing. All jobs age alike, so the order never changes once set.
    by_aged_priority: Option<BTreeSet<(i128, Slot)>>,
    /// Eviction order: the lowest priority, then the oldest. Leaves out pinned jobs.
    by_rank: Option<BTreeSet<(i32, Tick, Slot)>>,
    /// Shedding order. Leaves out pinned jobs.
    by_age: Option<BTreeSet<(Tick, Slot)>>,
    latest: Tick,
}

/// The settings that indexes depend on: the ageing step, eviction and shedding.
pub(super) fn needs(limits: &Limits) -> (Tick, bool, bool) {
    (limits.aging_step, limits.policy == PolicyKind::DiscardOldest, limits.shed_target != NEVER)
}

impl Indexes {
    /// `None` for a pool that needs none, which then pays one branch.
    pub(super) fn for_limits(limits: &Limits) -> Option<Box<Self>> {
        let (aging_step, evicts, sheds) = needs(limits);
        let ages = aging_step != NEVER;
        (ages || evicts || sheds).then(|| {
            Box::new(Self {
                aging_step,
                by_aged_priority: ages.then(BTreeSet::new),
                by_rank: evicts.then(BTreeSet::new),
                by_age: sheds.then(BTreeSet::new),
                latest: 0,
            })
        })
    }

    /// Makes arrival times distinct and rising, since the sets have nothing else to order ties by.
    pub(super) fn stamp(&mut self, arrival: Tick) -> Tick {
        self.latest = arrival.max(self.latest.saturating_add(1));
        self.latest
    }

    /// Adds `entry` to the sets that it belongs in, or takes it out of them.
    pub(super) fn update<J>(&mut self, slot: Slot, entry: &Entry<J>, present: bool) {
        let head_start = i128::from(entry.priority) * i128::from(self.aging_step);
        let aged = i128::from(entry.since) - head_start;
        set_member(&mut self.by_aged_priority, (aged, slot), present);
        if !entry.pinned {
            set_member(&mut self.by_rank, (entry.priority, entry.since, slot), present);
            set_member(&mut self.by_age, (entry.since, slot), present);
        }
    }

    pub(super) fn aged_order(&self) -> Option<impl Iterator<Item = Slot>> {
        Some(self.by_aged_priority.as_ref()?.iter().map(|key| key.1))
    }

    pub(super) fn eviction_order(&self) -> impl Iterator<Item = Slot> {
        self.by_rank.iter().flatten().map(|key| key.2)
    }

    pub(super) fn shedding_order(&self) -> impl Iterator<Item = Slot> {
        self.by_age.iter().flatten().map(|key| key.1)
    }
}

fn set_member<K: Ord>(set: &mut Option<BTreeSet<K>>, key: K, present: bool) {
    match set {
        Some(set) if present => set.insert(key),
        Some(set) => set.remove(&key),
        None => false,
    };
}
