//! What must hold after every event. The state machine is only asked where each job is, how many
//! slots permits hold, and whether a start has failed. All else is worked out from the world's books.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use super::world::{Errand, Event, Id, Known, Leaving, Place, Timer, Worker, World};
use crate::base::clock::NEVER;
use crate::model::{Admission, Growth, Key, Lack, Levels, Limits, NO_KEY, Outcome, Room, Shedding};
use crate::sched::{GroupId, Host, Need, Phase, ROOT, Stage, Ticket, Until};

pub(super) const DUE: Place = Place::Queue(Stage::Due);
pub(super) const STARTING: Place = Place::Queue(Stage::Starting);

/// What a group has, or one of its keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Figures {
    on_workers: usize,
    guests: usize,
    /// Those two, and the jobs that run inside a job of their own group.
    running: usize,
    due: usize,
    woken: usize,
    delayed: usize,
    suspended: usize,
    in_intake: usize,
    waiters: usize,
    permits: [usize; 2],
    held: usize,
    futures: usize,
    bytes: u128,
    delayed_bytes: u128,
    /// The jobs and permits that hold bytes.
    holders: usize,
    delayed_holders: usize,
}

impl Figures {
    fn queued(&self) -> usize {
        self.due - self.woken + self.delayed
    }

    fn places(&self) -> usize {
        self.queued() + self.permits[0] + self.permits[1]
    }

    fn places_used(&self) -> usize {
        self.places() - self.held
    }

    fn slots(&self) -> usize {
        self.on_workers + self.held
    }

    fn add(&mut self, job: &Known) {
        match job.place {
            Place::Intake => return self.in_intake += 1,
            Place::Outside | Place::Line(_) => return self.waiters += 1,
            DUE => self.due += 1,
            Place::Queue(Stage::Delayed) => self.delayed += 1,
            Place::Queue(Stage::Suspended) => self.suspended += 1,
            STARTING | Place::Thread(Host::Worker) => self.on_workers += 1,
            Place::Thread(host) => self.guests += usize::from(host == Host::OtherGroup),
        }
        let (bytes, is_delayed) =
            (job.options.bytes as u128, job.place == Place::Queue(Stage::Delayed));
        self.running += usize::from(has_thread(job.place));
        self.woken += usize::from(job.place == DUE && job.has_run && job.options.is_future);
        self.futures += usize::from(job.options.is_future);
        self.bytes += bytes;
        self.delayed_bytes += if is_delayed { bytes } else { 0 };
        self.holders += usize::from(bytes > 0);
        self.delayed_holders += usize::from(bytes > 0 && is_delayed);
    }
}

fn has_thread(place: Place) -> bool {
    matches!(place, STARTING | Place::Thread(_))
}

/// By group, and then for all keys together or for one.
type Census = BTreeMap<(GroupId, Option<Key>), Figures>;

/// A world that is judged after every event.
#[derive(Clone, Debug)]
pub(super) struct Judged {
    world: World,
    census: Census,
    /// Before the last event, or in it.
    start_had_failed: bool,
    was_settled: bool,
}

impl Deref for Judged {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Judged {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Judged {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            world: World::new(limits),
            census: Census::new(),
            start_had_failed: false,
            was_settled: true,
        }
    }

    /// Returns false if the event was about something that is gone.
    pub(super) fn apply(&mut self, event: &Event) -> bool {
        (self.start_had_failed, self.was_settled) = (self.state.start_failed(), self.is_settled());
        self.start_had_failed |= matches!(event, Event::Fail(_) | Event::FailToCome(_));
        if self.world.apply(event).is_none() {
            return false;
        }
        let moves = self.locate_jobs(event);
        let census = self.take_census();
        let before = std::mem::replace(&mut self.census, census);
        moves.iter().for_each(|(id, was)| self.check_move(event, &self.jobs[id], was, &before));
        self.check_resolved(event);
        self.check_workers();
        self.check_timer();
        for &id in self.groups.keys() {
            self.check_counts(id);
            self.check_room_taken(id, event, &before);
            if self.is_settled() {
                self.check_queue_moves(id);
                self.check_line_moves(id);
                self.check_phase(id);
            }
        }
        true
    }

