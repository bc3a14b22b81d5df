//! What the books add up to, and the rules for room as the documentation states them.

use std::collections::BTreeMap;

use super::super::super::{GroupId, Need, Room};
use super::super::view::{self, Slots};
use super::{Doing, Place, World};
use crate::model::{Key, NO_KEY};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeyFigures {
    /// Started or chosen.
    pub(super) running: usize,
    pub(super) due: usize,
    pub(super) delayed: usize,
    /// By `Room`.
    pub(super) permits: [usize; 2],
}

impl KeyFigures {
    pub(super) fn queued(&self) -> usize {
        self.due + self.delayed + self.permits[0] + self.permits[1]
    }
}

/// Of one group.
#[derive(Clone, Debug, Default)]
pub(super) struct Figures {
    pub(super) slots: Slots,
    pub(super) is_shut_out: bool,
    pub(super) running: usize,
    pub(super) inline: usize,
    pub(super) guests: usize,
    /// Due jobs that their keys allow to start, the promised ones among them.
    pub(super) startable: usize,
    /// Permits whose jobs could start.
    pub(super) startable_permits: usize,
    pub(super) unstarted: usize,
    pub(super) delayed: usize,
    pub(super) permits: usize,
    pub(super) bytes: usize,
    /// The jobs and permits that hold bytes.
    pub(super) holders: usize,
    pub(super) keys: BTreeMap<Key, KeyFigures>,
    pub(super) waiters: Vec<Need>,
}

impl Figures {
    pub(super) fn key(&self, key: Key) -> KeyFigures {
        self.keys.get(&key).copied().unwrap_or_default()
    }

    /// How many of the pool's `max_threads` it has.
    pub(super) fn taken(&self) -> usize {
        self.running + self.slots.promised + self.slots.held
    }

    pub(super) fn backlog(&self) -> usize {
        self.startable.saturating_sub(self.slots.promised)
    }

    pub(super) fn queued(&self) -> usize {
        self.unstarted - self.slots.promised
    }

    pub(super) fn places_used(&self) -> usize {
        self.queued() + self.permits - self.slots.held
    }

    fn hold(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.holders += usize::from(bytes > 0);
    }
}

impl World {
    pub(super) fn figures_of(&self, group: GroupId) -> Figures {
        let mut all = Figures { slots: view::slots(&self.state, group), ..Figures::default() };
        all.is_shut_out = self.is_shut_out(group);
        for job in self.jobs_of(group) {
            let (key, bytes) = (job.request.key, job.request.bytes);
            let of_key = all.keys.entry(key).or_default();
            match job.place {
                Place::Line(room) => {
                    all.waiters.push(Need { room, key, bytes });
                    continue;
                }
                Place::Delayed => of_key.delayed += 1,
                Place::Due => of_key.due += 1,
                Place::Chosen | Place::Running | Place::Inline { .. } => of_key.running += 1,
            }
            all.hold(bytes);
            all.unstarted += usize::from(!job.has_started());
            all.delayed += usize::from(job.place == Place::Delayed);
            all.startable += usize::from(job.place == Place::Chosen);
            all.running += usize::from(job.place == Place::Running);
            all.inline += usize::from(matches!(job.place, Place::Inline { .. }));
            all.guests += usize::from(job.place == Place::Inline { guest: true });
        }
        for claimant in self.claimants.iter().filter(|claimant| claimant.group == group) {
            let need = claimant.ask.need;
            if let Some(room) = claimant.permit {
                all.keys.entry(need.key).or_default().permits[room as usize] += 1;
                all.permits += 1;
                all.hold(need.bytes);
            } else if claimant.waiting {
                all.keys.entry(need.key).or_default();
                all.waiters.push(need);
            }
        }
        for (&key, of_key) in &all.keys {
            let allowed = self.cap(group, key).saturating_sub(of_key.running);
            all.startable += of_key.due.min(allowed);
            all.startable_permits +=
                of_key.permits[Room::Any as usize].min(allowed.saturating_sub(of_key.due));
        }
        all
    }

    pub(super) fn unused_guarantee(&self, group: GroupId) -> usize {
        self.groups[&group].guarantee().saturating_sub(self.figures[&group].taken())
    }

