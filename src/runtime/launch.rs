//! Starting workers, and rolling back those that never serve.

use std::sync::Arc;
use std::{fmt, io, mem};

use super::registry::ThreadKey;
use super::worker_slot::WorkerRef;
use super::{Effects, Pool, Queued, Shared, current, worker};
use crate::base::contain::{catch, drop_contained, panic_as_error};
use crate::base::priority::at_normal_priority;
use crate::base::slab::Slot;
use crate::base::sync::{Mutex, thread};
use crate::model::Cause;
use crate::sched::{GroupId, Payload};
use crate::task::Runtime;

/// The group, slot and id of the job that was admitted on the strength of a new thread.
pub(super) type TriggeringJob = Option<(GroupId, Slot, u64)>;

/// The spawn call and the new thread race. Whichever of them sees a failure rolls back, once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Spawning,
    DroppedWhileSpawning,
    Spawned,
    Running,
    RolledBack,
}

pub(super) struct Launch {
    pub(super) pool: Arc<Shared>,
    pub(super) slot: WorkerRef,
    pub(super) key: ThreadKey,
    triggering_job: TriggeringJob,
    progress: Mutex<Progress>,
}

impl Launch {
    /// Moves on as `next` says, and returns the new state.
    fn advance(&self, next: impl FnOnce(Progress) -> Progress) -> Progress {
        let mut progress = self.progress.lock();
        *progress = next(*progress);
        *progress
    }

    fn unregister(&self) {
        self.pool.registry.forget(self.key);
        self.pool.registry.free_slot(&self.slot);
    }

    /// Rolls back a worker after its spawn call has returned. The caller gets a termination hold.
    pub(super) fn fail_late(&self, error: io::Error) {
        let effects = self.pool.roll_back(1, self.triggering_job, error);
        current::serve_during(&self.pool, || self.pool.apply(Some(effects)));
    }
}

fn never_ran() -> io::Error {
    io::Error::other("the thread spawner did not run its worker on a new thread")
}

impl Shared {
    /// If a spawn fails, the error has the triggering job if that failed too, left unresolved.
    pub(super) fn start_workers(
        self: &Arc<Self>,
        count: usize,
        triggering_job: TriggeringJob,
    ) -> Result<(), Option<(Queued, Cause)>> {
        let failure = (0..count)
            .find_map(|started| Some((count - started, self.start_worker(triggering_job).err()?)));
        let holds = count + usize::from(failure.is_some());
        let outcome = failure.map_or(Ok(()), |(unstarted, error)| {
            let mut effects = self.roll_back(unstarted, triggering_job, error);
            let is_own = |job: &Queued| triggering_job.is_some_and(|(.., id)| job.id() == id);
            let own = effects.removed.iter().position(|(job, _)| is_own(job));
            let own = own.map(|position| effects.removed.remove(position));
            current::serve_during(self, || self.apply(Some(effects)));
            Err(own)
        });
        self.release_termination_holds(holds);
        outcome
    }

    fn start_worker(self: &Arc<Self>, triggering_job: TriggeringJob) -> io::Result<()> {
        let slot = self.registry.new_slot(self);
        let launch = Arc::new(Launch {
            pool: Arc::clone(self),
            key: self.registry.expect_thread(Some(&slot)),
            slot,
            triggering_job,
            progress: Mutex::new(Progress::Spawning),
        });
        let worker = WorkerThread { launch: Arc::clone(&launch) };
        // A custom spawner finds the caller's runtime, whichever thread it is called on.
        let has_spawner = self.hooks.lock().spawner.is_some();
        let runtime = if has_spawner { Runtime::current() } else { Runtime::default() };
        let spawned = at_normal_priority(move || runtime.enter_for(|| worker.spawn()))
            .map(|handle| self.registry.spawned(launch.key, handle));
        let progress = launch.advance(|progress| match progress {
            // Whatever the spawner says, a worker that runs is a worker.
            Progress::Running => progress,
            Progress::Spawning if spawned.is_ok() => Progress::Spawned,
            _ => Progress::RolledBack,
        });
        if progress != Progress::RolledBack {
            drop_contained(spawned);
            return Ok(());
        }
        launch.unregister();
        spawned.and_then(|()| Err(never_ran()))
    }

