//! The system allocator, with counters that stay off unless a probe asks for them.
//!
//! While off, they cost one load of a flag that nobody writes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

// Aligned so that no busy static shares the flag's cache line.
#[repr(align(128))]
struct Counting {
    on: AtomicBool,
    allocations: AtomicU64,
    bytes: AtomicI64,
}

#[global_allocator]
static ALLOCATOR: Counting = Counting {
    on: AtomicBool::new(false),
    allocations: AtomicU64::new(0),
    bytes: AtomicI64::new(0),
};

pub fn start_counting() {
    ALLOCATOR.on.store(true, Relaxed);
}

/// Allocations and reallocations since counting started.
pub fn allocations() -> u64 {
    ALLOCATOR.allocations.load(Relaxed)
}

/// Bytes requested, less bytes freed, since counting started.
pub fn live_bytes() -> i64 {
    ALLOCATOR.bytes.load(Relaxed)
}

impl Counting {
    #[inline]
    fn record(&self, allocations: u64, bytes: i64) {
        if self.on.load(Relaxed) {
            self.allocations.fetch_add(allocations, Relaxed);
            self.bytes.fetch_add(bytes, Relaxed);
        }
    }
}

// SAFETY: every method hands its arguments to `System` unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.record(1, layout.size() as i64);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.record(1, layout.size() as i64);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        self.record(1, size as i64 - layout.size() as i64);
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.record(0, -(layout.size() as i64));
        unsafe { System.dealloc(block, layout) }
    }
}
