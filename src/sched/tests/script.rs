//! Words for scripting a world.

use super::oracle::Judged;
use super::world::{Event, Id, Leaving, Place, Worker};
use crate::base::clock::{NEVER, Tick};
use crate::model::{
    Admission, Growth, Key, Limits, Options, Outcome, PolicyKind, Room, Shedding, Start, Stats,
};
use crate::sched::{Ask, GroupId, Need, ROOT, TimerStep, WorkerId};

pub(super) const MAX: usize = usize::MAX;
pub(super) const PLAIN: Options = Options::new();
pub(super) const MS: Tick = 1_000_000;
pub(super) const SECOND: Tick = 1_000 * MS;
pub(super) const KEEP_ALIVE: Tick = 60 * SECOND;

pub(super) fn threads_first(max_threads: usize, queue_capacity: usize) -> Limits {
    Limits {
        core_threads: 0,
        max_threads,
        keep_alive: KEEP_ALIVE,
        core_timeout: false,
        queue_capacity,
        growth: Growth::ThreadsFirst,
        policy: PolicyKind::Abort,
        max_queue_wait: NEVER,
        max_waiters: usize::MAX,
        max_futures: usize::MAX,
        aging_step: NEVER,
        shed_target: NEVER,
        slow_job_threshold: NEVER,
        delayed_grace: 0,
        spin: false,
        weight: 1,
        guaranteed_threads: 0,
        max_queued_per_key: None,
        max_running_per_key: usize::MAX,
        max_bytes: usize::MAX,
        shedding: Shedding::Off,
    }
}

pub(super) fn queue_first(core_threads: usize, max_threads: usize, capacity: usize) -> Limits {
    Limits { core_threads, growth: Growth::QueueFirst, ..threads_first(max_threads, capacity) }
}

pub(super) fn ranked(priority: i32) -> Options {
    Options { priority, ..PLAIN }
}

pub(super) fn due_at(moment: Tick) -> Options {
    Options { start: Start::At(moment), ..PLAIN }
}

pub(super) fn by(admission: Admission) -> Options {
    Options { admission, ..PLAIN }
}

/// A job that waits if there is no room.
pub(super) fn waiting(key: Key, bytes: usize) -> Options {
    Options { key, bytes, ..by(Admission::Wait) }
}

/// A key that looks like a hash.
pub(super) fn scattered(number: u64) -> Key {
    (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub(super) fn future() -> Options {
    Options { is_future: true, ..PLAIN }
}

pub(super) fn reserve(group: GroupId, room: Room, key: Key) -> Event {
    let need = Need { room, key, bytes: 0, is_future: false };
    Event::Reserve(
        group,
        Ask { need, deadline: NEVER, notice_only: false, from_inside: false },
        true,
    )
}

/// Workers are numbered from 1. So are jobs, claims and watches, all in one row.
impl Judged {
    /// Each of the workers runs the job with its number.
    pub(super) fn busy(limits: Limits, workers: usize) -> Self {
        let mut world = Self::new(limits);
        (0..workers).for_each(|_| world.occupy(ROOT, PLAIN));
        world
    }

    pub(super) fn asleep(limits: Limits, workers: usize) -> Self {
        let mut world = Self::busy(limits, workers);
        (1..=workers).for_each(|worker| _ = world.finish(worker));
        world
    }

    /// Has a job start on a new worker.
    pub(super) fn occupy(&mut self, group: GroupId, options: Options) {
        let job = self.submit_to(group, options);
        assert_eq!(self.come(self.workers.len()), Some(job));
    }

    /// Applies an event and does its errands. `last` is of the event, with all that they resolved.
    pub(super) fn act(&mut self, event: Event) -> &mut Self {
        self.apply(&event);
        let mut last = self.last.clone();
        while !self.errands.is_empty() {
            self.apply(&Event::Do(0));
            last.resolved.append(&mut self.last.resolved);
        }
        self.last = last;
        self
    }

    pub(super) fn at(&mut self, now: Tick) -> &mut Self {
        self.now = now;
        self
    }

    pub(super) fn submit_to(&mut self, group: GroupId, options: Options) -> Id {
        self.act(Event::Submit(group, options)).next_id - 1
    }

    pub(super) fn submit(&mut self, options: Options) -> Id {
        self.submit_to(ROOT, options)
    }

    pub(super) fn submit_all<const N: usize>(&mut self, all: [Options; N]) -> [Id; N] {
        all.map(|options| self.submit(options))
    }

    /// Returns the job that the worker starts.
    pub(super) fn come(&mut self, worker: WorkerId) -> Option<Id> {
        self.act(Event::Come(worker, 0)).last.started
    }

    pub(super) fn finish(&mut self, worker: WorkerId) -> Option<Id> {
        self.act(Event::Leave(worker, Leaving::Done)).last.started
    }

    /// The jobs that a busy worker goes on to run.
    pub(super) fn work_off(&mut self, worker: WorkerId) -> Vec<Id> {
        std::iter::from_fn(|| self.finish(worker)).collect()
    }

    /// The timer's next answer other than `Again`. `last` has what its visits did.
    pub(super) fn ring(&mut self) -> TimerStep {
        let first = self.act(Event::Timer).last.clone();
        let step =
            first.timer_step.filter(|&it| it != TimerStep::Again).unwrap_or_else(|| self.ring());
        self.last = first;
        step
    }

    pub(super) fn reconfigure(&mut self, change: impl FnOnce(&mut Limits)) -> &mut Self {
        let mut limits = self.groups[&ROOT].limits;
        change(&mut limits);
        self.act(Event::Reconfigure(ROOT, limits))
    }

    /// Until when the worker sleeps, and whether it spins first.
    pub(super) fn sleep_of(&self, worker: WorkerId) -> Option<(Tick, bool)> {
        let Worker::Asleep { until, spins, .. } = *self.workers.get(&worker)? else { return None };
        Some((until, spins))
    }

    pub(super) fn place(&self, job: Id) -> Place {
        self.jobs[&job].place
    }

    /// What the last event resolved without running it to its end.
    pub(super) fn failed(&self) -> Vec<(Id, Outcome)> {
        let resolved = self.last.resolved.iter().map(|it| (it.0, it.1));
        resolved.filter(|it| it.1 != Outcome::Completed).collect()
    }

    pub(super) fn stats(&mut self) -> Stats {
        self.act(Event::Read).state.stats(ROOT)
    }
}