    fn roll_back(
        &self,
        count: usize,
        triggering_job: TriggeringJob,
        error: io::Error,
    ) -> Box<Effects> {
        let error = Arc::new(error);
        let effects =
            self.step(|locked| locked.state.spawn_failed(count, triggering_job, &error)).1;
        self.events.thread_spawn_failed(&error, self.clock.now());
        effects.unwrap_or_else(|| Box::new(Effects::new()))
    }
}

impl Pool {
    /// Starts one thread if the pool is below its core size.
    pub(crate) fn prestart(&self) -> bool {
        let ((), mut effects) = self.shared.step(|locked| locked.state.prestart());
        let count = effects.as_mut().map_or(0, |effects| mem::take(&mut effects.spawn));
        let started = count > 0 && self.shared.start_workers(count, None).is_ok();
        self.shared.apply(effects);
        started
    }
}

/// A worker that needs a thread, given to a [custom spawner](crate::Builder::thread_spawner).
///
/// ```
/// let pool = offlane::ThreadPoolExecutor::builder()
///     .thread_spawner(|worker| {
///         let stack = worker.stack_size().unwrap_or(8 << 20);
///         std::thread::Builder::new().name(worker.name().into()).stack_size(stack).spawn(move || {
///             println!("before worker {}", worker.index());
///             worker.run();
///         })
///     })
///     .build()?;
/// pool.submit(|| ()).blocking_join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerThread {
    launch: Arc<Launch>,
}

impl WorkerThread {
    /// The name that the pool would give the thread, and uses for it in dumps and events.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().name(worker.name().into()).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn name(&self) -> &str {
        &self.launch.slot.name
    }

    /// The lowest index that no other worker of the pool has.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().name(worker.index().to_string()).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn index(&self) -> usize {
        self.launch.slot.index
    }

    /// The builder's [`stack_size`](crate::Builder::stack_size), for the spawner to apply.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().stack_size(worker.stack_size().unwrap_or(1 << 20)).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn stack_size(&self) -> Option<usize> {
        self.launch.pool.settings.stack_size
    }

    /// Serves the pool until the worker retires. The thread should end soon afterwards, because
    /// the pool joins it.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn run(self) {
        // Inside the spawner's call, this would turn a submitter into a worker.
        if current::serves_any_pool() {
            return;
        }
        let progress = self.launch.advance(|progress| match progress {
            Progress::RolledBack => progress,
            _ => Progress::Running,
        });
        if progress == Progress::Running {
            #[cfg(feature = "os-priority")]
            if self.launch.pool.settings.low_os_priority {
                current::serve_for_life(&self.launch.pool);
                super::os_priority::lower_worker(&self.launch.pool);
            }
            worker::main(&self.launch);
        }
    }

    fn spawn(self) -> io::Result<thread::JoinHandle<()>> {
        let pool = Arc::clone(&self.launch.pool);
        let hooks = Arc::clone(&pool.hooks.lock());
        let spawn = || match &hooks.spawner {
            Some(spawner) => spawner(self),
            None => self.spawn_with_std(),
        };
        current::serve_during(&pool, || catch(spawn))
            .unwrap_or_else(|payload| Err(panic_as_error("spawning", payload)))
    }

    fn spawn_with_std(self) -> io::Result<thread::JoinHandle<()>> {
        let mut builder = thread::Builder::new().name(self.name().to_owned());
        if let Some(bytes) = self.stack_size() {
            builder = builder.stack_size(bytes);
        }
        builder.spawn(move || self.run())
    }
}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        let mut was_spawned = false;
        self.launch.advance(|progress| match progress {
            Progress::Spawning => Progress::DroppedWhileSpawning,
            Progress::Spawned => {
                was_spawned = true;
                Progress::RolledBack
            }
            _ => progress,
        });
        if was_spawned {
            self.launch.unregister();
            self.launch.fail_late(never_ran());
            self.launch.pool.release_termination_holds(1);
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread").field("name", &self.name()).finish_non_exhaustive()
    }
}
