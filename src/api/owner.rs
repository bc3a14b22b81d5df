//! What users' handles to a pool share, and the list of all pools that have one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::config::Member;

/// Workers and jobs do not hold it, so it drops with the last handle.
pub(super) struct Owner {
    pub(super) member: Member,
    /// For a lane, its pool, which this keeps open.
    _parent: Option<Arc<Owner>>,
    /// Its key in [`owners`].
    number: u64,
}

/// In the order in which they were built.
fn owners() -> MutexGuard<'static, BTreeMap<u64, Weak<Owner>>> {
    static OWNERS: Mutex<BTreeMap<u64, Weak<Owner>>> = Mutex::new(BTreeMap::new());
    OWNERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Owner {
    pub(super) fn new(member: Member, parent: Option<Arc<Self>>) -> Arc<Self> {
        let mut owners = owners();
        let number = owners.last_key_value().map_or(0, |(last, _)| last + 1);
        let owner = Arc::new(Self { member, _parent: parent, number });
        owners.insert(number, Arc::downgrade(&owner));
        owner
    }

    /// Oldest first.
    pub(super) fn all() -> Vec<Arc<Self>> {
        owners().values().filter_map(Weak::upgrade).collect()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        owners().remove(&self.number);
        self.member.pool().shutdown();
    }
}
