//! Long runs of random events, with every feature at once. `OFFLANE_SEED` repeats one, aloud.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::is_full;
use super::oracle::Judged;
use super::script::{MAX, MS, threads_first};
use super::world::{Event, Leaving, Place};
use crate::base::clock::{NEVER, Tick};
use crate::model::{
    Admission, Growth, Limits, Options, Outcome, PolicyKind, Room, Shedding, Start,
};
use crate::sched::{Ask, GroupId, Need, Phase, ROOT, Until};

const SPANS: [Tick; 7] = [1, 1_000, 10_000, 30_000, MS, 50 * MS, 2_000 * MS];

const OVERLOAD: u64 = 0b11 << 29;

struct Dice {
    state: u64,
    /// A run leaves about half of the features out, so that the others meet more often.
    features: u64,
}

impl Dice {
    /// SplitMix64.
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn below(&mut self, end: usize) -> usize {
        (self.next() % end as u64) as usize
    }

    fn pick<T>(&mut self, all: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all = Vec::from_iter(all);
        (!all.is_empty()).then(|| all.swap_remove(self.below(all.len())))
    }

    fn any<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())]
    }

    fn has(&self, feature: u32) -> bool {
        self.features >> feature & 1 == 1
    }

    /// `usual`, or half of the time one of the `others` if the run has the feature.
    fn or<T: Copy>(&mut self, feature: u32, usual: T, others: &[T]) -> T {
        if self.has(feature) && self.below(2) == 0 { self.any(others) } else { usual }
    }

    fn limits(&mut self, is_lane: bool) -> Limits {
        use PolicyKind::{Abort, CallerRuns, Custom, Discard, DiscardOldest};
        let max_threads = self.any(&[1, 1, 2, 2, 3, 4, MAX]);
        let keep_alive = self.any(&[0, MS, 1_000 * MS, NEVER]);
        Limits {
            core_threads: self.any(&[0, 1, 2, MAX]).min(max_threads),
            keep_alive,
            core_timeout: keep_alive > 0 && self.below(4) == 0,
            growth: self.any(&[Growth::ThreadsFirst, Growth::QueueFirst]),
            policy: self.or(
                0,
                Abort,
                &[CallerRuns, Discard, DiscardOldest, DiscardOldest, DiscardOldest, Custom],
            ),
            max_queue_wait: self.or(1, NEVER, &[1, MS, NEVER - 1]),
            max_waiters: self.or(2, MAX, &[0, 1, 3]),
            max_futures: self.any(&[1, 2, 4, MAX]),
            aging_step: self.or(3, NEVER, &[1, MS, NEVER - 1]),
            shed_target: self.or(4, NEVER, &[1, 10_000, NEVER - 1]),
            slow_job_threshold: self.or(5, NEVER, &[1, 50 * MS, NEVER - 1]),
            delayed_grace: self.any(&[0, MS, NEVER]),
            spin: true,
            shedding: self.any(&[Shedding::Off, Shedding::AtFirstPoll, Shedding::AtSubmission]),
            weight: self.any(&[1, 3, u32::MAX]),
            guaranteed_threads: if is_lane {
                self.or(6, 0, &[1, 1, 2, MAX - 1, MAX]).min(max_threads)
            } else {
                0
            },
            max_queued_per_key: self.or(7, None, &[Some(0), Some(1), Some(2), Some(MAX)]),
            max_running_per_key: self.or(8, MAX, &[1, 1, 2]),
            max_bytes: self.any(&[1, 10, 10, MAX - 1, MAX]),
            ..threads_first(max_threads, self.any(&[0, 1, 2, 4, 8, MAX]))
        }
    }

    fn options(&mut self, now: Tick) -> Options {
        use Admission::{Forced, Policy, SpareThread, Try, Wait, WaitUnlimited, WaitWithCaller};
        let admission = self.or(9, Policy, &[Try, Forced, SpareThread]);
        Options {
            admission: self.or(10, admission, &[Wait, WaitWithCaller, WaitUnlimited]),
            priority: self.or(11, 0, &[-1, 1, 2, i32::MIN, i32::MAX]),
            start: Start::After(self.or(12, 0, &[0, 0, 1, 10_000, MS, 50 * MS, NEVER])),
            max_wait: self.or(13, None, &[None, Some(0), Some(10_000), Some(MS), Some(NEVER)]),
            deadline: now.saturating_add(self.or(14, NEVER, &[0, 10_000, MS, 50 * MS])),
            key: self.or(15, 0, &[1, 2]) + self.or(16, 0, &[1]),
            bytes: self.or(17, 0, &[1, 4, 4, 7, 11, MAX]),
            is_future: self.or(18, false, &[true]),
            ..Options::new()
        }
    }

    fn event(&mut self, world: &Judged) -> Option<Event> {
        let group = self.pick(world.groups.keys().copied())?;
        let job = self.pick(world.jobs.keys().copied());
        let claim = self.pick(world.claims.keys().copied());
        let worker = self.pick(world.running().map(|it| it.0));
        if world.jobs.values().any(|job| job.place == Place::Intake) && self.below(4) == 0 {
            return Some(Event::Read);
        }
        // An overload: time passes quickly, and callers leave, those who have waited longest first.
        if self.features & OVERLOAD == OVERLOAD && self.below(3) == 0 {
            let oldest = world.jobs.iter().find(|it| !it.1.was_left).map(|it| *it.0);
            return Some(match self.below(8) {
                0..2 if world.jobs.len() < 24 => Event::Submit(group, self.options(world.now)),
                2..4 => Event::Pass(20 * MS),
                4..6 => Event::CallerLeaves(oldest?, self.below(2) == 0),
                _ => Event::CallerPolls(job?),
            });
        }
        Some(match self.below(100) {
            0..28 if world.jobs.len() < 24 => Event::Submit(group, self.options(world.now)),
            28..50 => self.pick(world.pending())?,
            50..64 => {
                let suspend = Leaving::Suspend { was_woken: self.below(3) == 0 };
                let leaving = self.or(19, Leaving::Done, &[Leaving::Yield]);
                Event::Leave(worker?, self.or(18, leaving, &[suspend]))
            }
            64..69 => Event::Pass(self.any(&SPANS[..if self.has(20) { 7 } else { 3 }])),
            69..73 => Event::Resume(self.pick(world.suspended()).or(job)?),
            73..75 => Event::Race(group),
            75..77 => Event::Read,
            77 => Event::Abort(job?),
            78 => Event::Retract(job?),
            79..82 if self.has(21) && world.claims.len() < 5 => {
                let options = self.options(world.now);
                let room = if options.start == Start::NOW { Room::Any } else { Room::Queue };
                let need = Need { is_future: false, ..Need::of(&options, room) };
                let [notice_only, from_inside, waits] = [5, 2, 1].map(|odds| self.below(odds) == 0);
                let ask = Ask { need, deadline: options.deadline, notice_only, from_inside };
                Event::Reserve(group, ask, waits && self.below(5) > 0)
            }
            82..84 => Event::Poll(claim?),
            84..86 => Event::Spend(claim?),
            86 => {
                Event::GiveUp(self.pick(world.claims.keys().chain(world.watches.keys()).copied())?)
            }
            87..90 if self.has(22) => Event::Join(worker?, job?),
            90..92 if self.has(23) => Event::Fail(self.pick(0..world.errands.len())?),
            92 if self.has(23) => Event::FailToCome(self.pick(world.workers.keys().copied())?),
            93..95 if self.has(24) => {
                let limits = self.limits(group != ROOT);
                is_valid(world, Some(group), limits).then_some(Event::Reconfigure(group, limits))?
            }
            95..97 if (self.has(25) || self.has(26)) && world.groups.len() < 4 => {
                let limits = self.limits(true);
                is_valid(world, None, limits).then_some(Event::AddLane(limits))?
            }
            97 if self.has(27) && world.watches.len() < 3 => {
                let until =
                    self.any(&[Until::Idle, Until::Drained, Until::Closed, Until::Terminated]);
                Event::Watch(group, until, world.now.saturating_add(self.any(&[0, MS, NEVER])))
            }
            98 if self.has(28) => {
                [Event::Prestart, Event::RetireIdle(true), Event::RetireIdle(false)][self.below(3)]
                    .clone()
            }
            99 if self.below(if group == ROOT { 8 } else { 2 }) == 0 => {
                Event::Close(group, self.any(&[Phase::Draining, Phase::ShutDown, Phase::Stopped]))
            }
            _ => Event::RemoveLane(
                world.groups.iter().find(|it| it.1.phase == Phase::Terminated).map(|it| *it.0)?,
            ),
        })
    }
}

