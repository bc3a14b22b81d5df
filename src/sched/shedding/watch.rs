//! One spell of late callers, from the first of them until the group copes again.

use super::by_key::ByKey;
use super::late_callers::{AT_ONCE, CALLERS_IN_A_PROOF, LateCallers};
use super::samples::{Backlog, Departure, Finished, MILLISECOND, Position};
use crate::base::clock::{NEVER, Tick};
use crate::model::Key;

/// How much it takes to prove an overload.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Threshold {
    /// The waste for a first proof. Where callers wait for over a second, it is so much per second.
    waste: Tick,
    /// One part in this many of useful work counts against the waste, and of the time that passes.
    useful_part: Tick,
    time_part: Tick,
    /// The late callers who prove that an overload goes on.
    callers_again: u64,
    /// Whether time in which no job ends is waste, however short the queued jobs are.
    counts_stalls: bool,
}

impl Threshold {
    /// For a group in which nobody has asked for shedding.
    pub(crate) const HIGH: Self = Self {
        waste: 330 * MILLISECOND,
        useful_part: 1,
        time_part: 4,
        callers_again: 3,
        counts_stalls: false,
    };
    pub(crate) const LOW: Self = Self {
        waste: 60 * MILLISECOND,
        useful_part: 2,
        time_part: 8,
        callers_again: 2,
        counts_stalls: true,
    };
}

/// The waste that proves that an overload goes on.
const WASTE_AGAIN: Tick = 10 * MILLISECOND;

/// How much idle time ends an overload, and how long a watch outlasts its waste. Each is longer by
/// `RUNS_BY_CHANCE` run times, because random arrivals leave such gaps.
const IDLE: Tick = 50 * MILLISECOND;
const QUIET: Tick = 100 * MILLISECOND;
const RUNS_BY_CHANCE: Tick = 8;

/// Jobs that are judged within this time of each other are taken to be one caller's.
const FOLLOWS: Tick = MILLISECOND / 10;

#[derive(Clone, Debug)]
pub(super) struct Watch {
    threshold: Threshold,
    callers: ByKey,
    is_refusing: bool,
    /// The group's mean run time, until a job ends during this watch.
    usual_run: Option<Tick>,
    /// As of the latest caller who left or job that was judged.
    threads: f64,
    last_late_at: Tick,
    last_admitted_at: Tick,
    /// The backlog when the waste was last zero, and the jobs that have left it since.
    first_backlog: usize,
    finished: usize,
    dropped: usize,
    /// When the latest job ended, and whether the queue was empty then.
    last_finished_at: Tick,
    was_empty: bool,
    /// The threads' idle time until then, less the work that was refused.
    idle: Tick,
}

impl Watch {
    pub(super) fn new((threshold, usual_run): (Threshold, Tick), now: Tick) -> Self {
        Self {
            threshold,
            callers: ByKey::default(),
            is_refusing: false,
            usual_run: Some(usual_run),
            threads: 1.0,
            last_late_at: now,
            last_admitted_at: 0,
            first_backlog: 0,
            finished: 0,
            dropped: 0,
            last_finished_at: now,
            was_empty: false,
            idle: 0,
        }
    }

    pub(super) fn note_stopped(
        &mut self,
        finished: Option<Finished>,
        stretch: Tick,
        queued: usize,
        now: Tick,
    ) {
        let [work, stretch] = [finished.map_or(0, |job| job.run_time), stretch]
            .map(|it| (it as f64 / self.threads) as Tick);
        if let Some(job) = finished {
            self.callers.of(job.key).note_finished(job, work / self.threshold.useful_part, now);
            self.finished += 1;
        }
        self.usual_run = None;
        self.idle = self.idle_time(now).saturating_sub(if self.was_empty { stretch } else { 0 });
        self.last_finished_at = now;
        self.was_empty = queued == 0;
        if self.was_empty {
            self.callers.iter_mut().for_each(LateCallers::forget_evidence);
        }
    }

    /// Takes a caller who spent most of its wait in the queue. Returns whether that is a proof.
    pub(super) fn note_left(&mut self, departure: Departure, backlog: Backlog, now: Tick) -> bool {
        self.threads = backlog.threads;
        let waited = departure.waited(now);
        if departure.takes_job && departure.past.ran > 0 {
            self.callers.of(departure.key).note_cut_short(departure.past.ran);
        }
        // No queue is short enough for a caller who will not wait for as long as a job takes.
        if waited
            <= self.callers.of(departure.key).mean_wasted_run().max(self.usual_run.unwrap_or(0))
        {
            return false;
        }
        self.discount_time(now);
        if self.callers.waste() == 0 {
            self.first_backlog = backlog.jobs;
            self.finished = 0;
            self.dropped = 0;
        }
        self.dropped += usize::from(departure.takes_job);
        self.callers.consider_listing(departure.key, now);

        let assumed_run = self.assumed_run(now);
        let callers = self.callers.of(departure.key);
        // A caller must be able to count for a whole job, and a patient one for several.
        let for_jobs =
            backlog.time_for(callers.mean_wasted_run()).saturating_mul(CALLERS_IN_A_PROOF);
        let for_patience = (waited / 1_000).saturating_mul(self.threshold.waste / MILLISECOND);
        let proof = self.threshold.waste.max(for_jobs).max(for_patience);
        let work = backlog.time_for(callers.mean_wasted_run().max(assumed_run));
        callers.note_late(departure, work, proof, now);

        let is_proved = match self.callers.learnt() {
            0 => self.prove(proof, backlog, now),
            learnt => self.prove_again(departure.key, learnt, now),
        };
        self.is_refusing |= is_proved;
        is_proved
    }

