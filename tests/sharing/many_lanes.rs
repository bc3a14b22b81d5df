//! What one lane costs does not depend on how many there are or have been.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use offlane::ThreadPoolExecutor;

use crate::fixtures::{built, cpu};
use crate::support::{terminate, watchdog};

const LANES: usize = 10_000;

thread_local! {
    /// The bytes that this thread has allocated and freed, so that other tests do not count.
    static BYTES: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: both methods hand their arguments to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set((BYTES.get().0 + layout.size(), BYTES.get().1));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.set((BYTES.get().0, BYTES.get().1 + layout.size()));
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes that `body` allocates on this thread, and those of them that it leaves.
fn bytes_of(body: impl FnOnce()) -> (usize, usize) {
    let before = BYTES.get();
    body();
    let (allocated, freed) = (BYTES.get().0 - before.0, BYTES.get().1 - before.1);
    (allocated, allocated.saturating_sub(freed))
}

#[test]
fn dropped_lanes_leave_next_to_no_memory() {
    watchdog(|| {
        let pool = built(cpu(1));
        let (allocated, left) =
            bytes_of(|| drop(Vec::from_iter((0..LANES).map(|_| built(pool.lane("lane"))))));
        assert!(allocated > 10 << 20 && left < 1 << 20, "{left} of {allocated} bytes are left");
        terminate(&pool);
    });
}

/// A quadratic cost in time would also outlast the watchdog.
#[test]
fn reconfiguring_one_lane_does_not_visit_the_others() {
    watchdog(|| {
        let pool = built(cpu(2));
        let cost = |lane: &ThreadPoolExecutor| {
            bytes_of(|| lane.reconfigure(|it| it.weight(3).queue_capacity(5)).unwrap()).0
        };
        let alone = cost(&built(pool.lane("lane")));
        let lanes = Vec::from_iter((0..LANES).map(|_| built(pool.lane("lane"))));
        let among_many = lanes.iter().map(cost).sum::<usize>() / LANES;
        assert!(among_many < alone + LANES, "{among_many} bytes, and {alone} alone");
        assert!(lanes.iter().all(|lane| lane.stats().weight == 3));
        terminate(&pool);
    });
}
