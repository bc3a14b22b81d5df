//! The submitter's context, which lasts as long as the job's closure: its span, and users' own.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;

#[cfg(feature = "tracing")]
use super::trace::Trace;
use crate::base::contain::{Contained, PanicPayload, catch, drop_contained};

pub(crate) type ContextHook = Contained<Box<dyn Fn() -> Box<dyn Captured> + Send + Sync>>;

pub(crate) trait Captured: Send {
    fn restore(&self, job: &mut dyn FnMut());
}

struct Value<C, R> {
    value: C,
    restore: Arc<Contained<R>>,
}

impl<C: Send, R: Fn(&C, &mut dyn FnMut()) + Send + Sync> Captured for Value<C, R> {
    fn restore(&self, job: &mut dyn FnMut()) {
        (self.restore)(&self.value, job);
    }
}

/// `submit` never panics (invariant 9), so a capture's panic travels with the job and fails it.
struct FailedCapture(Cell<Option<PanicPayload>>);

impl Captured for FailedCapture {
    fn restore(&self, _job: &mut dyn FnMut()) {
        if let Some(payload) = self.0.take() {
            resume_unwind(payload);
        }
    }
}

pub(crate) fn context_hook<C: Send + 'static>(
    capture: impl Fn() -> C + Send + Sync + 'static,
    restore: impl Fn(&C, &mut dyn FnMut()) + Send + Sync + 'static,
) -> ContextHook {
    let restore = Arc::new(Contained::new(restore));
    Contained::new(Box::new(move || match catch(&capture) {
        Ok(value) => Box::new(Value { value, restore: Arc::clone(&restore) }),
        Err(payload) => Box::new(FailedCapture(Cell::new(Some(payload)))),
    }))
}

/// Boxed as a whole, so that a pool without context hooks pays one word a job.
struct UserContexts(Vec<Contained<Box<dyn Captured>>>);

pub(crate) struct SubmitContext {
    #[cfg(feature = "tracing")]
    trace: Trace,
    user: Option<Box<UserContexts>>,
}

#[cfg_attr(not(feature = "tracing"), expect(unused_variables, unused_mut))]
impl SubmitContext {
    #[inline]
    pub(crate) fn capture(hooks: &[ContextHook]) -> Self {
        let capture_all =
            || Box::new(UserContexts(hooks.iter().map(|hook| Contained::new(hook())).collect()));
        Self {
            #[cfg(feature = "tracing")]
            trace: Trace::capture(),
            user: (!hooks.is_empty()).then(capture_all),
        }
    }

    /// Whether a thread that is between jobs has nothing to enter.
    #[inline]
    pub(super) fn is_in_place(&self) -> bool {
        #[cfg(feature = "tracing")]
        if self.trace.has_span() || !self.trace.is_default() {
            return false;
        }
        self.user.is_none()
    }

    /// Calls `body` in the context, and returns any panic from entering or leaving it. `body`
    /// returns whether the context is finished with. `top_level` is as in [`RunContext`](super::RunContext).
    #[inline]
    pub(crate) fn scope(
        &mut self,
        top_level: bool,
        body: &mut dyn FnMut() -> bool,
    ) -> Result<(), PanicPayload> {
        let mut restored = Ok(());
        let mut in_user_contexts = || match &self.user {
            None => body(),
            Some(user) => {
                let mut finished = true;
                restored = catch(|| nest(&user.0, &mut || finished = body()));
                finished
            }
        };
        #[cfg(feature = "tracing")]
        self.trace.scope(top_level, &mut in_user_contexts)?;
        #[cfg(not(feature = "tracing"))]
        in_user_contexts();
        restored
    }

    /// Calls `drop_work` in the span, come what may. Users' contexts are only for jobs that run.
    pub(super) fn finish_unrun(mut self, drop_work: impl FnOnce()) {
        let mut drop_work = Some(drop_work);
        let mut once = || drop_work.take().map(|call| call()).is_some();
        #[cfg(feature = "tracing")]
        if self.trace.has_span() {
            drop_contained(self.trace.scope(false, &mut once));
        }
        once();
        drop_contained(self);
    }
}

fn nest(contexts: &[Contained<Box<dyn Captured>>], job: &mut dyn FnMut()) {
    match contexts.split_first() {
        Some((outer, inner)) => outer.restore(&mut || nest(inner, job)),
        None => job(),
    }
}