    /// No step has left work for another.
    fn is_settled(&self) -> bool {
        let is_left =
            |it: &Errand| matches!(it, Errand::CatchUp | Errand::Touch(_) | Errand::Close(..));
        !self.errands.iter().any(is_left)
    }

    /// Returns the jobs that have moved, each as it was.
    fn locate_jobs(&mut self, event: &Event) -> Vec<(Id, Known)> {
        let World { state, jobs, workers, groups, now, events, .. } = &mut self.world;
        let runs = workers
            .values()
            .flat_map(|it| if let Worker::Busy(runs) = it { &runs[..] } else { &[] });
        let hosts = BTreeMap::from_iter(runs.map(|(run, id)| (*id, run.host)));
        let mut moves = Vec::new();
        for (&id, job) in jobs {
            let group = state.group(job.group);
            let queued = group.queue().find((job.slot, id));
            let waiter = group.line().ticket_of(id).and_then(|ticket| group.line().get(ticket));
            let place = match (hosts.get(&id), queued, waiter) {
                (Some(&host), None, None) => Place::Thread(host),
                (None, Some(record), None) => Place::Queue(record.stage()),
                (None, None, Some(waiter)) => Place::Line(waiter.need.room),
                (None, None, None) if job.place == Place::Intake => Place::Intake,
                _ => panic!("invariant 1: job {id} is in two places or none: {job:?}"),
            };
            if place == job.place {
                continue;
            }
            moves.push((id, job.clone()));
            if let (Some(record), Place::Outside | Place::Line(_), false) =
                (queued, job.place, job.has_run)
            {
                let is_forced = job.options.admission == Admission::Forced;
                let of_pool =
                    if is_forced { NEVER } else { groups[&job.group].limits.max_queue_wait };
                let wait = job.options.max_wait.unwrap_or(of_pool);
                job.expires = job.expires.min(job.due.max(*now).saturating_add(wait));
                assert_eq!(record.expires(), job.expires, "job {id} has the wrong time limit");
            }
            if !matches!(job.place, Place::Intake | DUE | STARTING) {
                job.turn = *events;
            }
            job.keeps_turn &= !(place == STARTING && matches!(event, Event::Join(..)));
            job.place = place;
        }
        moves
    }

    fn take_census(&self) -> Census {
        let mut census = Census::new();
        for job in self.jobs.values() {
            for key in [None, Some(job.options.key)] {
                census.entry((job.group, key)).or_default().add(job);
            }
        }
        for claim in self.claims.values() {
            let room = claim.room.filter(|_| self.groups[&claim.group].phase <= Phase::Draining);
            for key in [None, Some(claim.ask.need.key)]
                .into_iter()
                .filter(|_| claim.waits || room.is_some())
            {
                let figures = census.entry((claim.group, key)).or_default();
                figures.waiters += usize::from(claim.waits);
                if let Some(room) = room {
                    figures.permits[room as usize] += 1;
                    figures.bytes += claim.ask.need.bytes as u128;
                    figures.holders += usize::from(claim.ask.need.bytes > 0);
                }
            }
        }
        for &id in self.groups.keys() {
            census.entry((id, None)).or_default().held = self.state.group(id).capacity().held();
        }
        census
    }

    fn of(&self, id: GroupId) -> Figures {
        self.census[&(id, None)]
    }

    fn of_key(&self, id: GroupId, key: Key) -> Figures {
        self.census.get(&(id, Some(key))).copied().unwrap_or_default()
    }

    fn keys(&self, id: GroupId) -> impl Iterator<Item = (Key, &Figures)> {
        let keys = self.census.range((id, Some(NO_KEY))..=(id, Some(Key::MAX)));
        keys.filter_map(|(&(_, key), figures)| Some((key?, figures)))
    }

    fn limits(&self, id: GroupId) -> &Limits {
        &self.groups[&id].limits
    }

    fn cap(&self, id: GroupId, key: Key) -> usize {
        if key == NO_KEY { usize::MAX } else { self.limits(id).max_running_per_key }
    }

