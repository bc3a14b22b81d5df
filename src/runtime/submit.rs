//! A job's way in.

use std::mem;
use std::sync::Arc;

use super::{Pool, Queued, RejectionHandler};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Options, Origin, Outcome, Start, Stats, TrySubmitError, Wait};
use crate::sched::{Claim, Credits, Phase, Refusal, Request};
use crate::task::{
    Boxed, Cell, DROPS_ELSEWHERE, Header, Job, JoinHandle, NO_HOLD, Plain, Runtime, Work,
    expect_result, is_large, set_deadline,
};

/// A job that was counted and reported, and did not get in. Its handle is not yet resolved.
pub(super) struct Refused {
    pub(super) refusal: Refusal<Queued>,
    /// With the pool as it was at the refusal.
    pub(super) handler: Option<Box<(RejectionHandler, Stats)>>,
}

impl Pool {
    /// Makes a job that is in no queue yet.
    #[inline]
    pub(crate) fn package<F, T>(self: &Arc<Self>, options: &Options, closure: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if const { is_large::<F, T>() } {
            self.package_work(options, Boxed(Box::new(closure)))
        } else {
            self.package_work(options, Plain(closure))
        }
    }

    #[inline]
    pub(crate) fn package_work<W: Work>(
        self: &Arc<Self>,
        options: &Options,
        work: W,
    ) -> JoinHandle<W::Output> {
        JoinHandle::new(self.new_cell(options, work))
    }

    #[inline]
    fn new_cell<W: Work>(self: &Arc<Self>, options: &Options, work: W) -> Arc<Cell<W>> {
        // A job that may wait to be submitted, or to fall due, gets its hold in `admit` or as it starts.
        let is_prompt = matches!((options.start, options.wait), (Start::Now, Wait::No));
        let runtime = self.runtime_for(options.holds_runtime, is_prompt);
        Cell::new(Arc::clone(self) as _, options.origin.clone(), options.with_span, runtime, work)
    }

    /// A new job's runtime, and its flags.
    #[inline]
    fn runtime_for(&self, holds: bool, at_once: bool) -> (Runtime, u32) {
        match (holds && !self.shared.settings.daemon, at_once) {
            (true, true) => (Runtime::hold_current(), 0),
            (true, false) => (Runtime::current(), 0),
            (false, _) => (Runtime::current(), NO_HOLD),
        }
    }

    /// Queues the handle's job, or does with it what the policy says.
    #[inline]
    pub(crate) fn submit<T>(&self, handle: &JoinHandle<T>, options: &Options, claim: Claim) {
        self.submit_job(handle.job(), handle.header(), options, claim);
    }

    fn submit_job(&self, job: Queued, header: &Header, options: &Options, claim: Claim) {
        if let Err(refused) = self.admit(job, header, options, claim) {
            self.apply_policy(refused, options);
        }
    }

    /// `package` and `submit` for a job with no options.
    #[inline]
    #[track_caller]
    pub(crate) fn submit_plain<F, T>(self: &Arc<Self>, closure: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with_flags(0, closure)
    }

    /// As on tokio, whoever aborts this job may hold a lock that the closure's destructor takes.
    #[inline]
    #[track_caller]
    pub(crate) fn spawn_blocking<F, T>(self: &Arc<Self>, closure: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.submit_with_flags(if mem::needs_drop::<F>() { DROPS_ELSEWHERE } else { 0 }, closure)
    }

    #[inline]
    #[track_caller]
    fn submit_with_flags<F, T>(self: &Arc<Self>, flags: u32, closure: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if const { is_large::<F, T>() } {
            self.submit_plain_work(Origin::here(), flags, Boxed(Box::new(closure)))
        } else {
            self.submit_plain_work(Origin::here(), flags, Plain(closure))
        }
    }

    #[inline]
    fn submit_plain_work<W: Work>(
        self: &Arc<Self>,
        origin: Origin,
        flags: u32,
        work: W,
    ) -> JoinHandle<W::Output> {
        let (runtime, hold) = self.runtime_for(true, true);
        let cell = Cell::new(Arc::clone(self) as _, origin, true, (runtime, flags | hold), work);
        self.submit_plain_job(Arc::clone(&cell) as _, cell.header());
        JoinHandle::new(cell)
    }

    /// A copy of `submit_job` from which the compiler removes the options.
    fn submit_plain_job(&self, job: Queued, header: &Header) {
        static PLAIN: Options = Options::new();
        if let Err(refused) = self.admit(job, header, &PLAIN, Claim::Policy) {
            self.apply_policy(refused, &PLAIN);
        }
    }

