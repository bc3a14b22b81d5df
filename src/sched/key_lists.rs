//! Each key's due jobs of priority 0, by arrival. Their order needs no sorting, whatever the settings.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hasher};

use crate::base::shrink::Shrink;
use crate::base::slab::{List, Slab, Slot};
use crate::model::Key;

/// A key is a seeded hash already, so this does not hash it again.
pub(super) type KeyMap<V> = HashMap<Key, V, BuildHasherDefault<Unhashed>>;

#[derive(Default)]
pub(super) struct Unhashed(Key);

impl Hasher for Unhashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one `u64`");
    }

    #[inline]
    fn write_u64(&mut self, key: Key) {
        self.0 = key;
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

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
        Self { lists: KeyMap::default(), links: Slab::new(), link_of: Vec::new() }
    }

    /// Adds the job in `slot` as the key's last, or as its first.
    #[inline]
    pub(super) fn insert(&mut self, key: Key, slot: Slot, as_first: bool) {
        let list = self.lists.entry(key).or_insert(List::EMPTY);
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
        let Entry::Occupied(mut list) = self.lists.entry(key) else {
            unreachable!("a listed job's key has a list")
        };
        self.links.remove(list.get_mut(), self.link_of[slot as usize]);
        if list.get().first().is_none() {
            list.remove();
            self.lists.shrink_if_sparse();
        }
    }

    #[inline]
    pub(super) fn of(&self, key: Key) -> impl Iterator<Item = Slot> {
        self.links.iter(self.lists.get(&key).copied().unwrap_or(List::EMPTY)).map(|link| *link.1)
    }
}