    pub(super) fn kept_for_others(&self, group: GroupId) -> usize {
        self.groups.keys().filter(|&&id| id != group).map(|&id| self.unused_guarantee(id)).sum()
    }

    pub(super) fn free_slots(&self) -> usize {
        self.max_threads().saturating_sub(self.figures.values().map(Figures::taken).sum())
    }

    /// Whether every thread is guaranteed to another lane.
    pub(super) fn is_shut_out(&self, group: GroupId) -> bool {
        self.guaranteed() - self.groups[&group].guarantee() >= self.max_threads()
    }

    /// How many more slots the group may have.
    pub(super) fn spare_slots(&self, group: GroupId) -> usize {
        let (figures, free) = (&self.figures[&group], self.free_slots());
        let open = free.saturating_sub(self.kept_for_others(group));
        // So that the jobs that it had accepted before can end.
        let borrowed = usize::from(self.is_shut_out(group) && figures.taken() == 0);
        let below_cap =
            self.limits(group).max_threads.saturating_sub(figures.taken() + figures.guests);
        open.max(self.unused_guarantee(group)).max(borrowed).min(free).min(below_cap)
    }

    pub(super) fn free_workers(&self) -> usize {
        let promised: usize = self.figures.values().map(|it| it.slots.promised).sum();
        self.workers_that(|doing| !matches!(doing, Doing::Running(_))) - promised
    }

    pub(super) fn is_below_cap(&self, group: GroupId, key: Key) -> bool {
        let of_key = self.figures[&group].key(key);
        of_key.running + of_key.due + of_key.permits[Room::Any as usize] < self.cap(group, key)
    }

    /// Whether there is a thread or a place in the queue for it, within its key's share.
    pub(super) fn has_place(&self, group: GroupId, need: Need) -> bool {
        let (figures, limits) = (&self.figures[&group], self.limits(group));
        let may_start = need.room == Room::Any && self.is_below_cap(group, need.key);
        let ahead = figures.backlog() + figures.startable_permits - figures.slots.held;
        let spare = self.spare_slots(group);
        if may_start && ahead < spare {
            return true;
        }
        let (used, queued) = (figures.places_used(), figures.key(need.key).queued());
        let free = limits.queue_capacity.saturating_sub(used);
        let is_within_share = match limits.max_queued_per_key {
            _ if need.key == NO_KEY => true,
            Some(limit) => queued < limit,
            // A thread for any job makes up for one more in the queue.
            None => queued < free.max(1) || (may_start && ahead - figures.backlog() < spare),
        };
        // Threads that are not started yet make room only for one that could use them.
        let idle = self.free_workers().saturating_sub(figures.slots.held);
        let moved_up = if may_start { spare } else { ahead.min(spare).min(idle) };
        is_within_share && used - moved_up < limits.queue_capacity
    }

    pub(super) fn has_bytes(&self, group: GroupId, need: Need) -> bool {
        let held = self.figures[&group].bytes;
        need.bytes == 0 || held == 0 || held + need.bytes <= self.limits(group).max_bytes
    }

    /// Whether bytes that come free may be kept from `need` for a waiter that needs more.
    pub(super) fn may_be_held_back(&self, group: GroupId, need: Need) -> bool {
        let may_start = |it: Need| it.room == Room::Any && self.is_below_cap(group, it.key);
        let holds_back = |&other: &Need| {
            !self.has_bytes(group, other)
                && (self.is_below_cap(group, other.key)
                    || other.key == need.key
                    || !may_start(need))
        };
        need.bytes > 0 && self.figures[&group].waiters.iter().any(holds_back)
    }

    /// `None` where the rules leave it open.
    pub(super) fn room_for_newcomer(&self, group: GroupId, need: Need) -> Option<bool> {
        if self.groups[&group].is_changing {
            return None;
        }
        let is_own =
            |other: &Need| need.key != NO_KEY && (other.key, other.room) == (need.key, need.room);
        let would_pass = self.figures[&group].waiters.iter().any(is_own);
        let fits = self.has_place(group, need) && self.has_bytes(group, need) && !would_pass;
        let is_open = self.is_shut_out(group) || self.may_be_held_back(group, need);
        (!fits || !is_open).then_some(fits)
    }
}