    #[inline]
    pub(crate) fn try_submit<F, W: Work>(
        self: &Arc<Self>,
        work: W,
        options: &Options,
        unwrap: fn(W) -> F,
    ) -> Result<JoinHandle<W::Output>, TrySubmitError<F>> {
        let cell = self.new_cell(options, work);
        let Err(refused) = self.admit(Arc::clone(&cell) as _, cell.header(), options, Claim::Try)
        else {
            return Ok(JoinHandle::new(cell));
        };
        let (work, ..) = cell.take_work().expect("a refused job has no handle to abort it");
        let error = cell.header().error(refused.refusal.cause);
        Err(TrySubmitError { error, closure: unwrap(work) })
    }

    /// `header` is that of `job`, borrowed from a reference that the caller keeps.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        job: Arc<dyn Job>,
        header: &Header,
        options: &Options,
        claim: Claim,
    ) -> Result<(), Refused> {
        let now = self.clock().now();
        let request = self.request(options, claim, now);
        if let Some(deadline) = options.deadline {
            set_deadline(&*job, deadline);
        }
        let had_to_wait = !matches!((options.start, options.wait), (Start::Now, Wait::No));
        if had_to_wait && request.due <= now && !header.has(NO_HOLD) {
            job.set_hold(true);
        }
        match self.shared.intake.admit(self.group, job, &request, now) {
            Ok(()) => {
                #[cfg(feature = "metrics")]
                self.meters.as_ref().inspect(|meters| meters.job_took_credit());
                Ok(())
            }
            Err(job) => self.admit_under_lock(job, header, request, now),
        }
    }

    #[inline(never)]
    fn admit_under_lock(
        &self,
        job: Arc<dyn Job>,
        header: &Header,
        mut request: Request,
        now: Tick,
    ) -> Result<(), Refused> {
        let credits = Credits::Recall(self.group);
        let (mut admitted, mut effects) = self.shared.step_at(now, credits, |locked| {
            request.from_inside = self.is_called_from_inside(&locked.state);
            let admitted = locked.state.admit(self.group, job, request, now);
            // The handle of a job that was moved here looks at its first pool's clock.
            if matches!(admitted, Ok(true)) && std::ptr::addr_eq(self, &*header.pool) {
                expect_result(header, now);
            }
            if locked.state.should_lend(self.group)
                && request.is_plain(now)
                && !self.exports_waits()
            {
                self.shared.intake.lend(&mut locked.state, self.group);
            }
            admitted.map(drop).map_err(|refusal| {
                let handler = locked.groups[self.group].handler.as_ref();
                let handler = handler.filter(|_| refusal.outcome == Outcome::Delegated);
                let stats = || locked.state.stats(self.group, now);
                Refused { refusal, handler: handler.map(|call| Box::new((call.clone(), stats()))) }
            })
        });
        if let Some(effects) = effects.as_mut().filter(|left| left.spawn > 0 && admitted.is_ok()) {
            let (slot, id) = header.place();
            let count = mem::take(&mut effects.spawn);
            if let Err(Some((job, cause))) =
                self.shared.start_workers(count, Some((self.group, slot, id)))
            {
                let refusal = Refusal { job, outcome: cause.outcome(), cause };
                admitted = Err(Refused { refusal, handler: None });
            }
        }
        self.shared.apply(effects);
        // An offer to a spare thread was never a job of the pool's.
        if let (Err(refused), false) = (&admitted, request.claim == Claim::SpareThread) {
            self.report_rejection(header.id, &header.origin, refused.refusal.cause.kind());
        }
        admitted
    }

    /// The gauge of the expected wait needs a step for each job, so such a pool lends no credits.
    fn exports_waits(&self) -> bool {
        cfg!(feature = "metrics") && self.auto_shed.load(std::sync::atomic::Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn request(&self, options: &Options, claim: Claim, now: Tick) -> Request {
        Request {
            claim: claim_with(options, claim),
            priority: options.priority,
            label: options.origin.label_row(),
            due: options.start.due(self.clock(), now),
            max_wait: options.max_wait,
            deadline: self.deadline_of(options),
            key: options.key,
            bytes: options.bytes,
            from_inside: false,
        }
    }

    #[inline]
    pub(super) fn deadline_of(&self, options: &Options) -> Tick {
        options.deadline.map_or(NEVER, |deadline| self.clock().tick_at(deadline))
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        self.read(|state, group| state.phase(group) != Phase::Running)
    }
}

/// What the job's options make of the way in which it was submitted.
#[inline]
fn claim_with(options: &Options, claim: Claim) -> Claim {
    match (claim, options.wait) {
        (Claim::Policy | Claim::Try, _) if options.forced => Claim::Forced,
        (Claim::Policy, Wait::Limited) => Claim::Wait { limited: true },
        (Claim::Policy, Wait::Unlimited) => Claim::Wait { limited: false },
        _ => claim,
    }
}
