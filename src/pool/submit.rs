//! A job's way in.

use std::mem;
use std::sync::Arc;

use super::state::{Claim, Load, Phase, Refusal};
use super::{Effects, Locked, Shared};
use crate::clock::Tick;
use crate::config::RejectionHandler;
use crate::job::{
    Boxed, Cause, Cell, Closure, Header, Job, Options, Plain, Queued, Work, expect_result, is_large,
};
use crate::observe::Fate;
use crate::{JoinHandle, Stats, TrySubmitError};

/// A job that was counted and did not get in. Its handle is not yet resolved.
pub(crate) struct Refused {
    pub(super) job: Queued,
    pub(super) fate: Fate,
    pub(super) load: Option<Load>,
    pub(crate) cause: Cause,
    pub(crate) at: Tick,
    /// With the pool as it was at the refusal.
    pub(super) handler: Option<Box<(RejectionHandler, Stats)>>,
}

impl Refused {
    fn new(job: Queued, Refusal { fate, load }: Refusal, locked: &Locked, now: Tick) -> Self {
        let handler = locked.handler.as_ref().filter(|_| fate == Fate::Delegated);
        let handler = handler.map(|handler| Box::new((handler.clone(), locked.state.stats(now))));
        let cause = match (load, fate) {
            (None, _) => Cause::ShutDown,
            (Some(load), Fate::Discarded) => Cause::Discarded(load),
            (Some(load), _) => Cause::Full(load),
        };
        Self { job, fate, load, cause, at: now, handler }
    }
}

impl Shared {
    /// Makes a job that is in no queue yet.
    #[inline]
    pub(crate) fn package<F, T>(self: &Arc<Self>, closure: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if const { is_large::<F, T>() } {
            self.package_work(Boxed(Box::new(closure)))
        } else {
            self.package_work(Plain(closure))
        }
    }

    #[inline]
    pub(crate) fn package_work<W: Work>(self: &Arc<Self>, work: W) -> JoinHandle<W::Output> {
        JoinHandle::new(Cell::new(self, work))
    }

    /// Queues the handle's job, or does with it what the policy says.
    #[inline]
    pub(crate) fn submit<T>(
        self: &Arc<Self>,
        handle: &JoinHandle<T>,
        options: &Options,
        claim: Claim,
    ) {
        if let Err(refused) = self.admit(handle.job(), handle.header(), options, claim) {
            self.apply_policy(refused, options);
        }
    }

    #[inline]
    pub(crate) fn try_submit<F, W: Closure<F>>(
        self: &Arc<Self>,
        work: W,
        options: &Options,
    ) -> Result<JoinHandle<W::Output>, TrySubmitError<F>> {
        let cell = Cell::new(self, work);
        let Err(refused) =
            self.admit(Arc::clone(&cell) as Arc<dyn Job>, cell.header(), options, Claim::Try)
        else {
            return Ok(JoinHandle::new(cell));
        };
        self.report_rejection(cell.header().id, &options.origin, refused.cause.kind(), refused.at);
        let (work, _) =
            cell.take_work().expect("a refused job has no handle that could have taken its work");
        Err(TrySubmitError {
            error: cell.header().error(refused.cause),
            closure: work.into_closure(),
        })
    }

    /// `header` is that of `job`, borrowed from a reference that the caller keeps.
    pub(crate) fn admit(
        self: &Arc<Self>,
        job: Arc<dyn Job>,
        header: &Header,
        options: &Options,
        claim: Claim,
    ) -> Result<(), Refused> {
        let now = self.clock.now();
        let request = options.request(claim, &self.clock, now);
        #[cfg(feature = "test-util")]
        if request.due <= now {
            crate::job::hold_paused_clock(&*job);
        }
        let job = Queued { job, origin: options.origin.clone() };
        let mut effects = Effects::new();
        let mut refused = None;
        let slot = self.step(&mut effects, |locked, effects| {
            match locked.state.admit(job, request, now, effects) {
                Ok(admitted) => {
                    // The handle of a job that was moved here looks at its first pool's clock.
                    if Arc::ptr_eq(self, &header.pool) {
                        expect_result(header, admitted.outlook, now);
                    }
                    Some(admitted.slot)
                }
                Err((job, refusal)) => {
                    refused = Some(Refused::new(job, refusal, locked, now));
                    None
                }
            }
        });
        if let Some(slot) = slot.filter(|_| effects.spawn > 0) {
            let sponsor = Some((slot, header.id.number()));
            if let Err(Some((job, cause))) =
                self.start_workers_for(mem::take(&mut effects.spawn), sponsor)
            {
                refused = Some(Refused {
                    job,
                    fate: Fate::SpawnFailed,
                    load: None,
                    cause,
                    at: now,
                    handler: None,
                });
            }
        }
        self.apply(effects);
        refused.map_or(Ok(()), Err)
    }

    /// Takes the job out of the queue and resolves it as aborted, if it is there.
    pub(crate) fn cancel_queued(self: &Arc<Self>, header: &Header, fate: Fate) -> bool {
        let mut effects = Effects::new();
        let removed = self.step(&mut effects, |locked, effects| {
            locked.state.cancel(header.slot(), header.id.number(), fate, effects)
        });
        // Termination comes after the handle has resolved, and waiters before its destructor.
        let terminate = mem::take(&mut effects.terminate);
        self.apply(effects);
        let found = removed.map(|removed| removed.job.discard(Cause::Aborted)).is_some();
        if terminate {
            self.terminate();
        }
        found
    }

    pub(crate) fn is_shut_down(&self) -> bool {
        self.read(|state| state.phase() != Phase::Running)
    }
}
