//! The user's hooks.

use std::io;

use super::WorkerThread;
use crate::base::contain::Hook;
use crate::base::sync::thread;
use crate::model::{DumpedJob, ErrorKind, JobInfo, JoinError};
use crate::task::{ContextHook, JobHooks};

type Spawner = dyn Fn(WorkerThread) -> io::Result<thread::JoinHandle<()>> + Send + Sync;
pub(super) type OnRejection = dyn Fn(&JobInfo, ErrorKind) + Send + Sync;

/// `threads` and `group` are dropped at termination, which ends any cycle through a pool handle
/// that one of them holds. The rest are kept, since jobs are still refused and handles dropped then.
#[derive(Default)]
pub(crate) struct Hooks {
    pub(crate) threads: ThreadHooks,
    pub(crate) group: GroupHooks,
    pub(crate) rejection: Hook<OnRejection>,
    pub(crate) unawaited_panic: Hook<dyn Fn(JoinError) + Send + Sync>,
    pub(crate) contexts: Vec<ContextHook>,
}

#[derive(Default)]
pub(crate) struct ThreadHooks {
    pub(crate) spawner: Hook<Spawner>,
    pub(crate) start: Hook<dyn Fn(usize) + Send + Sync>,
    pub(crate) stop: Hook<dyn Fn(usize) + Send + Sync>,
    /// Not the user's, but held for as long: threads that low jobs started may outlive the workers.
    #[cfg(feature = "os-priority")]
    pub(super) starter: std::sync::OnceLock<std::sync::Arc<crate::base::priority::Starter>>,
}

#[derive(Default)]
pub(crate) struct GroupHooks {
    pub(crate) job: JobHooks,
    pub(crate) slow_job: Hook<dyn Fn(&DumpedJob) + Send + Sync>,
    pub(crate) termination: Hook<dyn Fn() + Send + Sync>,
}

impl ThreadHooks {
    /// The builder's name for the first of them that is set.
    pub(crate) fn first_named(&self) -> Option<&'static str> {
        let hooks = [
            ("thread_spawner", self.spawner.is_some()),
            ("on_thread_start", self.start.is_some()),
            ("on_thread_stop", self.stop.is_some()),
        ];
        hooks.into_iter().find(|(_, is_set)| *is_set).map(|(name, _)| name)
    }
}
