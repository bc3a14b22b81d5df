//! What other threads can see of a worker: its name, and how to wake it.

use std::ops::Deref;
use std::sync::Arc;

use crate::base::parker::Parker;
use crate::base::sync::Padded;

pub(crate) struct WorkerSlot {
    pub(super) parker: Padded<Parker>,
    pub(super) index: usize,
    pub(super) name: String,
}

/// Compares by identity.
#[derive(Clone)]
pub(crate) struct WorkerRef(Arc<WorkerSlot>);

impl WorkerRef {
    pub(super) fn new(index: usize, name: String) -> Self {
        Self(Arc::new(WorkerSlot { parker: Padded(Parker::new()), index, name }))
    }
}

impl Deref for WorkerRef {
    type Target = WorkerSlot;

    #[inline]
    fn deref(&self) -> &WorkerSlot {
        &self.0
    }
}

impl PartialEq for WorkerRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
