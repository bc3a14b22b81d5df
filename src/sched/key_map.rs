//! A hash map by key that grows and shrinks one small shard at a time (linear hashing).
//!
//! One large table would move every key in a single step under the lock (invariant 13).

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hasher};
use std::mem;

use crate::base::shrink::Shrink;
use crate::model::Key;

/// The most keys that shards hold on average. One that is due to be split holds twice as many.
const SHARD_KEYS: usize = 256;

type Shard<V> = HashMap<Key, V, BuildHasherDefault<Unhashed>>;

/// A key is a seeded hash already, so this does not hash it again.
#[derive(Default)]
struct Unhashed(Key);

impl Hasher for Unhashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is one `u64`");
    }

    fn write_u64(&mut self, key: Key) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Clone, Debug)]
pub(super) struct KeyMap<V> {
    shards: Vec<Shard<V>>,
    len: usize,
}

impl<V> KeyMap<V> {
    pub(super) fn new() -> Self {
        Self { shards: Vec::new(), len: 0 }
    }

    /// Goes by the key's middle bits, since a shard's table goes by the lowest and the highest.
    fn shard_of(&self, key: Key) -> usize {
        let count = self.shards.len();
        if count <= 1 {
            return 0;
        }
        let shard = (key >> 24) as usize & (count.next_power_of_two() - 1);
        if shard < count { shard } else { parent_of(shard) }
    }

    pub(super) fn get(&self, key: Key) -> Option<&V> {
        self.shards.get(self.shard_of(key))?.get(&key)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get_or_insert_with(&mut self, key: Key, new: impl FnOnce() -> V) -> &mut V {
        if self.len >= self.shards.len() * SHARD_KEYS {
            self.add_shard();
        }
        let shard = self.shard_of(key);
        match self.shards[shard].entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                self.len += 1;
                entry.insert(new())
            }
        }
    }

    /// `key` must be in the map.
    pub(super) fn remove(&mut self, key: Key) {
        let shard = self.shard_of(key);
        self.shards[shard].remove(&key).expect("a removed key is in the map");
        self.shards[shard].shrink_if_sparse();
        self.len -= 1;
        if self.len < (self.shards.len() - 1) * SHARD_KEYS / 4 {
            self.remove_shard();
        }
    }

    #[cold]
    fn add_shard(&mut self) {
        let new = self.shards.len();
        self.shards.push(Shard::default());
        if new > 0 {
            let keys = mem::take(&mut self.shards[parent_of(new)]);
            self.place(keys);
        }
    }

    #[cold]
    fn remove_shard(&mut self) {
        let keys = self.shards.pop().expect("the first shard stays");
        self.shards.shrink_if_sparse();
        self.place(keys);
    }

    fn place(&mut self, keys: Shard<V>) {
        for (key, value) in keys {
            let shard = self.shard_of(key);
            self.shards[shard].insert(key, value);
        }
    }
}

/// The shard that holds the keys of `shard` while that does not exist: the same without its top bit.
#[inline]
fn parent_of(shard: usize) -> usize {
    shard - (1 << shard.ilog2())
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use std::hash::{BuildHasher, DefaultHasher};

    use super::*;

    #[test]
    fn very_many_keys_come_and_go_in_small_shards() {
        const KEYS: usize = 100_000;
        let key = |number: usize| BuildHasherDefault::<DefaultHasher>::default().hash_one(number);
        let mut map = KeyMap::new();
        let check = |map: &KeyMap<usize>, present: std::ops::Range<usize>| {
            let largest = map.shards.iter().map(Shard::len).max().unwrap_or(0);
            assert!(largest <= crate::sched::STEP_LIMIT, "a shard holds {largest} keys");
            for number in (0..KEYS).step_by(7) {
                assert_eq!(map.get(key(number)), present.contains(&number).then_some(&number));
            }
        };
        for number in 0..KEYS {
            assert_eq!(*map.get_or_insert_with(key(number), || number), number);
            assert_eq!(*map.get_or_insert_with(key(number / 2), || 0), number / 2);
            if number % 9_999 == 0 {
                check(&map, 0..number + 1);
            }
        }
        for number in 0..KEYS {
            map.remove(key(number));
            if number % 9_999 == 0 {
                check(&map, number + 1..KEYS);
            }
        }
        assert_eq!((map.len, map.shards.len()), (0, 1));
    }
}
