//! Whether there is room for a job, and which limit says no.

use super::group::Group;
use super::{GroupId, Payload, Phase, State, Ticket};
use crate::model::{Key, Lack, Load, NO_KEY};

/// The kind of slot that a job needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Room {
    /// A thread or a place in the queue.
    Any,
    /// A place in the queue, for a job that cannot start yet.
    Queue,
}

/// All that a job takes up. A permit holds the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub(crate) room: Room,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// The kind of slot that a newcomer may take. It passes no waiter that could have used it.
    #[inline]
    pub(super) fn find_room(&self, id: GroupId, need: Need) -> Result<Room, Lack> {
        if need.key == NO_KEY && need.bytes == 0 && self.lanes.guaranteed == 0 {
            return self.find_slot(id, need.room);
        }
        self.find_room_within_limits(id, need)
    }

    fn find_room_within_limits(&self, id: GroupId, need: Need) -> Result<Room, Lack> {
        let group = &self.groups[id];
        if self.reach(id) == 0 {
            return Err(Lack::Threads);
        }
        group.check_bytes(need.bytes)?;
        let awaited = Lack::BytesAwaited { limit: group.limits.max_bytes };
        if need.bytes > 0 && group.keeps_bytes_from(Ticket::MAX) {
            return Err(awaited);
        }
        let room = self.find_place(id, need)?;
        // Only bytes can have kept an earlier job of its key in the line.
        if need.key != NO_KEY && group.line.has_waiter_like(need) { Err(awaited) } else { Ok(room) }
    }

    /// Leaves bytes and the line aside.
    pub(super) fn find_place(&self, id: GroupId, need: Need) -> Result<Room, Lack> {
        if need.key == NO_KEY {
            return self.find_slot(id, need.room);
        }
        let group = &self.groups[id];
        let (key, cap) = (group.keys.get(need.key), group.limits.max_running_per_key);
        let room = if key.is_below(cap) { need.room } else { Room::Queue };
        // A thread for any job makes up for one more in the queue, but a set limit is exact. Without
        // this, keys would never fill the queue, and so never grow a `QueueFirst` pool.
        let is_exact = group.limits.max_queued_per_key.is_some();
        let ahead = group.in_need_of_threads() - if is_exact { 0 } else { group.backlog() };
        let gets_thread = room == Room::Any && ahead < self.spare_slots(id);
        match group.key_lack(key.queued(), group.free_places()) {
            Some(lack) if !gets_thread => Err(lack),
            _ if room == need.room || self.has_room(id, room) => self.find_slot(id, room),
            _ if self.has_room(id, need.room) => Err(Lack::KeyRunning { limit: cap }),
            _ => Err(Lack::Room(self.load(id))),
        }
    }

    #[inline]
    fn find_slot(&self, id: GroupId, room: Room) -> Result<Room, Lack> {
        if self.has_room(id, room) { Ok(room) } else { Err(Lack::Room(self.load(id))) }
    }

    /// Invariant 3.
    #[inline]
    pub(super) fn has_room(&self, id: GroupId, room: Room) -> bool {
        let group = &self.groups[id];
        group.places_used() < group.limits.queue_capacity || self.places_lacking(id, room) == 0
    }

    /// How many jobs would have to leave the queue for one more to fit.
    pub(super) fn places_lacking(&self, id: GroupId, room: Room) -> usize {
        let (group, spare) = (&self.groups[id], self.spare_slots(id));
        let relieved = match room {
            Room::Any if group.in_need_of_threads() < spare => return 0,
            // The pool grows for a due job, so every thread that it may still start counts.
            Room::Any => spare,
            // Permits make way by moving from the queue to idle threads.
            Room::Queue => {
                let idle = self.threads.count.saturating_sub(self.threads.busy() + group.held);
                group.in_need_of_threads().min(idle).min(spare)
            }
        };
        (group.places_used() - relieved + 1).saturating_sub(group.limits.queue_capacity)
    }

    /// Whether a job would start at once, without the queue having to overflow first.
    pub(crate) fn has_spare_thread(&self, id: GroupId) -> bool {
        let (group, threads) = (&self.groups[id], &self.threads);
        let reachable = threads.within_reach().saturating_sub(threads.busy() + threads.held);
        // After a failed start, only a real job has the pool try again.
        let is_idle_or_startable = !threads.start_failed || threads.busy() < threads.count;
        group.phase == Phase::Running
            && is_idle_or_startable
            && group.in_need_of_threads()
                < reachable.max(group.unused_guarantee()).min(self.spare_slots(id))
    }

    #[cold]
    pub(super) fn load(&self, id: GroupId) -> Load {
        let group = &self.groups[id];
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let (max_threads, spare) = (self.thread_limit(id), self.spare_slots(id));
        let taken = group.backlog().min(spare);
        let own = group.slots() + group.guests + spare;
        Load {
            busy: narrow(group.running + group.promised + group.guests + taken),
            max_threads: narrow(max_threads),
            queued: narrow(group.queued() - taken),
            capacity: narrow(group.limits.queue_capacity),
            permits: narrow(group.line.permits()),
            other_lanes: narrow(max_threads.saturating_sub(own)),
        }
    }
}

impl<J: Payload, W> Group<J, W> {
    pub(super) fn free_places(&self) -> usize {
        self.limits.queue_capacity.saturating_sub(self.places_used())
    }

    pub(super) fn held_bytes(&self) -> usize {
        usize::try_from(self.bytes).unwrap_or(usize::MAX)
    }

    /// Whether the bytes that come free are kept for a waiter from before `ticket`, which would
    /// starve otherwise. One whose key is at its cap holds nobody up (invariant 12).
    pub(super) fn keeps_bytes_from(&self, ticket: Ticket) -> bool {
        let cap = self.limits.max_running_per_key;
        self.line.firsts().any(|(earlier, need)| {
            earlier < ticket
                && self.check_bytes(need.bytes).is_err()
                && (need.key == NO_KEY || self.keys.get(need.key).is_below(cap))
        })
    }

    /// A job above the limit fits while no other holds bytes.
    pub(super) fn check_bytes(&self, wanted: usize) -> Result<(), Lack> {
        let (held, limit) = (self.held_bytes(), self.limits.max_bytes);
        let fits = wanted == 0 || held == 0 || held.saturating_add(wanted) <= limit;
        if fits { Ok(()) } else { Err(Lack::Bytes { wanted, held, limit }) }
    }
}
