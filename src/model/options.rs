//! What travels with a job besides its closure.

use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Label, LabelRow};
use crate::base::clock::{Clock, NEVER, Tick, ticks};

/// What tells people which job this is.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) location: &'static Location<'static>,
    pub(crate) label: Option<Arc<Label>>,
}

impl Origin {
    #[inline]
    #[track_caller]
    pub(crate) const fn here() -> Self {
        Self { location: Location::caller(), label: None }
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.label.as_ref().map(|label| &*label.text)
    }

    #[inline]
    pub(crate) fn label_row(&self) -> LabelRow {
        self.label.as_ref().map(|label| label.row)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Now,
    After(Duration),
    At(Instant),
}

impl Start {
    /// The moment on `clock`. One that `Instant` cannot hold never comes.
    pub(crate) fn at_tick(tick: Tick, clock: &Clock) -> Self {
        let moment = clock.instant_at(tick).filter(|_| tick != NEVER);
        moment.map_or(Self::After(Duration::MAX), Self::At)
    }

    #[inline]
    pub(crate) fn due(self, clock: &Clock, now: Tick) -> Tick {
        match self {
            Self::Now => now,
            Self::After(delay) => now.saturating_add(ticks(delay)),
            Self::At(moment) => clock.tick_at(moment),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) origin: Origin,
    pub(crate) priority: i32,
    pub(crate) start: Start,
    pub(crate) max_wait: Option<Tick>,
    pub(crate) forced: bool,
}

impl Options {
    #[inline]
    #[track_caller]
    pub(crate) const fn new() -> Self {
        let origin = Origin::here();
        Self { origin, priority: 0, start: Start::Now, max_wait: None, forced: false }
    }

    /// Records the user's call as the job's call site.
    #[inline]
    #[track_caller]
    pub(crate) fn located(mut self) -> Self {
        self.origin.location = Location::caller();
        self
    }
}
