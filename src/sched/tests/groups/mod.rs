//! A pool with lanes, keys, bytes and waiting jobs, and all of its callers.
//!
//! The world keeps its own books of what it has put in and what has come out. After each step it
//! notes what the state machine chose, works the `figures` out anew, and runs the `checks`.

mod callers;
mod cases;
mod checks;
mod figures;
mod random;
mod search;
mod threads;

use std::collections::BTreeMap;

use super::super::timing::Timer;
use super::super::{Ask, GroupId, Phase, ROOT, Request, Room, Run, State, Ticket, TimerOrder};
use super::rig::{Job, JobId, Machine, WakerId, WorkerId};
use super::view;
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Cause, Key, Limits, Outcome};
use figures::Figures;

/// Workers and claimants are named by their position.
#[derive(Clone, Copy, Debug)]
enum Event {
    Submit(GroupId, Request),
    Abort(JobId),
    Retract(JobId),
    Abandon(JobId),
    Reserve(GroupId, Ask),
    Poll(usize),
    Spend(usize),
    Release(usize),
    /// The worker does what comes next: arrives, wakes up or finishes its job.
    Proceed(usize),
    TimeOut(usize),
    Yield(usize),
    Join(usize, JobId),
    FailSpawn(usize),
    TimerVisit,
    TimerFails,
    Reconfigure(GroupId, Limits),
    /// The second step of a reconfiguration.
    ReviewKeys(GroupId),
    AddLane(Limits),
    RemoveLane(GroupId),
    Drain(GroupId),
    Shutdown(GroupId),
    ShutdownNow(GroupId),
    FinishTerminating(GroupId),
}

#[derive(Clone, Debug)]
struct Books {
    limits: Limits,
    phase: Phase,
    submitted: u64,
    outcomes: [u64; Outcome::COUNT],
    /// Its keys have not yet been reviewed for new limits.
    is_changing: bool,
}

impl Books {
    fn new(limits: Limits) -> Self {
        let outcomes = [0; Outcome::COUNT];
        Self { limits, phase: Phase::Running, submitted: 0, outcomes, is_changing: false }
    }

