//! A job's way in, and what becomes of one that is refused.

use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::shared::{Entry, Locked, Queued};
use super::{Pool, RejectionHandler};
use crate::base::clock::Tick;
use crate::base::contain::drop_contained;
use crate::model::{Admission, JobId, Options, Outcome, Start, Stats, TrySubmitError};
use crate::sched::{Admitted, Credits, Record, Refusal, Stage};
use crate::task::{
    Boxed, Cell, Header, Job, JoinHandle, PendingJob, Plain, Scheduler, Work, discard, is_large,
};

/// A job that was counted and reported, and did not get in. Its handle is not yet resolved.
struct Refused {
    refusal: Refusal<Queued>,
    /// With the pool as it was at the refusal.
    handler: Option<Box<(RejectionHandler, Stats)>>,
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
        Cell::new(Arc::clone(self) as _, &self.common, options, work)
    }

    /// Queues the handle's job, or does with it what its admission and the policy say.
    #[inline]
    pub(crate) fn submit<T>(&self, handle: &JoinHandle<T>, options: &Options) {
        if let Err(refused) = self.admit_with(handle.job(), handle.header(), options) {
            self.apply_policy(refused);
        }
    }

    /// `package` and `submit` for a job with no options. One that is `like_tokio` is never refused at
    /// a poll, and whoever aborts it may hold a lock that the closure's destructor takes.
    #[inline]
    #[track_caller]
    pub(crate) fn submit_plain<F, T>(
        self: &Arc<Self>,
        closure: F,
        like_tokio: bool,
    ) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let options = Options {
            drops_elsewhere: like_tokio && mem::needs_drop::<F>(),
            admission: if like_tokio { Admission::Try } else { Admission::Policy },
            ..Options::new()
        };
        let handle = self.package(&options, closure);
        self.submit_plain_job(handle.job(), handle.header());
        handle
    }

    fn submit_plain_job(&self, job: Queued, header: &Header) {
        let now = self.clock().now();
        let entry = Entry { job, record: Record::plain(self.group, Admission::Policy, now) };
        if let Err(refused) = self.admit(entry, header, now) {
            self.apply_policy(refused);
        }
    }

    #[inline]
    pub(crate) fn try_submit<F, W: Work>(
        self: &Arc<Self>,
        work: W,
        options: Options,
        unwrap: fn(W) -> F,
    ) -> Result<JoinHandle<W::Output>, TrySubmitError<F>> {
        let options = options.admitted_by(Admission::Try);
        let cell = self.new_cell(&options, work);
        let Err(refused) = self.admit_with(Arc::clone(&cell) as _, cell.header(), &options) else {
            return Ok(JoinHandle::new(cell));
        };
        let (work, ..) = cell.take_work().expect("a refused job has no handle to abort it");
        Err(TrySubmitError { error: cell.error(refused.refusal.cause), closure: unwrap(work) })
    }

    /// Offers a job that has left another pool, or this one. No policy applies.
    pub(crate) fn adopt(self: &Arc<Self>, pending: PendingJob) -> Result<(), PendingJob> {
        pending.move_to(Arc::clone(self) as Arc<dyn Scheduler>, |job, options| {
            let mut options = options.clone().admitted_by(Admission::Try);
            options.origin.label = options.origin.label().map(|label| self.labels.intern(label));
            self.admit_with(Arc::clone(job), job.header(), &options).is_ok()
        })
    }

    fn admit_with(&self, job: Queued, header: &Header, options: &Options) -> Result<(), Refused> {
        let now = self.clock().now();
        let record = Record::new(self.group, options, now);
        if (!options.is_prompt() || options.admission == Admission::Forced)
            && record.stage() == Stage::Due
        {
            job.set_hold(true);
        }
        self.admit(Entry { job, record }, header, now)
    }

    /// `header` is that of the entry's job, borrowed from a reference that the caller keeps.
    #[inline(always)]
    fn admit(&self, entry: Entry, header: &Header, now: Tick) -> Result<(), Refused> {
        match self.shared.intake.admit(entry) {
            Ok(()) => {
                self.meters.job_took_credit();
                Ok(())
            }
            Err(entry) => self.admit_in_step(entry, header, now),
        }
    }

    #[inline(never)]
    fn admit_in_step(&self, mut entry: Entry, header: &Header, now: Tick) -> Result<(), Refused> {
        let (shared, mut handler) = (&self.shared, None);
        let refusal = loop {
            let admit = |Locked { state, groups, .. }: &mut Locked| {
                let admitted = state.admit(entry, self.is_called_from_inside(state));
                match &admitted {
                    // Before the worker is woken, so that it need not wait for the header's cache line.
                    Admitted::Yes { is_quick: true } => {
                        self.common.join_spin.expect_result(header, now)
                    }
                    Admitted::No(Refusal { outcome: Outcome::Delegated, .. }) => {
                        let call = groups[&self.group].handler.clone();
                        handler = call.map(|call| Box::new((call, state.stats(self.group))));
                    }
                    _ => {}
                }
                admitted
            };
            let (mut admitted, mut effects) =
                shared.run_step(shared.lock(), (now, Credits::Recall(self.group)), admit, || ());
            // The submitter starts the threads for its own job, so that it hears if that fails.
            if let (Admitted::Yes { .. }, Some(effects)) = (&admitted, &mut effects) {
                let trigger = Some((self.group, header.place()));
                if let Err(Some((entry, cause))) =
                    shared.start_workers(mem::take(&mut effects.spawn), trigger)
                {
                    admitted = Admitted::No(Refusal { entry, outcome: cause.outcome(), cause });
                }
            }
            shared.apply(effects);
            match admitted {
                Admitted::Yes { .. } => return Ok(()),
                Admitted::No(refusal) => break refusal,
                Admitted::Again(same) => entry = same,
            }
        };
        // An offer to a spare thread was never a job of the pool's.
        if refusal.entry.record.admission() != Admission::SpareThread {
            let origin = header.origin(refusal.entry.record.options());
            self.report_rejection(header.id, &origin, refusal.cause.kind(), now);
        }
        Err(Refused { refusal, handler })
    }

    fn apply_policy(&self, Refused { refusal, handler }: Refused) {
        let Refusal { entry, outcome, cause } = refusal;
        if !matches!(outcome, Outcome::CallerRan | Outcome::Delegated) {
            return discard(entry.job, cause);
        }
        let reason = cause.kind();
        let pending = PendingJob::new(options_to_resubmit(&entry), entry.job, cause);
        match handler.map(|boxed| *boxed) {
            Some((handler, stats)) => handler.call(reason, &self.name_stats(stats), pending),
            None => pending.run(),
        }
    }

    /// Ready once the job is not in the line: it has room, or has failed.
    pub(crate) fn poll_past_line(&self, job: &Header, waker: &Waker) -> Poll<()> {
        if job.has_left_line() {
            return Poll::Ready(());
        }
        let mut waker = Some(waker.clone());
        let waits =
            self.shared.decide(|state| state.follow(self.group, job.id.number(), &mut waker));
        drop_contained(waker);
        if waits { Poll::Pending } else { Poll::Ready(()) }
    }

    /// A job that is refused for want of the room that job `waiting` is in line for, if it still is.
    pub(crate) fn refuse_behind<T: Send + 'static>(
        self: &Arc<Self>,
        waiting: JobId,
        options: &Options,
    ) -> Option<JoinHandle<Option<T>>> {
        let cause =
            self.shared.decide(|state| state.refuse_behind(self.group, waiting.number()))?;
        let refused = self.package(options, || None);
        self.report_rejection(refused.id(), &options.origin, cause.kind(), self.clock().now());
        discard(refused.job(), cause);
        Some(refused)
    }
}

/// The options of a job that leaves the pool unrun. Its delay goes on counting meanwhile.
pub(super) fn options_to_resubmit(Entry { job, record }: &Entry) -> Options {
    Options {
        origin: job.header().origin(record.options()),
        start: Start::At(record.since()),
        admission: record.admission(),
        ..record.options().clone()
    }
}
