//! Sorted views of the due jobs, which depend on the settings. A plain job in a plain pool is in none.

use std::collections::BTreeSet;

use super::Entry;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Key, Limits, NO_KEY, PolicyKind};

/// A job's place in the order of service: the lowest goes first.
pub(super) type Rank = i128;

/// The jobs whose eviction would make the kind of room that is lacking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Victims {
    Any,
    WithBytes,
    OfKey(Key),
}

/// The settings that indexes depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Needs {
    /// The wait that is worth one priority level. Without ageing no wait is as long.
    aging_step: Tick,
    evicts: bool,
    sheds: bool,
}

impl Needs {
    pub(super) fn of(limits: &Limits) -> Self {
        let evicts = limits.policy == PolicyKind::DiscardOldest;
        Self { aging_step: limits.aging_step, evicts, sheds: limits.shed_target != NEVER }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Indexes {
    pub(super) needs: Needs,
    /// Each key's jobs with a priority, in service order. All jobs age alike, so that never changes.
    by_key: BTreeSet<(Key, Rank, Slot)>,
    /// Eviction order: the lowest priority, then the oldest. Leaves out pinned jobs.
    by_priority: BTreeSet<(Victims, i32, Tick, Slot)>,
    /// Shedding order. Leaves out pinned jobs.
    by_age: BTreeSet<(Tick, Slot)>,
}

impl Indexes {
    pub(super) fn new(needs: Needs) -> Self {
        let (by_key, by_priority, by_age) = Default::default();
        Self { needs, by_key, by_priority, by_age }
    }

    /// Whether plain jobs belong in any of the sets.
    pub(super) fn cover_plain_jobs(&self) -> bool {
        self.needs.evicts || self.needs.sheds
    }

    pub(super) fn rank<J>(&self, entry: &Entry<J>) -> Rank {
        Rank::from(entry.order) - Rank::from(entry.priority) * Rank::from(self.needs.aging_step)
    }

    /// Adds `entry` to the sets that it belongs in, or takes it out of them.
    pub(super) fn update<J>(&mut self, slot: Slot, entry: &Entry<J>, present: bool) {
        if entry.priority != 0 {
            let rank = self.rank(entry);
            set_member(&mut self.by_key, (entry.key, rank, slot), present);
        }
        if self.needs.evicts && !entry.is_pinned() {
            let of_key = (entry.key != NO_KEY).then_some(Victims::OfKey(entry.key));
            let with_bytes = (entry.bytes > 0).then_some(Victims::WithBytes);
            for victims in [Some(Victims::Any), of_key, with_bytes].into_iter().flatten() {
                let member = (victims, entry.priority, entry.order, slot);
                set_member(&mut self.by_priority, member, present);
            }
        }
        if self.needs.sheds && !entry.is_pinned() {
            set_member(&mut self.by_age, (entry.order, slot), present);
        }
    }

    pub(super) fn prioritized(&self, key: Key) -> impl Iterator<Item = (Rank, Slot)> {
        let from_first = self.by_key.range((key, Rank::MIN, 0)..);
        from_first.map_while(move |&(of, rank, slot)| (of == key).then_some((rank, slot)))
    }

    pub(super) fn eviction_order(&self, victims: Victims) -> impl Iterator<Item = Slot> {
        let from_first = self.by_priority.range((victims, i32::MIN, 0, 0)..);
        from_first.map_while(move |&(of, .., slot)| (of == victims).then_some(slot))
    }

    pub(super) fn shedding_order(&self) -> impl Iterator<Item = Slot> {
        self.by_age.iter().map(|key| key.1)
    }
}

pub(super) fn set_member<K: Ord>(set: &mut BTreeSet<K>, key: K, present: bool) {
    if present {
        set.insert(key);
    } else {
        set.remove(&key);
    }
}