    /// What a job is taken to last while every thread is stuck, so that none can be measured.
    fn assumed_run(&self, now: Tick) -> Tick {
        let stall = if self.threshold.counts_stalls {
            now.saturating_sub(self.last_finished_at)
        } else {
            0
        };
        self.usual_run.map_or(0, |usual| usual.max(stall))
    }

    /// Waste that stays under a part of the threads' time never adds up.
    fn discount_time(&mut self, now: Tick) {
        let tolerated = now.saturating_sub(self.last_late_at) / self.threshold.time_part;
        self.last_late_at = now;
        let waste = self.callers.waste().max(1) as f64;
        for callers in self.callers.iter_mut() {
            let part = callers.waste() as f64 / waste;
            callers.discount((tolerated as f64 * part) as Tick);
        }
    }

    fn prove(&mut self, proof: Tick, backlog: Backlog, now: Tick) -> bool {
        let waste = self.callers.waste();
        if waste < proof {
            return false;
        }
        // A backlog that is being worked off will end without help.
        if backlog.jobs + self.dropped + self.finished / 10 < self.first_backlog {
            if waste / 2 >= proof {
                self.callers.iter_mut().for_each(LateCallers::forget_evidence);
            }
            return false;
        }
        self.callers.learn(now);
        self.idle = 0;
        self.callers.learnt() > 0
    }

    /// Each of the `learnt` patiences needs its part of a small proof. A new one needs more.
    fn prove_again(&mut self, key: Key, learnt: u64, now: Tick) -> bool {
        let callers = self.callers.of(key);
        let (least_callers, least_waste) = if callers.confirm_patience() {
            (self.threshold.callers_again.div_ceil(learnt), WASTE_AGAIN / learnt)
        } else {
            (CALLERS_IN_A_PROOF, Threshold::LOW.waste)
        };
        let is_proved = callers.callers() >= least_callers && callers.waste() >= least_waste;
        if is_proved {
            callers.learn(now);
        }
        is_proved
    }

    /// As of the latest `expire`.
    #[inline]
    pub(super) fn is_refusing(&self) -> bool {
        self.is_refusing
    }

    pub(super) fn judges(&self, key: Key, now: Tick) -> bool {
        self.callers.standard_for(key).refuses(now)
    }

    /// `mean_run` is that of all keys' jobs.
    pub(super) fn judge(
        &mut self,
        job: Position,
        mean_run: Tick,
        threads: f64,
        now: Tick,
    ) -> Result<(), (Tick, Tick)> {
        self.threads = threads;
        let callers = self.callers.standard_for(job.key);
        let Some(patience) = callers.patience(now).filter(|_| callers.refuses(now)) else {
            return Ok(());
        };
        if callers.is_outstayed_by(job.waited) {
            return Ok(());
        }
        // Each other key gets as much thread time as this one, and may start one job first.
        let [own_run, mean_run] =
            [callers.mean_run(), mean_run].map(|it| it.max(self.assumed_run(now)));
        let own = own_run as f64 * job.ahead as f64 * (job.other_keys + 1) as f64;
        let others = mean_run as f64 * (job.other_keys + job.above) as f64;
        let expected_wait = ((own + others) / threads) as Tick;
        // Half of its jobs are of no use to a caller, so those that follow one in get more room.
        let follows = job.waited < AT_ONCE && now.saturating_sub(self.last_admitted_at) < FOLLOWS;
        let is_next = job.ahead + job.above == 0 && job.other_keys <= 1;
        let longest = callers.longest_wait(job.waited, now);
        if longest.is_some_and(|longest| is_next || expected_wait >> u32::from(follows) <= longest)
        {
            self.last_admitted_at = now;
            return Ok(());
        }
        self.idle = self.idle.saturating_sub((callers.mean_run() as f64 / threads) as Tick);
        Err((expected_wait.saturating_add(job.waited), patience))
    }

    /// Forgets what is out of date. Returns true if there is no more reason to watch.
    pub(super) fn expire(&mut self, mean_run: Tick, now: Tick) -> bool {
        self.callers.iter_mut().for_each(|callers| callers.expire(now));
        let is_refusing = self.callers.iter().any(|callers| callers.refuses(now));
        self.is_refusing = is_refusing;
        if self.callers.learnt() > 0 {
            return self.has_idled(now);
        }
        let quiet = now.saturating_sub(self.last_late_at);
        let by_chance = self.longest_run().max(mean_run).saturating_mul(RUNS_BY_CHANCE);
        let has_no_waste = quiet / self.threshold.time_part > self.callers.waste();
        self.was_empty || (has_no_waste && quiet > QUIET.saturating_add(by_chance))
    }

    pub(super) fn patience(&self, now: Tick) -> Option<Tick> {
        let shortest = self.callers.iter().filter_map(|callers| callers.patience(now)).min();
        shortest.filter(|_| !self.has_idled(now))
    }

    pub(super) fn next_expiry(&self) -> Tick {
        self.callers.iter().map(LateCallers::expires_at).fold(NEVER, Tick::min)
    }

    /// The time since the latest job ended counts as idle if that left the queue empty. Busy time
    /// slowly makes up for it, so that rare idle moments do not add up.
    fn idle_time(&self, now: Tick) -> Tick {
        let elapsed = now.saturating_sub(self.last_finished_at);
        if self.was_empty {
            self.idle.saturating_add(elapsed)
        } else {
            self.idle.saturating_sub(elapsed / 10)
        }
    }

    fn has_idled(&self, now: Tick) -> bool {
        self.idle_time(now) > IDLE.saturating_add(self.longest_run().saturating_mul(RUNS_BY_CHANCE))
    }

    fn longest_run(&self) -> Tick {
        self.callers.iter().map(LateCallers::mean_wasted_run).max().unwrap_or(0)
    }
}
