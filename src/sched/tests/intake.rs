//! Visits every state that a small pool reaches with credits out, taking the two locks as the
//! runtime does. A submitter may take a credit between any two steps, and in the middle of one.

use std::collections::{HashSet, VecDeque};

use super::super::{
    Credits, GroupId, Intake, Phase, Request, Reservation, Room, Run, State, Step, Visit,
};
use super::rig::{Job, JobId, KEEP_ALIVE, Machine, Outcome, PLAIN, ROOT, ask, reconfigure};
use super::rig::{queue_first, threads_first};
use super::view::view;
use crate::base::clock::Tick;
use crate::model::Limits;

#[derive(Clone, Copy, Debug)]
enum Event {
    TakeCredit(GroupId),
    Submit(GroupId),
    Proceed(usize),
    TimeOut(usize),
    AbortNewest(GroupId),
    ToggleCapacity,
    ToggleThreads,
    TogglePermit,
    Shutdown(GroupId),
}

#[derive(Clone, Copy, Debug)]
enum Doing {
    Starting,
    Running(Run),
    Asleep,
    Unparked,
}

#[derive(Clone)]
struct World {
    state: Machine,
    intake: Intake<Job>,
    /// By worker id.
    workers: Vec<Option<Doing>>,
    /// By group, the jobs that were admitted and have not started, in order.
    waiting: Vec<VecDeque<JobId>>,
    has_permit: bool,
    last_job: JobId,
    /// The root's first limits, which the toggles go back to.
    limits: Limits,
}

impl World {
    fn new(limits: Limits, lanes: &[Limits]) -> Self {
        let mut state = State::new(limits);
        lanes.iter().for_each(|lane| _ = state.add_lane(*lane));
        let (workers, waiting) = (vec![None; limits.max_threads], vec![[].into(); 1 + lanes.len()]);
        let intake = Intake::new();
        Self { state, intake, workers, waiting, has_permit: false, last_job: 0, limits }
    }

    fn take_credit(&mut self, id: GroupId) {
        let had_room = self.has_room(id);
        if self.intake.admit(id, Job::new(self.last_job + 1), &PLAIN, 0).is_ok() {
            assert!(had_room, "a credit stood for no place");
            assert_eq!(self.state.phase(id), Phase::Running, "admitted after shutdown");
            self.last_job += 1;
            self.waiting[id].push_back(self.last_job);
        }
    }

    fn collect(&mut self, credits: Credits) {
        if self.state.has_lent() {
            self.state.collect(&mut self.intake, credits);
            self.state.queue_collected();
        }
    }

    /// What a snapshot sees.
    fn complete(&self) -> Machine {
        let mut copy = self.clone();
        copy.state.effects.take_all();
        copy.collect(Credits::Keep);
        copy.state
    }

    fn has_room(&self, id: GroupId) -> bool {
        self.complete().find_room(id, ask(Room::Any).need).is_ok()
    }

    /// A submitter of group `meanwhile` tries the intake just before the step ends.
    fn apply(&mut self, event: Event, meanwhile: Option<GroupId>) {
        match event {
            Event::TakeCredit(id) => return self.take_credit(id),
            Event::Submit(id) => self.submit(id),
            Event::Proceed(worker) => self.proceed(worker),
            Event::TimeOut(worker) => {
                self.visit(worker, Visit::TimedOut { idle_since: 0 }, KEEP_ALIVE)
            }
            _ => {
                self.collect(Credits::RecallAll);
                self.change(event);
            }
        }
        if let Some(id) = meanwhile.filter(|&id| *self.intake.credits(id) > 0) {
            self.last_job += 1;
            self.intake.admit(id, Job::new(self.last_job), &PLAIN, 0).unwrap();
            self.waiting[id].push_back(self.last_job);
        }
        if self.state.must_recall() {
            self.collect(Credits::RecallAll);
        }
        self.carry_out();
    }

    fn submit(&mut self, id: GroupId) {
        let fits = self.state.phase(id) == Phase::Running && self.has_room(id);
        self.collect(Credits::Recall(id));
        self.last_job += 1;
        assert_eq!(self.state.admit(id, Job::new(self.last_job), PLAIN, 0).is_ok(), fits);
        self.waiting[id].extend(fits.then_some(self.last_job));
        if self.state.should_lend(id) {
            self.state.lend(id, &mut self.intake);
        }
    }

