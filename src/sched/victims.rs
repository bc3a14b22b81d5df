//! The due jobs that `DiscardOldest` or `shed_load` may drop, in the order in which they would.
//! With neither setting, it lists none.

use std::collections::BTreeSet;

use super::entry::Record;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Key, Limits, NO_KEY, PolicyKind};

/// Which jobs to choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Among {
    /// For shedding: all, the oldest first.
    Oldest,
    /// This and the next two are for eviction: the lowest priority first, then the oldest.
    All,
    WithBytes,
    OfKey(Key),
}

#[derive(Clone, Debug)]
pub(crate) struct Victims {
    evicts: bool,
    sheds: bool,
    order: BTreeSet<(Among, i32, Tick, Slot)>,
}

impl Victims {
    pub(super) fn new(limits: &Limits) -> Self {
        let evicts = limits.policy == PolicyKind::DiscardOldest;
        Self { evicts, sheds: limits.shed_target != NEVER, order: BTreeSet::new() }
    }

    pub(super) fn lists_the_same_as(&self, other: &Self) -> bool {
        (self.evicts, self.sheds) == (other.evicts, other.sheds)
    }

    /// Adds a job or takes it out. Doing either twice does no harm.
    #[inline]
    pub(super) fn set(&mut self, slot: Slot, record: &Record, present: bool) {
        if (self.evicts || self.sheds) && record.may_be_dropped() {
            self.list(slot, record, present);
        }
    }

    fn list(&mut self, slot: Slot, record: &Record, present: bool) {
        let options = record.options();
        let listings = [
            (Among::Oldest, 0, self.sheds),
            (Among::All, options.priority, self.evicts),
            (Among::WithBytes, options.priority, self.evicts && options.bytes > 0),
            (Among::OfKey(options.key), options.priority, self.evicts && options.key != NO_KEY),
        ];
        for (among, priority, _) in listings.into_iter().filter(|listing| listing.2) {
            let listing = (among, priority, record.since(), slot);
            if present {
                self.order.insert(listing);
            } else {
                self.order.remove(&listing);
            }
        }
    }

    /// Those with at most `priority`.
    pub(super) fn among(&self, among: Among, priority: i32) -> impl Iterator<Item = Slot> {
        let listings = (among, i32::MIN, 0, 0)..=(among, priority, NEVER, Slot::MAX);
        self.order.range(listings).map(|listing| listing.3)
    }
}
