//! The line of those who wait for room, in an order that finds the next without a search.
//!
//! Waiters that need the same kind of room form a class, in which the first goes first. Only those
//! firsts compete. The key with the fewest jobs queued leads, so if it is over its share all are.
//! Keys with equally many take turns, which is all the fairness there is where the queue is tiny.

use std::collections::{BTreeMap, BTreeSet};

use super::indexes::set_member;
use super::{Need, Payload, Request, Room};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Key, NO_KEY};

/// A place in line. Lower tickets came first.
pub(crate) type Ticket = u64;

#[derive(Clone, Debug)]
pub(super) enum Waiter<J, W> {
    /// Gets a permit, and is woken. Carries its deadline, as does the next.
    Permit(W, Tick),
    /// Is only woken, so it holds nothing if it never comes back (invariant 11).
    Notice(W, Tick),
    /// Moves into the queue.
    Job(J, Request),
}

/// The key, the room and, without a key, whether bytes are needed. A key's jobs keep their order.
type Class = (Key, Room, bool);

fn class_of(need: Need) -> Class {
    (need.key, need.room, need.key == NO_KEY && need.bytes > 0)
}

/// How many jobs the waiter's key has queued, then the later of its ticket and its key's last turn,
/// then its ticket.
type Precedence = (usize, Ticket, Ticket);

