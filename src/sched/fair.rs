//! Sharing thread time by weight. A pool has one fair queue of its lanes, and each of those has
//! one of its keys.
//!
//! Each member has an account of the thread time that it has used, divided by its weight. Of the
//! members that contend for a thread, the one that has used least is next. One that comes back from
//! a rest starts level with that one, so resting earns nothing. A debt leaves with its debtor.
//!
//! A member that has never had a thread goes first, so a quiet newcomer waits for about one job.
//! Newcomers go in rounds. Between two rounds each other member may have a turn, or as much time as
//! a newcomer's job takes. So a stream of new keys starves no old one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut, Range};

use crate::base::clock::Tick;
use crate::base::slab::{List, Slab, Slot};

/// Thread time over weight, in units small enough that no weight rounds it to zero.
type Usage = u128;

/// The usage for one nanosecond at a weight of 1.
const FULL_RATE: u64 = 1 << 32;

/// How far a member with jobs may fall behind while it cannot contend, and still catch up.
const MAX_CREDIT: Tick = 100_000_000;

/// How much longer a running job is taken to last. Without this, a member that is a little behind
/// would get every thread, and keep them for as long as its jobs last.
const LOOK_AHEAD: Tick = 10_000_000;

/// What one lane or key has and wants now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Demand {
    pub(super) weight: u32,
    /// The threads that it has.
    pub(super) running: usize,
    /// The priority at which it could use one more, if it could.
    pub(super) contends_at: Option<i32>,
    pub(super) has_jobs: bool,
}

#[derive(Clone, Debug)]
struct Account {
    demand: Demand,
    /// The usage for one nanosecond on one thread.
    rate: u64,
    used: Usage,
    charged_until: Tick,
    /// The contest in which `used` means something. `None` for a newcomer.
    contest: Option<u64>,
    /// When it last got a thread, or began to contend. In the queue's `events`.
    turn: u64,
}

impl Account {
    const NEW: Self = Self {
        demand: Demand { weight: 1, running: 0, contends_at: None, has_jobs: false },
        rate: FULL_RATE,
        used: 0,
        charged_until: 0,
        contest: None,
        turn: 0,
    };

    fn cost_of(&self, span: Tick, threads: usize) -> Usage {
        Usage::from(span.saturating_mul(threads as u64)) * Usage::from(self.rate)
    }

    fn charge(&mut self, now: Tick) {
        self.used += self.cost_of(now.saturating_sub(self.charged_until), self.demand.running);
        self.charged_until = self.charged_until.max(now);
    }

    /// Its key in `Contest::by_usage`. It must leave that set before any part of this changes.
    fn listing(&self, id: Slot) -> (Usage, u64, Slot) {
        (self.used + self.cost_of(LOOK_AHEAD, self.demand.running), self.turn, id)
    }
}

#[derive(Clone, Debug)]
struct Member<T> {
    value: T,
    account: Account,
}

/// The contenders at one priority.
#[derive(Clone, Debug)]
struct Contest {
    /// Changes whenever `by_usage` has been empty, which ends all debts.
    number: u64,
    by_usage: BTreeSet<(Usage, u64, Slot)>,
    newcomers: List,
    /// The event at which the latest round of newcomers began.
    round: u64,
    /// The usage up to which the others go before the next round.
    next_round: Usage,
    total_weight: u64,
}

impl Contest {
    const EMPTY: Self = Self {
        number: 0,
        by_usage: BTreeSet::new(),
        newcomers: List::EMPTY,
        round: 0,
        next_round: 0,
        total_weight: 0,
    };

    /// Charges running members on the way, since their listings grow stale.
    fn least_used<T>(&mut self, members: &mut Slab<Member<T>>, now: Tick) -> Option<Slot> {
        loop {
            let &(.., id) = self.by_usage.first()?;
            let account = &mut members[id].account;
            if account.demand.running == 0 || account.charged_until >= now {
                return Some(id);
            }
            self.by_usage.pop_first();
            account.charge(now);
            self.by_usage.insert(account.listing(id));
        }
    }
}

#[derive(Clone, Debug)]
struct Contests {
    /// Priority 0 is kept apart, so that most pools never allocate a contest.
    normal: Contest,
    others: BTreeMap<i32, Contest>,
}

impl Contests {
    fn at(&mut self, priority: i32) -> &mut Contest {
        match priority {
            0 => &mut self.normal,
            _ => self.others.entry(priority).or_insert(Contest::EMPTY),
        }
    }

    /// Those with a contender, from the highest priority down.
    fn descending(&self) -> impl Iterator<Item = (i32, &Contest)> {
        let normal = (self.normal.total_weight > 0).then_some((&0, &self.normal));
        let all = self.others.range(1..).rev().chain(normal).chain(self.others.range(..0).rev());
        all.map(|(&priority, contest)| (priority, contest))
    }
}

/// Holds a `T` for each member, beside its account.
#[derive(Clone, Debug)]
pub(super) struct FairQueue<T> {
    members: Slab<Member<T>>,
    contests: Contests,
    /// Counts arrivals, turns and contests.
    events: u64,
    /// How long the last job of the last member to leave took, up to `LOOK_AHEAD`.
    last_job: Tick,
}

impl<T> FairQueue<T> {
    pub(super) fn new() -> Self {
        let contests = Contests { normal: Contest::EMPTY, others: BTreeMap::new() };
        Self { members: Slab::new(), contests, events: 0, last_job: 0 }
    }

    pub(super) fn insert(&mut self, value: T) -> Slot {
        self.members.insert(Member { value, account: Account::NEW })
    }

    pub(super) fn remove(&mut self, id: Slot) -> T {
        self.reset(id);
        self.members.remove(id).value
    }

