//! Sharing thread time by weight, among a pool's lanes or among a lane's keys.
//!
//! Each has an account of the thread time that it has used, divided by its weight. Of those that
//! contend for a thread, the one that has used least is next, counting what its running jobs are
//! about to use. One that joins starts level with the others, so resting earns nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::clock::Tick;

/// Thread time over weight, in units small enough that no weight rounds it to zero.
type Usage = u128;

const FULL_RATE: Usage = 1 << 32;

/// How much one with jobs may fall behind while it cannot contend, and still catch up.
const MAX_CREDIT: Tick = 100_000_000;

/// How much longer a running job is taken to last. Without this, one that is a little behind would
/// get every thread, and keep them for as long as its jobs last.
const LOOK_AHEAD: Tick = 10_000_000;

/// How many contenders are compared with that in mind.
const CANDIDATES: usize = 4;

/// What one lane or key has and wants now.
#[derive(Clone, Copy, Debug)]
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
    used: Usage,
    charged_until: Tick,
    /// Which contest `used` belongs to.
    contest: u64,
    /// Its place among the contenders. `used` may have grown since.
    place: (Usage, u64),
}

impl Account {
    fn rate(&self) -> Usage {
        FULL_RATE / Usage::from(self.demand.weight)
    }

    /// `used` as it will be at `moment`, if its threads stay as they are.
    fn used_at(&self, moment: Tick) -> Usage {
        let span = moment.saturating_sub(self.charged_until);
        self.used + Usage::from(span) * self.demand.running as Usage * self.rate()
    }

    fn charge(&mut self, now: Tick) {
        self.used = self.used_at(now);
        self.charged_until = self.charged_until.max(now);
    }
}

/// The contenders at one priority. It ends when there are none, and all debts end with it.
#[derive(Clone, Debug)]
struct Contest<Id> {
    number: u64,
    /// The usage at which a newcomer starts.
    floor: Usage,
    total_weight: u64,
    /// By usage, then by arrival.
    contenders: BTreeSet<((Usage, u64), Id)>,
}

#[derive(Clone, Debug)]
pub(super) struct Fair<Id> {
    accounts: BTreeMap<Id, Account>,
    contests: BTreeMap<i32, Contest<Id>>,
    /// Numbers contests and arrivals.
    counter: u64,
}

impl<Id: Copy + Ord> Fair<Id> {
    pub(super) fn new() -> Self {
        Self { accounts: BTreeMap::new(), contests: BTreeMap::new(), counter: 0 }
    }

    pub(super) fn update(&mut self, id: Id, demand: Demand, now: Tick) {
        let account = self.accounts.entry(id).or_insert(Account {
            demand: Demand { running: 0, contends_at: None, has_jobs: false, ..demand },
            used: 0,
            charged_until: now,
            contest: 0,
            place: (0, 0),
        });
        account.charge(now);
        let was = std::mem::replace(&mut account.demand, demand);
        if demand.running > was.running {
            // So that contenders take turns when several threads come free at one moment.
            account.used += account.rate();
        }
        if (was.contends_at, was.weight) != (demand.contends_at, demand.weight) {
            let place = account.place;
            self.leave(id, was, place);
            self.join(id, demand, was.has_jobs, now);
        }
    }

    fn leave(&mut self, id: Id, was: Demand, place: (Usage, u64)) {
        let Some(level) = was.contends_at else { return };
        let contest = self.contests.get_mut(&level).expect("a contender is in a contest");
        contest.contenders.remove(&(place, id));
        contest.total_weight -= u64::from(was.weight);
        if contest.contenders.is_empty() {
            self.contests.remove(&level);
        }
    }

    fn join(&mut self, id: Id, demand: Demand, had_jobs: bool, now: Tick) {
        let Some(level) = demand.contends_at else { return };
        // Brings the floor up to date.
        self.least_used(level, now);
        self.counter += 1;
        let (number, contenders) = (self.counter, BTreeSet::new());
        let new = Contest { number, floor: 0, total_weight: 0, contenders };
        let contest = self.contests.entry(level).or_insert(new);
        let account = self.accounts.get_mut(&id).expect("`update` opened the account");
        let credit = if had_jobs { Usage::from(MAX_CREDIT) * account.rate() } else { 0 };
        account.used = if account.contest == contest.number {
            account.used.max(contest.floor.saturating_sub(credit))
        } else {
            contest.floor
        };
        (account.contest, account.place) = (contest.number, (account.used, self.counter));
        contest.contenders.insert((account.place, id));
        contest.total_weight += u64::from(demand.weight);
    }

    /// The contender at priority `level` that the next thread is for.
    pub(super) fn first(&mut self, level: i32, now: Tick) -> Option<Id> {
        let (least, running) = self.least_used(level, now)?;
        if running == 0 {
            return Some(least);
        }
        let mut best = (Usage::MAX, least);
        for &((at_least, _), id) in self.contests[&level].contenders.iter().take(CANDIDATES) {
            if at_least >= best.0 {
                break;
            }
            let soon = self.accounts[&id].used_at(now.saturating_add(LOOK_AHEAD));
            best = if soon < best.0 { (soon, id) } else { best };
        }
        Some(best.1)
    }

    /// The contender at priority `level` that has used least, and how many threads it has.
    fn least_used(&mut self, level: i32, now: Tick) -> Option<(Id, usize)> {
        let contest = self.contests.get_mut(&level)?;
        loop {
            let &(place, id) = contest.contenders.first()?;
            let account = self.accounts.get_mut(&id).expect("a contender has an account");
            account.charge(now);
            if account.used == place.0 {
                // Just below, so that a newcomer goes before those that have been served.
                contest.floor = contest.floor.max(account.used.saturating_sub(1));
                return Some((id, account.demand.running));
            }
            self.counter += 1;
            account.place = (account.used, self.counter);
            contest.contenders.pop_first();
            contest.contenders.insert((account.place, id));
        }
    }

    /// Forgets an account. `level` is where it contended last.
    pub(super) fn close(&mut self, id: Id, level: i32, now: Tick) {
        let Some(mut account) = self.accounts.remove(&id) else { return };
        account.charge(now);
        self.leave(id, account.demand, account.place);
        // Its debt passes to the next newcomers, or a stream of new keys would starve the old ones.
        if let Some(contest) =
            self.contests.get_mut(&level).filter(|it| it.number == account.contest)
        {
            let debt = account.used.saturating_sub(contest.floor);
            contest.floor += debt / contest.contenders.len() as Usage;
        }
    }

    /// The sum of the contenders' weights at priority `level`.
    pub(super) fn total_weight(&self, level: i32) -> u64 {
        self.contests.get(&level).map_or(0, |contest| contest.total_weight)
    }

    /// Lets the search try each order of turns without passing time.
    #[cfg(all(test, not(offlane_loom)))]
    pub(super) fn add_debt(&mut self, id: Id) {
        let most = self.accounts.values().map(|account| account.used).max().unwrap_or(0);
        self.accounts.entry(id).and_modify(|account| account.used = most + 8 * FULL_RATE);
    }
}
