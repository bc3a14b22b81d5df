//! Backpressure: waiting for a slot, and the slot as a value.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use super::Pool;
use super::shared::Machine;
use crate::base::clock::NEVER;
use crate::base::contain::drop_contained;
use crate::base::parker::Parker;
use crate::model::{Admission, Cause, JobId, JoinError, Options, Room};
use crate::sched::{Ask, Need, Phase, Reservation, Ticket};
use crate::task::{JoinHandle, discard, with_budget};

/// A user's handle to a pool, which this layer does not know.
type Owner = Arc<dyn Send + Sync>;

enum Grant {
    Slot(Room),
    /// The job bypasses the queue limit, or the slot has been used.
    NoSlot,
    /// Only inside the crate: submitting gives a handle with this error.
    Refused(Cause),
}

/// A slot in a pool, from [`reserve`](crate::ThreadPoolExecutor::reserve). Submitting through it is
/// never refused for lack of room, and the job is neither evicted nor shed. Dropping it passes the
/// slot to the next waiter. Shutdown voids it.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pool = offlane::Builder::cached(1).build()?;
/// let permit = pool.reserve().await?;
/// assert!(pool.try_submit(|| ()).is_err());
/// assert_eq!(permit.submit(|| 42).await?, 42);
/// # Ok(()) }
/// ```
#[must_use = "dropping it gives the slot up"]
pub struct Permit {
    pool: Arc<Pool>,
    options: Options,
    grant: Grant,
    _owner: Option<Owner>,
}

impl Permit {
    /// Submits `job` into the slot, with the options that it was reserved with. The handle can
    /// still give `ShutDown`, `Expired` or `SpawnFailed`.
    ///
    /// ```
    /// let permit = offlane::default_pool().blocking_reserve()?;
    /// assert_eq!(permit.submit(|| 42).blocking_join()?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn submit<F, T>(mut self, job: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.options.origin.location = std::panic::Location::caller();
        let handle = self.pool.package(&self.options, job);
        self.spend(&handle);
        handle
    }

    /// Submits the job of `handle`, which is in no queue.
    pub(crate) fn spend<T>(mut self, handle: &JoinHandle<T>) {
        match mem::replace(&mut self.grant, Grant::NoSlot) {
            Grant::Slot(room) => self.submit_as(handle, Admission::Permit(room)),
            Grant::NoSlot => self.submit_as(handle, Admission::Forced),
            Grant::Refused(cause) => {
                self.report(handle.id(), &cause);
                discard(handle.job(), cause);
            }
        }
    }

    fn submit_as<T>(&mut self, handle: &JoinHandle<T>, admission: Admission) {
        self.options.admission = admission;
        self.pool.submit(handle, &self.options);
    }

    fn report(&self, id: JobId, cause: &Cause) {
        self.pool.report_rejection(id, &self.options.origin, cause.kind(), self.pool.clock().now());
    }

    /// Turns a refusal into its error.
    pub(crate) fn granted(mut self) -> Result<Self, JoinError> {
        match mem::replace(&mut self.grant, Grant::NoSlot) {
            Grant::Refused(cause) => {
                let id = JobId::next();
                self.report(id, &cause);
                Err(JoinError::new(id, &self.pool.common.name, cause))
            }
            grant => {
                self.grant = grant;
                Ok(self)
            }
        }
    }

    #[cfg(feature = "tower")]
    pub(super) fn refusal(&self) -> Option<&Cause> {
        if let Grant::Refused(cause) = &self.grant { Some(cause) } else { None }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Grant::Slot(room) = self.grant {
            let held = Need::of(&self.options, room);
            self.pool.shared.decide(|state| state.release(self.pool.group, held));
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("pool", &self.pool.common.name).finish_non_exhaustive()
    }
}

/// The future of [`reserve`](crate::ThreadPoolExecutor::reserve). It joins the line when first
/// polled. Dropping it leaves the line, and passes on a slot that it had just been given.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// let reserve: offlane::Reserve = offlane::default_pool().reserve();
/// tokio::spawn(reserve).await??.submit(|| ()).await?;
/// # Ok(()) }
/// ```
#[must_use = "futures do nothing unless awaited"]
pub struct Reserve {
    pool: Arc<Pool>,
    options: Options,
    room: Room,
    /// Set while it is in line.
    ticket: Option<Ticket>,
    resolved: bool,
    notice_only: bool,
    owner: Option<Owner>,
}

impl Reserve {
    pub(crate) fn new(pool: &Arc<Pool>, options: Options) -> Self {
        let (pool, room) = (Arc::clone(pool), Room::Any);
        // Shedding may not refuse a job that has been promised its room.
        let options = options.admitted_by(Admission::Wait);
        Self { pool, options, room, ticket: None, resolved: false, notice_only: false, owner: None }
    }