    fn guarantee(&self) -> usize {
        if self.phase < Phase::Tidying { self.limits.guaranteed_threads } else { 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Line(Room),
    Delayed,
    Due,
    /// Due, and set aside for a worker that is coming.
    Chosen,
    Running,
    Inline {
        guest: bool,
    },
}

/// A job that has not ended.
#[derive(Clone, Copy, Debug)]
struct Known {
    id: JobId,
    group: GroupId,
    request: Request,
    place: Place,
    slot: Slot,
    deadline: Tick,
    /// It came by a way that keeps the order of submission.
    in_order: bool,
}

impl Known {
    fn has_started(&self) -> bool {
        matches!(self.place, Place::Running | Place::Inline { .. })
    }

    fn is_in_line(&self) -> bool {
        matches!(self.place, Place::Line(_))
    }
}

#[derive(Clone, Copy, Debug)]
struct Claimant {
    /// From the same count as the jobs' ids.
    id: WakerId,
    group: GroupId,
    ask: Ask,
    /// Until it is polled with success.
    ticket: Option<Ticket>,
    waiting: bool,
    permit: Option<Room>,
}

#[derive(Clone, Debug)]
enum Doing {
    Starting {
        triggering_job: Option<(GroupId, JobId)>,
    },
    /// It has been told to come back.
    Returning,
    Asleep {
        idle_since: Tick,
        until: Tick,
    },
    Unparked {
        idle_since: Tick,
    },
    /// The innermost is last.
    Running(Vec<(Run, Job)>),
}

#[derive(Clone, Debug)]
struct Worker {
    id: WorkerId,
    doing: Doing,
}

/// Those who start a thread or exit give their termination holds up at once.
#[derive(Clone, Debug)]
struct World {
    state: Machine,
    now: Tick,
    groups: BTreeMap<GroupId, Books>,
    /// In the order of submission.
    jobs: Vec<Known>,
    claimants: Vec<Claimant>,
    workers: Vec<Worker>,
    timer: Timer,
    timer_is_starting: bool,
    timer_failed: bool,
    last_id: u64,
    figures: BTreeMap<GroupId, Figures>,
    /// What the current step has done.
    step: StepNotes,
}

#[derive(Clone, Debug, Default)]
struct StepNotes {
    started: Option<Known>,
    /// The job that has left its worker.
    stopped: Option<Known>,
    triggering_job: Option<(GroupId, JobId)>,
    termination_holds: usize,
    start_had_failed: bool,
}

impl World {
    fn new(limits: Limits) -> Self {
        Self {
            state: State::new(limits),
            now: 0,
            groups: BTreeMap::from([(ROOT, Books::new(limits))]),
            jobs: Vec::new(),
            claimants: Vec::new(),
            workers: Vec::new(),
            timer: Timer::Off,
            timer_is_starting: false,
            timer_failed: false,
            last_id: 0,
            figures: BTreeMap::from([(ROOT, Figures::default())]),
            step: StepNotes::default(),
        }
    }

    fn apply(&mut self, event: Event) {
        self.state.set_time(self.now);
        let start_had_failed = view::start_failed(&self.state);
        self.step = StepNotes { start_had_failed, ..StepNotes::default() };
        match event {
            Event::Submit(group, request) => self.submit(group, request),
            Event::Abort(job) => self.abort(job),
            Event::Retract(job) => self.retract(job),
            Event::Abandon(job) => self.abandon(job),
            Event::Reserve(group, ask) => self.reserve(group, ask),
            Event::Poll(claimant) => self.poll(claimant),
            Event::Spend(claimant) => self.spend(claimant),
            Event::Release(claimant) => self.release(claimant),
            Event::Proceed(worker) => self.proceed(worker),
            Event::TimeOut(worker) => self.time_out(worker),
            Event::Yield(worker) => self.give_way(worker),
            Event::Join(worker, job) => self.join(worker, job),
            Event::FailSpawn(worker) => self.fail_spawn(worker),
            Event::TimerVisit => self.timer_visit(),
            Event::TimerFails => self.fail_timer(),
            Event::Reconfigure(group, limits) => self.reconfigure(group, limits),
            Event::ReviewKeys(group) => self.review_keys(group),
            Event::AddLane(limits) => self.add_lane(limits),
            Event::RemoveLane(group) => self.remove_lane(group),
            Event::Drain(group) => self.close(group, Phase::Draining),
            Event::Shutdown(group) => self.close(group, Phase::ShutDown),
            Event::ShutdownNow(group) => self.close(group, Phase::Stopped),
            Event::FinishTerminating(group) => {
                self.books(group).phase = Phase::Terminated;
                self.state.finish_terminating(group);
            }
        }
        self.carry_out();
        self.note_places();
        let after = self.groups.keys().map(|&id| (id, self.figures_of(id))).collect();
        let before = std::mem::replace(&mut self.figures, after);
        self.check(event, &before);
    }

    fn carry_out(&mut self) {
        let effects = &self.state.effects;
        let starters = effects.spawn + usize::from(effects.timer == Some(TimerOrder::Start));
        self.state.release_termination_holds(starters + self.step.termination_holds);
        let effects = *self.state.effects.take_all();
        self.timer_is_starting = effects.timer == Some(TimerOrder::Start);
        self.timer_failed &= !self.timer_is_starting;
        self.timer = effects.timer.map_or(self.timer, |_| Timer::Awake);
        for _ in 0..effects.spawn {
            let doing = Doing::Starting { triggering_job: self.step.triggering_job };
            let id = self.next_id();
            self.workers.push(Worker { id, doing });
        }
        for id in effects.unpark.into_iter().chain(effects.unpark_more) {
            let doing = &mut self.workers.iter_mut().find(|it| it.id == id).unwrap().doing;
            let Doing::Asleep { idle_since, .. } = *doing else { panic!("woke one {doing:?}") };
            *doing = Doing::Unparked { idle_since };
        }
        for id in effects.wake {
            let claimant = self.claimants.iter_mut().find(|it| it.id == id).unwrap();
            assert!(std::mem::take(&mut claimant.waiting), "a waiter was woken twice");
            claimant.permit = view::granted(&self.state, claimant.group, claimant.ticket.unwrap());
            assert!(!claimant.ask.notice_only || claimant.permit.is_none(), "invariant 11");
        }
        for (job, cause) in effects.removed {
            let job = self.end(job.id, cause.outcome());
            assert!(!job.has_started(), "a running job was removed");
            if let Cause::Deadline = cause {
                assert!(job.request.deadline <= self.now, "a job expired early");
            }
        }
        for group in effects.terminate {
            let phase = std::mem::replace(&mut self.books(group).phase, Phase::Tidying);
            assert!(matches!(phase, Phase::ShutDown | Phase::Stopped), "terminates from {phase:?}");
        }
    }

    /// Notes which jobs the step has moved up from the line, found due, or chosen.
    fn note_places(&mut self) {
        let mut listed = 0;
        for (&group, books) in &mut self.groups {
            for entry in self.state.queue_head(group, usize::MAX) {
                let job = self.jobs.iter_mut().find(|job| job.id == entry.job.id);
                let job = job.expect("a job that has ended is still queued");
                assert!(job.group == group && !job.has_started(), "{job:?} is queued");
                assert!(entry.delayed || job.request.due <= self.now, "a job fell due early");
                books.submitted += u64::from(job.is_in_line());
                (job.slot, job.deadline) = (entry.job.slot.get(), entry.deadline);
                job.place = match (entry.delayed, entry.chosen) {
                    (true, _) => Place::Delayed,
                    (_, true) => Place::Chosen,
                    _ => Place::Due,
                };
                listed += 1;
            }
        }
        for job in &self.jobs {
            assert_eq!(job.is_in_line(), view::is_in_line(&self.state, job.group, job.id));
            listed += usize::from(job.is_in_line() || job.has_started());
        }
        assert_eq!(listed, self.jobs.len(), "a job was lost");
    }

    /// Takes a job off the books. One that never left the line is counted in only now.
    fn end(&mut self, id: JobId, outcome: Outcome) -> Known {
        let at = self.jobs.iter().position(|job| job.id == id).expect("a job ends once");
        let job = self.jobs.remove(at);
        let books = self.books(job.group);
        books.submitted += u64::from(job.is_in_line());
        books.outcomes[outcome as usize] += 1;
        job
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn books(&mut self, group: GroupId) -> &mut Books {
        self.groups.get_mut(&group).expect("the group exists")
    }

    fn job(&mut self, id: JobId) -> &mut Known {
        self.jobs.iter_mut().find(|job| job.id == id).expect("the job has not ended")
    }

    fn jobs_of(&self, group: GroupId) -> impl Iterator<Item = &Known> + Clone {
        self.jobs.iter().filter(move |job| job.group == group)
    }

    fn limits(&self, group: GroupId) -> &Limits {
        &self.groups[&group].limits
    }

    fn cap(&self, group: GroupId, key: Key) -> usize {
        if key == crate::model::NO_KEY {
            usize::MAX
        } else {
            self.limits(group).max_running_per_key
        }
    }

    fn guaranteed(&self) -> usize {
        self.groups.values().map(Books::guarantee).sum()
    }

    fn workers_that(&self, matches: impl Fn(&Doing) -> bool) -> usize {
        self.workers.iter().filter(|worker| matches(&worker.doing)).count()
    }
}
