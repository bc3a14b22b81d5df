//! Waiting for room on behalf of a caller who has no job yet, and may never come back.
//!
//! Such a caller is only told that there is room (invariant 11), so others can take it first. One
//! who has missed it twice is declared ready anyway, and its job then waits in its place. So nobody
//! starves, and nobody is woken more than twice.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::{Permit, Pool, Reserve};
use crate::model::{Admission, Cause, JoinError, Options};
use crate::sched::Ticket;
use crate::task::JoinHandle;

enum Right {
    Room(Permit),
    /// The job waits for room: in the place of a ticket, or else at the back, if it is let in.
    Line(Option<Ticket>),
}

pub(crate) struct Readiness {
    pool: Arc<Pool>,
    options: Options,
    reserve: Reserve,
    has_missed: bool,
    right: Option<Right>,
}

impl Readiness {
    pub(crate) fn new(pool: &Arc<Pool>, options: Options) -> Self {
        let reserve = Reserve::new(pool, options.clone()).notice_only();
        Self { pool: Arc::clone(pool), options, reserve, has_missed: false, right: None }
    }

    /// Fails only after shutdown. Once ready, it stays so until `submit`.
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<(), JoinError>> {
        if self.right.is_none() {
            self.right = Some(ready!(self.poll_right(waker))?);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_right(&mut self, waker: &Waker) -> Poll<Result<Right, JoinError>> {
        let is_waiting =
            |ticket: &Ticket| self.pool.read(|state, group| state.is_waiting(group, *ticket));
        let told = self.reserve.ticket().filter(|ticket| !is_waiting(ticket));
        let Poll::Ready(permit) = self.reserve.poll_permit(waker) else {
            if told.is_some() && std::mem::replace(&mut self.has_missed, true) {
                self.reserve.leave_line();
                return Poll::Ready(Ok(Right::Line(told)));
            }
            return Poll::Pending;
        };
        Poll::Ready(match permit.refusal() {
            // The job asks again for itself, so that no refusal outlasts its cause.
            Some(cause) if !matches!(cause, Cause::ShutDown) => Ok(Right::Line(None)),
            _ => permit.granted().map(Right::Room),
        })
    }

    /// Unless it is ready, this is an ordinary submit.
    pub(crate) fn submit<T: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let handle = self.pool.package(&self.options, job);
        self.reserve.leave_line();
        self.has_missed = false;
        match self.right.take() {
            Some(Right::Room(permit)) => permit.spend(&handle),
            Some(Right::Line(ticket)) => {
                let options = self.options.clone().admitted_by(Admission::Wait);
                self.pool.submit(&handle, &options);
                let (Pool { shared, group, .. }, job) = (&*self.pool, handle.id().number());
                ticket.inspect(|&ticket| shared.decide(|state| state.move_up(*group, job, ticket)));
            }
            None => self.pool.submit(&handle, &self.options),
        }
        handle
    }
}