    fn change(&mut self, event: Event) {
        let (mut limits, first) = (*self.state.limits(ROOT), self.limits);
        let toggle = |value: usize, first: usize| if value == first { first - 1 } else { first };
        match event {
            Event::AbortNewest(id) => {
                let job = self.waiting[id].pop_back().unwrap();
                let entry = self.state.queue_head(id, usize::MAX).find(|entry| entry.job.id == job);
                let slot = entry.expect("invariant 7: abort finds the job").job.slot.get();
                assert!(self.state.cancel(id, (slot, job), Outcome::Aborted));
            }
            Event::ToggleCapacity => {
                limits.queue_capacity = toggle(limits.queue_capacity, first.queue_capacity);
                reconfigure(&mut self.state, ROOT, limits, 0);
            }
            Event::ToggleThreads => {
                limits.max_threads = toggle(limits.max_threads, first.max_threads);
                reconfigure(&mut self.state, ROOT, limits, 0);
            }
            Event::TogglePermit if self.has_permit => {
                self.has_permit = false;
                self.state.release(ROOT, ask(Room::Any).need);
            }
            Event::TogglePermit => {
                let answer = self.state.reserve(ROOT, ask(Room::Any), &mut None);
                self.has_permit = matches!(answer, Reservation::Granted(_));
            }
            Event::Shutdown(id) => self.state.shutdown(id, 0),
            _ => unreachable!("`apply` does the rest"),
        }
    }

    fn proceed(&mut self, worker: usize) {
        let visit = match self.workers[worker].unwrap() {
            Doing::Starting => Visit::Arrived,
            Doing::Running(mut run) => match self.state.run_next(&mut run, Outcome::Completed, 0) {
                Some(job) => return self.start(worker, run, &job),
                None => Visit::Finished(run, Outcome::Completed),
            },
            _ => Visit::Woken { idle_since: 0, gap: 0 },
        };
        self.visit(worker, visit, 0);
    }

    fn visit(&mut self, worker: usize, visit: Visit<Job>, now: Tick) {
        self.collect(visit.credits());
        match self.state.visit(&(worker as u64), visit, now) {
            Step::Run(run, job) => self.start(worker, run, &job),
            Step::Sleep { .. } => self.workers[worker] = Some(Doing::Asleep),
            Step::ComeBack => self.workers[worker] = Some(Doing::Starting),
            Step::Exit => {
                self.workers[worker] = None;
                self.state.release_termination_holds(1);
            }
        }
    }

    fn start(&mut self, worker: usize, run: Run, job: &Job) {
        assert_eq!(self.waiting[run.group].pop_front(), Some(job.id), "out of order");
        self.workers[worker] = Some(Doing::Running(run));
    }

    fn carry_out(&mut self) {
        let effects = *self.state.effects.take_all();
        for worker in effects.unpark.into_iter().chain(effects.unpark_more) {
            let doing = self.workers[worker as usize].replace(Doing::Unparked);
            assert!(matches!(doing, Some(Doing::Asleep)), "unparked one that is {doing:?}");
        }
        for _ in 0..effects.spawn {
            let free = self.workers.iter_mut().find(|worker| worker.is_none());
            *free.expect("grew past the limit") = Some(Doing::Starting);
        }
        self.state.release_termination_holds(effects.spawn);
    }

    /// Returns what tells it from worlds with another future.
    fn check(&mut self) -> Vec<usize> {
        let mut state = self.complete();
        let effects = state.effects.take_all();
        assert!(effects.unpark.is_none(), "invariant 5: a job in the intake waits on a sleeper");
        assert_eq!(effects.spawn, 0, "a job in the intake needs a new thread");
        state.effects = *effects;
        assert!(state.effects.take().is_none(), "a look at the state would leave effects undone");
        let Limits { max_threads, queue_capacity, .. } = *state.limits(ROOT);
        let mut print = vec![max_threads, queue_capacity, usize::from(self.has_permit)];
        for (id, waiting) in self.waiting.iter().enumerate() {
            let queued = state.queue_head(id, usize::MAX).map(|entry| entry.job.id);
            assert!(queued.eq(waiting.iter().copied()), "a job is lost or out of order");
            let (stats, credits) = (state.stats(id, 0), *self.intake.credits(id));
            assert_eq!(stats.submitted, (stats.queued + stats.running) as u64 + stats.finished());
            assert_eq!(state.groups[id].lent, credits, "a credit has leaked");
            assert!(credits <= state.groups[id].free_places(), "more credits than places");
            let promised = self.state.groups[id].promised;
            let (collected, phase) = (self.state.unstarted(id), state.phase(id) as usize);
            print.extend([waiting.len(), collected, promised, credits, phase]);
            print.push(usize::from(self.state.has_lent()));
        }
        print.extend(self.workers.iter().map(|worker| match worker {
            None => 0,
            Some(Doing::Starting) => 1,
            Some(Doing::Asleep) => 2,
            Some(Doing::Unparked) => 3,
            Some(Doing::Running(run)) => 4 + run.group,
        }));
        print.extend(view(&self.state).sleepers.iter().map(|&worker| worker as usize));
        print
    }

