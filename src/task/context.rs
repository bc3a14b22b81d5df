//! The submitter's context, which lasts as long as the job's closure: its span, and users' own.

use std::cell::Cell;
use std::panic::resume_unwind;
use std::sync::Arc;

#[cfg(feature = "tracing")]
use super::trace::{Span, Trace};
use crate::base::contain::{Contained, PanicPayload, catch, drop_contained};

pub(crate) type ContextHook = Contained<Arc<dyn Fn() -> Box<dyn Captured> + Send + Sync>>;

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
    Contained::new(Arc::new(move || match catch(&capture) {
        Ok(value) => Box::new(Value { value, restore: Arc::clone(&restore) }),
        Err(payload) => Box::new(FailedCapture(Cell::new(Some(payload)))),
    }))
}

type UserContext = Contained<Box<dyn Captured>>;

/// Without the `tracing` feature, there is never one.
#[cfg(not(feature = "tracing"))]
enum Trace {}

#[cfg(not(feature = "tracing"))]
type Span = Trace;

#[cfg(not(feature = "tracing"))]
impl Trace {
    fn capture(_with_span: bool) -> Option<Self> {
        None
    }

    fn has_span(&self) -> bool {
        match *self {}
    }

    fn take_global(&mut self) -> Option<Self> {
        match *self {}
    }

    fn as_trace<T>(&mut self, _body: impl FnOnce(&mut Self) -> T) -> T {
        match *self {}
    }

    fn scope(
        _trace: Option<&mut Self>,
        _top_level: bool,
        body: impl FnOnce() -> bool,
    ) -> Result<(), PanicPayload> {
        body();
        Ok(())
    }
}

/// Only a scoped subscriber and context hooks cost an allocation.
enum Carried {
    /// Of the global subscriber.
    Span(Span),
    More(Box<(Option<Trace>, Vec<UserContext>)>),
}

/// Most jobs carry nothing, and pay one comparison for that.
pub(crate) struct SubmitContext(Option<Carried>);

impl SubmitContext {
    #[inline]
    pub(crate) fn capture(hooks: &[ContextHook], with_span: bool) -> Self {
        let trace = Trace::capture(with_span);
        if trace.is_none() && hooks.is_empty() { Self(None) } else { Self::carry(trace, hooks) }
    }

    #[inline(never)]
    fn carry(mut trace: Option<Trace>, hooks: &[ContextHook]) -> Self {
        if let Some(span) = trace.as_mut().filter(|_| hooks.is_empty()).and_then(Trace::take_global)
        {
            return Self(Some(Carried::Span(span)));
        }
        let users = hooks.iter().map(|hook| Contained::new(hook())).collect();
        Self(Some(Carried::More(Box::new((trace, users)))))
    }

    /// Whether a thread that is between jobs has nothing to enter.
    #[inline]
    pub(super) fn is_in_place(&self) -> bool {
        self.0.is_none()
    }

    fn with_parts<T>(&mut self, body: impl FnOnce(Option<&mut Trace>, &[UserContext]) -> T) -> T {
        match &mut self.0 {
            None => body(None, &[]),
            Some(Carried::Span(span)) => span.as_trace(|trace| body(Some(trace), &[])),
            Some(Carried::More(both)) => body(both.0.as_mut(), &both.1),
        }
    }

    /// Calls `body` in the context, and returns any panic from entering or leaving it. `body`
    /// returns whether the context is finished with. `top_level` is as in [`RunContext`](super::RunContext).
    pub(crate) fn scope(
        &mut self,
        top_level: bool,
        body: &mut dyn FnMut() -> bool,
    ) -> Result<(), PanicPayload> {
        let mut restored = Ok(());
        self.with_parts(|trace, users| {
            Trace::scope(trace, top_level, || {
                if users.is_empty() {
                    return body();
                }
                let mut finished = true;
                restored = catch(|| nest(users, &mut || finished = body()));
                finished
            })
        })?;
        restored
    }

    #[inline]
    pub(super) fn finish(self) {
        if let Some(carried) = self.0 {
            drop_contained(carried);
        }
    }

    /// Calls `drop_work` in the span, come what may. Users' contexts are only for jobs that run.
    pub(super) fn finish_unrun(mut self, drop_work: impl FnOnce()) {
        let mut drop_work = Some(drop_work);
        let mut once = || drop_work.take().map(|call| call()).is_some();
        self.with_parts(|trace, _| {
            if let Some(trace) = trace.filter(|trace| trace.has_span()) {
                drop_contained(Trace::scope(Some(trace), false, &mut once));
            }
        });
        once();
        drop_contained(self);
    }
}

fn nest(contexts: &[UserContext], job: &mut dyn FnMut()) {
    match contexts.split_first() {
        Some((outer, inner)) => outer.restore(&mut || nest(inner, job)),
        None => job(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adds_at_most_two_words_to_a_job() {
        assert!(size_of::<SubmitContext>() <= 16, "{} bytes", size_of::<SubmitContext>());
    }
}
