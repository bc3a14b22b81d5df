//! Values with stable numbers, which can be threaded into lists and leave them in constant time.
//!
//! They are stored in pages. So growing moves no value, and a burst's memory is freed page by page
//! whatever outlasts the burst (invariant 13).

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut, Range};
use std::{iter, mem};

/// A value's number. It is reused once the value has left.
pub(crate) type Slot = u32;

const NIL: Slot = Slot::MAX;
const PAGE_SLOTS: usize = 256;
/// One page, and further ones up to this size in all, are kept for the next burst.
const RETAINED_BYTES: usize = 44 << 10;

/// The ends of a list. A value is in at most one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct List {
    head: Slot,
    tail: Slot,
}

impl List {
    pub(crate) const EMPTY: Self = Self { head: NIL, tail: NIL };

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
    /// Stale in a list's head, so that taking the head touches no other node.
    previous: Slot,
    /// The next in its list, or the page's next vacant slot.
    next: Slot,
}

#[derive(Clone, Debug)]
struct Page<T> {
    nodes: Vec<Node<T>>,
    vacant: Slot,
    occupied: u32,
}

impl<T> Page<T> {
    const EMPTY: Self = Self { nodes: Vec::new(), vacant: NIL, occupied: 0 };
}

#[derive(Clone, Debug)]
pub(crate) struct Slab<T> {
    pages: Vec<Page<T>>,
    /// The pages that have room. The lowest is filled first, so that the high ones empty.
    open: BinaryHeap<Reverse<usize>>,
}

impl<T> Slab<T> {
    const RETAINED_PAGES: usize = 1 + RETAINED_BYTES / (PAGE_SLOTS * size_of::<Node<T>>());

    pub(crate) fn new() -> Self {
        Self { pages: Vec::new(), open: BinaryHeap::new() }
    }

    pub(crate) fn get(&self, slot: Slot) -> Option<&T> {
        let page = self.pages.get(slot as usize / PAGE_SLOTS)?;
        page.nodes.get(slot as usize % PAGE_SLOTS)?.value.as_ref()
    }

    fn node(&self, slot: Slot) -> &Node<T> {
        &self.pages[slot as usize / PAGE_SLOTS].nodes[slot as usize % PAGE_SLOTS]
    }

    fn node_mut(&mut self, slot: Slot) -> &mut Node<T> {
        &mut self.pages[slot as usize / PAGE_SLOTS].nodes[slot as usize % PAGE_SLOTS]
    }

    /// Stores `value`, in no list.
    #[inline]
    pub(crate) fn insert(&mut self, value: T) -> Slot {
        let number = match self.open.peek() {
            Some(&Reverse(number)) if number < self.pages.len() => number,
            _ => self.add_page(),
        };
        let page = &mut self.pages[number];
        if page.vacant == NIL {
            page.vacant = (number * PAGE_SLOTS + page.nodes.len()) as Slot;
            page.nodes.push(Node { value: None, previous: NIL, next: NIL });
        }
        let slot = page.vacant;
        let node = &mut page.nodes[slot as usize % PAGE_SLOTS];
        page.vacant = node.next;
        // A vacant node has nothing to drop, which the compiler cannot know.
        mem::forget(node.value.replace(value));
        page.occupied += 1;
        if page.occupied as usize == PAGE_SLOTS {
            self.open.pop();
        }
        slot
    }

    #[cold]
    fn add_page(&mut self) -> usize {
        let number = self.pages.len();
        assert!(number < NIL as usize / PAGE_SLOTS, "memory ends before four billion values do");
        self.pages.push(Page::EMPTY);
        // Whatever it still lists are pages that have been removed.
        self.open.clear();
        self.open.push(Reverse(number));
        number
    }

    /// Takes out a value that is in no list.
    #[inline]
    pub(crate) fn remove(&mut self, slot: Slot) -> T {
        let number = slot as usize / PAGE_SLOTS;
        let page = &mut self.pages[number];
        let node = &mut page.nodes[slot as usize % PAGE_SLOTS];
        let value = node.value.take().expect("the slot is occupied");
        node.next = mem::replace(&mut page.vacant, slot);
        page.occupied -= 1;
        if page.occupied as usize == PAGE_SLOTS - 1 {
            self.open.push(Reverse(number));
        } else if page.occupied == 0 && number >= Self::RETAINED_PAGES {
            self.free_page(number);
        }
        value
    }

