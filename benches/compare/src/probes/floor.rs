//! The least that a hand-off to another core and back can cost on this machine.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{hint, thread};

const WARM_UP: u64 = 20_000;
const TRIPS: u64 = 200_000;

#[repr(align(128))]
struct Line(AtomicU64);

impl Line {
    fn reply_to(&self, turn: u64) {
        while self.0.load(Ordering::Acquire) != turn {
            hint::spin_loop();
        }
        self.0.store(turn + 1, Ordering::Release);
    }
}

pub fn round_trip_ns() -> f64 {
    let line = Line(AtomicU64::new(0));
    thread::scope(|scope| {
        scope.spawn(|| (0..WARM_UP + TRIPS).for_each(|trip| line.reply_to(2 * trip + 1)));
        (0..WARM_UP).for_each(|trip| line.reply_to(2 * trip));
        let start = Instant::now();
        (WARM_UP..WARM_UP + TRIPS).for_each(|trip| line.reply_to(2 * trip));
        start.elapsed().as_nanos() as f64 / TRIPS as f64
    })
}
