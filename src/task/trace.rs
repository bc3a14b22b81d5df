//! The submitter's `tracing` subscriber and span.

use tracing::{Dispatch, dispatcher, span};

use crate::base::contain::{PanicPayload, catch, contain};

/// A `Span` beside a `Dispatch` would hold the subscriber twice, and add 32 bytes to each job.
pub(super) struct Trace {
    subscriber: Dispatch,
    /// Where the submitter's default subscriber is stored. Two threads see the same address
    /// only if both use the global one.
    address: usize,
    span: Option<span::Id>,
}

fn address_of(subscriber: &Dispatch) -> usize {
    std::ptr::from_ref(subscriber).addr()
}

impl Trace {
    #[inline]
    pub(super) fn capture() -> Self {
        dispatcher::get_default(|subscriber| Self {
            span: contain(|| subscriber.current_span().id().map(|id| subscriber.clone_span(id)))
                .flatten(),
            address: address_of(subscriber),
            subscriber: subscriber.clone(),
        })
    }

    pub(super) fn has_span(&self) -> bool {
        self.span.is_some()
    }

    #[inline]
    pub(super) fn is_default(&self) -> bool {
        dispatcher::get_default(address_of) == self.address
    }

    /// Calls `body`, which must not unwind, unless entering the span panics. Closes the span
    /// if `body` returns true.
    #[inline]
    pub(super) fn scope(
        &mut self,
        top_level: bool,
        body: impl FnOnce() -> bool,
    ) -> Result<(), PanicPayload> {
        // Setting a default writes a counter that every `tracing` call in the process reads.
        let in_place = top_level && self.is_default();
        let _default = (!in_place).then(|| self.make_default());
        let Some(span) = &self.span else {
            body();
            return Ok(());
        };
        catch(|| self.subscriber.enter(span))?;
        let finished = body();
        contain(|| self.subscriber.exit(span));
        if finished {
            self.close();
        }
        Ok(())
    }

    /// tracing panics if this is tried from inside a subscriber's callback.
    fn make_default(&self) -> Option<dispatcher::DefaultGuard> {
        contain(|| dispatcher::set_default(&self.subscriber))
    }

    /// Its subscriber must be the default: a registry closes a span's parents through that.
    fn close(&mut self) {
        if let Some(span) = self.span.take() {
            contain(|| self.subscriber.try_close(span));
        }
    }
}

impl Drop for Trace {
    #[inline]
    fn drop(&mut self) {
        if self.has_span() {
            let _default = self.make_default();
            self.close();
        }
    }
}
