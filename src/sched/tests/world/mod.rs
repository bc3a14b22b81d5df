//! The state machine with all of its callers, each as a few plain values.
//!
//! The world keeps its own books on jobs, threads and permits, from nothing but the answers and
//! effects that real callers get. Each answer is checked here, and each state in `invariants`.

mod submitters;
mod threads;

use super::super::timing::Timer;
use super::super::{Phase, Request, Reservation, Room, Run, State, Ticket, TimerOrder};
use super::rig::{Job, JobId, Machine, Orders, WakerId, WorkerId};
use crate::base::clock::Tick;
use crate::model::{Cause, Limits, Outcome};
use crate::sched::ROOT;

/// One visit to the pool lock. Workers and claimants are named by their place in the world's lists.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Submit(Request),
    Abort(JobId),
    Reserve(Room),
    /// The claim in the request is replaced by the claimant's permit.
    Spend(usize, Request),
    /// A waiter that was granted a slot may be dropped before or after it has seen so.
    Release {
        claimant: usize,
        polled: bool,
    },
    /// A new worker arrives, a woken one comes, or a busy one finishes its innermost job.
    Proceed(usize),
    TimeOut(usize),
    Yield(usize),
    Join(usize, JobId),
    /// With `rest`, so do all other unstarted threads that have the same triggering_job.
    FailSpawn {
        worker: usize,
        rest: bool,
    },
    Prestart,
    TimerVisit,
    TimerFails,
    Reconfigure(Limits),
    Shutdown,
    ShutdownNow,
    HoldEnds,
    FinishTerminating,
}

#[derive(Clone, Debug)]
pub(super) enum Doing {
    Starting {
        triggering_job: Option<JobId>,
    },
    /// The first is its own job, and the rest run inline.
    Running(Vec<(Run, Job, i32)>),
    Asleep {
        idle_since: Tick,
        until: Tick,
    },
    Unparked {
        idle_since: Tick,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Worker {
    pub(super) id: WorkerId,
    pub(super) doing: Doing,
}

/// A job that should be in the queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Expected {
    pub(super) id: JobId,
    /// Rises in the order in which jobs were submitted, fell due or yielded.
    pub(super) arrival: u64,
    pub(super) due: Tick,
    /// When the queue says that it fell due, which ageing counts from.
    pub(super) stamp: Tick,
    pub(super) deadline: Tick,
    pub(super) priority: i32,
    pub(super) pinned: bool,
    /// It was only offered to a spare thread.
    pub(super) offered: bool,
    pub(super) delayed: bool,
}

/// A permit or a waiter. After shutdown it is void, but its owner may still use or drop it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Claimant {
    pub(super) waker: WakerId,
    pub(super) room: Room,
    pub(super) ticket: Option<Ticket>,
    pub(super) waiting: bool,
}

#[derive(Clone, Debug)]
pub(super) struct World {
    pub(super) state: Machine,
    pub(super) workers: Vec<Worker>,
    pub(super) queue: Vec<Expected>,
    /// In the order in which they asked.
    pub(super) claimants: Vec<Claimant>,
    pub(super) timer: Timer,
    pub(super) timer_is_starting: bool,
    /// Its last start failed, so only workers look at deadlines.
    pub(super) timer_failed: bool,
    /// Callers that still owe a `release_termination_holds(1)`.
    pub(super) termination_holds: usize,
    pub(super) terminations: usize,
    pub(super) submitted: u64,
    pub(super) outcomes: [u64; Outcome::COUNT],
    serial: u64,
}

