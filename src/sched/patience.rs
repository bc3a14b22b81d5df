//! Learns how long callers wait before they leave, and says which jobs would wait too long.
//!
//! A plain function of samples and time, behind `auto_shed`. It has three parts:
//!
//! - [`Evidence`] decides when so many callers leave that their waits are the patience to go by.
//! - [`RunTimes`] turns a number of queued jobs into a wait.
//! - [`Lesson`] holds the patience for as long as the overload lasts. It cannot rely on new samples
//!   for that, since nobody leaves once the queue is short.

use crate::base::clock::Tick;

const MILLISECOND: Tick = 1_000_000;

/// One caller who leaves cancels this many finished jobs, so evidence grows above one in six.
const LEAVER_WEIGHT: u64 = 5;
/// How many leavers beyond that share rule out chance, where one caller in ten is hasty.
const LEAVERS_NEEDED: u64 = 12;
/// One more leaver is needed for this many queued jobs, whose callers may all be patient.
const QUEUED_PER_LEAVER: u64 = 7;

/// A newcomer may expect to wait for one part in this many of the time that its caller can spare.
/// The rest is for errors in the estimate, and for callers less patient than the mean.
const WAIT_SHARE: Tick = 3;
/// How many queued jobs may be dropped for each one refused. More than one, so that the front of the
/// queue gets younger.
const DROPS_PER_REFUSAL: usize = 4;

/// How long a lesson outlasts the backlog that the last refusal saw.
const HOLD: Tick = 1_000 * MILLISECOND;
/// How much idle time, beyond one patience and net of the work refused, ends an overload.
const IDLE_ALLOWANCE: Tick = 400 * MILLISECOND;

/// The mean run time covers about this much work, within the two bounds on the count below.
const RUN_WINDOW: Tick = 100 * MILLISECOND;
const FEWEST_RUNS: u64 = 8;
const MOST_RUNS: u64 = 1_024;

#[derive(Clone, Debug)]
pub(super) struct Patience {
    runs: RunTimes,
    evidence: Evidence,
    lesson: Lesson,
    /// At least this many jobs are queued, unless some were removed with no sample.
    queued: usize,
    /// As of the last verdict.
    threads: usize,
    last_finish: Tick,
}

impl Patience {
    pub(super) fn new() -> Self {
        Self {
            runs: RunTimes::default(),
            evidence: Evidence::default(),
            lesson: Lesson::default(),
            queued: 0,
            threads: 1,
            last_finish: 0,
        }
    }

    /// A job ended on a worker, whether or not anybody still waited for it.
    #[inline]
    pub(super) fn note_finished(&mut self, run_time: Tick, _latency: Tick, now: Tick) {
        self.runs.add(run_time);
        self.evidence.score = self.evidence.score.saturating_sub(1);
        self.queued = self.queued.saturating_sub(1);
        self.last_finish = now;
        if self.lesson.holds(now) {
            self.lesson.note_work(run_time / self.threads as Tick, now);
        }
    }

    /// A caller gave up on a queued or running job.
    pub(super) fn note_left(&mut self, waited: Tick, now: Tick) {
        self.queued = self.queued.saturating_sub(1);
        if let Some(patience) = self.evidence.add(waited, self.queued, now) {
            let drops = if self.lesson.holds(now) { self.lesson.drops } else { 0 };
            self.lesson = Lesson { patience, drops, ..Lesson::default() };
            self.lesson.idle_at = self.lesson.latest_idle_at(now);
            self.lesson.renew(self.expected_wait(self.queued, self.threads), now);
        }
    }

    /// Judges a job that would have to queue behind `ahead` others. Returns the wait that it could
    /// expect and the callers' patience, if it is to be refused.
    #[inline]
    pub(super) fn verdict(
        &mut self,
        ahead: usize,
        threads: usize,
        oldest_wait: Tick,
        now: Tick,
    ) -> Option<(Tick, Tick)> {
        self.queued = self.queued.max(ahead);
        self.threads = threads.max(1);
        let patience = self.learnt(now)?;
        let run_time = self.runs.mean();
        // No queue is short enough for callers who leave sooner than a job runs. The others gain
        // from one that keeps the threads busy.
        let shortest = if patience > run_time { 1 } else { self.threads.saturating_mul(2) };
        if ahead < shortest {
            return None;
        }
        // Stuck threads report no run times.
        let stalled_for = oldest_wait.min(now.saturating_sub(self.last_finish));
        let expected = self.expected_wait(ahead, threads).max(stalled_for.saturating_sub(run_time));
        if expected <= patience.saturating_sub(run_time) / WAIT_SHARE {
            return None;
        }
        self.lesson.note_work(run_time / self.threads as Tick, now);
        self.lesson.renew(expected, now);
        self.lesson.drops = self.lesson.drops.saturating_add(DROPS_PER_REFUSAL).min(self.queued);
        Some((expected, patience))
    }

