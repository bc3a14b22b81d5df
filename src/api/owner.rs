//! What users' handles to a pool share, and the list of all pools that have one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::{Changes, ThreadPoolExecutor};
use crate::model::StaticSettings;
use crate::runtime::Pool;

/// Workers and jobs do not hold it, so it drops with the last handle.
#[cfg_attr(not(feature = "serde"), expect(dead_code))]
pub(super) struct Owner {
    pub(super) pool: Arc<Pool>,
    pub(super) settings: StaticSettings,
    /// What a reloaded config is laid over.
    pub(super) in_code: (StaticSettings, Changes),
    /// For a lane, its pool, which this keeps open.
    pub(super) parent: Option<Arc<Owner>>,
    #[cfg(feature = "serde")]
    pub(super) file: super::FileState,
    /// Its key in [`owners`].
    number: u64,
}

/// In the order in which they were built.
fn owners() -> MutexGuard<'static, BTreeMap<u64, Weak<Owner>>> {
    static OWNERS: Mutex<BTreeMap<u64, Weak<Owner>>> = Mutex::new(BTreeMap::new());
    OWNERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Owner {
    pub(super) fn new(
        pool: Arc<Pool>,
        settings: StaticSettings,
        in_code: (StaticSettings, Changes),
        parent: Option<Arc<Self>>,
        #[cfg(feature = "serde")] file: super::FileState,
    ) -> Arc<Self> {
        let mut owners = owners();
        let number = owners.last_key_value().map_or(0, |(last, _)| last + 1);
        let owner = Arc::new(Self {
            pool,
            settings,
            in_code,
            parent,
            #[cfg(feature = "serde")]
            file,
            number,
        });
        owners.insert(number, Arc::downgrade(&owner));
        owner
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        owners().remove(&self.number);
        self.pool.shutdown();
    }
}

/// The pools and lanes of this process that have a handle and have not terminated, oldest first.
/// Being on this list keeps none of them open.
///
/// ```
/// let _mail = offlane::Builder::single().name("mail").build()?;
/// for pool in offlane::pools() {
///     println!("{}", pool.stats());
/// }
/// assert!(offlane::pools().iter().any(|pool| pool.name() == "mail"));
/// # Ok::<(), offlane::BuildError>(())
/// ```
pub fn pools() -> Vec<ThreadPoolExecutor> {
    let live: Vec<Arc<Owner>> = owners().values().filter_map(Weak::upgrade).collect();
    let pools = live.into_iter().map(|owner| ThreadPoolExecutor { owner });
    pools.filter(|pool| !pool.is_terminated()).collect()
}