    #[cold]
    fn free_page(&mut self, number: usize) {
        self.pages[number] = Page::EMPTY;
        let in_use = self.pages.iter().rposition(|page| page.occupied > 0).map_or(0, |at| at + 1);
        self.pages.truncate(in_use.max(Self::RETAINED_PAGES));
        if self.pages.capacity() / 4 > self.pages.len() {
            self.pages.shrink_to_fit();
            self.open.retain(|open| open.0 < self.pages.len());
            self.open.shrink_to_fit();
        }
    }

    #[inline]
    pub(crate) fn push_back(&mut self, list: &mut List, slot: Slot) {
        let node = self.node_mut(slot);
        node.previous = list.tail;
        node.next = NIL;
        match mem::replace(&mut list.tail, slot) {
            NIL => list.head = slot,
            tail => self.node_mut(tail).next = slot,
        }
    }

    pub(crate) fn push_front(&mut self, list: &mut List, slot: Slot) {
        self.node_mut(slot).next = list.head;
        match mem::replace(&mut list.head, slot) {
            NIL => list.tail = slot,
            head => self.node_mut(head).previous = slot,
        }
    }

    /// Takes `slot` out of `list`, which must hold it. The value stays.
    #[inline]
    pub(crate) fn unlink(&mut self, list: &mut List, slot: Slot) {
        let &Node { previous, next, .. } = self.node(slot);
        if list.head == slot {
            list.head = next;
            if next == NIL {
                list.tail = NIL;
            }
            return;
        }
        self.node_mut(previous).next = next;
        match next {
            NIL => list.tail = previous,
            _ => self.node_mut(next).previous = previous,
        }
    }

    pub(crate) fn iter(&self, list: List) -> impl Iterator<Item = Slot> {
        iter::successors(list.first(), |&slot| Some(self.node(slot).next).filter(|&it| it != NIL))
    }

    /// `slot`, and what follows it in its list.
    pub(crate) fn iter_from(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        self.iter(List { head: slot, tail: NIL })
    }

    /// One past the highest slot that may be occupied.
    pub(crate) fn end(&self) -> Slot {
        let before_last = self.pages.len().saturating_sub(1) * PAGE_SLOTS;
        (before_last + self.pages.last().map_or(0, |last| last.nodes.len())) as Slot
    }

    /// The slots in `range` that hold a value.
    pub(crate) fn occupied(&self, range: Range<Slot>) -> impl Iterator<Item = Slot> {
        (range.start..range.end.min(self.end())).filter(|&slot| self.get(slot).is_some())
    }
}

impl<T> Index<Slot> for Slab<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        self.node(slot).value.as_ref().expect("the slot is occupied")
    }
}

impl<T> IndexMut<Slot> for Slab<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        self.node_mut(slot).value.as_mut().expect("the slot is occupied")
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use std::collections::VecDeque;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_list_keeps_the_order_of_a_deque(changes in vec((0..3, any::<usize>()), 0..200)) {
            let (mut slab, mut list, mut expected) = (Slab::new(), List::EMPTY, VecDeque::new());
            for (change, value) in changes {
                if change == 0 {
                    expected.push_back((slab.insert(value), value));
                    slab.push_back(&mut list, expected.back().unwrap().0);
                } else if change == 1 {
                    expected.push_front((slab.insert(value), value));
                    slab.push_front(&mut list, expected[0].0);
                } else if let Some((slot, value)) = expected.remove(value % expected.len().max(1)) {
                    slab.unlink(&mut list, slot);
                    prop_assert_eq!(slab.remove(slot), value);
                }
                prop_assert!(slab.iter(list).eq(expected.iter().map(|it| it.0)));
                prop_assert_eq!(list.last(), expected.back().map(|it| it.0));
            }
        }
    }

    #[test]
    fn a_burst_leaves_only_the_pages_of_what_outlasts_it() {
        const RETAINED_PAGES: usize = Slab::<u32>::RETAINED_PAGES;
        let mut slab = Slab::new();
        let stored = |slab: &Slab<u32>| slab.pages.iter().map(|it| it.nodes.len()).sum::<usize>();
        for _ in 0..2 {
            let slots = Vec::from_iter((0..100_000).map(|value| slab.insert(value)));
            assert!(slab.occupied(0..Slot::MAX).eq(0..100_000));
            let last = slots[90_000];
            slots.iter().filter(|&&slot| slot != last).for_each(|&slot| _ = slab.remove(slot));
            assert_eq!(stored(&slab), (RETAINED_PAGES + 1) * PAGE_SLOTS);
            assert_eq!(slab.remove(last), 90_000);
            assert_eq!((slab.pages.capacity(), slab.open.len()), (RETAINED_PAGES, RETAINED_PAGES));
        }
    }
}