impl World {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            state: State::new(limits),
            workers: Vec::new(),
            queue: Vec::new(),
            claimants: Vec::new(),
            timer: Timer::Off,
            timer_is_starting: false,
            timer_failed: false,
            termination_holds: 0,
            terminations: 0,
            submitted: 0,
            outcomes: [0; Outcome::COUNT],
            serial: 0,
        }
    }

    /// Panics if the step, or the state after it, breaks a rule.
    pub(super) fn apply(&mut self, event: Event, now: Tick) {
        let (phase, excess) = (self.state.phase(ROOT), self.excess());
        let may_overfill = self.may_overfill(event);
        let triggering_job = self.perform(event, now);
        let effects = *self.state.effects.take_all();
        self.carry_out(effects, triggering_job, now);
        assert!(self.state.phase(ROOT) >= phase, "phases only advance");
        assert!(may_overfill || self.excess() <= excess, "admitted past the capacity");
        self.read_stamps();
        self.check(now);
    }

    /// Jobs that fall due in one tick get stamps a tick apart.
    fn read_stamps(&mut self) {
        for entry in self.state.queue_head(ROOT, usize::MAX) {
            let expected = self.queue.iter_mut().filter(|job| job.id == entry.job.id);
            expected.for_each(|job| job.stamp = entry.order);
        }
    }

    /// Returns the job that new threads are started for.
    fn perform(&mut self, event: Event, now: Tick) -> Option<JobId> {
        match event {
            Event::Submit(request) => return self.submit(request, now),
            Event::Spend(claimant, request) => return self.spend(claimant, request, now),
            Event::Abort(id) => self.abort(id),
            Event::Reserve(room) => self.reserve(room),
            Event::Release { claimant, polled } => self.release(claimant, polled),
            Event::Proceed(worker) => self.proceed(worker, now),
            Event::TimeOut(worker) => self.time_out(worker, now),
            Event::Yield(worker) => self.give_way(worker, now),
            Event::Join(worker, id) => self.join(worker, id, now),
            Event::FailSpawn { worker, rest } => self.fail_spawn(worker, rest),
            Event::Prestart => self.state.prestart(),
            Event::TimerVisit => self.timer_visit(now),
            Event::TimerFails => self.fail_timer(),
            Event::Reconfigure(limits) => self.reconfigure(limits, now),
            Event::Shutdown => self.state.shutdown(ROOT, now),
            Event::ShutdownNow => self.shutdown_now(),
            Event::HoldEnds => {
                self.termination_holds -= 1;
                self.state.release_termination_holds(1);
            }
            Event::FinishTerminating => self.state.finish_terminating(ROOT),
        }
        None
    }

    fn carry_out(&mut self, effects: Orders, triggering_job: Option<JobId>, now: Tick) {
        for id in effects.unpark.into_iter().chain(effects.unpark_more) {
            let worker = self.workers.iter_mut().find(|worker| worker.id == id);
            let doing = &mut worker.expect("unparked a worker that has left").doing;
            let Doing::Asleep { idle_since, .. } = *doing else {
                panic!("unparked a worker that is {doing:?}");
            };
            *doing = Doing::Unparked { idle_since };
        }
        for _ in 0..effects.spawn {
            let id = self.next_serial();
            self.workers.push(Worker { id, doing: Doing::Starting { triggering_job } });
            self.termination_holds += 1;
        }
        let threads = self.workers.len();
        assert!(effects.spawn == 0 || threads <= self.limits().max_threads, "grew past the limit");
        if let Some(order) = effects.timer {
            let starts = order == TimerOrder::Start;
            assert_eq!(starts, self.timer == Timer::Off, "there is one timer thread at most");
            self.timer = Timer::Awake;
            self.timer_is_starting = starts;
            self.timer_failed = false;
            self.termination_holds += usize::from(starts);
        }
        for waker in effects.wake {
            self.wake_waiter(waker);
        }
        for (job, cause) in effects.removed {
            self.settle_removed(job.id, &cause, now);
        }
        self.terminations += effects.terminate.len();
    }

    fn wake_waiter(&mut self, waker: WakerId) {
        let place = self.claimants.iter().position(|claimant| claimant.waker == waker);
        let place = place.expect("woke a waiter that has left");
        let Claimant { room, ticket, waiting, .. } = self.claimants[place];
        assert!(waiting, "woke a waiter twice");
        let overtook = |earlier: &Claimant| earlier.waiting && earlier.room == room;
        assert!(!self.claimants[..place].iter().any(overtook), "waiters are served in order");
        self.claimants[place].waiting = false;
        let answer = self.state.clone().poll_reservation(
            ROOT,
            super::rig::ask(room),
            ticket.unwrap(),
            &mut None,
        );
        match answer {
            Reservation::Granted(_) => assert!(self.is_open()),
            other => {
                assert!(!self.is_open() && matches!(other, Reservation::Refused(Cause::ShutDown)))
            }
        }
    }

    fn settle_removed(&mut self, id: JobId, cause: &Cause, now: Tick) {
        let job = self.settle(id, cause.outcome());
        let justified = match *cause {
            Cause::Evicted(_) => !job.pinned && !job.delayed,
            Cause::Expired(_) => job.deadline <= now,
            Cause::Shed(target) => !job.pinned && job.due + target < now,
            Cause::ShutDown => job.delayed && job.due > now + self.limits().delayed_grace,
            // Their events check these.
            Cause::Aborted | Cause::SpawnFailed(_) => true,
            _ => false,
        };
        assert!(justified, "{cause:?} at {now}: {job:?}");
    }

    /// Invariants 1 and 2: whatever starts or is removed was in the queue, and no longer is.
    fn take(&mut self, id: JobId) -> Expected {
        let place = self.queue.iter().position(|job| job.id == id);
        self.queue.remove(place.expect("a job left twice, or was never admitted"))
    }

    fn settle(&mut self, id: JobId, outcome: Outcome) -> Expected {
        self.count(outcome);
        self.take(id)
    }

    fn count(&mut self, outcome: Outcome) {
        self.outcomes[outcome as usize] += 1;
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn limits(&self) -> &Limits {
        self.state.limits(ROOT)
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.phase(ROOT) == Phase::Running
    }
}
