//! A waker whose `clone`, `wake` and `drop` are all sites. `std::task::Wake` shows only the second.

use std::sync::Arc;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::plan::Site;
use super::probe::Probe;

/// Each waker owns a box of its own, so no two count as the same waker.
static VTABLE: RawWakerVTable = RawWakerVTable::new(
    // SAFETY, all four: `data` comes from `raw`, and only `wake` and `drop`, which end the waker,
    // free it.
    |data| {
        let probe = unsafe { &*data.cast::<Arc<Probe>>() };
        probe.visit(Site::WakerClone);
        raw(probe)
    },
    |data| unsafe { Box::from_raw(data.cast::<Arc<Probe>>().cast_mut()) }.visit(Site::WakerWake),
    |data| unsafe { &*data.cast::<Arc<Probe>>() }.visit(Site::WakerWake),
    |data| unsafe { Box::from_raw(data.cast::<Arc<Probe>>().cast_mut()) }.visit(Site::WakerDrop),
);

fn raw(probe: &Arc<Probe>) -> RawWaker {
    RawWaker::new(Box::into_raw(Box::new(Arc::clone(probe))).cast(), &VTABLE)
}

pub fn waker(probe: &Arc<Probe>) -> Waker {
    // SAFETY: the table keeps `RawWaker`'s contract, and a `Probe` is `Send` and `Sync`.
    unsafe { Waker::from_raw(raw(probe)) }
}
