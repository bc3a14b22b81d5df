//! What other threads can see of a worker: its name, and how to wake it.

use crate::base::parker::Parker;
use crate::base::sync::Padded;
use crate::base::sync::atomic::AtomicBool;

pub(crate) struct WorkerSlot {
    pub(super) parker: Padded<Parker>,
    /// It has counted a lane's job and not yet published the result. A lane's workers outlive it,
    /// so this is what keeps it from terminating with a handle unresolved.
    pub(super) publishing: AtomicBool,
    pub(super) index: usize,
    pub(super) name: String,
}

pub(super) type WorkerRef = std::sync::Arc<WorkerSlot>;

/// No two live workers of a pool have the same index.
impl PartialEq for WorkerSlot {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}
