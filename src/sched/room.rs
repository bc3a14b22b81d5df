//! Whether a group has room for a job, and which limit says no (invariant 3). This only looks.

use super::capacity::Capacity;
use super::entry::{Need, Payload, STEP_LIMIT};
use super::keys::Counts;
use super::line::{KeyLoad, Line, Ticket};
use super::queue::Queue;
use super::victims::Among;
use crate::base::slab::Slot;
use crate::model::{Key, Lack, Limits, Load, NO_KEY, Room};

/// How far along the line to look for one that can pass a waiter which is held up.
const LOOK_PAST: usize = 64;

/// What the pool's threads can do for one group now.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Supply {
    /// How many more slots it may have, whether or not their threads exist yet.
    pub(super) spare: usize,
    /// Workers that have no job.
    pub(super) idle: usize,
    /// The most jobs that it may run at once, by its own cap and the pool's.
    pub(super) max_threads: usize,
    /// Every thread is guaranteed to another lane.
    pub(super) is_cut_off: bool,
}

pub(super) struct RoomCheck<'a, J, W> {
    pub(super) limits: &'a Limits,
    pub(super) queue: &'a Queue<J>,
    pub(super) capacity: &'a Capacity,
    pub(super) line: &'a Line<J, W>,
    pub(super) supply: Supply,
}

/// What `DiscardOldest` can do about a lack.
pub(super) enum Eviction {
    /// Evicting these ends it.
    Enough(Vec<Slot>),
    /// It takes these and more, which is too many for one step.
    Part(Vec<Slot>),
    Useless,
}

impl Eviction {
    pub(super) fn helps(&self) -> bool {
        !matches!(self, Self::Useless)
    }
}

