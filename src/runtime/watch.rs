//! Waiting for a pool to fall idle or terminate, with a time limit and without a runtime's timer.

use std::sync::Arc;
use std::task::{Poll, Waker};

use super::Pool;
use crate::base::clock::{NEVER, Tick};
use crate::base::contain::drop_contained;
use crate::base::parker::Parker;
use crate::sched::{Ticket, Until};

/// Ready at `until` or at `deadline`, whichever is first.
pub(crate) struct Watch {
    pool: Arc<Pool>,
    until: Until,
    deadline: Tick,
    ticket: Option<Ticket>,
}

impl Watch {
    pub(crate) fn new(pool: &Arc<Pool>, until: Until, deadline: Tick) -> Self {
        Self { pool: Arc::clone(pool), until, deadline, ticket: None }
    }

    /// Blocks, timing itself, and says whether `until` came before `deadline`.
    pub(crate) fn block(pool: &Arc<Pool>, until: Until, deadline: Tick) -> bool {
        let mut watch = Self::new(pool, until, NEVER);
        Parker::block_on(pool.clock(), deadline, |waker| watch.poll(waker)).is_some()
    }

    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<()> {
        if self.pool.clock().now() >= self.deadline {
            return Poll::Ready(());
        }
        let mut waker = Some(waker.clone());
        let ticket = self.pool.shared.decide(|state| {
            state.watch(self.pool.group, self.ticket, (self.until, self.deadline), &mut waker)
        });
        drop_contained(waker);
        self.ticket = ticket.or(self.ticket);
        if ticket.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            drop_contained(
                self.pool.shared.decide(|state| state.unwatch(self.pool.group, self.until, ticket)),
            );
        }
    }
}
