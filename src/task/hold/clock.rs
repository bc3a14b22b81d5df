//! tokio's clock, which tests may pause and move.

use std::any::{type_name, type_name_of_val};
use std::time::Instant;

use tokio::runtime::Handle;

/// The current runtime's time and the real time, if they differ.
pub(super) fn apart() -> Option<(Instant, Instant)> {
    // Reading a clock that has been paused panics once the thread's tokio context is destroyed.
    Handle::try_current().ok()?;
    let before = Instant::now();
    let tokios = tokio::time::Instant::now().into_std();
    let real = Instant::now();
    (!(before..=real).contains(&tokios)).then_some((tokios, real))
}

/// The real moment that is as far off as `moment` is on the clock that it came from.
pub(super) fn real_moment(moment: impl Into<Instant>) -> Instant {
    // `TypeId` would need the caller's type to be `'static`.
    let is_tokios = type_name_of_val(&moment) == type_name::<tokio::time::Instant>();
    let moment = moment.into();
    let Some((tokios, real)) = is_tokios.then(apart).flatten() else { return moment };
    real.checked_add(moment.saturating_duration_since(tokios)).unwrap_or(moment)
}
