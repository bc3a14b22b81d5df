//! What some late callers have shown: the work that they wasted, and their patience.

use super::run_times::RunTimes;
use super::samples::{Caller, Departure, Finished, MILLISECOND};
use crate::base::clock::{NEVER, Tick};

/// Refusals end this long after the late callers came, but last for at least half of this.
/// Then the queue may grow, because a short queue cannot show whether callers would still leave.
const REFUSE_FOR: Tick = 900 * MILLISECOND;

/// A patience is kept for this long after its proof, plus `KEEP_FOR_PATIENCES` times itself. That
/// is how long a mild overload takes to fill the queue again.
const KEEP_FOR: Tick = 2_000 * MILLISECOND;
const KEEP_FOR_PATIENCES: Tick = 8;

/// How many callers a first proof needs. None of them counts for more than its part of the waste.
pub(super) const CALLERS_IN_A_PROOF: u64 = 6;

/// Handles that are submitted or dropped within this time are one caller's. It is long enough
/// that a late timer does not pass for a trend.
const TOGETHER: Tick = 12 * MILLISECOND;
/// The same once a patience is known, when each millisecond of doubt wastes work again and again.
pub(super) const AT_ONCE: Tick = MILLISECOND / 2;

/// The late callers since the waste was last zero.
#[derive(Clone, Debug, Default)]
struct Evidence {
    /// Their work, less what has counted against it. It is in the time that all threads take.
    waste: Tick,
    callers: u64,
    jobs: u64,
    total_wait: Tick,
    /// When the latest caller came and left, and how much more work it may count for.
    came_at: Tick,
    left_at: Tick,
    allowance: Tick,
}

#[derive(Clone, Copy, Debug)]
struct Learnt {
    patience: Tick,
    refuse_until: Tick,
    keep_until: Tick,
}

#[derive(Clone, Debug, Default)]
pub(super) struct LateCallers {
    runs: RunTimes,
    /// Of the jobs whose callers had left.
    wasted_runs: RunTimes,
    evidence: Evidence,
    learnt: Option<Learnt>,
}

impl LateCallers {
    /// `worth` is what the job counts against the waste, if it was of use.
    pub(super) fn note_finished(&mut self, job: Finished, worth: Tick, now: Tick) {
        self.runs.add(job.run_time);
        // The queue has grown past the patience again, and that has proved nothing.
        let queued = job.latency.saturating_sub(job.run_time);
        if job.caller != Caller::Left && !self.refuses(now) && self.is_outstayed_by(queued) {
            self.learnt = None;
        }
        match job.caller {
            Caller::Left => self.wasted_runs.add(job.run_time),
            Caller::Waiting if self.was_nearly_late(job.latency) => {}
            Caller::Waiting | Caller::None => self.discount(worth),
        }
    }

    /// A future has gone with its caller, after it `ran` for so long in vain.
    pub(super) fn note_cut_short(&mut self, ran: Tick) {
        self.runs.add(ran);
        self.wasted_runs.add(ran);
    }

    /// Such an answer shows neither that the queue is short nor that callers are patient.
    fn was_nearly_late(&self, latency: Tick) -> bool {
        let wait = self.mean_wait();
        (wait / 2..wait.saturating_add(wait / 4)).contains(&latency)
    }

    fn mean_wait(&self) -> Tick {
        self.evidence.total_wait / self.evidence.jobs.max(1)
    }

    /// `work` is what its job wastes, and `proof` the waste that a first proof needs.
    pub(super) fn note_late(&mut self, late: Departure, work: Tick, proof: Tick, now: Tick) {
        let together = if self.learnt.is_some() { AT_ONCE } else { TOGETHER };
        let evidence = &mut self.evidence;
        let elapsed = now.saturating_sub(evidence.left_at);
        if evidence.callers == 0
            || elapsed.min(late.past.since.abs_diff(evidence.came_at)) >= together
        {
            evidence.allowance = proof / CALLERS_IN_A_PROOF;
            // Where jobs go with their callers, no more can be wasted than the time that passes.
            if late.takes_job && evidence.callers > 0 && self.learnt.is_none() {
                evidence.allowance = evidence.allowance.min(elapsed);
            }
            evidence.callers += 1;
            evidence.came_at = late.past.since;
            evidence.left_at = now;
        }
        let work = work.min(evidence.allowance);
        evidence.allowance -= work;
        evidence.waste = evidence.waste.saturating_add(work);
        evidence.jobs += 1;
        evidence.total_wait = evidence.total_wait.saturating_add(late.waited(now));
    }