/// The builder's rule for guarantees, with `limits` for a group or for a new lane.
fn is_valid(world: &Judged, changed: Option<GroupId>, limits: Limits) -> bool {
    let live = world.groups.iter().filter(|it| *it.0 == ROOT || it.1.phase < Phase::Terminated);
    let all = live.map(|(&id, books)| if changed == Some(id) { limits } else { books.limits });
    let all = Vec::from_iter(all.chain(changed.is_none().then_some(limits)));
    let total: u128 = all.iter().map(|it| it.guaranteed_threads as u128).sum();
    total + u128::from(all[1..].iter().any(|it| it.guaranteed_threads == 0))
        <= all[0].max_threads as u128
}

/// Adds the outcomes and the lacks that it meets to `met`.
fn run(seed: u64, is_aloud: bool, met: &mut BTreeSet<String>) {
    let mut dice = Dice { state: seed, features: 0 };
    dice.features = match seed % 8 {
        // With few features, the intake and `follow_on` are in use, and an overload can last.
        0 | 1 => dice.next() & dice.next() & dice.next(),
        2 => dice.next() & dice.next() | OVERLOAD,
        _ => dice.next(),
    };
    let mut world = Judged::new(dice.limits(false));
    let mut apply = |world: &mut Judged, event: Event| {
        if is_aloud {
            println!("at {} (next id {}): {event:?}", world.now, world.next_id);
        }
        let judged = catch_unwind(AssertUnwindSafe(|| world.apply(&event)));
        if is_aloud {
            let places =
                Vec::from_iter(world.jobs.iter().map(|(id, job)| (id, job.group, job.place)));
            println!("    {places:?} {:?}", world.errands);
        }
        judged.unwrap_or_else(|panic| resume_unwind(panic));
        let outcomes = world.last.resolved.iter().map(|it| format!("{:?}", it.1));
        met.extend(outcomes.chain(world.last.lack.map(|it| format!("{:?}", discriminant(&it)))));
        if world.events % 8 == 0 || is_aloud {
            world.check_nothing_was_overlooked();
            world.check_views();
        }
    };
    if is_aloud {
        println!("{:?}", world.groups[&ROOT].limits);
    }
    for _ in 0..dice.any(&[100, 300, 1_000]) {
        if let Some(event) = dice.event(&world) {
            apply(&mut world, event);
        }
    }
    let end = world.events + 2_000;
    while let Some(event) = world.winding_down() {
        assert!(world.events < end, "the pool never comes to rest");
        apply(&mut world, event);
    }
}

#[test]
fn random_runs_keep_the_invariants_and_terminate() {
    let only = std::env::var("OFFLANE_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let seeds = only.map_or(0..if is_full() { 5_000 } else { 160 }, |seed| seed..seed + 1);
    let mut met = BTreeSet::new();
    for seed in seeds {
        catch_unwind(AssertUnwindSafe(|| run(seed, only.is_some(), &mut met))).unwrap_or_else(
            |panic| {
                eprintln!("repeat it with OFFLANE_SEED={seed}");
                resume_unwind(panic)
            },
        );
    }
    // Every outcome but a panic, and the nine lacks. It takes many runs to prove an overload.
    let expected = Outcome::COUNT - 1 + 9 - usize::from(!is_full());
    assert!(only.is_some() || met.len() >= expected, "the runs met only {met:?}");
}
