//! Read-only views of a group.

use super::State;
use crate::base::clock::duration;
use crate::base::slab::Slot;
use crate::model::{Key, Ledger, Levels, Limits, Stats};
use crate::sched::entry::{Entry, GroupId, Payload, ROOT, STEP_LIMIT, UNKEYED};
use crate::sched::group::Phase;
use crate::sched::ranking::sort_for_service;

/// How many jobs a key has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyJobs {
    pub(crate) key: Key,
    pub(crate) running: usize,
    pub(crate) queued: usize,
}

impl<J: Payload, W> State<J, W> {
    /// A lane's `max_threads` may be above the pool's: see `thread_limit`.
    pub(crate) fn limits(&self, id: GroupId) -> &Limits {
        self.groups.get(id).limits()
    }

    /// The limits as users see them, with what a lane has from its pool filled in.
    pub(crate) fn limits_in_force(&self, id: GroupId) -> Limits {
        let core_threads = self.limits(ROOT).core_threads;
        Limits { core_threads, max_threads: self.thread_limit(id), ..*self.limits(id) }
    }

    /// The most jobs that the group may run at once: its own cap, or the pool's.
    #[inline]
    pub(crate) fn thread_limit(&self, id: GroupId) -> usize {
        self.limits(id).max_threads.min(self.workers.max())
    }

    #[inline]
    pub(crate) fn phase(&self, id: GroupId) -> Phase {
        self.groups.get(id).phase()
    }

    pub(crate) fn ledger(&self, id: GroupId) -> &Ledger {
        self.groups.get(id).ledger()
    }

    /// How many accepted jobs shutdown has kept from running, or from finishing.
    pub(crate) fn dropped(&self, id: GroupId) -> usize {
        self.groups.get(id).dropped()
    }

    /// The same for all lanes, but those that had terminated before the pool was shut down.
    pub(crate) fn dropped_by_lanes(&self) -> usize {
        let lanes = self.groups.ids().skip(1).filter(|&id| self.phase(id) != Phase::Terminated);
        self.dropped_by_lanes + lanes.map(|id| self.dropped(id)).sum::<usize>()
    }

    pub(crate) fn levels(&self, id: GroupId) -> Levels {
        let (queue, capacity) = (self.groups.get(id).queue(), self.groups.get(id).capacity());
        let counts = queue.counts();
        Levels {
            threads: self.workers.count(),
            idle: self.workers.idle(),
            running: counts.running,
            running_in_lanes: if id == ROOT {
                self.workers.busy() - capacity.on_workers()
            } else {
                0
            },
            queued: counts.queued(),
            delayed: counts.delayed,
            suspended: counts.suspended + counts.woken,
            futures: capacity.futures(),
            reserved: counts.all_permits(),
            waiters: counts.waiters,
            bytes: usize::try_from(capacity.bytes()).unwrap_or(usize::MAX),
            keys: queue.keys().len(),
        }
    }

    /// Everything but the pool's name and the labels' texts, which the caller adds.
    pub(crate) fn stats(&self, id: GroupId) -> Stats {
        let oldest = self.groups.get(id).queue().oldest_since();
        let mut stats =
            Stats::assemble(&self.limits_in_force(id), self.levels(id), self.ledger(id), self.now);
        stats.largest_threads = self.workers.largest();
        stats.oldest_queued_age = oldest.map(|since| duration(self.now.saturating_sub(since)));
        let (patience, wait) = self.patience_and_wait(id);
        (stats.patience, stats.expected_wait) = (patience.map(duration), wait.map(duration));
        stats
    }

    fn starting(&self, id: GroupId) -> impl Iterator<Item = Slot> {
        self.workers.starting().iter().filter(move |job| job.0 == id).map(|job| job.1)
    }

    /// Up to `limit` jobs that wait for their first or next turn, in the order in which they would
    /// get it, and how many there are in all.
    pub(crate) fn queue_head(&self, id: GroupId, limit: usize) -> (Vec<&Entry<J>>, usize) {
        let queue = self.groups.get(id).queue();
        let keys = queue.keys();
        let capped = keys.within(0..STEP_LIMIT as Slot).filter(|&key| !keys.may_start(key));
        let unkeyed = (keys.len() == 0).then_some(UNKEYED);
        let keys = keys.in_order().chain(unkeyed).chain(capped).take(limit);
        let due = keys.flat_map(|key| queue.jobs_of(key).take(limit));
        let slots = self.starting(id).take(limit).chain(due).chain(queue.delayed().take(limit));
        let mut entries = Vec::from_iter(slots.map(|slot| queue.entry(slot)));
        sort_for_service(&mut entries, self.limits(id).aging_step, |entry| &entry.record);
        entries.truncate(limit);
        (entries, self.starting(id).count() + queue.counts().due + queue.counts().delayed)
    }

    /// Up to `limit` futures that wait for a wake-up, the longest first, and how many do in all.
    pub(crate) fn suspended(&self, id: GroupId, limit: usize) -> (Vec<&Entry<J>>, usize) {
        let queue = self.groups.get(id).queue();
        (
            queue.suspended().take(limit).map(|slot| queue.entry(slot)).collect(),
            queue.counts().suspended,
        )
    }

    /// Adds some keys to `found`. `from` is 0, and then what the last call returned.
    pub(crate) fn key_jobs(
        &self,
        id: GroupId,
        from: Slot,
        found: &mut Vec<KeyJobs>,
    ) -> Option<Slot> {
        let (keys, end) = (self.groups.get(id).queue().keys(), from + STEP_LIMIT as Slot);
        for slot in keys.within(from..end).filter(|&slot| slot != UNKEYED) {
            let counts = keys.counts(slot);
            let jobs = KeyJobs {
                key: keys.key(slot),
                running: counts.running,
                queued: counts.places() + counts.woken,
            };
            found.extend((counts.running + counts.due + counts.delayed > 0).then_some(jobs));
        }
        (end < keys.end()).then_some(end)
    }

    /// The key's job that starts next. Of delayed jobs, only the soonest are searched.
    pub(crate) fn next_of_key(&self, id: GroupId, key: Key) -> Option<&Entry<J>> {
        let queue = self.groups.get(id).queue();
        let due = queue.jobs_of(queue.keys().slot_of(key)?);
        let slots = self.starting(id).chain(due).chain(queue.delayed().take(STEP_LIMIT));
        slots.map(|slot| queue.entry(slot)).find(|entry| entry.record.options().key == key)
    }
}

/// What the test model cannot tell from outside.
#[cfg(all(test, not(offlane_loom)))]
impl<J: Payload, W> State<J, W> {
    pub(in crate::sched) fn group(&self, id: GroupId) -> &crate::sched::group::Group<J, W> {
        self.groups.get(id)
    }

    /// Whatever else decides the next steps, apart from accounts of time.
    pub(in crate::sched) fn digest(&self) -> String {
        let flags =
            (self.workers.start_failed(), self.allows_follow_on, self.groups.any_is_behind());
        format!("{:?}", (&self.timers, self.workers.starting(), &self.borrowers, flags))
    }

    pub(in crate::sched) fn start_failed(&self) -> bool {
        self.workers.start_failed()
    }
}
