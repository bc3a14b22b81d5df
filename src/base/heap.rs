//! A binary min-heap from which any member can leave in O(log n), which std's does not allow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::iter;

use super::shrink::Shrink;

/// What a value in a heap stands for. It keeps track of where that value is.
pub(crate) trait Member {
    fn move_to(&mut self, position: usize);
}

/// Each value comes with its member's index, in the slice that the methods are given.
#[derive(Clone, Debug)]
pub(crate) struct Heap<T>(Vec<(T, usize)>);

impl<T: Copy + Ord> Heap<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// The least comes first, and the `n` least are among the first 2ⁿ − 1.
    #[inline]
    pub(crate) fn as_slice(&self) -> &[(T, usize)] {
        &self.0
    }

    #[inline]
    pub(crate) fn push(&mut self, value: T, index: usize, members: &mut [impl Member]) {
        self.0.push((value, index));
        self.sift(self.0.len() - 1, (value, index), members);
    }

    #[inline]
    pub(crate) fn replace(&mut self, position: usize, value: T, members: &mut [impl Member]) {
        self.sift(position, (value, self.0[position].1), members);
    }

    #[inline]
    pub(crate) fn remove(&mut self, position: usize, members: &mut [impl Member]) {
        let last = self.0.pop().expect("a member is in the heap");
        if position < self.0.len() {
            self.sift(position, last, members);
        }
        self.0.shrink_if_sparse();
    }

    /// The member whose value is at `position` has moved to `index`.
    pub(crate) fn reindex(&mut self, position: usize, index: usize) {
        self.0[position].1 = index;
    }

    /// Overwrites the node at `position` with `node`, and moves that up or down to where it belongs.
    fn sift(&mut self, mut position: usize, node: (T, usize), members: &mut [impl Member]) {
        let nodes = &mut self.0[..];
        let mut put = |nodes: &mut [(T, usize)], position: usize, node: (T, usize)| {
            nodes[position] = node;
            members[node.1].move_to(position);
        };
        // Down to a leaf first: most nodes belong low, so that saves a comparison on each level.
        while let Some(left) = nodes.get(2 * position + 1) {
            let goes_right = nodes.get(2 * position + 2).is_some_and(|right| right.0 < left.0);
            let child = 2 * position + 1 + usize::from(goes_right);
            put(nodes, position, nodes[child]);
            position = child;
        }
        while position > 0 && node.0 < nodes[(position - 1) / 2].0 {
            put(nodes, position, nodes[(position - 1) / 2]);
            position = (position - 1) / 2;
        }
        put(nodes, position, node);
    }

    /// The members' indices, from the least value on. The first `n` cost O(n log n).
    pub(crate) fn sorted(&self) -> impl Iterator<Item = usize> {
        let at = |position: usize| Some(Reverse((self.0.get(position)?.0, position)));
        let mut next = BinaryHeap::from_iter(at(0));
        iter::from_fn(move || {
            let Reverse((_, position)) = next.pop()?;
            next.extend(at(2 * position + 1).into_iter().chain(at(2 * position + 2)));
            Some(self.0[position].1)
        })
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    impl Member for Option<usize> {
        fn move_to(&mut self, position: usize) {
            *self = Some(position);
        }
    }

    proptest! {
        #[test]
        fn it_orders_its_members_as_sorting_would(changes in vec((0..40usize, any::<Option<u8>>()), 0..300)) {
            let (mut heap, mut positions, mut values) = (Heap::new(), [None; 40], [None; 40]);
            for (index, value) in changes {
                values[index] = value.map(|value| (value, index));
                match (positions[index].take(), values[index]) {
                    (None, Some(value)) => heap.push(value, index, &mut positions),
                    (Some(position), Some(value)) => heap.replace(position, value, &mut positions),
                    (Some(position), None) => heap.remove(position, &mut positions),
                    (None, None) => {}
                }
                let mut expected = Vec::from_iter(values.into_iter().flatten());
                expected.sort();
                prop_assert_eq!(heap.as_slice().first().map(|first| first.0), expected.first().copied());
                prop_assert!(heap.sorted().eq(expected.iter().map(|value| value.1)));
            }
        }
    }
}
