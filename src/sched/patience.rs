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
/// Long enough that a late timer or a slow wake-up does not pass for a trend.
const SHORTEST_WATCH: Tick = 30 * MILLISECOND;

/// A newcomer may expect to wait for one part in this many of the time that its caller can spare.
/// The rest is for errors in the estimate, and for callers less patient than the mean.
const WAIT_SHARE: Tick = 3;
/// With a wait of this many run times, random arrivals seldom leave a thread idle.
const RUNS_TO_STAY_BUSY: Tick = 4;
/// How many queued jobs may be dropped for each one refused. More than one, so that the front of the
/// queue gets younger.
const DROPS_PER_REFUSAL: usize = 4;

/// How long a lesson outlasts the backlog that the last refusal saw.
const HOLD: Tick = 1_000 * MILLISECOND;
/// How much idle time, beyond one patience and net of the work refused, ends an overload.
const IDLE_ALLOWANCE: Tick = 400 * MILLISECOND;

/// The mean run time covers about this much work, within the two bounds on the count below.
const RUN_WINDOW: f64 = (100 * MILLISECOND) as f64;
const FEWEST_RUNS: f64 = 8.0;
const MOST_RUNS: f64 = 1_024.0;

#[derive(Clone, Debug)]
pub(super) struct Patience {
    runs: RunTimes,
    evidence: Evidence,
    lesson: Lesson,
    /// As of the last `note_queue`. A lane that shares threads may have a fraction of one.
    queued: usize,
    threads: f64,
    last_finish: Tick,
}

impl Patience {
    pub(super) fn new() -> Self {
        Self {
            runs: RunTimes::default(),
            evidence: Evidence::default(),
            lesson: Lesson::default(),
            queued: 0,
            threads: 1.0,
            last_finish: 0,
        }
    }

    /// Comes before `note_left` and `verdict`: how many jobs wait, and how many threads work them off.
    #[inline]
    pub(super) fn note_queue(&mut self, queued: usize, threads: f64) {
        (self.queued, self.threads) = (queued, threads);
    }

    /// While this is false, `verdict` and `too_late` do nothing and need not be asked. Only
    /// `note_left` makes it true.
    #[inline]
    pub(super) fn is_alert(&self, now: Tick) -> bool {
        self.lesson.holds(now) || self.evidence.outweighs(0)
    }

    /// A job ended on a worker, whether or not anybody still waited for it.
    #[inline]
    pub(super) fn note_finished(&mut self, run_time: Tick, latency: Tick, now: Tick) {
        // Its caller may have left while it ran, but not before it started.
        let stayed = latency.saturating_sub(run_time);
        self.runs.add(run_time);
        self.evidence.note_finished(stayed);
        self.last_finish = now;
        if self.lesson.holds(now) {
            self.lesson.note_work((run_time as f64 / self.threads) as Tick, now);
            self.lesson.longest_stay = self.lesson.longest_stay.max(stayed);
        }
    }

    /// A caller gave up on a queued or running job.
    pub(super) fn note_left(&mut self, waited: Tick, now: Tick) {
        self.evidence.note_left(waited, now);
        if self.evidence.outweighs(self.queued) {
            self.learn(now);
        }
    }

    #[cold]
    fn learn(&mut self, now: Tick) {
        let evidence = std::mem::take(&mut self.evidence);
        if !self.lesson.holds(now) {
            self.lesson = Lesson::default();
        }
        let backlog = self.expected_wait(self.queued, self.threads);
        let lesson = &mut self.lesson;
        lesson.patience = evidence.total_wait / evidence.leavers;
        lesson.longest_stay = if evidence.leavers < evidence.finished {
            lesson.longest_stay.max(evidence.longest_stay)
        } else {
            // Most callers left, so an older stay says nothing about them.
            evidence.longest_stay
        };
        lesson.idle_at = lesson.latest_idle_at(now);
        lesson.renew(backlog, now);
    }

    /// Judges a job that would have to queue behind `ahead` others. Returns the wait that it could
    /// expect and the callers' patience, if it is to be refused.
    #[inline]
    pub(super) fn verdict(
        &mut self,
        ahead: usize,
        oldest_wait: Tick,
        now: Tick,
    ) -> Option<(Tick, Tick)> {
        if self.evidence.nobody_stays(oldest_wait, now) {
            self.learn(now);
        }
        let patience = self.learnt(now).filter(|_| ahead > 0)?;
        // Stuck threads report no run times.
        let silence = oldest_wait.min(now.saturating_sub(self.last_finish));
        let stalled_for = silence.saturating_sub(self.runs.long().saturating_mul(2));
        let expected = self.expected_wait(ahead, self.threads).max(stalled_for);
        if expected <= self.longest_wait_to_admit() {
            return None;
        }
        self.lesson.note_work(self.expected_wait(1, self.threads), now);
        self.lesson.renew(expected, now);
        self.lesson.drops = self.lesson.drops.saturating_add(DROPS_PER_REFUSAL).min(self.queued);
        Some((expected, patience))
    }

