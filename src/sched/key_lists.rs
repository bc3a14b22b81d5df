//! Each key's due jobs of priority 0, by arrival. Their order needs no sorting, whatever the settings.

use super::key_map::KeyMap;
use crate::base::slab::{List, Slab, Slot};
use crate::model::Key;

#[derive(Clone, Debug)]
pub(super) struct KeyLists {
    lists: KeyMap<List>,
    /// The jobs' slots in the queue.
    links: Slab<Slot>,
    /// By a job's slot in the queue, its slot in `links`.
    link_of: Vec<Slot>,
}

impl KeyLists {
    pub(super) fn new() -> Self {
        Self { lists: KeyMap::new(), links: Slab::new(), link_of: Vec::new() }
    }

    /// Adds the job in `slot` as the key's last, or as its first.
    #[inline]
    pub(super) fn insert(&mut self, key: Key, slot: Slot, as_first: bool) {
        let list = self.lists.get_or_insert_with(key, || List::EMPTY);
        if self.link_of.len() <= slot as usize {
            self.link_of.resize(slot as usize + 1, 0);
        }
        self.link_of[slot as usize] = if as_first {
            self.links.push_front(list, slot)
        } else {
            self.links.push_back(list, slot)
        };
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key, slot: Slot) {
        let list = self.lists.get_mut(key).expect("a listed job's key has a list");
        self.links.remove(list, self.link_of[slot as usize]);
        if list.first().is_none() {
            self.lists.remove(key);
        }
    }

    #[inline]
    pub(super) fn of(&self, key: Key) -> impl Iterator<Item = Slot> {
        self.links.iter(self.lists.get(key).copied().unwrap_or(List::EMPTY)).map(|link| *link.1)
    }
}