    fn sum(&self, count: impl Fn(GroupId) -> usize) -> usize {
        self.groups.keys().map(|&id| count(id)).fold(0, usize::saturating_add)
    }

    fn threads(&self) -> usize {
        let ordered = |it: &Errand| if let Errand::Spawn(count, _) = it { *count } else { 0 };
        self.workers.len() + self.errands.iter().map(ordered).sum::<usize>()
    }

    fn busy_workers(&self) -> usize {
        self.sum(|id| self.of(id).on_workers)
    }

    fn free_slots(&self) -> usize {
        self.limits(ROOT).max_threads.saturating_sub(self.sum(|id| self.of(id).slots()))
    }

    fn guarantee(&self, id: GroupId) -> usize {
        if self.groups[&id].phase < Phase::Tidying { self.limits(id).guaranteed_threads } else { 0 }
    }

    fn unused_guarantee(&self, id: GroupId) -> usize {
        self.guarantee(id).saturating_sub(self.of(id).slots())
    }

    fn kept_from(&self, id: GroupId) -> usize {
        self.sum(|other| if other == id { 0 } else { self.unused_guarantee(other) })
    }

    fn is_cut_off(&self, id: GroupId) -> bool {
        let others = self.sum(|other| if other == id { 0 } else { self.guarantee(other) });
        others >= self.limits(ROOT).max_threads
    }

    fn spare_slots(&self, id: GroupId) -> usize {
        let (own, free) = (self.of(id), self.free_slots());
        let borrowed = usize::from(self.is_cut_off(id) && own.slots() == 0);
        let rightful =
            free.saturating_sub(self.kept_from(id)).max(self.unused_guarantee(id)).max(borrowed);
        self.limits(id).max_threads.saturating_sub(own.slots() + own.guests).min(free).min(rightful)
    }

    /// The due jobs that their keys would let start, and the same with permits.
    fn startable(&self, id: GroupId) -> (usize, usize) {
        self.keys(id).fold((0, 0), |sums, (key, own)| {
            let free = self.cap(id, key).saturating_sub(own.running);
            (sums.0 + own.due.min(free), sums.1 + (own.due + own.permits[0]).min(free))
        })
    }