    /// The same for a member whose last job may have ended just now.
    pub(super) fn leave(&mut self, id: Slot, now: Tick) -> T {
        let account = &self.members[id].account;
        if account.demand.running > 0 {
            self.last_job = now.saturating_sub(account.charged_until).min(LOOK_AHEAD);
        }
        self.remove(id)
    }

    /// Makes a member a newcomer that wants nothing.
    pub(super) fn reset(&mut self, id: Slot) {
        let left = self.unlist(id);
        self.members[id].account = Account::NEW;
        self.drop_if_empty(left);
    }

    pub(super) fn demand(&self, id: Slot) -> Demand {
        self.members[id].account.demand
    }

    pub(super) fn update(&mut self, id: Slot, demand: Demand, now: Tick) {
        let account = &mut self.members[id].account;
        let was = account.demand;
        let got_thread = demand.running > was.running;
        let is_new = account.contest.is_none();
        if was == demand {
            return;
        }
        let left = self.unlist(id);
        self.events += 1;
        let account = &mut self.members[id].account;
        account.charge(now);
        account.demand = demand;
        if demand.weight != was.weight {
            account.rate = FULL_RATE / u64::from(demand.weight);
        }
        if got_thread || was.contends_at.is_none() {
            account.turn = self.events;
        }
        let stays_new = is_new && demand.running == 0;
        let moves = demand.contends_at.filter(|_| demand.contends_at != was.contends_at);
        let first_turn = was.contends_at.filter(|_| is_new);
        if let Some(priority) = moves.or(first_turn).filter(|_| !stays_new) {
            self.level(id, priority, was.has_jobs, now);
        }
        if let Some(priority) = demand.contends_at {
            let contest = self.contests.at(priority);
            contest.total_weight += u64::from(demand.weight);
            if stays_new {
                self.members.push_back(&mut contest.newcomers, id);
            } else {
                contest.by_usage.insert(self.members[id].account.listing(id));
            }
        }
        self.drop_if_empty(left);
    }

    /// Takes a member out of its contest, and returns the priority of that.
    fn unlist(&mut self, id: Slot) -> Option<i32> {
        let account = &self.members[id].account;
        let priority = account.demand.contends_at?;
        let contest = self.contests.at(priority);
        contest.total_weight -= u64::from(account.demand.weight);
        if account.contest.is_some() {
            contest.by_usage.remove(&account.listing(id));
        } else {
            self.members.unlink(&mut contest.newcomers, id);
        }
        Some(priority)
    }

    fn drop_if_empty(&mut self, priority: Option<i32>) {
        if let Some(priority) = priority.filter(|&it| it != 0 && self.total_weight(it) == 0) {
            self.contests.others.remove(&priority);
        }
    }

    /// Raises a member that joins a contest to the least usage there. One that `had_jobs` all along
    /// keeps some of what it has fallen behind by.
    fn level(&mut self, id: Slot, priority: i32, had_jobs: bool, now: Tick) {
        let contest = self.contests.at(priority);
        let least = contest.least_used(&mut self.members, now);
        let least = least.map(|least| self.members[least].account.used);
        if least.is_none() {
            (contest.number, contest.next_round) = (self.events, 0);
        }
        let account = &mut self.members[id].account;
        let credit = if had_jobs { account.cost_of(MAX_CREDIT, 1) } else { 0 };
        let floor = least.unwrap_or(account.used);
        account.used = if account.contest.replace(contest.number) == Some(contest.number) {
            account.used.max(floor.saturating_sub(credit))
        } else {
            floor
        };
    }

    /// The contender at `priority` that the next thread is for.
    pub(super) fn first(&mut self, priority: i32, now: Tick) -> Option<Slot> {
        let contest = self.contests.at(priority);
        let newcomer = contest.newcomers.first();
        let round = contest.round;
        if newcomer.is_some_and(|id| self.members[id].account.turn <= round) {
            return newcomer;
        }
        let least = contest.least_used(&mut self.members, now);
        let account = least.map(|id| &self.members[id].account);
        let was_passed_over =
            account.is_some_and(|it| it.turn <= round || it.used < contest.next_round);
        if newcomer.is_none() || was_passed_over {
            return least;
        }
        contest.round = self.events;
        contest.next_round = account.map_or(0, |it| it.used + it.cost_of(self.last_job, 1));
        newcomer
    }

    pub(super) fn highest_priority(&self) -> Option<i32> {
        if self.contests.others.is_empty() {
            return (self.contests.normal.total_weight > 0).then_some(0);
        }
        self.contests.descending().next().map(|(priority, _)| priority)
    }

    /// The contenders, roughly in the order in which they would be served.
    pub(super) fn contenders(&self) -> impl Iterator<Item = Slot> {
        self.contests.descending().flat_map(|(_, contest)| {
            self.members.iter(contest.newcomers).chain(contest.by_usage.iter().map(|it| it.2))
        })
    }

    /// The sum of the contenders' weights at `priority`.
    pub(super) fn total_weight(&self, priority: i32) -> u64 {
        match priority {
            0 => self.contests.normal.total_weight,
            _ => self.contests.others.get(&priority).map_or(0, |contest| contest.total_weight),
        }
    }

    /// The members with a number in `range`.
    pub(super) fn members(&self, range: Range<Slot>) -> impl Iterator<Item = Slot> {
        self.members.occupied(range)
    }

    /// One past the highest number.
    pub(super) fn end(&self) -> Slot {
        self.members.end()
    }
}

impl<T> Index<Slot> for FairQueue<T> {
    type Output = T;

    fn index(&self, id: Slot) -> &T {
        &self.members[id].value
    }
}

impl<T> IndexMut<Slot> for FairQueue<T> {
    fn index_mut(&mut self, id: Slot) -> &mut T {
        &mut self.members[id].value
    }
}
