//! A pool's groups by id, and which of them a step has yet to follow up on.

use std::mem;

use super::entry::{GroupId, Payload, ROOT};
use super::group::Group;
use crate::base::slab::{Slab, Slot};

#[derive(Clone, Debug)]
struct Listed<J, W> {
    group: Group<J, W>,
    /// Its number in `Lanes`.
    member: Slot,
    is_touched: bool,
    is_behind: bool,
}

impl<J, W> Listed<J, W> {
    fn new(group: Group<J, W>, member: Slot) -> Self {
        Self { group, member, is_touched: false, is_behind: false }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Groups<J, W> {
    root: Listed<J, W>,
    /// A lane's id is one more than its slot.
    lanes: Slab<Box<Listed<J, W>>>,
    /// The lanes that this step has changed. Every step looks at the root.
    touched: Vec<GroupId>,
    /// Whether any group has changed since the last dispatch.
    has_changed: bool,
    /// Those with more to do than one step may.
    behind: Vec<GroupId>,
}

impl<J: Payload, W> Groups<J, W> {
    pub(super) fn new(root: Group<J, W>, member: Slot) -> Self {
        let root = Listed::new(root, member);
        Self {
            root,
            lanes: Slab::new(),
            touched: Vec::new(),
            has_changed: false,
            behind: Vec::new(),
        }
    }

    /// `member` gives the lane its number in `Lanes`.
    pub(super) fn add_lane(
        &mut self,
        lane: Group<J, W>,
        member: impl FnOnce(GroupId) -> Slot,
    ) -> GroupId {
        let id = self.lanes.insert(Box::new(Listed::new(lane, 0))) + 1;
        self.listed_mut(id).member = member(id);
        id
    }

    /// Returns the lane's number in `Lanes`.
    pub(super) fn remove_lane(&mut self, id: GroupId) -> Slot {
        let lane = self.lanes.remove(id - 1);
        self.touched.retain(|&other| other != id);
        if lane.is_behind {
            self.behind.retain(|&other| other != id);
        }
        lane.member
    }

    #[inline]
    fn listed(&self, id: GroupId) -> &Listed<J, W> {
        if id == ROOT { &self.root } else { &self.lanes[id - 1] }
    }

    #[inline]
    fn listed_mut(&mut self, id: GroupId) -> &mut Listed<J, W> {
        if id == ROOT { &mut self.root } else { &mut self.lanes[id - 1] }
    }

    #[inline]
    pub(super) fn get(&self, id: GroupId) -> &Group<J, W> {
        &self.listed(id).group
    }

    pub(super) fn contains(&self, id: GroupId) -> bool {
        id == ROOT || self.lanes.get(id - 1).is_some()
    }

    pub(super) fn member(&self, id: GroupId) -> Slot {
        self.listed(id).member
    }

    /// The group, which this step then dispatches and settles.
    #[inline]
    pub(super) fn edit(&mut self, id: GroupId) -> &mut Group<J, W> {
        self.has_changed = true;
        if id != ROOT && !mem::replace(&mut self.listed_mut(id).is_touched, true) {
            self.touched.push(id);
        }
        self.edit_in_place(id)
    }

    /// The group, for a change that needs no dispatch.
    #[inline]
    pub(super) fn edit_in_place(&mut self, id: GroupId) -> &mut Group<J, W> {
        &mut self.listed_mut(id).group
    }

    /// The groups to settle: the touched lanes, then the root, which ends after its lanes.
    pub(super) fn touched(&self, position: usize) -> Option<GroupId> {
        self.touched.get(position).copied().or((position == self.touched.len()).then_some(ROOT))
    }

    pub(super) fn clear_touched(&mut self) {
        while let Some(id) = self.touched.pop() {
            self.listed_mut(id).is_touched = false;
        }
    }

    pub(super) fn has_changed(&self) -> bool {
        self.has_changed
    }

    pub(super) fn note_dispatch(&mut self) {
        self.has_changed = false;
    }

    pub(super) fn is_behind(&self, id: GroupId) -> bool {
        self.listed(id).is_behind
    }

    /// Returns false if it was behind already.
    pub(super) fn fall_behind(&mut self, id: GroupId) -> bool {
        let is_new = !mem::replace(&mut self.listed_mut(id).is_behind, true);
        self.behind.extend(is_new.then_some(id));
        is_new
    }

    pub(super) fn take_behind(&mut self) -> Option<GroupId> {
        let id = self.behind.pop()?;
        self.listed_mut(id).is_behind = false;
        Some(id)
    }

    pub(super) fn any_is_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    /// The root, then every lane.
    pub(super) fn ids(&self) -> impl Iterator<Item = GroupId> {
        [ROOT].into_iter().chain(self.lanes.occupied(0..Slot::MAX).map(|slot| slot + 1))
    }
}