    /// A job's time, its limits (invariant 3) and its turn.
    fn check_move(&self, event: &Event, job: &Known, was: &Known, before: &Census) {
        let (id, key, own) = (job.group, job.options.key, self.of(job.group));
        let is_early = job.due > self.now;
        let is_parked =
            matches!(job.place, Place::Queue(Stage::Delayed) | Place::Line(Room::Queue));
        assert!(!is_early || is_parked, "early: {job:?}");
        assert!(!job.is_aborted, "invariant 7: {job:?}");
        if let Place::Thread(host) = job.place {
            assert!(job.expires > self.now, "invariant 2: {job:?} has expired");
            let at_work = self.running().count();
            assert!(
                host != Host::Worker || at_work <= self.limits(ROOT).max_threads,
                "invariant 3"
            );
        }
        if was.place == Place::Outside && !job.has_run && matches!(job.place, Place::Line(_)) {
            let is_unlimited = job.options.admission == Admission::WaitUnlimited;
            assert!(is_unlimited || own.waiters <= self.limits(id).max_waiters, "over max_waiters");
        }
        let is_join = matches!(event, Event::Join(..));
        // A joiner takes the job that it waits for, unless the key has a cap.
        let keeps_order = !is_join || self.cap(id, key) != usize::MAX;
        let others =
            || self.jobs.values().filter(|other| other.group == id && other.turn < self.events);
        let is_new = matches!(was.place, Place::Outside | Place::Line(_)) && !job.has_run;
        if is_new
            && !matches!(job.place, Place::Line(_))
            && job.options.admission.asks_for_room()
            && keeps_order
        {
            let class = |it: &Known| {
                (it.options.key, key == NO_KEY && it.options.bytes > 0, it.options.is_future)
            };
            let evicts = self.last.resolved.iter().any(|it| it.1 == Outcome::Evicted);
            // One that cannot fit beside the delayed jobs keeps no bytes from a newcomer.
            let is_far = |it: &Known| {
                own.delayed_bytes + it.options.bytes as u128 > self.limits(id).max_bytes as u128
            };
            let is_passed = |other: &&Known| {
                (key != NO_KEY || !is_far(other))
                    && other.place == Place::Line(Room::Any)
                    && other.turn < was.turn
                    && class(other) == class(job)
            };
            let is_prompt = job.keeps_turn && self.is_settled() && self.was_settled;
            let passed = others().filter(|it| it.keeps_turn).find(is_passed);
            assert!(
                passed.is_none() || !is_prompt || (evicts && key == NO_KEY),
                "{job:?} passed {passed:?}"
            );
        }
        if !has_thread(job.place) || has_thread(was.place) {
            return;
        }
        assert!(self.of_key(id, key).running <= self.cap(id, key), "over the key's cap: {job:?}");
        if job.place != Place::Thread(Host::OwnGroup) {
            assert!(
                own.on_workers + own.guests <= self.limits(id).max_threads,
                "over the lane's cap"
            );
        }
        let had_slot = before.get(&(id, None)).is_some_and(|it| it.held > 0);
        if matches!(job.place, STARTING | Place::Thread(Host::Worker)) && !had_slot {
            assert!(self.busy_workers() <= self.limits(ROOT).max_threads, "invariant 3");
            let is_rightful = own.slots() <= self.guarantee(id).max(self.is_cut_off(id).into());
            let is_spare = self.kept_from(id) <= self.free_slots();
            let is_changing = matches!(event, Event::Reconfigure(..) | Event::AddLane(_));
            assert!(is_rightful || is_spare || is_changing, "a guaranteed thread went to {job:?}");
        }
        let limits = self.limits(id);
        let ages = limits.aging_step != NEVER;
        let goes_first = |other: &&Known| {
            let (theirs, ours) = (&other.options, &job.options);
            let may_start = self.of_key(id, theirs.key).running < self.cap(id, theirs.key);
            let is_older = other.turn < job.turn && other.keeps_turn && job.keeps_turn;
            let is_more_urgent =
                theirs.priority > ours.priority && (!ages || (is_older && theirs.key == key));
            // With no place in the queue to wait in, the line takes turns with woken futures.
            let takes_turns = is_new
                && theirs.is_future
                && other.has_run
                && (limits.queue_capacity == 0 || limits.max_queued_per_key == Some(0));
            other.place == DUE
                && !takes_turns
                && if theirs.key == key {
                    is_more_urgent || (theirs.priority == ours.priority && is_older)
                } else {
                    is_more_urgent && may_start && !is_join
                }
        };
        let passed = others().find(goes_first).filter(|_| keeps_order && self.is_settled());
        assert!(passed.is_none(), "{job:?} passed {passed:?}");
    }

    /// No job is dropped or refused without its reason.
    fn check_resolved(&self, event: &Event) {
        for (_, outcome, job) in &self.last.resolved {
            let (limits, options) = (self.limits(job.group), &job.options);
            let was_promised =
                !matches!(options.admission, Admission::Policy | Admission::Try) || job.has_run;
            let is_justified = match outcome {
                Outcome::Expired => job.expires <= self.now || options.max_wait == Some(0),
                Outcome::Aborted => {
                    job.is_aborted
                        || matches!(event, Event::Retract(_))
                        || (job.was_left && limits.auto_shed())
                }
                Outcome::Rejected if job.place != Place::Outside => {
                    matches!(event, Event::CallerPolls(_))
                        && limits.shedding != Shedding::Off
                        && !was_promised
                }
                Outcome::Shed => !was_promised && self.now - job.due > limits.shed_target,
                Outcome::Evicted => {
                    let Event::Submit(_, new) = event else { panic!("evicted for nobody") };
                    let is_in = self.jobs.contains_key(&(self.next_id - 1));
                    !was_promised
                        && job.due <= self.now
                        && options.priority <= new.priority
                        && is_in
                }
                Outcome::ShutDown => {
                    let phase = self.groups[&job.group].phase;
                    let was_accepted = match job.place {
                        Place::Line(_) => options.admission.is_final(),
                        place => place != Place::Outside || job.has_run,
                    };
                    let is_far_off = matches!(
                        job.place,
                        Place::Queue(Stage::Delayed) | Place::Line(Room::Queue)
                    );
                    phase > Phase::Running
                        && (!was_accepted || is_far_off || phase >= Phase::Stopped)
                }
                Outcome::SpawnFailed => {
                    matches!(event, Event::Fail(_) | Event::FailToCome(_) | Event::Do(_))
                }
                Outcome::CallerRan => job.due <= self.now && !options.is_future,
                _ => true,
            };
            assert!(is_justified, "{outcome:?} for {job:?}");
            let need = Need::of(options, if job.due > self.now { Room::Queue } else { Room::Any });
            let may_be_refused = options.admission == Admission::SpareThread
                || matches!(self.last.lack, None | Some(Lack::Threads | Lack::Time { .. }))
                || !self.is_settled()
                || self.last.resolved.len() > 1;
            assert!(
                may_be_refused || !self.has_room(job.group, Ticket::MAX, need),
                "refused: {job:?}"
            );
        }
    }