    /// It and its permit keep `owner`, so that a lane that has no other handle stays open.
    pub(crate) fn keeping(mut self, owner: Option<Owner>) -> Self {
        self.owner = owner;
        self
    }

    fn room_needed(&self) -> Room {
        let now = self.pool.clock().now();
        if self.options.start.due(now) > now { Room::Queue } else { Room::Any }
    }

    /// Makes a job for one of its permits.
    pub(crate) fn package<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.pool.package(&self.options, job)
    }

    /// While it waits it is woken when there is room, but is given none (invariant 11). Only a
    /// refusal for shutdown is counted.
    #[cfg(feature = "tower")]
    pub(super) fn notice_only(mut self) -> Self {
        self.notice_only = true;
        self
    }

    #[cfg(feature = "tower")]
    pub(super) fn ticket(&self) -> Option<Ticket> {
        self.ticket
    }

    fn ask_of(&self, state: &Machine) -> Ask {
        Ask {
            need: Need::of(&self.options, self.room),
            deadline: self.options.deadline,
            notice_only: self.notice_only,
            from_inside: self.pool.is_called_from_inside(state),
        }
    }

    /// A permit if there is room now. Finding none is not counted as a refusal.
    pub(crate) fn now_or_never(mut self) -> Option<Permit> {
        self.room = self.room_needed();
        let Pool { shared, group, .. } = &*self.pool;
        match shared.decide(|state| state.reserve(*group, self.ask_of(state), None, &mut None)) {
            Reservation::Granted(room) => Some(self.permit(Grant::Slot(room))),
            _ => None,
        }
    }

    /// The permit may be a refusal. A poll after that asks for another.
    pub(crate) fn poll_permit(&mut self, waker: &Waker) -> Poll<Permit> {
        self.ask(Some(waker.clone()))
    }

    /// Leaves the line, and passes on a slot that it had just been given.
    pub(crate) fn leave_line(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            let (Pool { shared, group, .. }, need) =
                (&*self.pool, Need::of(&self.options, self.room));
            drop_contained(shared.decide(|state| state.leave_line(*group, need, ticket)));
        }
    }

    /// The permit may be a refusal. A pool's own thread does not wait: it may be what holds the slot.
    pub(crate) fn block(mut self) -> Permit {
        if self.pool.needs_this_thread() {
            if let Poll::Ready(permit) = self.ask(None) {
                return permit;
            }
        }
        let pool = Arc::clone(&self.pool);
        Parker::block_on(pool.clock(), NEVER, |waker| self.poll_permit(waker))
            .expect("the wait has no deadline")
    }

    fn ask(&mut self, mut waker: Option<Waker>) -> Poll<Permit> {
        let admits_caller = |state: &Machine, group| {
            state.phase(group) == Phase::Running || self.pool.is_called_from_inside(state)
        };
        if self.options.admission == Admission::Forced && self.pool.read(admits_caller) {
            return Poll::Ready(self.permit(Grant::NoSlot));
        }
        if self.ticket.is_none() {
            self.room = self.room_needed();
        }
        let (may_wait, group) = (waker.is_some(), self.pool.group);
        let answer = self.pool.shared.decide(|state| {
            let answer = state.reserve(group, self.ask_of(state), self.ticket, &mut waker);
            match &answer {
                Reservation::Refused(cause)
                    if !self.notice_only || matches!(cause, Cause::ShutDown) =>
                {
                    state.count_refusal(group, self.options.origin.label_row(), cause);
                }
                _ => {}
            }
            answer
        });
        drop_contained(waker);
        self.ticket = None;
        let grant = match answer {
            Reservation::Waiting(ticket) => {
                self.ticket = Some(ticket);
                return Poll::Pending;
            }
            Reservation::Granted(room) => Grant::Slot(room),
            Reservation::Refused(Cause::Full(_)) if !may_wait => {
                Grant::Refused(Cause::WouldDeadlock)
            }
            Reservation::Refused(cause) => Grant::Refused(cause),
        };
        Poll::Ready(self.permit(grant))
    }

    fn permit(&self, grant: Grant) -> Permit {
        Permit {
            pool: Arc::clone(&self.pool),
            options: self.options.clone(),
            grant,
            _owner: self.owner.clone(),
        }
    }
}

impl Future for Reserve {
    type Output = Result<Permit, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(!self.resolved, "Reserve polled after completion");
        let permit = ready!(with_budget(cx, |cx| self.poll_permit(cx.waker())));
        self.resolved = true;
        Poll::Ready(permit.granted())
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        self.leave_line();
    }
}

impl fmt::Debug for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserve").field("pool", &self.pool.common.name).finish_non_exhaustive()
    }
}