/// Which of `Line::firsts` holds the waiters that need a place in the queue, have a key, or need
/// bytes.
fn set_for(needs_queue: bool, has_key: bool, needs_bytes: bool) -> usize {
    4 * usize::from(needs_queue) + 2 * usize::from(has_key) + usize::from(needs_bytes)
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job reads comes first.
pub(super) struct Line<J, W> {
    /// Permits, by `Room`, including those granted to a waiter that has not yet woken.
    pub(super) reserved: [usize; 2],
    all: BTreeMap<Ticket, (Need, Waiter<J, W>)>,
    pub(super) reserved_bytes: u128,
    /// The permits of waiters that have not yet woken.
    pub(super) granted: BTreeMap<Ticket, Room>,
    classes: BTreeSet<(Class, Ticket)>,
    /// The first of each class, by [`set_for`].
    firsts: [BTreeSet<Precedence>; 8],
    /// Where in `firsts` each class is.
    listed: BTreeMap<Class, (usize, Precedence)>,
    /// When each key that still has waiters was last served while another was waiting.
    turns: BTreeMap<Key, Ticket>,
    by_job: BTreeMap<u64, Ticket>,
    /// By job, who is woken when it leaves the line.
    pub(super) followers: BTreeMap<u64, W>,
    /// A caller that has no job yet counts as having the highest.
    priorities: BTreeSet<(i32, Ticket)>,
    /// When waiters fall due or expire.
    alarms: BTreeSet<(Tick, Ticket)>,
    last_ticket: Ticket,
}

impl<J: Payload, W> Line<J, W> {
    pub(super) fn new() -> Self {
        let (all, granted, classes, firsts, listed, by_job, alarms) = Default::default();
        let (reserved, reserved_bytes, turns, last_ticket) = Default::default();
        Self {
            reserved,
            all,
            reserved_bytes,
            granted,
            classes,
            firsts,
            listed,
            turns,
            by_job,
            followers: BTreeMap::new(),
            priorities: BTreeSet::new(),
            alarms,
            last_ticket,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    #[inline]
    pub(super) fn reserved(&self, room: Room) -> usize {
        self.reserved[room as usize]
    }

    pub(super) fn permits(&self) -> usize {
        self.reserved.iter().sum()
    }

    pub(super) fn new_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    /// For a waiter with a key, [`rank_key`](Self::rank_key) must follow. So too after `remove`.
    pub(super) fn insert(&mut self, ticket: Ticket, need: Need, waiter: Waiter<J, W>) {
        if let Waiter::Job(job, _) = &waiter {
            self.by_job.insert(job.id(), ticket);
        }
        self.index(ticket, need, &waiter, true);
        self.all.insert(ticket, (need, waiter));
        self.classes.insert((class_of(need), ticket));
        if need.key == NO_KEY && self.listed.get(&class_of(need)).is_none_or(|it| it.1.2 > ticket) {
            self.rank_class(class_of(need), 0, true);
        }
    }

    pub(super) fn remove(&mut self, ticket: Ticket) -> Option<(Need, Waiter<J, W>)> {
        let (need, waiter) = self.all.remove(&ticket)?;
        if let Waiter::Job(job, _) = &waiter {
            self.by_job.remove(&job.id());
        }
        self.index(ticket, need, &waiter, false);
        self.classes.remove(&(class_of(need), ticket));
        if self.turns.contains_key(&need.key) && !self.has_waiter_of(need.key) {
            self.turns.remove(&need.key);
        }
        if need.key == NO_KEY {
            self.rank_class(class_of(need), 0, true);
        }
        Some((need, waiter))
    }

    fn has_waiter_of(&self, key: Key) -> bool {
        let from_first = ((key, Room::Any, false), 0)..;
        self.classes.range(from_first).next().is_some_and(|first| first.0.0 == key)
    }

    /// Sends the waiters of `key` behind those of the other keys. Comes before the `remove` of the
    /// one that is served.
    pub(super) fn end_turn(&mut self, key: Key) {
        let ends = [self.listed.first_key_value(), self.listed.last_key_value()];
        if ends.into_iter().flatten().all(|(class, _)| class.0 == key) {
            return;
        }
        let turn = self.new_ticket();
        self.turns.insert(key, turn);
        if key == NO_KEY {
            for room in [Room::Any, Room::Queue] {
                self.rank_class((key, room, false), 0, true);
                self.rank_class((key, room, true), 0, true);
            }
        }
    }

    fn index(&mut self, ticket: Ticket, need: Need, waiter: &Waiter<J, W>, present: bool) {
        let priority =
            if let Waiter::Job(_, request) = waiter { request.priority } else { i32::MAX };
        set_member(&mut self.priorities, (priority, ticket), present);
        let moment = match waiter {
            Waiter::Permit(_, deadline) | Waiter::Notice(_, deadline) => *deadline,
            Waiter::Job(_, request) if need.room == Room::Queue => {
                request.due.min(request.deadline)
            }
            Waiter::Job(_, request) => request.deadline,
        };
        if moment != NEVER {
            set_member(&mut self.alarms, (moment, ticket), present);
        }
    }

    /// Follows a change in a key's waiters, or in how many jobs it has.
    pub(super) fn rank_key(&mut self, key: Key, queued: usize, may_start: bool) {
        for room in [Room::Any, Room::Queue] {
            self.rank_class((key, room, false), queued, may_start);
        }
    }

    fn rank_class(&mut self, class: Class, queued: usize, may_start: bool) {
        let first = self.classes.range((class, 0)..).next().filter(|first| first.0 == class);
        let new = first.map(|&(_, ticket)| {
            let needs_queue = class.1 == Room::Queue || !may_start;
            let set = set_for(needs_queue, class.0 != NO_KEY, self.all[&ticket].0.bytes > 0);
            let turn = self.turns.get(&class.0).map_or(ticket, |turn| ticket.max(*turn));
            (set, (queued, turn, ticket))
        });
        let old = match new {
            Some(new) => self.listed.insert(class, new),
            None => self.listed.remove(&class),
        };
        if old != new {
            old.inspect(|(set, precedence)| _ = self.firsts[*set].remove(precedence));
            new.inspect(|(set, precedence)| _ = self.firsts[*set].insert(*precedence));
        }
    }

    /// The waiters to try, in order. If none of them can be served, none in the line can.
    pub(super) fn firsts(&self) -> impl Iterator<Item = (Ticket, Need)> {
        let mut firsts = self.firsts.each_ref().map(|set| set.first().copied());
        firsts.sort_unstable();
        firsts.into_iter().flatten().map(|(.., ticket)| (ticket, self.all[&ticket].0))
    }

    pub(super) fn has_waiter_ranking(&self, priority: i32) -> bool {
        self.priorities.last().is_some_and(|highest| highest.0 >= priority)
    }

    pub(super) fn has_waiter_like(&self, need: Need) -> bool {
        self.listed.contains_key(&class_of(need))
    }

    pub(super) fn first_ticket(&self) -> Option<Ticket> {
        self.all.keys().next().copied()
    }

    /// The first job of the class that `need` is in.
    pub(super) fn first_job_like(&self, need: Need) -> Option<Ticket> {
        let class = self.classes.range((class_of(need), 0)..=(class_of(need), Ticket::MAX));
        class.map(|&(_, ticket)| ticket).find(|&ticket| self.request(ticket).is_some())
    }

    pub(super) fn waker(&mut self, ticket: Ticket) -> Option<&mut W> {
        match &mut self.all.get_mut(&ticket)?.1 {
            Waiter::Permit(waker, _) | Waiter::Notice(waker, _) => Some(waker),
            Waiter::Job(..) => None,
        }
    }

    pub(super) fn ticket_of(&self, job: u64) -> Option<Ticket> {
        self.by_job.get(&job).copied()
    }

    pub(super) fn request(&self, ticket: Ticket) -> Option<&Request> {
        match &self.all.get(&ticket)?.1 {
            Waiter::Job(_, request) => Some(request),
            _ => None,
        }
    }

    /// The waiting jobs that need `room`.
    pub(super) fn jobs(&self, room: Room) -> Vec<Ticket> {
        self.by_job.values().copied().filter(|ticket| self.all[ticket].0.room == room).collect()
    }

    pub(super) fn has_due_job(&self) -> bool {
        self.by_job.values().any(|ticket| self.all[ticket].0.room == Room::Any)
    }

    pub(super) fn first_alarm(&self) -> Option<(Tick, Ticket)> {
        self.alarms.first().copied()
    }
}