    /// Invariant 5, and that no worker stays for longer than it should.
    fn check_workers(&self) {
        let count = |is: fn(&Worker) -> bool| self.workers.values().filter(|it| is(it)).count();
        let asleep = count(|it| matches!(it, Worker::Asleep { is_unparked: false, .. }));
        let unparked = count(|it| matches!(it, Worker::Asleep { is_unparked: true, .. }));
        let in_intake = self.sum(|id| self.of(id).in_intake);
        let awaited = self.busy_workers() - self.running().count() + in_intake;
        assert!(awaited == 0 || asleep == 0 || unparked > 0, "invariant 5");
        assert!(in_intake == 0 || self.threads() > 0, "a job is stranded in the intake");
        assert!(self.busy_workers() <= self.threads(), "a starting job has no worker");
        let limits = self.limits(ROOT);
        let is_closed =
            self.groups[&ROOT].phase > Phase::Draining && self.sum(|id| self.of(id).futures) == 0;
        let is_surplus = is_closed || self.is_retiring || self.threads() > limits.max_threads;
        assert!(asleep == 0 || !is_surplus, "a worker that should exit sleeps");
        let lasting =
            count(|it| matches!(it, Worker::Asleep { until: NEVER, is_unparked: false, .. }));
        let core = if limits.core_timeout { 0 } else { limits.core_threads };
        assert!(lasting <= core || limits.keep_alive == NEVER, "a worker will never time out");
    }

    fn check_timer(&self) {
        let of_jobs = self.jobs.values().map(|job| match job.place {
            Place::Queue(Stage::Delayed) | Place::Line(Room::Queue) => {
                (job.due.min(job.expires), true)
            }
            Place::Thread(_) => (NEVER, false),
            _ => (job.expires, false),
        });
        let of_claims =
            self.claims.values().filter(|it| it.waits).map(|it| (it.ask.deadline, false));
        let of_watches = self.watches.values().map(|it| (it.2, true));
        for (moment, needs_timer) in of_jobs.chain(of_claims).chain(of_watches) {
            let is_in_time = match self.timer {
                Timer::Off => false,
                Timer::Failed => !needs_timer || !self.is_settled(),
                Timer::Starting | Timer::Awake => true,
                Timer::AsleepUntil(until) => until <= moment,
            };
            assert!(is_in_time || moment == NEVER, "the timer will miss {moment}");
        }
        let lingers = matches!(self.timer, Timer::AsleepUntil(_));
        assert!(
            !lingers || self.groups[&ROOT].phase != Phase::Terminated,
            "the timer outlives the pool"
        );
    }

