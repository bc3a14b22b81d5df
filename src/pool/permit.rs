//! Backpressure: waiting for a slot, and the slot as a value.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use super::state::{Claim, Reservation, Room, Ticket};
use super::{Parker, Shared, current};
use crate::clock::NEVER;
use crate::contain::drop_contained;
use crate::job::{Cause, Options, Queued, with_budget};
use crate::observe::Fate;
use crate::{JobId, JoinError, JoinHandle};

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
    pool: Arc<Shared>,
    options: Options,
    grant: Grant,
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
        let handle = self.pool.package(job);
        self.spend(&handle);
        handle
    }

    /// Submits the job of `handle`, which is in no queue.
    pub(crate) fn spend<T>(mut self, handle: &JoinHandle<T>) {
        match mem::replace(&mut self.grant, Grant::NoSlot) {
            Grant::Slot(room) => self.pool.submit(handle, &self.options, Claim::Permit(room)),
            Grant::NoSlot => self.pool.submit(handle, &self.options, Claim::Forced),
            Grant::Refused(cause) => {
                let job = Queued { job: handle.job(), origin: self.options.origin.clone() };
                self.pool.reject(job, cause, self.pool.clock.now());
            }
        }
    }

    /// Turns a refusal into its error.
    pub(crate) fn granted(mut self) -> Result<Self, JoinError> {
        match mem::replace(&mut self.grant, Grant::NoSlot) {
            Grant::Refused(cause) => {
                let id = JobId::next();
                self.pool.report_rejection(
                    id,
                    &self.options.origin,
                    cause.kind(),
                    self.pool.clock.now(),
                );
                Err(JoinError::new(id, &self.pool.name, cause))
            }
            grant => {
                self.grant = grant;
                Ok(self)
            }
        }
    }

    #[cfg(feature = "tower")]
    pub(crate) fn is_shut_down(&self) -> bool {
        matches!(self.grant, Grant::Refused(Cause::ShutDown))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Grant::Slot(room) = self.grant {
            self.pool.decide(|state, effects| state.release(room, None, effects));
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("pool", &self.pool.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
enum Place {
    NotAsked,
    InLine(Ticket),
    Served,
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
    pool: Arc<Shared>,
    options: Options,
    room: Room,
    place: Place,
    limited: bool,
}

impl Reserve {
    pub(crate) fn new(pool: &Arc<Shared>, options: Options) -> Self {
        let delayed = !matches!(options.start, crate::job::Start::Now) && {
            let now = pool.clock.now();
            options.start.due(&pool.clock, now) > now
        };
        Self {
            pool: Arc::clone(pool),
            options,
            room: if delayed { Room::Queue } else { Room::Any },
            place: Place::NotAsked,
            limited: true,
        }
    }

    /// For a stream, which is one waiter however many items it has, and promises no refusals.
    pub(crate) fn past_waiter_limit(mut self) -> Self {
        self.limited = false;
        self
    }

    /// A permit if there is room now. Finding none is not counted as a refusal.
    pub(crate) fn now_or_never(self) -> Option<Permit> {
        let granted =
            self.pool.decide(|state, _| state.reserve(self.room, self.limited, &mut None))
                == Reservation::Granted;
        granted.then(|| self.permit(Grant::Slot(self.room)))
    }

    /// The permit may be a refusal.
    pub(crate) fn poll_permit(&mut self, waker: &Waker) -> Poll<Permit> {
        self.ask(Some(waker.clone()))
    }

    /// The permit may be a refusal. A pool's own thread does not wait: it may be what holds the slot.
    pub(crate) fn block(mut self) -> Permit {
        if current::serves(&self.pool) {
            if let Poll::Ready(permit) = self.ask(None) {
                return permit;
            }
        }
        let pool = Arc::clone(&self.pool);
        Parker::block_on(&pool.clock, NEVER, |waker| self.poll_permit(waker))
            .expect("the wait has no deadline")
    }

    fn ask(&mut self, mut waker: Option<Waker>) -> Poll<Permit> {
        assert!(!matches!(self.place, Place::Served), "Reserve polled after completion");
        if self.options.forced && !self.pool.is_shut_down() {
            self.place = Place::Served;
            return Poll::Ready(self.permit(Grant::NoSlot));
        }
        let may_wait = waker.is_some();
        let answer = self.pool.decide(|state, _| {
            let answer = match self.place {
                Place::InLine(ticket) => state.poll_reservation(self.room, ticket, &mut waker),
                _ => state.reserve(self.room, self.limited, &mut waker),
            };
            let label = self.options.origin.label_row();
            match answer {
                Reservation::Granted | Reservation::Waiting(_) => {}
                Reservation::ShutDown => state.count_refused_reservation(label, Fate::ShutDown),
                Reservation::Full(_) | Reservation::TooManyWaiters(_) => {
                    state.count_refused_reservation(label, Fate::Rejected)
                }
            }
            answer
        });
        drop_contained(waker);
        let grant = match answer {
            Reservation::Waiting(ticket) => {
                self.place = Place::InLine(ticket);
                return Poll::Pending;
            }
            Reservation::Granted => Grant::Slot(self.room),
            Reservation::ShutDown => Grant::Refused(Cause::ShutDown),
            Reservation::Full(load) if may_wait => Grant::Refused(Cause::Full(load)),
            Reservation::Full(_) => Grant::Refused(Cause::WouldDeadlock),
            Reservation::TooManyWaiters(limit) => Grant::Refused(Cause::TooManyWaiters(limit)),
        };
        self.place = Place::Served;
        Poll::Ready(self.permit(grant))
    }

    fn permit(&self, grant: Grant) -> Permit {
        Permit { pool: Arc::clone(&self.pool), options: self.options.clone(), grant }
    }
}

impl Future for Reserve {
    type Output = Result<Permit, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut permit = None;
        ready!(with_budget(cx, |cx| self
            .poll_permit(cx.waker())
            .map(|ready| permit = Some(ready))));
        permit.map_or(Poll::Pending, |permit| Poll::Ready(permit.granted()))
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        if let Place::InLine(ticket) = self.place {
            drop_contained(
                self.pool.decide(|state, effects| state.release(self.room, Some(ticket), effects)),
            );
        }
    }
}

impl fmt::Debug for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reserve").field("pool", &self.pool.name).finish_non_exhaustive()
    }
}
