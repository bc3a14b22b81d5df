//! Starting workers, and rolling back those that never serve.

use std::sync::Arc;
use std::{io, mem};

use super::registry::ThreadKey;
use super::shared::{Effects, Entry};
use super::worker_slot::WorkerRef;
use super::worker_thread::{Unstarted, WorkerThread};
use super::{Pool, Shared, current, worker, worker_local};
use crate::base::contain::{catch, contain, drop_contained, panic_as_error};
use crate::base::priority::at_normal_priority;
use crate::base::sync::{Mutex, thread};
use crate::model::Cause;
use crate::sched::{GroupId, Payload, Place};
use crate::task::Runtime;

/// The job that was admitted on the strength of a new thread.
type TriggeringJob = Option<(GroupId, Place)>;

/// The spawn call and the new thread race. Whichever of them sees a failure rolls back, once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Spawning,
    DroppedWhileSpawning,
    Spawned,
    Running,
    RolledBack,
}

struct Launch {
    pool: Arc<Shared>,
    slot: WorkerRef,
    key: ThreadKey,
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
    fn fail_late(&self, error: io::Error) {
        let effects = self.pool.roll_back(1, self.triggering_job, error);
        current::serve_during(self.pool.id, || self.pool.apply(effects));
    }

    fn spawn(self: Arc<Self>) -> io::Result<thread::JoinHandle<()>> {
        let (pool, hooks) = (self.pool.id, Arc::clone(&self.pool.hooks.lock()));
        let worker = WorkerThread::new(self);
        let spawn = || match &hooks.spawner {
            Some(spawner) => spawner(worker),
            None => {
                let mut builder = thread::Builder::new().name(worker.name().to_owned());
                if let Some(bytes) = worker.stack_size() {
                    builder = builder.stack_size(bytes);
                }
                builder.spawn(move || worker.run())
            }
        };
        current::serve_during(pool, || catch(spawn))
            .unwrap_or_else(|payload| Err(panic_as_error("spawning", payload)))
    }

    /// A worker thread from its first act to its last.
    fn live(&self) {
        let (shared, slot) = (&self.pool, &self.slot);
        current::become_worker(shared.id, slot.index);
        #[cfg(feature = "os-priority")]
        if shared.settings.low_os_priority {
            super::os_priority::lower_worker(shared);
        }
        worker_local::keep_for(shared);
        let hooks = Arc::clone(&shared.hooks.lock());
        let started = hooks.start.as_ref().map_or(Ok(()), |hook| catch(|| hook(slot.index)));
        let serves = started.is_ok();
        match started {
            Ok(()) => {
                shared.events.thread_started(&slot.name);
                worker::serve(shared, slot);
            }
            Err(payload) => self.fail_late(panic_as_error("the thread start hook", payload)),
        }
        current::stop_working();
        worker_local::drop_all();
        if serves {
            if let Some(hook) = &hooks.stop {
                contain(|| hook(slot.index));
            }
            shared.events.thread_stopped(&slot.name);
        }
        drop(hooks);
        shared.registry.free_slot(slot);
        // Only now may the pool terminate: this thread runs no more of the user's hooks.
        shared.release_termination_holds(1);
        shared.registry.exit(self.key);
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
    ) -> Result<(), Option<(Entry, Cause)>> {
        if count == 0 {
            return Ok(());
        }
        let failure = (0..count)
            .find_map(|started| Some((count - started, self.start_worker(triggering_job).err()?)));
        let holds = count + usize::from(failure.is_some());
        let outcome = failure.map_or(Ok(()), |(unstarted, error)| {
            let mut effects = self.roll_back(unstarted, triggering_job, error);
            let own = effects.as_mut().zip(triggering_job).and_then(|(effects, (_, (_, id)))| {
                let position =
                    effects.removed.iter().position(|(entry, _)| entry.job.id() == id)?;
                Some(effects.removed.remove(position))
            });
            current::serve_during(self.id, || self.apply(effects));
            Err(own)
        });
        self.release_termination_holds(holds);
        outcome
    }

    fn start_worker(self: &Arc<Self>, triggering_job: TriggeringJob) -> io::Result<()> {
        let slot = self.registry.new_slot(&self.settings.name);
        let launch = Arc::new(Launch {
            pool: Arc::clone(self),
            key: self.registry.expect_thread(Some(&slot)),
            slot,
            triggering_job,
            progress: Mutex::new(Progress::Spawning),
        });
        let worker = Arc::clone(&launch);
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

    fn roll_back(&self, count: usize, triggering_job: TriggeringJob, error: io::Error) -> Effects {
        let error = Arc::new(error);
        let effects =
            self.step(|locked| locked.state.spawn_failed(count, triggering_job, &error)).1;
        self.events.thread_spawn_failed(&error, self.clock.now());
        effects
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

impl Unstarted for Launch {
    fn name(&self) -> &str {
        &self.slot.name
    }

    fn index(&self) -> usize {
        self.slot.index
    }

    fn stack_size(&self) -> Option<usize> {
        self.pool.settings.stack_size
    }

    fn run(&self) {
        // Inside the spawner's call, this would turn a submitter into a worker.
        if current::serves_any_pool() {
            return;
        }
        let progress = self.advance(|progress| match progress {
            Progress::RolledBack => progress,
            _ => Progress::Running,
        });
        if progress == Progress::Running {
            self.live();
        }
    }

    fn note_dropped(&self) {
        let mut was_spawned = false;
        self.advance(|progress| match progress {
            Progress::Spawning => Progress::DroppedWhileSpawning,
            Progress::Spawned => {
                was_spawned = true;
                Progress::RolledBack
            }
            _ => progress,
        });
        if was_spawned {
            self.unregister();
            self.fail_late(never_ran());
            self.pool.release_termination_holds(1);
        }
    }
}