    /// Invariants 6 and 8, and that bytes and keys are given back.
    fn check_counts(&self, id: GroupId) {
        let (own, books, levels) = (self.of(id), &self.groups[&id], self.state.levels(id));
        let keyed = || self.keys(id).filter(|it| it.0 != NO_KEY).map(|it| it.1);
        let keys = keyed()
            .filter(|it| **it != Figures { in_intake: it.in_intake, ..Figures::default() })
            .count();
        let expected = Levels {
            threads: self.threads(),
            idle: self.threads() - self.busy_workers(),
            running: own.running,
            running_in_lanes: if id == ROOT { self.busy_workers() - own.on_workers } else { 0 },
            queued: own.queued(),
            suspended: own.suspended + own.woken,
            futures: own.futures,
            delayed: own.delayed,
            reserved: own.permits[0] + own.permits[1],
            waiters: own.waiters,
            bytes: usize::try_from(own.bytes).unwrap_or(usize::MAX),
            keys: if self.is_settled() { keys } else { levels.keys },
        };
        assert_eq!(levels, expected, "group {id}");
        let (ledger, live) =
            (self.state.ledger(id), own.running + own.queued() + expected.suspended);
        let submitted = live as u64 + books.outcomes.iter().sum::<u64>();
        assert_eq!((ledger.submitted, ledger.outcomes), (submitted, books.outcomes), "invariant 8");
        assert_eq!((self.state.phase(id), self.state.dropped(id)), (books.phase, books.dropped));
        let (left, taken) = self.intake.outstanding(id);
        assert_eq!(taken, own.in_intake);
        let free = books.limits.queue_capacity.saturating_sub(own.places_used());
        assert!(left + taken <= free, "a credit has no place");
        let share =
            books.limits.max_queued_per_key.unwrap_or(books.limits.queue_capacity.div_ceil(2));
        let is_within_share =
            |key: &Figures| key.in_intake == 0 || key.places() + key.in_intake <= share;
        assert!(keyed().all(is_within_share), "a credit takes a key over its share");
        assert!(
            left == 0 || (books.phase == Phase::Running && own.waiters == 0),
            "a credit jumps the line"
        );
    }

    /// Invariant 3: what is above a limit does not grow.
    fn check_room_taken(&self, id: GroupId, event: &Event, before: &Census) {
        let (own, limits) = (self.of(id), self.limits(id));
        let was = |key: Option<Key>| before.get(&(id, key)).copied().unwrap_or_default();
        if matches!(event, Event::Submit(_, options) if options.admission == Admission::Forced) {
            return;
        }
        let has_bytes = limits.max_bytes == usize::MAX
            || own.bytes <= was(None).bytes.max(limits.max_bytes as u128);
        let is_alone = own.holders == 1
            || (own.holders == own.delayed_holders + 1
                && (own.delayed_holders == 1
                    || own.delayed_bytes <= was(None).bytes.max(limits.max_bytes as u128)));
        assert!(has_bytes || is_alone, "over max_bytes");
        assert!(own.futures <= limits.max_futures.max(was(None).futures), "over max_futures");
        let slots = self.sum(|id| self.of(id).slots());
        assert!(
            own.held <= was(None).held || slots <= self.limits(ROOT).max_threads,
            "invariant 3"
        );
        // Jobs that were accepted may lose their threads. A guest or a woken future, which leave no
        // place in the queue, may take a permit's slot.
        let may_overfill = self.start_had_failed
            || (!self.was_settled && was(None).held > own.held)
            || matches!(event, Event::Reconfigure(..))
            || matches!(event, Event::Leave(_, Leaving::Yield))
            || ((matches!(event, Event::Join(..)) || own.futures > 0) && was(None).held > own.held)
            || (own.futures > 0
                && own.waiters < was(None).waiters
                && (own.places(), own.permits[0]) == (1, 1));
        if may_overfill {
            return;
        }
        let allowed = limits.queue_capacity.max(was(None).places_used() + was(None).in_intake);
        assert!(own.places_used() <= allowed, "over queue_capacity in {id}: {own:?}");
        for (key, own) in self.keys(id).filter(|it| it.0 != NO_KEY) {
            let allowed =
                limits.max_queued_per_key.unwrap_or(usize::MAX).max(was(Some(key)).places());
            assert!(own.queued() <= allowed, "over max_queued_per_key in {id}: {own:?}");
        }
    }

