//! What a live pool or lane keeps of its config, for reloads and for lanes that are built later.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::owner::Owner;
use super::{PoolConfig, ThreadPoolExecutor};

#[derive(Clone)]
pub(super) struct FileState(Arc<Mutex<InForce>>);

impl FileState {
    pub(super) fn new(config: &PoolConfig) -> Self {
        let mut in_force = InForce::default();
        in_force.replace(config, &[]);
        Self(Arc::new(Mutex::new(in_force)))
    }

    /// A pool's comes before its lanes', and orders the reloads of them all. No user code runs
    /// under it, so no handle to a pool may be dropped there.
    pub(super) fn lock(&self) -> MutexGuard<'_, InForce> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub(super) struct InForce {
    /// From the builder or the last reload. A lane's lies over its entry in its pool's.
    pub(super) config: PoolConfig,
    /// The entries in `config` for which no lane has been built.
    pub(super) unused: BTreeSet<String>,
    lanes: Vec<Weak<Owner>>,
}

impl InForce {
    pub(super) fn add_lane(&mut self, lane: &ThreadPoolExecutor) {
        if self.lanes.len() == self.lanes.capacity() {
            self.lanes.retain(|lane| lane.strong_count() > 0);
            // So that as many are added as were looked at, before the next look.
            self.lanes.reserve(self.lanes.len());
        }
        self.lanes.push(Arc::downgrade(&lane.owner));
        self.unused.remove(lane.name());
    }

    /// Those that have a handle.
    pub(super) fn lanes(&self) -> Vec<ThreadPoolExecutor> {
        let owners = self.lanes.iter().filter_map(Weak::upgrade);
        owners.map(|owner| ThreadPoolExecutor { owner }).collect()
    }

    /// The entries in `config` that none of `lanes` matches, nor a lane that has come and gone.
    pub(super) fn unused_in(
        &self,
        config: &PoolConfig,
        lanes: &[ThreadPoolExecutor],
    ) -> BTreeSet<String> {
        let live = BTreeSet::from_iter(lanes.iter().map(ThreadPoolExecutor::name));
        let was_used =
            |name: &str| self.config.entry(name).is_some() && !self.unused.contains(name);
        let names = config.entries().map(|(name, _)| name);
        names.filter(|name| !live.contains(name) && !was_used(name)).map(str::to_owned).collect()
    }

    pub(super) fn replace(&mut self, config: &PoolConfig, lanes: &[ThreadPoolExecutor]) {
        self.unused = self.unused_in(config, lanes);
        self.config = config.clone();
    }
}
