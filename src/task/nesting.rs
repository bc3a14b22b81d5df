//! Keeps drops that cause other drops from overflowing the stack (invariant 13).
//!
//! A closure or a result may own the handle of another job, and so on down a chain whose length
//! the user sets. Past a small depth, such drops wait for the outer ones to return.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use super::Job;
use super::header::DROPS_ELSEWHERE;
use crate::base::spare;
use crate::base::sync::per_thread;
use crate::model::Cause;

const MAX_DEPTH: usize = 8;

per_thread! {
    static DEPTH: Cell<usize> = Cell::new(0);
}
per_thread! {
    static DEFERRED: RefCell<VecDeque<Box<dyn FnOnce()>>> = RefCell::new(VecDeque::new());
}

/// Calls `action`, which must not unwind: now, or before the call that this one is inside returns.
pub(crate) fn shallow(action: impl FnOnce() + 'static) {
    let depth = DEPTH.try_with(Cell::get).unwrap_or(0);
    let mut action = Some(action);
    if depth >= MAX_DEPTH {
        // Fails only while the thread is ending. The action then runs here after all.
        let defer = |action| Box::new(action) as Box<dyn FnOnce()>;
        let _ = DEFERRED.try_with(|later| later.borrow_mut().extend(action.take().map(defer)));
    }
    let Some(action) = action else { return };
    let _ = DEPTH.try_with(|current| current.set(depth + 1));
    action();
    while let Ok(Some(next)) = DEFERRED.try_with(|later| later.borrow_mut().pop_front()) {
        next();
    }
    let _ = DEPTH.try_with(|current| current.set(depth));
}

/// Drops the job's closure and resolves its handle, unless someone else has taken the closure.
pub(crate) fn discard(job: Arc<dyn Job>, cause: Cause) {
    if matches!(cause, Cause::Aborted) && job.header().has(DROPS_ELSEWHERE) {
        spare::run(move || job.discard(cause));
    } else if DEPTH.try_with(Cell::get).unwrap_or(0) < MAX_DEPTH {
        shallow(move || job.discard(cause));
    } else if let Some(rest) = job.resolve_first(cause) {
        // Only the drop waits: the caller may be about to read the refusal, or to join the job.
        shallow(rest);
    }
}