    /// Invariant 12: no thread that a job may have stays idle or unstarted.
    fn check_queue_moves(&self, id: GroupId) {
        let (own, (jobs, with_permits), pool) =
            (self.of(id), self.startable(id), self.limits(ROOT));
        let excess = own.places().saturating_sub(self.limits(id).queue_capacity);
        assert!(own.held <= excess.min(with_permits - jobs), "a slot is held for nothing");
        let may_use_held =
            own.held > 0 && own.on_workers + own.guests < self.limits(id).max_threads;
        if jobs == 0 || (self.spare_slots(id) == 0 && !may_use_held) {
            return;
        }
        assert!(
            self.busy_workers() >= self.threads().min(pool.max_threads),
            "a job of {id} waits beside a worker"
        );
        let would_grow = pool.growth == Growth::ThreadsFirst
            || self.threads() < pool.core_threads.max(1)
            || self.unused_guarantee(id) > 0
            || own.places() > self.limits(id).queue_capacity;
        let may_try = !self.state.start_failed() || self.threads() == 0;
        let may_grow = self.threads() < pool.max_threads && may_try;
        assert!(!(would_grow && may_grow), "no thread starts for a job of {id}");
    }

    fn waiters(&self, id: GroupId) -> impl Iterator<Item = (Ticket, Need)> {
        self.state.group(id).line().from(0).map(|(ticket, waiter)| (ticket, waiter.need))
    }

    /// Whether there is room beyond doubt for the one with `ticket`.
    fn has_room(&self, id: GroupId, ticket: Ticket, need: Need) -> bool {
        let (own, key, limits) = (self.of(id), self.of_key(id, need.key), self.limits(id));
        let is_oversized = |need: Need| need.room == Room::Any && need.bytes > limits.max_bytes;
        let fits = |need: Need, waits: bool| {
            let is_alone =
                own.bytes == if waits && is_oversized(need) { own.delayed_bytes } else { 0 };
            need.bytes == 0
                || is_alone
                || own.bytes + need.bytes as u128 <= limits.max_bytes as u128
        };
        let goes_first = |other: Need| {
            let is_alike =
                (other.key, other.room, other.is_future) == (need.key, need.room, need.is_future);
            is_alike && need.key != NO_KEY
        };
        // Bytes are kept for a waiter that lacks them, unless it has to wait for a delayed job.
        let keeps_bytes = |other: Need| {
            let is_far = own.delayed_bytes > 0
                && own.delayed_bytes + other.bytes as u128 > limits.max_bytes as u128;
            need.bytes > 0 && !fits(other, true) && (!is_far || is_oversized(other))
        };
        let free = limits.queue_capacity.saturating_sub(own.places_used());
        let is_within_share = match limits.max_queued_per_key {
            _ if need.key == NO_KEY => true,
            Some(limit) => key.places() < limit,
            None => key.places() - if need.room == Room::Any { key.delayed } else { 0 } < free,
        };
        let has_thread = need.room == Room::Any
            && !self.state.start_failed()
            && key.running + key.due + key.permits[0] < self.cap(id, need.key)
            && self.startable(id).1 - own.held < self.spare_slots(id);
        fits(need, ticket != Ticket::MAX)
            && (!need.is_future || own.futures < limits.max_futures)
            && !self.waiters(id).any(|(earlier, other)| {
                (earlier < ticket && goes_first(other)) || keeps_bytes(other)
            })
            && (has_thread || (free > 0 && is_within_share))
    }

    /// Invariant 12: no waiter waits for room that is there.
    fn check_line_moves(&self, id: GroupId) {
        for (ticket, need) in self.waiters(id) {
            assert!(!self.has_room(id, ticket, need), "{need:?} waits in {id}, and has room");
        }
    }

    fn check_phase(&self, id: GroupId) {
        let phase = self.groups[&id].phase;
        let family = || self.jobs.values().filter(|job| id == ROOT || job.group == id);
        let is_idle = family().all(|job| job.place != DUE && !has_thread(job.place));
        assert_eq!(self.state.has_reached(id, Until::Idle), is_idle, "group {id}");
        for &(_, until, ..) in self.watches.values().filter(|watch| watch.0 == id) {
            assert!(!self.state.has_reached(id, until), "a watcher sleeps through {until:?}");
        }
        if phase <= Phase::Draining {
            return;
        }
        assert!(
            !self.claims.values().any(|it| it.group == id && it.waits),
            "a caller outwaits shutdown"
        );
        let holds =
            |it: &Errand| matches!(it, Errand::Spawn(..) | Errand::StartTimer | Errand::Release(_));
        let has_lanes = self.groups.iter().skip(1).any(|it| it.1.phase != Phase::Terminated);
        let owns_more = id == ROOT && (has_lanes || self.threads() > 0);
        let is_done = !owns_more && !self.jobs.values().any(|job| job.group == id);
        let is_held = id == ROOT && self.errands.iter().any(holds);
        assert!(
            if phase >= Phase::Tidying { is_done } else { !is_done || is_held },
            "{id} is {phase:?}"
        );
    }

