//! Entries in one vector, threaded into lists, so that any entry leaves in constant time.

use std::mem;

/// An entry's position. It is reused once the entry has left.
pub(crate) type Slot = u32;

const NIL: Slot = Slot::MAX;

/// Up to this many slots are kept for the next burst.
const RETAINED_SLOTS: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub(crate) struct List {
    head: Slot,
    tail: Slot,
}

impl List {
    pub(crate) const EMPTY: Self = Self { head: NIL, tail: NIL };

    #[inline]
    pub(crate) fn first(self) -> Option<Slot> {
        (self.head != NIL).then_some(self.head)
    }

    pub(crate) fn last(self) -> Option<Slot> {
        (self.tail != NIL).then_some(self.tail)
    }
}

#[derive(Clone, Debug)]
struct Node<T> {
    value: Option<T>,
    /// Stale in a list's head: taking the head then touches no other node's cache line.
    previous: Slot,
    /// The next in the list, or the next vacant slot.
    next: Slot,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every push and removal writes comes first.
pub(crate) struct Slab<T> {
    vacant: Slot,
    nodes: Vec<Node<T>>,
}

impl<T> Slab<T> {
    pub(crate) fn new() -> Self {
        Self { nodes: Vec::new(), vacant: NIL }
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&T> {
        self.nodes.get(slot as usize)?.value.as_ref()
    }

    #[inline(always)]
    pub(crate) fn push_back(&mut self, list: &mut List, value: T) -> Slot {
        if self.vacant == NIL {
            self.add_vacant();
        }
        let slot = self.vacant;
        let node = &mut self.nodes[slot as usize];
        self.vacant = node.next;
        // A vacant node has nothing to drop, which the compiler cannot know.
        mem::forget(mem::replace(
            node,
            Node { value: Some(value), previous: list.tail, next: NIL },
        ));
        match mem::replace(&mut list.tail, slot) {
            NIL => list.head = slot,
            tail => self.nodes[tail as usize].next = slot,
        }
        slot
    }

    pub(crate) fn push_front(&mut self, list: &mut List, value: T) -> Slot {
        let Some(head) = list.first() else { return self.push_back(list, value) };
        let slot = self.push_back(&mut { List::EMPTY }, value);
        self.nodes[slot as usize].next = head;
        self.nodes[head as usize].previous = slot;
        list.head = slot;
        slot
    }

    /// One past the highest slot that may be occupied.
    pub(crate) fn end(&self) -> Slot {
        self.nodes.len() as Slot
    }

    #[inline(never)]
    fn add_vacant(&mut self) {
        let slots = self.nodes.len();
        if slots == self.nodes.capacity() {
            // Doubling would leave up to 80 spare bytes a job.
            self.nodes.reserve_exact(slots / 8 + 16);
        }
        self.vacant = Slot::try_from(slots).expect("memory ends before four billion jobs do");
        self.nodes.push(Node { value: None, previous: NIL, next: NIL });
    }

    /// Takes `slot` out of `list`, which must hold it. The next push reuses that slot.
    #[inline]
    pub(crate) fn remove(&mut self, list: &mut List, slot: Slot) -> T {
        let node = &mut self.nodes[slot as usize];
        let value = node.value.take().expect("a listed slot is occupied");
        let next = mem::replace(&mut node.next, self.vacant);
        let previous = if list.head == slot { NIL } else { node.previous };
        self.vacant = slot;
        match previous {
            NIL => list.head = next,
            _ => self.nodes[previous as usize].next = next,
        }
        if next == NIL {
            list.tail = previous;
        } else if previous != NIL {
            self.nodes[next as usize].previous = previous;
        }
        value
    }

    #[inline(always)]
    pub(crate) fn pop_front(&mut self, list: &mut List) -> Option<T> {
        let node = self.nodes.get_mut(list.head as usize)?;
        let next = mem::replace(&mut node.next, self.vacant);
        self.vacant = mem::replace(&mut list.head, next);
        if next == NIL {
            list.tail = NIL;
        }
        node.value.take()
    }

    pub(crate) fn iter(&self, list: List) -> impl Iterator<Item = (Slot, &T)> {
        let following =
            |slot: &Slot| Some(self.nodes[*slot as usize].next).filter(|&next| next != NIL);
        std::iter::successors(list.first(), following)
            .filter_map(|slot| Some((slot, self.get(slot)?)))
    }

    /// Whether a burst has left far more slots than `occupied` entries need.
    #[inline]
    pub(crate) fn is_oversized(&self, occupied: usize) -> bool {
        self.nodes.len() > RETAINED_SLOTS && self.nodes.len() / 8 > occupied
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_by_an_eighth_and_a_little() {
        let (mut slab, mut list) = (Slab::new(), List::EMPTY);
        let mut capacity_after_push = |_| {
            slab.push_back(&mut list, ());
            slab.nodes.capacity()
        };
        let mut capacities: Vec<usize> = (0..100).map(&mut capacity_after_push).collect();
        capacities.dedup();
        assert_eq!(capacities, [16, 34, 54, 76, 101]);
    }
}
