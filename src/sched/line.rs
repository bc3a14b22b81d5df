//! The line of those who wait for room, in an order that finds the next without a search.
//!
//! Waiters of one key that need the same kind of room form a *class*, in which the first goes first.
//! Only those firsts compete. The key with the fewest jobs queued leads, so if it is over its share
//! all are. Keys with equally many take turns, which is all the fairness that a tiny queue allows.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::RangeInclusive;

use super::entry::{Entry, Need, Payload};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Key, NO_KEY, Room};

/// A place in line. Lower tickets came first.
pub(crate) type Ticket = u64;

/// What a waiter gets when there is room.
#[derive(Clone, Debug)]
pub(super) enum Wish<J> {
    Permit,
    /// It is only woken, so it holds nothing if it never comes back (invariant 11).
    Notice,
    /// It moves into the queue.
    Job(Entry<J>),
}

#[derive(Clone, Debug)]
pub(super) struct Waiter<J, W> {
    pub(super) need: Need,
    pub(super) deadline: Tick,
    pub(super) wish: Wish<J>,
    /// Woken when it leaves the line.
    pub(super) waker: Option<W>,
}

impl<J, W> Waiter<J, W> {
    pub(super) fn entry(&self) -> Option<&Entry<J>> {
        if let Wish::Job(entry) = &self.wish { Some(entry) } else { None }
    }

    /// When it expires, or its job falls due.
    fn alarm(&self) -> Tick {
        let due =
            self.entry().filter(|_| self.need.room == Room::Queue).map(|it| it.record.since());
        due.unwrap_or(NEVER).min(self.deadline)
    }

    /// A caller that has no job yet counts as having the highest.
    fn priority(&self) -> i32 {
        self.entry().map_or(i32::MAX, |entry| entry.record.options().priority)
    }
}

/// What the line has to know of a waiter's key.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeyLoad {
    /// How much of its share of the queue it uses, for a newcomer that needs each `Room`.
    pub(super) queued: [usize; 2],
    pub(super) is_below_cap: bool,
}

impl KeyLoad {
    /// Jobs without a key have no limit of their own.
    const UNKEYED: Self = Self { queued: [0; 2], is_below_cap: true };
}

/// The key, the room, whether bytes are needed, and whether it is a future. Bytes make no class
/// within a key, whose jobs keep their order. Futures do, since they may wait for plain jobs.
type Class = (Key, Room, bool, bool);

fn class_of(need: Need) -> Class {
    (need.key, need.room, need.key == NO_KEY && need.bytes > 0, need.is_future)
}

fn classes_of(key: Key) -> RangeInclusive<Class> {
    (key, Room::Any, false, false)..=(key, Room::Queue, true, true)
}

/// How many jobs the waiter's key has queued, then the later of its ticket and its key's last turn,
/// then its ticket.
type Precedence = (usize, Ticket, Ticket);

/// Where the first of a class is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Listing {
    /// One bit each for needing a place in the queue, needing bytes, and being a future.
    kind: usize,
    precedence: Precedence,
    awaits_bytes: bool,
}

#[derive(Clone, Debug, Default)]
struct Members {
    tickets: BTreeSet<Ticket>,
    listing: Option<Listing>,
}

#[derive(Clone, Debug)]
pub(super) struct Line<J, W> {
    waiters: BTreeMap<Ticket, Waiter<J, W>>,
    classes: BTreeMap<Class, Members>,
    /// The first of each class, by kind. If the first of a kind finds no room, the rest find none.
    firsts: [BTreeSet<Precedence>; 8],
    /// The firsts that need bytes, and whose keys would let them start.
    awaiting_bytes: BTreeSet<Ticket>,
    /// When each key that still has waiters was last served while another was waiting.
    turns: BTreeMap<Key, Ticket>,
    by_job: BTreeMap<u64, Ticket>,
    priorities: BTreeSet<(i32, Ticket)>,
    alarms: BTreeSet<(Tick, Ticket)>,
    /// The permits of waiters that have not yet woken.
    granted: BTreeMap<Ticket, Room>,
    last_ticket: Ticket,
}