    fn longest_wait_to_admit(&self) -> Tick {
        let Lesson { patience, longest_stay, .. } = self.lesson;
        let run_time = self.runs.long();
        let for_the_hasty = patience.saturating_sub(run_time) / WAIT_SHARE;
        if patience > run_time && longest_stay <= patience {
            return for_the_hasty;
        }
        // Others stay longer, or no queue is short enough for these. Keep the threads busy.
        let most = run_time.saturating_mul(RUNS_TO_STAY_BUSY);
        for_the_hasty.max((longest_stay / 2).clamp(most / 2, most))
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
        let run_time = self.runs.long();
        // Drops cannot help callers who have hardly longer than a job takes.
        let spare = patience.checked_sub(run_time).filter(|&spare| spare > run_time / 4)?;
        // A caller who has stayed for twice the patience is not one of those who taught it.
        if waited <= spare - spare / 4 || waited / 2 > patience {
            return None;
        }
        self.lesson.drops -= 1;
        Some(patience)
    }

    /// How long callers wait. `None` if that is not known, or has faded.
    #[inline]
    pub(super) fn learnt(&self, now: Tick) -> Option<Tick> {
        self.lesson.holds(now).then_some(self.lesson.patience)
    }

    /// When what was learnt fades, unless the overload goes on.
    pub(super) fn fades_at(&self) -> Tick {
        self.lesson.fades_at()
    }

    /// How long `threads` take to start `ahead` jobs.
    pub(super) fn expected_wait(&self, ahead: usize, threads: f64) -> Tick {
        (self.runs.mean() * ahead as f64 / threads) as Tick
    }
}

/// Recent run times. Old ones lose weight by the work done since, so a change to long jobs shows
/// after a few of them, and a mix with rare long jobs still has a steady mean.
#[derive(Clone, Debug, Default)]
struct RunTimes {
    count: f64,
    total: f64,
    squares: f64,
}

impl RunTimes {
    #[inline]
    fn add(&mut self, run_time: Tick) {
        if self.count >= MOST_RUNS || (self.total >= RUN_WINDOW && self.count >= FEWEST_RUNS) {
            self.count /= 2.0;
            self.total /= 2.0;
            self.squares /= 2.0;
        }
        let run_time = run_time as f64;
        self.count += 1.0;
        self.total += run_time;
        self.squares += run_time * run_time;
    }

    fn mean(&self) -> f64 {
        self.total / self.count.max(1.0)
    }

    /// The mean weighted by length: how long the jobs are that most of the time goes to.
    fn long(&self) -> Tick {
        (self.squares / self.total.max(1.0)) as Tick
    }
}

/// A cumulative-sum test for a rise in the share of callers who leave.
#[derive(Clone, Debug, Default)]
struct Evidence {
    /// Leavers raise it and finished jobs lower it. At zero, the samples so far were chance.
    score: u64,
    leavers: u64,
    finished: u64,
    /// Of the leavers.
    total_wait: Tick,
    first_wait: Tick,
    first_left_at: Tick,
    last_left_at: Tick,
    /// The longest that a finished job was queued.
    longest_stay: Tick,
}

impl Evidence {
    #[inline]
    fn note_finished(&mut self, stayed: Tick) {
        if self.score > 0 {
            self.score -= 1;
            self.finished += 1;
            self.longest_stay = self.longest_stay.max(stayed);
        }
    }

    fn note_left(&mut self, waited: Tick, now: Tick) {
        if self.score == 0 || now.saturating_sub(self.last_left_at) > HOLD.max(waited) {
            *self = Self { first_wait: waited, first_left_at: now, ..Self::default() };
        }
        self.score += LEAVER_WEIGHT;
        self.leavers += 1;
        self.total_wait = self.total_wait.saturating_add(waited);
        self.last_left_at = now;
    }

    /// Whether the leavers are many, even if the callers of `queued` jobs all stay.
    #[inline]
    fn outweighs(&self, queued: usize) -> bool {
        self.score >= LEAVER_WEIGHT * (LEAVERS_NEEDED + queued as u64 / QUEUED_PER_LEAVER)
    }

    /// Whether callers keep leaving and the front of the queue has stopped getting older, as it
    /// would if those were a hasty few. With a long queue this shows well before `outweighs`.
    #[inline]
    fn nobody_stays(&self, oldest_wait: Tick, now: Tick) -> bool {
        self.outweighs(0)
            && self.last_left_at.saturating_sub(self.first_left_at) >= SHORTEST_WATCH
            && now.saturating_sub(self.last_left_at) < SHORTEST_WATCH
            && oldest_wait.abs_diff(self.first_wait) <= now.saturating_sub(self.first_left_at) / 4
    }
}

/// A patience, and the two moments at which it fades. The earlier one counts.
#[derive(Clone, Debug, Default)]
struct Lesson {
    patience: Tick,
    /// The longest that a job was queued without its caller leaving.
    longest_stay: Tick,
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
        now < self.fades_at()
    }

    #[inline]
    fn fades_at(&self) -> Tick {
        self.quiet_at.min(self.idle_at)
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
