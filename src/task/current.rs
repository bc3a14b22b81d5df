//! The jobs that this thread is running.
//!
//! Any of this may be asked while the thread's locals are being destroyed, so no access panics.

use std::cell::RefCell;
use std::sync::Arc;

use super::{Job, Scheduler, current_pool};
use crate::base::sync::per_thread;

/// A job, with the pool whose `shutdown_now` sets its token.
type Frame = (Arc<dyn Job>, Option<Arc<dyn Scheduler>>);

per_thread! {
    /// A worker's own job. It is borrowed while it runs, which saves counting a reference.
    static OWN: RefCell<Option<Arc<dyn Job>>> = RefCell::new(None);
}
per_thread! {
    /// Jobs that run inside a join or a submit; the innermost is last.
    static NESTED: RefCell<Vec<Frame>> = RefCell::new(Vec::new());
}

/// Makes `job` this worker's own during `body`, which must not unwind.
#[inline]
pub(crate) fn as_own<T>(job: Arc<dyn Job>, body: impl FnOnce(&dyn Job) -> T) -> (Arc<dyn Job>, T) {
    OWN.with(|own| {
        own.replace(Some(job));
        let value = own.borrow().as_deref().map(body);
        own.take().zip(value).expect("only this takes the job out")
    })
}

/// Makes `frame` the innermost during `body`, which must not unwind.
pub(crate) fn as_nested<T>(frame: Frame, body: impl FnOnce() -> T) -> T {
    let _ = NESTED.try_with(|nested| nested.borrow_mut().push(frame));
    let value = body();
    drop(NESTED.try_with(|nested| nested.borrow_mut().pop()));
    value
}

fn own() -> Option<Arc<dyn Job>> {
    OWN.try_with(|own| own.borrow().clone()).ok().flatten()
}

#[cfg(feature = "tokio")]
pub(super) fn is_in_a_job() -> bool {
    own().is_some()
}

pub(crate) fn innermost() -> Option<Frame> {
    let nested = NESTED.try_with(|nested| nested.borrow().last().cloned()).ok().flatten();
    nested.or_else(|| own().map(|job| (Arc::clone(&job), Some(current_pool(&*job).into_owned()))))
}

/// The pool whose thread the innermost job holds.
pub(crate) fn host() -> Option<Arc<dyn Scheduler>> {
    innermost()?.1
}
