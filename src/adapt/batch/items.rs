//! A batch's items on their way to its runners, and the results on their way back.
//!
//! A runner claims a piece of the items into a deque, and pops them one at a time without a lock.
//! So every item that has not started can be stolen, however long its neighbours take. Claims and
//! steals happen under the batch's lock: a runner that finds nothing there has missed nothing.

use std::collections::BTreeMap;
use std::iter::Enumerate;
use std::vec;

use crossbeam_deque::{Steal, Stealer, Worker};

use crate::base::contain::drop_contained;

/// The size of a piece. It is small because crossbeam frees a deque's outgrown buffers only later.
const PIECE_BYTES: usize = 8 << 10;

/// What a new deque holds without growing.
const MIN_PIECE: usize = 64;

/// The most results that are copied in order to join two spans.
const JOINED_SPAN: usize = 1000;

/// The results of neighbouring items, from position `start` on.
struct Span<R> {
    start: usize,
    results: Vec<R>,
}

/// One runner's items, each with its position, and the results that it has not handed in.
pub(super) struct Share<T, R> {
    deque: Worker<(usize, T)>,
    spans: Vec<Span<R>>,
}

impl<T, R> Share<T, R> {
    pub(super) fn is_empty(&self) -> bool {
        self.deque.is_empty()
    }

    /// Maps the next item. Returns false if there is none.
    pub(super) fn map_next(&mut self, map: impl FnOnce(T) -> R) -> bool {
        let Some((position, item)) = self.deque.pop() else { return false };
        let result = map(item);
        match self.spans.last_mut() {
            Some(span) if span.start + span.results.len() == position => span.results.push(result),
            _ => self.spans.push(Span { start: position, results: vec![result] }),
        }
        true
    }
}

/// The spans that have been handed in, by their start.
pub(super) struct Results<R>(BTreeMap<usize, Vec<R>>);

impl<R> Results<R> {
    /// Joins short neighbours, so that a batch that is often interrupted piles up no spans.
    fn add(&mut self, Span { start, mut results }: Span<R>) {
        let end = start + results.len();
        if self.0.get(&end).is_some_and(|next| results.len() + next.len() <= JOINED_SPAN) {
            results.extend(self.0.remove(&end).into_iter().flatten());
        }
        match self.0.range_mut(..start).next_back() {
            Some((at, before))
                if at + before.len() == start && before.len() + results.len() <= JOINED_SPAN =>
            {
                before.append(&mut results);
            }
            _ => drop(self.0.insert(start, results)),
        }
    }

    pub(super) fn in_order(self) -> Vec<R> {
        let mut results = Vec::with_capacity(self.0.values().map(Vec::len).sum());
        self.0.into_values().for_each(|span| results.extend(span));
        results
    }
}

pub(super) struct Items<T, R> {
    unclaimed: Enumerate<vec::IntoIter<T>>,
    /// One for each share, whether a runner has it or not.
    stealers: Vec<Stealer<(usize, T)>>,
    /// Reused, so that there are never more shares than runners have run at once.
    spare_shares: Vec<Share<T, R>>,
    /// `None` once the results have been taken.
    spans: Option<Results<R>>,
    missing_results: usize,
}

impl<T, R> Items<T, R> {
    pub(super) fn new(items: Vec<T>) -> Self {
        Self {
            missing_results: items.len(),
            unclaimed: items.into_iter().enumerate(),
            stealers: Vec::new(),
            spare_shares: Vec::new(),
            spans: Some(Results(BTreeMap::new())),
        }
    }

    pub(super) fn unstarted(&self) -> usize {
        self.unclaimed.len() + self.stealers.iter().map(Stealer::len).sum::<usize>()
    }

    pub(super) fn take_share(&mut self) -> Share<T, R> {
        self.spare_shares.pop().unwrap_or_else(|| {
            let deque = Worker::new_fifo();
            self.stealers.push(deque.stealer());
            Share { deque, spans: Vec::new() }
        })
    }

    /// Keeps the share's results, and leaves its items to be stolen.
    pub(super) fn return_share(&mut self, mut share: Share<T, R>) {
        self.hand_in(&mut share);
        self.spare_shares.push(share);
    }

    pub(super) fn hand_in(&mut self, share: &mut Share<T, R>) {
        if let Some(spans) = &mut self.spans {
            self.missing_results -=
                share.spans.iter().map(|span| span.results.len()).sum::<usize>();
            share.spans.drain(..).for_each(|span| spans.add(span));
        }
    }

    /// Gives the results to the first caller after the last one was handed in.
    pub(super) fn take_results(&mut self) -> Option<Results<R>> {
        self.spans.take_if(|_| self.missing_results == 0)
    }

    /// Claims a piece for an empty share, or else steals. Returns false if every item has started.
    pub(super) fn refill(&mut self, share: &Share<T, R>) -> bool {
        let piece = (PIECE_BYTES / size_of::<(usize, T)>()).max(MIN_PIECE);
        for item in self.unclaimed.by_ref().take(piece) {
            share.deque.push(item);
        }
        if self.unclaimed.len() == 0 {
            // Free the items' buffer before the results need one.
            self.unclaimed = Enumerate::default();
        }
        while share.is_empty() {
            let fullest = self.stealers.iter().max_by_key(|stealer| stealer.len());
            let Some(fullest) = fullest.filter(|stealer| !stealer.is_empty()) else { return false };
            // This fails only if the owner has just popped, and then the loop looks again.
            _ = fullest.steal_batch(&share.deque);
        }
        true
    }
}

impl<T, R> Drop for Items<T, R> {
    /// A deque would leak the items behind one whose destructor panics.
    fn drop(&mut self) {
        for stealer in self.stealers.iter().filter(|stealer| !stealer.is_empty()) {
            while let Steal::Success(item) = stealer.steal() {
                drop_contained(item);
            }
        }
    }
}