    /// Judges the job that is next to start, which has others behind it. Returns the callers'
    /// patience if it is to be dropped, because its caller would leave while it ran.
    ///
    /// The queue that built up before the first caller left is such jobs from end to end. Only
    /// refusals allow drops, so a backlog that nobody else wants to join is left alone.
    #[inline]
    pub(super) fn too_late(&mut self, waited: Tick, now: Tick) -> Option<Tick> {
        if self.lesson.drops == 0 {
            return None;
        }
        let patience = self.learnt(now)?;
        let spare = patience.checked_sub(self.runs.mean())?;
        // A caller who has stayed for twice the patience is not one of those who taught it.
        if waited <= spare - spare / 4 || waited / 2 > patience {
            return None;
        }
        self.lesson.drops -= 1;
        self.queued = self.queued.saturating_sub(1);
        Some(patience)
    }

    /// How long callers wait. `None` if that is not known, or has faded.
    #[inline]
    pub(super) fn learnt(&self, now: Tick) -> Option<Tick> {
        self.lesson.holds(now).then_some(self.lesson.patience)
    }

    /// How long `threads` take to start `ahead` jobs.
    pub(super) fn expected_wait(&self, ahead: usize, threads: usize) -> Tick {
        self.runs.mean().saturating_mul(ahead as Tick) / threads.max(1) as Tick
    }
}

/// The mean of recent run times. Old ones lose weight by the work done since, so a change to long
/// jobs shows after a few of them, and a mix with rare long jobs still has a steady mean.
#[derive(Clone, Debug, Default)]
struct RunTimes {
    total: Tick,
    count: u64,
}

impl RunTimes {
    #[inline]
    fn add(&mut self, run_time: Tick) {
        if self.count >= MOST_RUNS || (self.total >= RUN_WINDOW && self.count >= FEWEST_RUNS) {
            let kept = self.count / 2;
            (self.total, self.count) = (self.mean() * kept, kept);
        }
        self.total = self.total.saturating_add(run_time);
        self.count += 1;
    }

    fn mean(&self) -> Tick {
        self.total / self.count.max(1)
    }
}

/// A cumulative-sum test for a rise in the share of callers who leave.
#[derive(Clone, Debug, Default)]
struct Evidence {
    /// Leavers raise it and finished jobs lower it. At zero, the samples so far were chance.
    score: u64,
    leavers: u64,
    total_wait: Tick,
    last_left: Tick,
}

impl Evidence {
    /// Returns the leavers' mean wait once there are enough of them, and starts again.
    fn add(&mut self, waited: Tick, queued: usize, now: Tick) -> Option<Tick> {
        if self.score == 0 || now.saturating_sub(self.last_left) > HOLD.max(waited) {
            *self = Self::default();
        }
        self.score += LEAVER_WEIGHT;
        self.leavers += 1;
        self.total_wait = self.total_wait.saturating_add(waited);
        self.last_left = now;
        if self.score / LEAVER_WEIGHT < LEAVERS_NEEDED + queued as u64 / QUEUED_PER_LEAVER {
            return None;
        }
        self.score = 0;
        Some(self.total_wait / self.leavers)
    }
}

/// A patience, and the two moments at which it fades. The earlier one counts.
#[derive(Clone, Debug, Default)]
struct Lesson {
    patience: Tick,
    /// Refusals put this off.
    quiet_at: Tick,
    /// Work puts this off, done or refused, so it recedes only while more is offered than the threads
    /// can do. Otherwise bursts from patient callers would keep the lesson that refuses them.
    idle_at: Tick,
    /// How many queued jobs may still be dropped.
    drops: usize,
}

impl Lesson {
    #[inline]
    fn holds(&self, now: Tick) -> bool {
        now < self.quiet_at.min(self.idle_at)
    }

    fn renew(&mut self, backlog: Tick, now: Tick) {
        self.quiet_at = now.saturating_add(HOLD).saturating_add(backlog.min(self.patience / 2));
    }

    fn note_work(&mut self, work: Tick, now: Tick) {
        self.idle_at = self.idle_at.saturating_add(work).min(self.latest_idle_at(now));
    }

    fn latest_idle_at(&self, now: Tick) -> Tick {
        now.saturating_add(IDLE_ALLOWANCE).saturating_add(self.patience)
    }
}