    /// Counts `work` against the waste. Once none is left, the callers so far were chance.
    pub(super) fn discount(&mut self, work: Tick) {
        match self.evidence.waste.checked_sub(work) {
            Some(waste) => self.evidence.waste = waste,
            None => self.forget_evidence(),
        }
    }

    pub(super) fn forget_evidence(&mut self) {
        self.evidence = Evidence::default();
    }

    pub(super) fn waste(&self) -> Tick {
        self.evidence.waste
    }

    pub(super) fn callers(&self) -> u64 {
        self.evidence.callers
    }

    /// Takes the late callers' mean wait as the patience, and starts to refuse.
    pub(super) fn learn(&mut self, now: Tick) {
        let patience = self.mean_wait();
        self.forget_evidence();
        let refuse_for = REFUSE_FOR.saturating_sub(patience).max(REFUSE_FOR / 2);
        let keep_for = KEEP_FOR.saturating_add(patience.saturating_mul(KEEP_FOR_PATIENCES));
        self.learnt = Some(Learnt {
            patience,
            refuse_until: now.saturating_add(refuse_for),
            keep_until: now.saturating_add(keep_for),
        });
    }

    /// Forgets a patience that has not been proved again.
    pub(super) fn expire(&mut self, now: Tick) {
        self.learnt.take_if(|learnt| now >= learnt.keep_until);
    }

    pub(super) fn expires_at(&self) -> Tick {
        self.learnt.map_or(NEVER, |learnt| learnt.keep_until)
    }

    pub(super) fn has_learnt(&self) -> bool {
        self.learnt.is_some()
    }

    pub(super) fn patience(&self, now: Tick) -> Option<Tick> {
        self.learnt.filter(|learnt| now < learnt.keep_until).map(|learnt| learnt.patience)
    }

    pub(super) fn refuses(&self, now: Tick) -> bool {
        self.learnt.is_some_and(|learnt| now < learnt.refuse_until)
    }

    /// Whether a caller who has waited for so long is not like those who left.
    pub(super) fn is_outstayed_by(&self, waited: Tick) -> bool {
        self.learnt.is_some_and(|it| waited > it.patience.saturating_add(it.patience / 4))
    }

    /// Whether the late callers of now are like those who taught the patience.
    pub(super) fn confirm_patience(&self) -> bool {
        self.learnt.is_some_and(|learnt| self.mean_wait() >= learnt.patience / 2)
    }

    /// The longest wait to allow a job whose caller has `waited`. `None` if it is too late already.
    pub(super) fn longest_wait(&self, waited: Tick, now: Tick) -> Option<Tick> {
        let learnt = self.learnt?;
        let spare = learnt.patience.saturating_sub(self.wasted_runs.mean()).checked_sub(waited)?;
        // The rest is for errors in the estimate, and for callers less patient than the mean.
        let usual = spare / 3;
        // Refusals taper off. Callers who were all let in at once would all be late at once.
        let taper = (learnt.patience.min(REFUSE_FOR / 2) / 2).max(1);
        let tapered = taper.saturating_sub(learnt.refuse_until.saturating_sub(now));
        Some(usual.max(tapered.saturating_mul(2 * learnt.patience / taper)))
    }

    pub(super) fn mean_run(&self) -> Tick {
        self.runs.mean()
    }

    pub(super) fn mean_wasted_run(&self) -> Tick {
        self.wasted_runs.mean()
    }
}