impl<J: Payload, W> RoomCheck<'_, J, W> {
    /// The kind of room that a newcomer may take. It passes no waiter that could have used it.
    #[inline]
    pub(super) fn for_newcomer(&self, need: Need) -> Result<Room, Lack> {
        let is_plain = need.key == NO_KEY && need.bytes == 0 && !need.is_future;
        if is_plain && self.free_places() > 0 && !self.supply.is_cut_off {
            return Ok(need.room);
        }
        let key = self.queue.counts_of(need.key);
        let room = self.room_for(need, &key);
        let lack = self.pool_lack(need).or_else(|| self.bytes_lack(need, Ticket::MAX));
        let lack = lack.or_else(|| self.place_lack(need, &key)).or_else(|| self.order_lack(need));
        lack.map_or(Ok(room), Err)
    }

    /// The first waiter for whom there is room, with the kind of room.
    pub(super) fn for_waiter(&self) -> Option<(Ticket, Need)> {
        self.candidates().find_map(|(ticket, need)| {
            let key = self.queue.counts_of(need.key);
            let lack = self.futures_lack(need).or_else(|| self.place_lack(need, &key));
            let has_room = lack.or_else(|| self.bytes_lack(need, ticket)).is_none();
            has_room.then(|| (ticket, Need { room: self.room_for(need, &key), ..need }))
        })
    }

    /// The waiters to try. A first that waits for a delayed job's bytes may wait for hours, so then
    /// some that are behind it are tried too (invariant 12).
    fn candidates(&self) -> impl Iterator<Item = (Ticket, Need)> {
        let is_held_up = self.queue.delayed_bytes() > 0
            && self.line.firsts().any(|first| self.awaits_delayed_bytes(first.1));
        let others = self.line.from(0).take(if is_held_up { LOOK_PAST } else { 0 });
        let others =
            others.map(|(ticket, waiter)| (ticket, waiter.need)).filter(|&(ticket, need)| {
                need.bytes > 0
                    && (need.key == NO_KEY || self.line.like(need).next() == Some(ticket))
            });
        self.line.firsts().chain(others)
    }

    /// A job that its key's cap keeps from starting needs a place in the queue.
    fn room_for(&self, need: Need, key: &Counts) -> Room {
        if key.is_below(self.cap_of(need.key)) { need.room } else { Room::Queue }
    }

    pub(super) fn cap_of(&self, key: Key) -> usize {
        if key == NO_KEY { usize::MAX } else { self.limits.max_running_per_key }
    }

    fn pool_lack(&self, need: Need) -> Option<Lack> {
        self.supply.is_cut_off.then_some(Lack::Threads).or_else(|| self.futures_lack(need))
    }

    pub(super) fn futures_lack(&self, need: Need) -> Option<Lack> {
        let limit = self.limits.max_futures;
        (need.is_future && self.capacity.futures() >= limit).then_some(Lack::Futures { limit })
    }

    /// A key's jobs keep their order. If there is room, only bytes can have kept one in the line.
    fn order_lack(&self, need: Need) -> Option<Lack> {
        let is_behind = need.key != NO_KEY && self.line.like(need).next().is_some();
        is_behind.then_some(Lack::BytesAwaited { limit: self.limits.max_bytes })
    }

    /// `ticket` is the asker's place in line, and the highest for a newcomer.
    fn bytes_lack(&self, need: Need, ticket: Ticket) -> Option<Lack> {
        if need.bytes == 0 {
            return None;
        }
        self.bytes_over_limit(need, ticket != Ticket::MAX).or_else(|| self.bytes_awaited(ticket))
    }

    /// A job above the limit fits while no other holds bytes. If it is due and waits, delayed
    /// jobs do not count, since one hourly job would keep it out for ever.
    pub(super) fn bytes_over_limit(&self, need: Need, waits: bool) -> Option<Lack> {
        let (wanted, held, limit) = (need.bytes, self.capacity.bytes(), self.limits.max_bytes);
        let ignored = if waits && self.is_oversized(need) { self.queue.delayed_bytes() } else { 0 };
        let has_no_limit = limit == usize::MAX;
        let fits = has_no_limit
            || wanted == 0
            || held == ignored
            || held + wanted as u128 <= limit as u128;
        let held = usize::try_from(held).unwrap_or(usize::MAX);
        (!fits).then_some(Lack::Bytes { wanted, held, limit })
    }

    fn is_oversized(&self, need: Need) -> bool {
        need.room == Room::Any && need.bytes > self.limits.max_bytes
    }

    /// Whether a waiter cannot have its bytes before a delayed job has run.
    fn awaits_delayed_bytes(&self, need: Need) -> bool {
        let (delayed, limit) = (self.queue.delayed_bytes(), self.limits.max_bytes);
        let has_no_say = delayed == 0 || need.bytes == 0 || limit == usize::MAX;
        !has_no_say && !self.is_oversized(need) && delayed + need.bytes as u128 > limit as u128
    }

    /// The bytes that come free are kept for a waiter from before `ticket`, which would starve
    /// otherwise. One that also waits for something else holds nobody up (invariant 12).
    fn bytes_awaited(&self, ticket: Ticket) -> Option<Lack> {
        let limit = self.limits.max_bytes;
        let awaits_only_bytes = |need: Need| {
            self.bytes_over_limit(need, true).is_some()
                && !self.awaits_delayed_bytes(need)
                && self.queue.counts_of(need.key).is_below(self.cap_of(need.key))
                && self.futures_lack(need).is_none()
        };
        let is_awaited =
            self.candidates().any(|(earlier, need)| earlier < ticket && awaits_only_bytes(need));
        is_awaited.then_some(Lack::BytesAwaited { limit })
    }

    fn place_lack(&self, need: Need, key: &Counts) -> Option<Lack> {
        self.share_lack(need, key).or_else(|| self.queue_lack(need, key))
    }

    fn queue_lack(&self, need: Need, key: &Counts) -> Option<Lack> {
        if self.places_lacking(self.room_for(need, key)) == 0 {
            None
        } else if self.places_lacking(need.room) == 0 {
            Some(Lack::KeyRunning { limit: self.cap_of(need.key) })
        } else {
            Some(Lack::Room(self.load()))
        }
    }

    /// The key's share of the queue does not matter to a job that gets a thread.
    fn share_lack(&self, need: Need, key: &Counts) -> Option<Lack> {
        if need.key == NO_KEY {
            return None;
        }
        // A thread for any job makes up for one more in the queue, but a set limit is exact. Without
        // this, keys would never fill the queue, and so never grow a `QueueFirst` pool.
        let is_exact = self.limits.max_queued_per_key.is_some();
        let ahead = self.in_need_of_threads().saturating_sub(if is_exact {
            0
        } else {
            self.queue.backlog()
        });
        let gets_thread = self.room_for(need, key) == Room::Any && ahead < self.supply.spare;
        self.over_share(self.share_used(key, need.room), self.free_places())
            .filter(|_| !gets_thread)
    }

    /// A key's delayed jobs count only against more of those, or against a limit that was set.
    /// Otherwise one hourly job would keep its key out of a busy queue for ever.
    fn share_used(&self, key: &Counts, room: Room) -> usize {
        let counts_all = room == Room::Queue || self.limits.max_queued_per_key.is_some();
        key.places() - if counts_all { 0 } else { key.delayed }
    }

    fn over_share(&self, queued: usize, free: usize) -> Option<Lack> {
        match self.limits.max_queued_per_key {
            Some(limit) => (queued >= limit).then_some(Lack::KeyLimit { limit }),
            None => (queued >= free.max(1)).then_some(Lack::KeyShare { queued, free }),
        }
    }

    /// Whether the key's latest job got in only because a thread could be had.
    pub(super) fn is_past_share(&self, key: Key) -> bool {
        let key = self.queue.counts_of(key);
        let before = self.share_used(&key, Room::Any).saturating_sub(1);
        key.due > 0 && self.over_share(before, self.free_places().saturating_add(1)).is_some()
    }

    pub(super) fn key_load(&self, key: Key) -> KeyLoad {
        let counts = self.queue.counts_of(key);
        let queued = [Room::Any, Room::Queue].map(|room| match self.limits.max_queued_per_key {
            // Below a set limit, delayed jobs must not put a key behind the others for ever.
            Some(limit) if counts.places() >= limit => usize::MAX,
            Some(_) => counts.places() - counts.delayed,
            None => self.share_used(&counts, room),
        });
        KeyLoad { queued, is_below_cap: counts.is_below(self.cap_of(key)) }
    }

    /// Queue capacity in use, by jobs and by permits.
    #[inline]
    pub(super) fn places_used(&self) -> usize {
        self.queue.counts().places().saturating_sub(self.capacity.held())
    }

    #[inline]
    pub(super) fn free_places(&self) -> usize {
        self.limits.queue_capacity.saturating_sub(self.places_used())
    }

    /// How many more jobs could come with no key going over its share, whichever keys they have.
    #[inline]
    pub(super) fn places_within_any_share(&self) -> usize {
        let share = self.limits.max_queued_per_key.unwrap_or(self.limits.queue_capacity / 2);
        share.saturating_sub(self.places_used())
    }

    /// Permits whose jobs could take a thread.
    fn startable_permits(&self) -> usize {
        self.queue.counts().permits[Room::Any as usize] - self.queue.keys().blocked().permits
    }

    /// How many permits do not fit in the queue, and so need a slot.
    #[inline]
    pub(super) fn excess_permits(&self) -> usize {
        let excess = self.queue.counts().places().saturating_sub(self.limits.queue_capacity);
        if excess == 0 { 0 } else { excess.min(self.startable_permits()) }
    }

    /// The jobs and permits in the queue that a thread could take.
    pub(super) fn in_need_of_threads(&self) -> usize {
        (self.queue.backlog() + self.startable_permits()).saturating_sub(self.capacity.held())
    }

    /// How many jobs would have to leave the queue for one more to fit.
    fn places_lacking(&self, room: Room) -> usize {
        let Supply { spare, idle, .. } = self.supply;
        let relieved = match room {
            Room::Any if self.in_need_of_threads() < spare => return 0,
            // The pool grows for a due job, so every thread that it may still start counts.
            Room::Any => spare,
            // Permits make way by moving from the queue to idle threads.
            Room::Queue => {
                self.in_need_of_threads().min(idle.saturating_sub(self.capacity.held())).min(spare)
            }
        };
        // A thread that goes to a woken future frees no place.
        let relieved = relieved.saturating_sub(self.queue.counts().woken);
        (self.places_used().saturating_sub(relieved) + 1).saturating_sub(self.limits.queue_capacity)
    }

    /// All that a newcomer lacks, each with what evicting jobs of at most `priority` can do about it.
    pub(super) fn evictions(
        &self,
        need: Need,
        priority: i32,
    ) -> impl Iterator<Item = (Lack, Eviction)> {
        let key = self.queue.counts_of(need.key);
        let lacks = [
            self.pool_lack(need),
            self.bytes_over_limit(need, false),
            self.bytes_awaited(Ticket::MAX).filter(|_| need.bytes > 0),
            self.share_lack(need, &key),
            self.queue_lack(need, &key),
            self.order_lack(need),
        ];
        lacks.into_iter().flatten().map(move |lack| (lack, self.eviction(need, priority, lack)))
    }

    pub(super) fn eviction(&self, need: Need, priority: i32, lack: Lack) -> Eviction {
        let (own, key) = (Among::OfKey(need.key), self.queue.counts_of(need.key));
        let (among, places) = match lack {
            Lack::Room(_) => (Among::All, self.places_lacking(self.room_for(need, &key))),
            Lack::Time { .. } => (Among::All, 1),
            Lack::KeyLimit { limit } => (own, key.places() - limit + 1),
            // Each one also frees a place.
            Lack::KeyShare { queued, free } => (own, (queued - free) / 2 + 1),
            Lack::KeyRunning { .. } => (own, self.places_lacking(Room::Queue)),
            Lack::Bytes { .. } => (Among::WithBytes, 0),
            _ => return Eviction::Useless,
        };
        // What is held may be more than a `usize`, and so than the lack says.
        let bytes = self
            .capacity
            .bytes()
            .saturating_sub(self.limits.max_bytes.saturating_sub(need.bytes) as u128);
        let mut lacking = if among == Among::WithBytes { bytes } else { places as u128 };
        let mut victims = Vec::new();
        for slot in self.queue.victims().among(among, priority) {
            if victims.len() == STEP_LIMIT {
                return Eviction::Part(victims);
            }
            victims.push(slot);
            let bytes = self.queue.entry(slot).record.options().bytes as u128;
            lacking = lacking.saturating_sub(if among == Among::WithBytes { bytes } else { 1 });
            if lacking == 0 {
                return Eviction::Enough(victims);
            }
        }
        Eviction::Useless
    }

    /// How full the group is, for an error's text.
    pub(super) fn load(&self) -> Load {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let Supply { spare, max_threads, .. } = self.supply;
        let counts = self.queue.counts();
        let taken = self.queue.backlog().min(spare);
        let own = (self.capacity.jobs_under_cap() + self.capacity.held()).saturating_add(spare);
        Load {
            busy: narrow(self.capacity.jobs_under_cap() + taken),
            max_threads: narrow(max_threads),
            queued: narrow(counts.queued().saturating_sub(taken)),
            capacity: narrow(self.limits.queue_capacity),
            permits: narrow(counts.all_permits()),
            other_lanes: narrow(max_threads.saturating_sub(own)),
        }
    }
}
