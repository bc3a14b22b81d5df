//! Sharing thread time by weight, among a pool's lanes or among a lane's keys.
//!
//! Each has an account of the thread time that it has used, divided by its weight. Of those that
//! contend for a thread, the one that has used least is next, counting what its running jobs are
//! about to use. One that joins starts level with the others, so resting earns nothing.

use std::collections::BTreeMap;
use std::mem;

use crate::base::clock::Tick;
use crate::base::heap::{Heap, Member};
use crate::base::shrink::Shrink;

/// Thread time over weight, in units small enough that no weight rounds it to zero.
type Usage = u128;

const FULL_RATE: Usage = 1 << 32;

/// How much one with jobs may fall behind while it cannot contend, and still catch up.
const MAX_CREDIT: Tick = 100_000_000;

/// How much longer a running job is taken to last. Without this, one that is a little behind would
/// get every thread, and keep them for as long as its jobs last.
const LOOK_AHEAD: Tick = 10_000_000;

/// How many contenders are compared with that in mind: the top three levels of their heap.
const CANDIDATES: usize = 7;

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
    /// Where it is among the contenders, while it is one.
    position: usize,
}

impl Member for Account {
    #[inline]
    fn move_to(&mut self, position: usize) {
        self.position = position;
    }
}

impl Account {
    const CLOSED: Self = Self {
        demand: Demand { weight: 1, running: 0, contends_at: None, has_jobs: false },
        used: 0,
        charged_until: 0,
        contest: 0,
        position: 0,
    };

    fn rate(&self) -> Usage {
        FULL_RATE / Usage::from(self.demand.weight)
    }

    /// `used` as it will be at `moment`, if its threads stay as they are.
    fn used_at(&self, moment: Tick) -> Usage {
        let span = moment.saturating_sub(self.charged_until);
        self.used + Usage::from(span) * self.demand.running as Usage * self.rate()
    }

    #[inline]
    fn charge(&mut self, now: Tick) {
        if self.demand.running > 0 {
            self.used = self.used_at(now);
        }
        self.charged_until = self.charged_until.max(now);
    }
}

/// The contenders at one priority. It ends when there are none, and all debts end with it.
#[derive(Clone, Debug)]
struct Contest {
    number: u64,
    /// The usage at which a newcomer starts.
    floor: Usage,
    total_weight: u64,
    /// By usage, which may have grown since, and then by arrival.
    contenders: Heap<(Usage, u64)>,
}

/// Its users number their lanes or keys from 0, with few gaps.
#[derive(Clone, Debug)]
pub(super) struct Fair {
    accounts: Vec<Account>,
    contests: BTreeMap<i32, Contest>,
    /// Numbers contests and arrivals.
    counter: u64,
}

impl Fair {
    pub(super) fn new() -> Self {
        Self { accounts: Vec::new(), contests: BTreeMap::new(), counter: 0 }
    }

    #[inline]
    fn account(&mut self, id: usize) -> &mut Account {
        while id >= self.accounts.len() {
            self.accounts.push(Account::CLOSED);
        }
        &mut self.accounts[id]
    }

    #[inline]
    pub(super) fn update(&mut self, id: usize, demand: Demand, now: Tick) {
        let account = self.account(id);
        account.charge(now);
        let was = mem::replace(&mut account.demand, demand);
        if demand.running > was.running {
            // So that contenders take turns when several threads come free at one moment.
            account.used += account.rate();
        }
        if (was.contends_at, was.weight) != (demand.contends_at, demand.weight) {
            was.contends_at.inspect(|&level| self.leave(id, level, was.weight));
            demand.contends_at.inspect(|&level| self.join(id, level, was.has_jobs, now));
        }
    }

    fn leave(&mut self, id: usize, level: i32, weight: u32) {
        let contest = self.contests.get_mut(&level).expect("a contender is in a contest");
        contest.contenders.remove(self.accounts[id].position, &mut self.accounts);
        contest.total_weight -= u64::from(weight);
        if contest.contenders.as_slice().is_empty() {
            self.contests.remove(&level);
        }
    }

