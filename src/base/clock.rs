//! Time as plain numbers, so that the state machine never reads a clock.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Nanoseconds: a span, or a moment counted from the first use of a clock. Sums saturate at [`NEVER`].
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

/// All clocks count from here, so a job keeps its times when it moves to another pool.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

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
            start: *START,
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
}
