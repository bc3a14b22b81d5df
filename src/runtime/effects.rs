//! Carrying out what a step has decided, after unlocking. User code runs from here.

use std::sync::Arc;

use super::shared::{Effects, Entry, Machine};
use super::{Pool, Shared};
use crate::base::contain::contain;
use crate::model::{Cause, ErrorKind};
use crate::sched::TimerOrder;
use crate::task::{current_pool, discard};

impl Shared {
    /// A [`step`](Self::step), and all that follows from it.
    pub(super) fn decide<T>(self: &Arc<Self>, events: impl FnOnce(&mut Machine) -> T) -> T {
        let (value, effects) = self.step(|locked| events(&mut locked.state));
        self.apply(effects);
        value
    }

    #[inline]
    pub(super) fn apply(self: &Arc<Self>, effects: Effects) {
        if effects.is_some() {
            self.carry_out(effects);
        }
    }

    #[inline(never)]
    fn carry_out(self: &Arc<Self>, mut next: Effects) {
        while let Some(effects) = next.take() {
            // Threads come first, since the user code below may wait for what they are to do.
            match effects.timer {
                Some(TimerOrder::Start) => self.start_timer(),
                Some(TimerOrder::Wake) => self.timer_parker.unpark(),
                None => {}
            }
            if effects.spawn > 0 {
                let _ = self.start_workers(effects.spawn, None);
            }
            for waker in effects.wake {
                contain(|| waker.wake());
            }
            for (entry, cause) in effects.removed {
                resolve(entry, cause);
            }
            // Last, so that a group's handles have resolved by the time that it reads as terminated.
            for id in effects.terminate {
                let pool = self.lock().groups.get_mut(&id).and_then(|parts| parts.pool.take());
                Pool::of(&*pool.expect("a group terminates once")).terminate();
            }
            if effects.is_behind {
                next = self.step(|locked| locked.state.catch_up()).1;
            }
        }
    }

    pub(super) fn release_termination_holds(self: &Arc<Self>, count: usize) {
        self.decide(|state| state.release_termination_holds(count));
    }
}

/// Resolves a job that a step took out of the queue or the line.
fn resolve(entry: Entry, cause: Cause) {
    if cause.kind() != ErrorKind::Aborted {
        Pool::of(&**current_pool(&*entry.job)).report_dropped(&entry, cause.kind());
    }
    discard(entry.job, cause);
}