impl<J: Payload, W> Line<J, W> {
    pub(super) fn new() -> Self {
        Self {
            waiters: BTreeMap::new(),
            classes: BTreeMap::new(),
            firsts: Default::default(),
            awaiting_bytes: BTreeSet::new(),
            turns: BTreeMap::new(),
            by_job: BTreeMap::new(),
            priorities: BTreeSet::new(),
            alarms: BTreeSet::new(),
            granted: BTreeMap::new(),
            last_ticket: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiters.len()
    }

    pub(super) fn new_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    /// For a waiter with a key, [`rank`](Self::rank) must follow. So too after `remove`.
    pub(super) fn insert(&mut self, ticket: Ticket, waiter: Waiter<J, W>) {
        let need = waiter.need;
        self.by_job.extend(waiter.entry().map(|entry| (entry.job.id(), ticket)));
        self.priorities.insert((waiter.priority(), ticket));
        self.alarms.extend(Some((waiter.alarm(), ticket)).filter(|alarm| alarm.0 != NEVER));
        self.waiters.insert(ticket, waiter);
        self.classes.entry(class_of(need)).or_default().tickets.insert(ticket);
        if need.key == NO_KEY {
            self.rank(NO_KEY, KeyLoad::UNKEYED);
        }
    }

    pub(super) fn remove(&mut self, ticket: Ticket) -> Option<Waiter<J, W>> {
        let waiter = self.waiters.remove(&ticket)?;
        let (key, class) = (waiter.need.key, class_of(waiter.need));
        if let Some(entry) = waiter.entry() {
            self.by_job.remove(&entry.job.id());
        }
        self.priorities.remove(&(waiter.priority(), ticket));
        self.alarms.remove(&(waiter.alarm(), ticket));
        let members = self.classes.get_mut(&class).expect("a waiter is in its class");
        members.tickets.remove(&ticket);
        let listing = members.listing.take();
        if members.tickets.is_empty() {
            self.classes.remove(&class);
        }
        relist(&mut self.firsts, &mut self.awaiting_bytes, listing, None);
        if self.classes.range(classes_of(key)).next().is_none() {
            self.turns.remove(&key);
        } else if key == NO_KEY {
            self.rank(NO_KEY, KeyLoad::UNKEYED);
        }
        Some(waiter)
    }

    /// Sends the waiters of `key` behind those of the other keys. Comes before the `remove` of the
    /// one that is served.
    pub(super) fn end_turn(&mut self, key: Key) {
        let ends = [self.classes.first_key_value(), self.classes.last_key_value()];
        if ends.into_iter().flatten().any(|(class, _)| class.0 != key) {
            let turn = self.new_ticket();
            self.turns.insert(key, turn);
        }
    }

    /// Follows a change in a key's waiters, or in how many jobs it has.
    pub(super) fn rank(&mut self, key: Key, load: KeyLoad) {
        let turn = self.turns.get(&key).copied().unwrap_or(0);
        for members in self.classes.range_mut(classes_of(key)).map(|class| class.1) {
            let ticket = *members.tickets.first().expect("an empty class is removed");
            let need = self.waiters[&ticket].need;
            let needs_queue = need.room == Room::Queue || !load.is_below_cap;
            let bits = [needs_queue, need.bytes > 0, need.is_future];
            let new = Some(Listing {
                kind: bits.into_iter().fold(0, |kind, bit| 2 * kind + usize::from(bit)),
                precedence: (load.queued[need.room as usize], ticket.max(turn), ticket),
                awaits_bytes: need.bytes > 0 && load.is_below_cap,
            });
            let old = mem::replace(&mut members.listing, new);
            relist(&mut self.firsts, &mut self.awaiting_bytes, old, new);
        }
    }

    /// The waiters to try, in order. If none of them can be served, none in the line can.
    pub(super) fn firsts(&self) -> impl Iterator<Item = (Ticket, Need)> {
        let mut firsts = self.firsts.each_ref().map(|kind| kind.first().copied());
        firsts.sort_unstable();
        // Bytes are kept for the oldest who awaits them, wherever its key ranks.
        let tickets = firsts.into_iter().flatten().map(|first| first.2);
        let tickets = tickets.chain(self.awaiting_bytes.first().copied());
        tickets.map(|ticket| (ticket, self.waiters[&ticket].need))
    }

    pub(super) fn has_priority(&self, at_least: i32) -> bool {
        self.priorities.last().is_some_and(|highest| highest.0 >= at_least)
    }

    /// The waiters in the class of `need`, in order.
    pub(super) fn like(&self, need: Need) -> impl Iterator<Item = Ticket> {
        self.classes.get(&class_of(need)).into_iter().flat_map(|it| it.tickets.iter().copied())
    }

    /// The waiters from `ticket` on.
    pub(super) fn from(&self, ticket: Ticket) -> impl Iterator<Item = (Ticket, &Waiter<J, W>)> {
        self.waiters.range(ticket..).map(|(&ticket, waiter)| (ticket, waiter))
    }

    pub(super) fn get(&self, ticket: Ticket) -> Option<&Waiter<J, W>> {
        self.waiters.get(&ticket)
    }

    pub(super) fn ticket_of(&self, job: u64) -> Option<Ticket> {
        self.by_job.get(&job).copied()
    }

    /// Exchanges a waiter's waker for `waker`. Returns false if there is no such waiter.
    pub(super) fn swap_waker(&mut self, ticket: Ticket, waker: &mut Option<W>) -> bool {
        let Some(waiter) = self.waiters.get_mut(&ticket) else { return false };
        if waker.is_some() {
            mem::swap(&mut waiter.waker, waker);
        }
        true
    }

    pub(super) fn first_alarm(&self) -> Option<(Tick, Ticket)> {
        self.alarms.first().copied()
    }

    pub(super) fn grant(&mut self, ticket: Ticket, room: Room) {
        self.granted.insert(ticket, room);
    }

    pub(super) fn take_grant(&mut self, ticket: Ticket) -> Option<Room> {
        self.granted.remove(&ticket)
    }
}

fn relist(
    firsts: &mut [BTreeSet<Precedence>; 8],
    awaiting_bytes: &mut BTreeSet<Ticket>,
    old: Option<Listing>,
    new: Option<Listing>,
) {
    if old == new {
        return;
    }
    if let Some(Listing { kind, precedence, .. }) = old {
        firsts[kind].remove(&precedence);
        awaiting_bytes.remove(&precedence.2);
    }
    if let Some(Listing { kind, precedence, awaits_bytes }) = new {
        firsts[kind].insert(precedence);
        awaiting_bytes.extend(awaits_bytes.then_some(precedence.2));
    }
}
