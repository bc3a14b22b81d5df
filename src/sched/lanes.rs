//! The lanes' guarantees, and which group the next free slot is for.

use std::collections::BTreeSet;
use std::mem;

use super::entry::GroupId;
use super::fair::{Demand, FairQueue};
use crate::base::clock::Tick;
use crate::base::slab::Slot;

/// Groups contend at one priority, whatever their jobs have.
const PRIORITY: i32 = 0;

/// What a group has and wants, as far as other groups care.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Share {
    pub(super) weight: u32,
    pub(super) guarantee: usize,
    /// Its slots, and the part of those that its jobs have.
    pub(super) slots: usize,
    pub(super) running: usize,
    /// It has a use for one more slot, and is below its cap.
    pub(super) contends: bool,
    /// Its next job can have a permit's slot, and lacks only a worker.
    pub(super) has_own_slot: bool,
    /// Its queue is full, and it may have a use for the slots that are left after all turns.
    pub(super) overflows: bool,
    /// Guarantees have taken every thread from it. It borrows one for the jobs that it had accepted.
    pub(super) is_cut_off: bool,
    pub(super) has_waiters: bool,
    /// It has a job that is running or due.
    pub(super) is_busy: bool,
    pub(super) has_futures: bool,
}

impl Share {
    fn unused_guarantee(&self) -> usize {
        self.guarantee.saturating_sub(self.slots)
    }

    /// A right to a free slot that comes before the weights. The lower is the stronger.
    fn right(&self) -> Option<u8> {
        let rights =
            [self.has_own_slot, self.unused_guarantee() > 0, self.is_cut_off && self.slots == 0];
        rights.iter().position(|&has| has && self.contends).map(|right| right as u8)
    }
}

/// The sums over all groups' shares.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) guaranteed: usize,
    pub(super) unused_guarantees: usize,
    pub(super) busy: usize,
    pub(super) with_futures: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Lanes {
    /// The pool's own jobs are one member, while it has lanes.
    members: FairQueue<(GroupId, Share)>,
    totals: Totals,
    with_rights: BTreeSet<(u8, GroupId)>,
    overflowing: BTreeSet<GroupId>,
}

impl Lanes {
    pub(super) fn new() -> Self {
        Self {
            members: FairQueue::new(),
            totals: Totals::default(),
            with_rights: BTreeSet::new(),
            overflowing: BTreeSet::new(),
        }
    }

    /// Returns the number by which the other methods know the group.
    pub(super) fn insert(&mut self, id: GroupId) -> Slot {
        self.members.insert((id, Share::default()))
    }

    pub(super) fn remove(&mut self, member: Slot) {
        self.reset(member);
        self.members.remove(member);
    }

    /// Forgets what a group has, wants and has used.
    pub(super) fn reset(&mut self, member: Slot) {
        self.note(member, Share::default());
        self.members.reset(member);
    }

    pub(super) fn update(&mut self, member: Slot, share: Share, now: Tick) {
        if self.members[member].1 == share {
            return;
        }
        self.note(member, share);
        let demand = Demand {
            weight: share.weight,
            running: share.running,
            contends_at: share.contends.then_some(PRIORITY),
            has_jobs: share.is_busy || share.has_waiters,
        };
        self.members.update(member, demand, now);
    }

    fn note(&mut self, member: Slot, new: Share) {
        let (id, share) = &mut self.members[member];
        let (id, old) = (*id, mem::replace(share, new));
        let Totals { guaranteed, unused_guarantees, busy, with_futures } = &mut self.totals;
        // While lanes exchange guarantees, a sum may pass `usize::MAX` for a moment.
        let adjust = |sum: &mut usize, old: usize, new: usize| {
            *sum = sum.wrapping_sub(old).wrapping_add(new);
        };
        adjust(guaranteed, old.guarantee, new.guarantee);
        adjust(unused_guarantees, old.unused_guarantee(), new.unused_guarantee());
        adjust(busy, old.is_busy.into(), new.is_busy.into());
        adjust(with_futures, old.has_futures.into(), new.has_futures.into());
        if old.right() != new.right() {
            if let Some(right) = old.right() {
                self.with_rights.remove(&(right, id));
            }
            self.with_rights.extend(new.right().map(|right| (right, id)));
        }
        match (old.overflows, new.overflows) {
            (false, true) => _ = self.overflowing.insert(id),
            (true, false) => _ = self.overflowing.remove(&id),
            _ => {}
        }
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// The guaranteed slots that are free, and kept for other groups.
    pub(super) fn kept_from(&self, member: Slot) -> usize {
        self.totals.unused_guarantees - self.members[member].1.unused_guarantee()
    }

    /// The sum of the other groups' guarantees.
    pub(super) fn guaranteed_besides(&self, member: Slot) -> usize {
        self.totals.guaranteed - self.members[member].1.guarantee
    }

    /// The sum of the weights of the other groups that contend.
    pub(super) fn weight_besides(&self, member: Slot) -> u64 {
        let own = &self.members[member].1;
        self.members.total_weight(PRIORITY) - if own.contends { own.weight.into() } else { 0 }
    }

    /// Whether the [`next`](Self::next) group needs no free slot.
    pub(super) fn any_has_own_slot(&self) -> bool {
        self.with_rights.first().is_some_and(|first| first.0 == 0)
    }

    /// The group that the next free slot is for.
    pub(super) fn next(&mut self, now: Tick) -> Option<GroupId> {
        let by_right = self.with_rights.first().map(|first| first.1);
        by_right.or_else(|| self.members.first(PRIORITY, now).map(|member| self.members[member].0))
    }

    /// A group whose queue is full, from `id` on.
    pub(super) fn overflowing_from(&self, id: GroupId) -> Option<GroupId> {
        self.overflowing.range(id..).next().copied()
    }
}