    fn events(&self) -> Vec<Event> {
        let mut events = vec![Event::ToggleThreads];
        if self.waiting.len() == 1 {
            events.extend([Event::ToggleCapacity, Event::TogglePermit]);
        }
        for (id, waiting) in self.waiting.iter().enumerate() {
            events.extend([Event::TakeCredit(id), Event::Submit(id), Event::Shutdown(id)]);
            events.extend(waiting.back().map(|_| Event::AbortNewest(id)));
        }
        for (worker, doing) in self.workers.iter().enumerate() {
            events.extend(doing.map(|doing| match doing {
                Doing::Asleep => Event::TimeOut(worker),
                _ => Event::Proceed(worker),
            }));
        }
        events
    }
}

/// Returns in how many states a job was in the intake.
fn search(first: World) -> usize {
    let (mut seen, mut frontier) = (HashSet::new(), VecDeque::from([first]));
    let mut with_arrivals = 0;
    while let Some(world) = frontier.pop_front() {
        let borrowers = (0..world.waiting.len()).filter(|_| world.state.has_lent()).map(Some);
        for meanwhile in borrowers.chain([None]) {
            for event in world.events() {
                let mut next = world.clone();
                next.apply(event, meanwhile);
                if seen.insert(next.check()) {
                    let has_arrivals = |id| next.state.unstarted(id) < next.waiting[id].len();
                    with_arrivals += usize::from((0..next.waiting.len()).any(has_arrivals));
                    frontier.push_back(next);
                }
            }
        }
    }
    println!("{} states, {with_arrivals} with jobs in the intake", seen.len());
    with_arrivals
}

fn size() -> usize {
    if std::env::var_os("OFFLANE_SEARCH").is_some_and(|size| size == "full") { 3 } else { 2 }
}

#[test]
fn the_search_of_a_pool_with_credits_finds_limits_exact_and_no_job_stranded() {
    for limits in [threads_first(size(), 3), queue_first(1, size(), 3)] {
        assert!(search(World::new(limits, &[])) > 20);
    }
}

#[test]
fn the_search_of_lanes_with_credits_finds_limits_exact_and_no_job_stranded() {
    let lane = Limits { max_threads: usize::MAX, ..threads_first(1, size()) };
    for lane in [Limits { max_threads: 1, ..lane }, Limits { guaranteed_threads: 1, ..lane }] {
        assert!(search(World::new(threads_first(2, 2), &[lane])) > 20);
    }
}

/// The high-water mark of a busy worker's pool with four jobs queued, after jobs have taken
/// credits (`+`) and the worker has taken the shortcut (`-`) in the given order.
fn high_water_after(steps: &str) -> usize {
    let mut world = World::new(threads_first(1, 16), &[]);
    world.apply(Event::Submit(ROOT), None);
    world.apply(Event::Proceed(0), None);
    (0..4).for_each(|_| world.apply(Event::Submit(ROOT), None));
    let Some(Doing::Running(mut run)) = world.workers[0] else { panic!("it has the first job") };
    for (now, step) in (1..).zip(steps.chars()) {
        match step {
            '+' => world.intake.admit(ROOT, Job::new(100 + now), &PLAIN, now).unwrap(),
            _ => assert!(world.state.run_next(&mut run, Outcome::Completed, now).is_some()),
        }
    }
    world.complete().stats(ROOT, 100).queue_high_water
}

#[test]
fn the_high_water_mark_counts_jobs_that_were_in_the_intake_while_the_queue_shrank() {
    for (steps, highest) in [("+++----", 7), ("-+-+-+", 4), ("-+++--+-", 6), ("----+++++", 5)] {
        assert_eq!(high_water_after(steps), highest, "{steps}");
    }
}

#[test]
fn only_a_job_that_needs_no_decision_takes_a_credit() {
    assert!(PLAIN.is_plain(0));
    let others = [
        Request { priority: 1, ..PLAIN },
        Request { due: 1, ..PLAIN },
        Request { max_wait: Some(1), ..PLAIN },
        Request { deadline: 1, ..PLAIN },
        Request { key: 1, ..PLAIN },
        Request { bytes: 1, ..PLAIN },
        Request { claim: super::super::Claim::SpareThread, ..PLAIN },
    ];
    assert!(others.iter().all(|request| !request.is_plain(0)));
}
