//! Time as plain numbers, so that the state machine never reads a clock.

use std::time::{Duration, Instant};

/// Nanoseconds: a span, or a moment counted from a [`Clock`]'s start. Sums saturate at [`NEVER`].
pub(crate) type Tick = u64;

/// No limit, or a moment that does not come.
pub(crate) const NEVER: Tick = Tick::MAX;

#[inline]
pub(crate) fn ticks(span: Duration) -> Tick {
    span.as_secs().saturating_mul(1_000_000_000).saturating_add(span.subsec_nanos().into())
}

pub(crate) fn duration(span: Tick) -> Duration {
    Duration::from_nanos(span)
}

/// Shared by all clocks, or a job that moves between pools would see real time pass.
#[cfg(offlane_loom)]
static LOOM_START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);

#[derive(Clone, Debug)]
pub(crate) struct Clock {
    start: Instant,
    /// Under loom, time moves only when a test moves it.
    #[cfg(offlane_loom)]
    pub(crate) injected: std::sync::Arc<std::sync::atomic::AtomicU64>,
}

impl Default for Clock {
    fn default() -> Self {
        Self {
            #[cfg(not(offlane_loom))]
            start: Instant::now(),
            #[cfg(offlane_loom)]
            start: *LOOM_START,
            #[cfg(offlane_loom)]
            injected: Default::default(),
        }
    }
}

impl Clock {
    #[inline]
    pub(crate) fn now(&self) -> Tick {
        #[cfg(offlane_loom)]
        return self.injected.load(std::sync::atomic::Ordering::SeqCst);
        #[cfg(not(offlane_loom))]
        self.tick_at(Instant::now())
    }

    pub(crate) fn after(&self, span: Duration) -> Tick {
        self.now().saturating_add(ticks(span))
    }

    #[inline]
    pub(crate) fn tick_at(&self, moment: Instant) -> Tick {
        moment.checked_duration_since(self.start).map_or(0, ticks)
    }

    /// `None` for a moment that `Instant` cannot hold.
    pub(crate) fn instant_at(&self, tick: Tick) -> Option<Instant> {
        self.start.checked_add(duration(tick))
    }
}
