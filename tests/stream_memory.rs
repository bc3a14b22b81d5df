//! Memory stays flat over a long stream. A binary of its own, since it counts every allocation.
//!
//! `OFFLANE_STREAM_ITEMS` sets the length of the stream.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::executor::block_on_stream;
use futures::stream;
use offlane::Builder;

use support::{terminate, watchdog};

const DEFAULT_ITEMS: usize = 200_000;

/// For the jobs in flight and the bookkeeping. At the default length, a byte per item exceeds it.
const ALLOWANCE: usize = 128 << 10;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both methods hand their arguments to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The most bytes that were live during `body`, beyond those that were before.
fn peak_growth(body: impl FnOnce()) -> usize {
    let before = LIVE.load(Relaxed);
    PEAK.store(before, Relaxed);
    body();
    PEAK.load(Relaxed).saturating_sub(before)
}

#[test]
fn memory_stays_flat_over_a_long_stream() {
    watchdog(|| {
        let items: usize = std::env::var("OFFLANE_STREAM_ITEMS")
            .map_or(DEFAULT_ITEMS, |text| text.parse().unwrap());
        for ordered in [true, false] {
            // The queue has no limit, so only the stream can hold the source back.
            let pool = Builder::fixed(2).unbounded_queue().build().unwrap();
            let growth = peak_growth(|| {
                let source = stream::iter((0..items).map(Box::new));
                let mapped = pool.map_stream(source, |n| Box::new(*n + 1)).max_in_flight(64);
                let mapped = if ordered { mapped } else { mapped.unordered() };
                let sum: u64 = block_on_stream(mapped).map(|n| *n.unwrap() as u64).sum();
                assert_eq!(sum, items as u64 * (items as u64 + 1) / 2);
            });
            println!("{items} items, ordered: {ordered}, peak growth: {growth} bytes");
            assert!(growth < ALLOWANCE, "the heap grew by {growth} bytes");
            assert_eq!(terminate(&pool).completed, items as u64);
        }
    });
}
