//! A `tracing` subscriber whose callbacks are sites.

use std::sync::{Arc, LazyLock};

use tracing::span::Id;
use tracing::{Dispatch, Event};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use super::plan::Site;
use super::probe::{Probe, muted};

struct ProbedLayer(Arc<Probe>);

impl ProbedLayer {
    fn visit_for_subject(&self, site: Site, span: &Id, context: &Context<'_, Registry>) {
        if context.metadata(span).is_some_and(|span| span.name() == "subject") {
            self.0.visit(site);
        }
    }
}

impl Layer<Registry> for ProbedLayer {
    fn on_enter(&self, span: &Id, context: Context<'_, Registry>) {
        self.visit_for_subject(Site::SpanEnter, span, &context);
    }

    fn on_exit(&self, span: &Id, context: Context<'_, Registry>) {
        self.visit_for_subject(Site::SpanExit, span, &context);
    }

    fn on_close(&self, span: Id, context: Context<'_, Registry>) {
        self.visit_for_subject(Site::SpanClose, &span, &context);
    }

    fn on_event(&self, _: &Event<'_>, _: Context<'_, Registry>) {
        self.0.visit(Site::Event);
    }
}

/// `None` unless the cell's site is in the subscriber: making one is slow.
pub fn subscriber(probe: &Arc<Probe>) -> Option<Dispatch> {
    // While there is only one subscriber, `tracing` lets whichever thread first reaches an event
    // decide for all threads whether it is enabled.
    static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(Registry::default()));

    let sites = [Site::SpanEnter, Site::SpanExit, Site::SpanClose, Site::Event];
    sites.contains(&probe.cell.site).then(|| {
        LazyLock::force(&SECOND);
        Dispatch::new(Registry::default().with(ProbedLayer(Arc::clone(probe))))
    })
}

/// Afterwards only the job that `submit` made keeps the span open.
pub fn in_subject_span<T>(submit: impl FnOnce() -> T) -> T {
    let span = muted(|| tracing::info_span!("subject").entered());
    let value = submit();
    muted(|| drop(span));
    value
}
