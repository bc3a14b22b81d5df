//! Waiting awake, for what should come sooner than a thread could sleep and wake.

use super::clock::{Clock, Tick};

/// A spinner keeps its CPU for this long, then offers it to other threads between looks.
const WITHOUT_YIELDING: Tick = 3_000;

/// Looks at `is_done` until it is, or until `deadline`, and keeps `now` up to date. Returns the gap
/// between the last two looks, which is long if the thread lost its CPU, or `None` at the deadline.
#[inline]
pub(crate) fn until(
    clock: &Clock,
    now: &mut Tick,
    deadline: Tick,
    is_done: impl Fn() -> bool,
) -> Option<Tick> {
    let began = *now;
    // loom's clock stands still, so a spin there is two looks.
    if cfg!(offlane_loom) {
        return (0..2).any(|_| is_done()).then_some(0);
    }
    loop {
        let done = is_done();
        let last_look = std::mem::replace(now, clock.now());
        if done || *now >= deadline {
            return done.then(|| now.saturating_sub(last_look));
        }
        if now.saturating_sub(began) < WITHOUT_YIELDING {
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
}