    fn join(&mut self, id: usize, level: i32, had_jobs: bool, now: Tick) {
        let number = self.counter + 1;
        let new = || Contest { number, floor: 0, total_weight: 0, contenders: Heap::new() };
        let contest = self.contests.entry(level).or_insert_with(new);
        // Brings the floor up to date.
        contest.least_used(&mut self.accounts, &mut self.counter, now);
        let account = &mut self.accounts[id];
        let credit = if had_jobs { Usage::from(MAX_CREDIT) * account.rate() } else { 0 };
        account.used = if mem::replace(&mut account.contest, contest.number) == contest.number {
            account.used.max(contest.floor.saturating_sub(credit))
        } else {
            contest.floor
        };
        self.counter += 1;
        contest.total_weight += u64::from(account.demand.weight);
        contest.contenders.push((account.used, self.counter), id, &mut self.accounts);
    }

    /// The contender at priority `level` that the next thread is for.
    pub(super) fn first(&mut self, level: i32, now: Tick) -> Option<usize> {
        let contest = self.contests.get_mut(&level)?;
        let least = contest.least_used(&mut self.accounts, &mut self.counter, now)?;
        if self.accounts[least].demand.running == 0 {
            return Some(least);
        }
        let soon = |id: usize| self.accounts[id].used_at(now.saturating_add(LOOK_AHEAD));
        let candidates = contest.contenders.as_slice().iter().take(CANDIDATES);
        candidates.min_by_key(|&&(place, id)| (soon(id), place)).map(|best| best.1)
    }

    /// Forgets an account. `level` is where it contended last.
    pub(super) fn close(&mut self, id: usize, level: i32, now: Tick) {
        let Demand { contends_at, weight, .. } = self.account(id).demand;
        contends_at.inspect(|&level| self.leave(id, level, weight));
        let mut account = mem::replace(&mut self.accounts[id], Account::CLOSED);
        account.charge(now);
        // Its debt passes to the next newcomers, or a stream of new keys would starve the old ones.
        if let Some(contest) =
            self.contests.get_mut(&level).filter(|it| it.number == account.contest)
        {
            let debt = account.used.saturating_sub(contest.floor);
            contest.floor += debt / contest.contenders.as_slice().len() as Usage;
        }
    }

    /// Gives the number of the closed account `id` to the last one, which may be itself.
    pub(super) fn swap_remove(&mut self, id: usize) {
        self.accounts.swap_remove(id);
        self.accounts.shrink_if_sparse();
        let Some(moved) = self.accounts.get(id) else { return };
        if let Some(contest) = moved.demand.contends_at.and_then(|at| self.contests.get_mut(&at)) {
            contest.contenders.reindex(moved.position, id);
        }
    }

    /// The sum of the contenders' weights at priority `level`.
    pub(super) fn total_weight(&self, level: i32) -> u64 {
        self.contests.get(&level).map_or(0, |contest| contest.total_weight)
    }

    /// Lets the search try each order of turns without passing time.
    #[cfg(all(test, not(offlane_loom)))]
    pub(super) fn add_debt(&mut self, id: usize) {
        let most = self.accounts.iter().map(|account| account.used).max().unwrap_or(0);
        self.account(id).used = most + 8 * FULL_RATE;
    }
}

impl Contest {
    /// The contender that has used least.
    #[inline]
    fn least_used(
        &mut self,
        accounts: &mut [Account],
        arrivals: &mut u64,
        now: Tick,
    ) -> Option<usize> {
        loop {
            let &((noted, _), id) = self.contenders.as_slice().first()?;
            accounts[id].charge(now);
            let used = accounts[id].used;
            if used == noted {
                // Just below, so that a newcomer goes before those that have been served.
                self.floor = self.floor.max(used.saturating_sub(1));
                return Some(id);
            }
            *arrivals += 1;
            self.contenders.replace(0, (used, *arrivals), accounts);
        }
    }
}
