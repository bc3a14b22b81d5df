//! The intake: a way in for plain jobs that keeps submitters off the workers' lock.
//!
//! The state machine gives it *credits*. Each is a place in one group's queue that is free now, for
//! a job that would need no thread started and no sleeper woken. Taking one decides nothing, so it
//! needs only the intake's own lock. The job joins the queue when a later step *collects* it.

use std::mem;

use super::entry::{Entry, GroupId, ROOT};
use crate::model::NO_KEY;

/// What to do with the credits while collecting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credits {
    Keep,
    /// Give this group what it may have.
    Offer(GroupId),
    /// The same, if it has had some since the last recall.
    TopUp(GroupId),
    Recall(GroupId),
    RecallAll,
}

/// One group's credits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Account {
    left: usize,
    /// The first so many of those may also go to a job with a key.
    for_keys: usize,
    /// Since the last collection.
    taken: usize,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first, to share a cache line with the lock.
pub(crate) struct Intake<J> {
    arrivals: Vec<Entry<J>>,
    root: Account,
    lanes: Vec<(GroupId, Account)>,
}

impl<J> Intake<J> {
    pub(crate) fn new() -> Self {
        Self { arrivals: Vec::new(), root: Account::default(), lanes: Vec::new() }
    }

    #[inline]
    fn credits(&mut self, id: GroupId) -> Option<&mut Account> {
        match id {
            ROOT => Some(&mut self.root),
            _ => self.lanes.iter_mut().find(|lane| lane.0 == id).map(|lane| &mut lane.1),
        }
    }

    /// Admits a job that needs only a place, or gives it back if its group has no credit.
    #[inline]
    pub(crate) fn admit(&mut self, entry: Entry<J>) -> Result<(), Entry<J>> {
        let has_key = entry.record.options().key != NO_KEY;
        match self.credits(entry.record.group()) {
            Some(credits) if credits.left > 0 && (credits.for_keys > 0 || !has_key) => {
                credits.left -= 1;
                credits.for_keys = credits.for_keys.saturating_sub(1);
                credits.taken += 1;
                self.arrivals.push(entry);
                Ok(())
            }
            _ => Err(entry),
        }
    }

    /// Lets a group have `places` in all, and `for_keys` of them, counting its jobs that are still here.
    pub(super) fn allow(&mut self, id: GroupId, places: usize, for_keys: usize) {
        match self.credits(id) {
            Some(credits) => {
                credits.left = places.saturating_sub(credits.taken);
                credits.for_keys = for_keys.saturating_sub(credits.taken);
            }
            None => self.lanes.push((id, Account { left: places, for_keys, taken: 0 })),
        }
    }

    /// Takes all jobs in one swap with `empty`.
    pub(super) fn collect(&mut self, empty: &mut Vec<Entry<J>>) {
        mem::swap(&mut self.arrivals, empty);
        self.root.taken = 0;
        self.lanes.retain_mut(|(_, credits)| {
            credits.taken = 0;
            credits.left > 0
        });
    }

    /// A group's unused credits, and its jobs that are still here.
    #[cfg(all(test, not(offlane_loom)))]
    pub(super) fn outstanding(&self, id: GroupId) -> (usize, usize) {
        let mut all = self.lanes.iter().copied().chain([(ROOT, self.root)]);
        all.find(|it| it.0 == id).map_or((0, 0), |(_, credits)| (credits.left, credits.taken))
    }
}
