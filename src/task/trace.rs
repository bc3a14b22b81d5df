//! The submitter's `tracing` subscriber and span.

use tracing::{Dispatch, dispatcher, span};

use super::subscriber::{self, Subscriber};
use crate::base::contain::{PanicPayload, catch, contain};

/// A `Span` beside a `Dispatch` would hold the subscriber twice, and add 32 bytes to each job.
pub(super) struct Trace {
    /// `None` stands for the global subscriber.
    scoped: Option<Dispatch>,
    span: Option<span::Id>,
}

/// A [`Trace`] of the global subscriber, in a quarter of the room.
pub(super) struct Span(Option<span::Id>);

impl Span {
    pub(super) fn as_trace<T>(&mut self, body: impl FnOnce(&mut Trace) -> T) -> T {
        let mut trace = Trace { scoped: None, span: self.0.take() };
        let value = body(&mut trace);
        self.0 = trace.span.take();
        value
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        drop(Trace { scoped: None, span: self.0.take() });
    }
}

fn hold_current_span(subscriber: &Dispatch) -> Option<span::Id> {
    contain(|| subscriber.current_span().id().map(|id| subscriber.clone_span(id))).flatten()
}

impl Trace {
    /// `None` if there is neither a span nor a scoped subscriber to carry.
    #[inline]
    pub(super) fn capture(with_span: bool) -> Option<Self> {
        match Subscriber::current() {
            Subscriber::Absent => None,
            Subscriber::Global(_) if !with_span => None,
            Subscriber::Global(global) => {
                Some(Self { span: Some(hold_current_span(global)?), scoped: None })
            }
            Subscriber::Scoped => Some(Self::capture_scoped(with_span)),
        }
    }

    #[cold]
    fn capture_scoped(with_span: bool) -> Self {
        dispatcher::get_default(|scoped| Self {
            span: with_span.then(|| hold_current_span(scoped)).flatten(),
            scoped: Some(scoped.clone()),
        })
    }

    /// Moves its span out, if that is all that it carries.
    pub(super) fn take_global(&mut self) -> Option<Span> {
        self.scoped.is_none().then(|| Span(self.span.take()))
    }

    pub(super) fn has_span(&self) -> bool {
        self.span.is_some()
    }

    fn subscriber(&self) -> &Dispatch {
        self.scoped.as_ref().unwrap_or_else(|| subscriber::global())
    }

    /// Calls `body`, which must not unwind, unless entering the span panics. Closes the span
    /// if `body` returns true.
    pub(super) fn scope(
        trace: Option<&mut Self>,
        top_level: bool,
        body: impl FnOnce() -> bool,
    ) -> Result<(), PanicPayload> {
        let Some(trace) = trace else {
            // A thread that is in the middle of something else may have a subscriber of its own.
            let _default = (!top_level).then(|| subscriber::adopt(None));
            body();
            return Ok(());
        };
        let _default = subscriber::adopt(trace.scoped.as_ref());
        let Some(span) = &trace.span else {
            body();
            return Ok(());
        };
        catch(|| trace.subscriber().enter(span))?;
        let finished = body();
        contain(|| trace.subscriber().exit(span));
        if finished {
            trace.close();
        }
        Ok(())
    }

    /// Its subscriber must be the default: a registry closes a span's parents through that.
    fn close(&mut self) {
        if let Some(span) = self.span.take() {
            contain(|| self.subscriber().try_close(span));
        }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if self.has_span() {
            let _default = subscriber::adopt(self.scoped.as_ref());
            self.close();
        }
    }
}
