//! Starting workers, and rolling back those that never serve.

use std::sync::Arc;
use std::{fmt, io, mem};

use super::desk::DeskRef;
use super::registry::ThreadKey;
use super::state::{Payload, Slot};
use super::{Shared, current, worker};
use crate::contain::{PanicPayload, catch, drop_contained, panic_message};
use crate::job::{Cause, Queued};
use crate::sync::{Mutex, thread};

/// The slot and id of the job that was admitted on the strength of a new thread.
pub(super) type Sponsor = Option<(Slot, u64)>;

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
    pub(super) desk: DeskRef,
    pub(super) key: ThreadKey,
    sponsor: Sponsor,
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
        self.pool.registry.free_desk(&self.desk);
    }

    /// Rolls back a worker after its spawn call has returned. The caller becomes an attendant.
    pub(super) fn fail_late(&self, error: io::Error) {
        let (jobs, error) = self.pool.roll_back(1, self.sponsor, error);
        self.pool.fail_for_want_of_a_thread(jobs, &error);
    }
}

pub(super) fn panic_as_error(what: &str, payload: PanicPayload) -> io::Error {
    let error = io::Error::other(format!(
        "{what} panicked: {}",
        panic_message(&*payload).unwrap_or("no message")
    ));
    drop_contained(payload);
    error
}

fn never_ran() -> io::Error {
    io::Error::other("the thread spawner did not run its worker on a new thread")
}

impl Shared {
    /// Returns whether all of them started.
    pub(super) fn start_workers(self: &Arc<Self>, count: usize) -> bool {
        self.start_workers_for(count, None).is_ok()
    }

    /// If a spawn fails, the error has the sponsor and its cause if it failed too, left unsettled.
    pub(super) fn start_workers_for(
        self: &Arc<Self>,
        count: usize,
        sponsor: Sponsor,
    ) -> Result<(), Option<(Queued, Cause)>> {
        let failure = (0..count)
            .find_map(|started| Some((count - started, self.start_worker(sponsor).err()?)));
        let attendants = count + usize::from(failure.is_some());
        let outcome = failure.map_or(Ok(()), |(unstarted, error)| {
            let (mut jobs, error) = self.roll_back(unstarted, sponsor, error);
            let own = jobs.iter().position(|job| sponsor.is_some_and(|(_, id)| job.id() == id));
            let own =
                own.map(|position| (jobs.remove(position), Cause::SpawnFailed(Arc::clone(&error))));
            self.fail_for_want_of_a_thread(jobs, &error);
            Err(own)
        });
        self.decide(|state, effects| state.release_attendants(attendants, effects));
        outcome
    }

    fn start_worker(self: &Arc<Self>, sponsor: Sponsor) -> io::Result<()> {
        let launch = Arc::new(Launch {
            pool: Arc::clone(self),
            desk: self.registry.new_desk(self),
            key: self.registry.expect_thread(),
            sponsor,
            progress: Mutex::new(Progress::Spawning),
        });
        let worker = WorkerThread { launch: Arc::clone(&launch) };
        let hooks = self.worker_hooks();
        let spawn = || match &hooks.spawner {
            Some(spawner) => spawner(worker),
            None => worker.spawn_with_std(),
        };
        let spawned = current::serve_during(self, || catch(spawn))
            .unwrap_or_else(|payload| Err(panic_as_error("spawning", payload)))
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
        self: &Arc<Self>,
        count: usize,
        sponsor: Sponsor,
        error: io::Error,
    ) -> (Vec<Queued>, Arc<io::Error>) {
        let jobs = self.decide(|state, effects| state.spawn_failed(count, sponsor, effects));
        self.events.thread_spawn_failed(&error, self.clock.now());
        (jobs, Arc::new(error))
    }

    pub(super) fn fail_for_want_of_a_thread(&self, jobs: Vec<Queued>, error: &Arc<io::Error>) {
        current::serve_during(self, || {
            for job in jobs {
                self.reject(job, Cause::SpawnFailed(Arc::clone(error)), self.clock.now());
            }
        });
    }

    /// Starts one thread if the pool is below its core size.
    pub(crate) fn prestart(self: &Arc<Self>) -> bool {
        let mut effects = super::Effects::new();
        let wanted = self.step(&mut effects, |locked, effects| locked.state.prestart(effects));
        let started = wanted && self.start_workers(mem::take(&mut effects.spawn));
        self.apply(effects);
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
        &self.launch.desk.name
    }

    /// The lowest index that no other worker of the pool has.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().name(worker.index().to_string()).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn index(&self) -> usize {
        self.launch.desk.index
    }

    /// The builder's [`stack_size`](crate::Builder::stack_size), for the spawner to apply.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().stack_size(worker.stack_size().unwrap_or(1 << 20)).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn stack_size(&self) -> Option<usize> {
        self.launch.pool.fixed.stack_size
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
            worker::main(&self.launch);
        }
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
            self.launch.pool.decide(|state, effects| state.release_attendants(1, effects));
        }
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread").field("name", &self.name()).finish_non_exhaustive()
    }
}