    /// Steps look only at the groups that they change. Looking at all must find nothing more to do.
    pub(super) fn check_nothing_was_overlooked(&self) {
        if !self.is_settled() || self.state.start_failed() {
            return;
        }
        let mut copy = World { racer: None, ..self.world.clone() };
        let ids = Vec::from_iter(self.groups.keys().copied());
        let levels = |world: &World| Vec::from_iter(ids.iter().map(|&id| world.state.levels(id)));
        copy.apply(&Event::Read);
        let before = levels(&copy);
        copy.decide(|state| ids.iter().for_each(|&id| state.touch(id)));
        assert_eq!((levels(&copy), &copy.last.woken), (before, &Vec::new()), "overlooked");
    }

    /// The views show each job that waits once, whatever the limits are.
    pub(super) fn check_views(&self) {
        for (&id, own) in self.groups.keys().map(|id| (id, self.of(*id))) {
            let (head, total) = self.state.queue_head(id, usize::MAX);
            let mut shown = Vec::from_iter(head.iter().map(|entry| entry.job.id));
            shown.sort_unstable();
            let waits =
                |job: &Known| matches!(job.place, DUE | STARTING | Place::Queue(Stage::Delayed));
            let expected =
                self.jobs.iter().filter(|it| it.1.group == id && waits(it.1)).map(|it| *it.0);
            let expected = Vec::from_iter(expected);
            assert!(
                total == expected.len() && (shown == expected || !self.is_settled()),
                "{shown:?} for {expected:?}"
            );
            assert_eq!(self.state.suspended(id, 1).1, own.suspended);
            let (stats, mut keys) = (self.state.stats(id), Vec::new());
            assert_eq!(stats.oldest_queued_age.is_some(), own.due > 0);
            assert!(
                stats.queue_high_water >= own.queued() && stats.largest_threads >= self.threads()
            );
            self.state.key_jobs(id, 0, &mut keys);
            for shown in keys.into_iter().filter(|_| self.is_settled()) {
                let own = self.of_key(id, shown.key);
                assert_eq!((shown.running, shown.queued), (own.running, own.places() + own.woken));
            }
        }
    }

    pub(super) fn suspended(&self) -> impl Iterator<Item = Id> {
        self.jobs.iter().filter(|it| it.1.place == Place::Queue(Stage::Suspended)).map(|it| *it.0)
    }

    /// The next event towards the pool's end. Shutdown comes only when every job has ended, so that
    /// it hides none that is stuck.
    pub(super) fn winding_down(&self) -> Option<Event> {
        let last_due = self.jobs.values().map(|job| job.due).max().unwrap_or(0);
        let event = (self.pending().next())
            .or_else(|| self.running().next().map(|it| Event::Leave(it.0, Leaving::Done)))
            .or_else(|| self.suspended().next().map(Event::Resume))
            .or_else(|| self.claims.keys().next().map(|&id| Event::GiveUp(id)))
            .or_else(|| self.jobs.iter().find(|it| it.1.due == NEVER).map(|it| Event::Abort(*it.0)))
            .or_else(|| (last_due > self.now).then(|| Event::Pass(last_due - self.now)));
        event.or_else(|| {
            assert!(self.jobs.is_empty(), "stuck: {:?}", self.jobs);
            if self.groups[&ROOT].phase < Phase::ShutDown {
                return Some(Event::Close(ROOT, Phase::ShutDown));
            }
            assert!(self.groups.values().all(|it| it.phase == Phase::Terminated));
            None
        })
    }
}
