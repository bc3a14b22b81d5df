//! How lanes and keys share thread time, under callers who each submit again when a job ends.

use std::collections::BTreeMap;

use super::script::*;
use super::world::{Event, Id, Leaving, World};
use crate::base::clock::Tick;
use crate::model::{Key, Limits, NO_KEY};
use crate::sched::{GroupId, Phase, ROOT};

const THREADS: [usize; 3] = [1, 2, 8];

/// Each job of the flow has a key of its own.
pub(super) const NEW_KEYS: Key = Key::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    pub(super) group: GroupId,
    pub(super) key: Key,
    pub(super) length: Tick,
    pub(super) callers: usize,
}

impl Flow {
    pub(super) fn of_lane(group: GroupId, length: Tick, callers: usize) -> Self {
        Self { group, key: NO_KEY, length, callers }
    }

    pub(super) fn of_key(key: Key, length: Tick, callers: usize) -> Self {
        Self { group: ROOT, key, length, callers }
    }
}

pub(super) struct Flows {
    pub(super) world: World,
    flows: Vec<Flow>,
    flow_of: BTreeMap<Id, usize>,
}

impl Flows {
    pub(super) fn new(limits: Limits) -> Self {
        Self { world: World::new(limits), flows: Vec::new(), flow_of: BTreeMap::new() }
    }

    pub(super) fn lane(&mut self, weight: u32, capacity: usize) -> GroupId {
        self.world.apply(&Event::AddLane(Limits { weight, ..threads_first(MAX, capacity) }));
        self.world.groups.len() as GroupId - 1
    }

    pub(super) fn add(&mut self, flow: Flow) -> usize {
        self.flows.push(flow);
        (0..flow.callers).for_each(|_| self.submit(self.flows.len() - 1));
        self.flows.len() - 1
    }

    /// Its callers submit no more.
    pub(super) fn stop(&mut self, flow: usize) {
        self.flows[flow].callers = 0;
    }

    fn submit(&mut self, flow: usize) {
        let (Flow { group, key, .. }, id) = (self.flows[flow], self.world.next_id);
        self.flow_of.insert(id, flow);
        let key = if key == NEW_KEYS { scattered(id) } else { key };
        self.world.apply(&Event::Submit(group, waiting(key, 0)));
    }

    fn threads_of(&self, flow: usize) -> usize {
        self.world.running().filter(|it| self.flow_of[&it.2] == flow).count()
    }

    /// Returns each flow's percentage of the thread time that was used.
    pub(super) fn run_for(&mut self, span: Tick) -> Vec<f64> {
        let (end, mut used) = (self.world.now + span, vec![0; self.flows.len()]);
        while self.world.now < end {
            self.world.rest();
            let flow_of = |job: Id| self.flow_of[&job];
            let ends = self.world.running().map(|(worker, run, job)| {
                (run.started + self.flows[flow_of(job)].length, worker, job)
            });
            let first = ends.min().filter(|first| first.0 <= end);
            let until = first.map_or(end, |first| first.0);
            self.world.running().for_each(|it| used[flow_of(it.2)] += until - self.world.now);
            self.world.now = until;
            if let Some((_, worker, job)) = first {
                self.world.apply(&Event::Leave(worker, Leaving::Done));
                let flow = self.flow_of.remove(&job).filter(|&flow| self.flows[flow].callers > 0);
                flow.inspect(|&flow| self.submit(flow));
            }
        }
        let total = used.iter().sum::<Tick>() as f64;
        used.into_iter().map(|time| 100.0 * time as f64 / total).collect()
    }
}

/// From barely more than one flow could run at once, to a flood.
fn callers(threads: usize) -> [usize; 3] {
    [threads + 1, 2 * threads + 1, 100]
}

fn long_enough(threads: usize) -> Tick {
    (SECOND / 2 / threads as Tick).max(150 * MS)
}

/// Lanes of weight 1, or keys, with jobs of these lengths.
fn lanes_and_keys<const N: usize>(threads: usize, lengths: [Tick; N]) -> [(Flows, [Flow; N]); 2] {
    let [mut lanes, keys] = [(); 2].map(|()| Flows::new(threads_first(threads, 256)));
    let of_lanes = lengths.map(|length| Flow::of_lane(lanes.lane(1, 256), length, 32));
    [(lanes, of_lanes), (keys, of_lanes.map(|it| Flow::of_key(it.group.into(), it.length, 32)))]
}

#[track_caller]
fn assert_near(share: f64, expected: f64, case: impl std::fmt::Debug) {
    assert!((share - expected).abs() <= 5.0, "{share:.1}% for {expected:.1}% in {case:?}");
}

#[test]
fn lanes_share_thread_time_by_weight_whatever_their_jobs_lengths() {
    for (threads, weights) in
        THREADS.into_iter().flat_map(|it| [(it, [1, 1]), (it, [3, 1]), (it, [1, 3])])
    {
        // With no queue, the jobs wait in the line.
        for (callers, capacity) in callers(threads).into_iter().zip([64, 0, 64]) {
            let mut flows = Flows::new(threads_first(threads, 0));
            for (weight, length) in weights.into_iter().zip([MS, 12 * MS]) {
                let lane = flows.lane(weight, capacity);
                flows.add(Flow::of_lane(lane, length, callers));
            }
            let expected = 100.0 * f64::from(weights[0]) / f64::from(weights[0] + weights[1]);
            assert_near(
                flows.run_for(long_enough(threads))[0],
                expected,
                (threads, weights, callers),
            );
        }
    }
}

#[test]
fn the_pools_own_jobs_are_a_lane_of_weight_one_even_if_jobs_follow_on_without_a_step() {
    for length in [MS, 3_000] {
        let mut flows = Flows::new(threads_first(2, 64));
        let lane = flows.lane(3, 64);
        flows.add(Flow::of_lane(ROOT, 12 * length, 32));
        flows.add(Flow::of_lane(lane, length, 32));
        assert_near(flows.run_for(SECOND.min(20_000 * length))[0], 25.0, length);
    }
}

#[test]
fn keys_share_thread_time_equally_whatever_their_jobs_lengths() {
    for threads in THREADS {
        let queued = callers(threads).into_iter().flat_map(|callers| {
            [[1, 2], [NO_KEY, 2], [1, NO_KEY]].map(|keys| (keys, callers, 256))
        });
        // In the last two, most jobs wait for room.
        for case @ (keys, callers, capacity) in queued.chain([([1, 2], 50, 2), ([1, 2], 50, 16)]) {
            let mut flows = Flows::new(threads_first(threads, capacity));
            flows.add(Flow::of_key(keys[0], MS, callers));
            flows.add(Flow::of_key(keys[1], 12 * MS, callers));
            assert_near(flows.run_for(long_enough(threads))[0], 50.0, (threads, case));
        }
    }
}

#[test]
fn with_no_place_for_each_in_the_queue_waiting_keys_take_turns() {
    for capacity in [0, 1] {
        let mut flows = Flows::new(threads_first(2, capacity));
        flows.add(Flow::of_key(1, MS, 100));
        flows.add(Flow::of_key(2, MS, 3));
        assert_near(flows.run_for(SECOND / 2)[0], 50.0, capacity);
    }
}

#[test]
fn keys_at_a_cap_of_one_share_thread_time_equally() {
    let mut flows = Flows::new(Limits { max_running_per_key: 1, ..threads_first(2, 256) });
    for (key, length) in [(1, MS), (2, MS), (3, 12 * MS), (4, 12 * MS)] {
        flows.add(Flow::of_key(key, length, 8));
    }
    flows.run_for(SECOND).into_iter().for_each(|share| assert_near(share, 25.0, ()));
}

#[test]
fn one_that_has_rested_has_no_credit() {
    for (mut flows, all) in lanes_and_keys(2, [MS; 3]) {
        // Two go on contending throughout, so that the accounts are never wiped.
        let [_, _, resting] = all.map(|flow| flows.add(flow));
        flows.run_for(50 * MS);
        flows.stop(resting);
        assert_near(flows.run_for(SECOND)[0], 49.0, all);
        let rested = flows.add(all[2]);
        assert_near(flows.run_for(30 * MS)[rested], 100.0 / 3.0, all);
    }
}

#[test]
fn one_that_had_the_pool_to_itself_has_no_debt() {
    // In the second, no step tells the state machine the time while a job lasts.
    for (threads, length) in [(2, MS), (1, 10 * SECOND)] {
        for (mut flows, [first, second]) in lanes_and_keys(threads, [length, MS]) {
            flows.add(first);
            flows.run_for(10 * SECOND.min(100 * length) - MS / 2);
            flows.add(second);
            flows.run_for(MS / 2);
            flows.flows[0].length = MS;
            flows.run_for(MS);
            assert_near(flows.run_for(30 * MS)[0], 50.0, first);
        }
    }
}

#[test]
fn time_counts_while_a_job_still_runs() {
    for (mut flows, [short, endless]) in lanes_and_keys(8, [MS, 3_600 * SECOND]) {
        flows.add(short);
        flows.run_for(10 * MS);
        flows.add(endless);
        flows.run_for(SECOND);
        // The few milliseconds that it fell behind at the start may be worth one more.
        assert!((4..=5).contains(&flows.threads_of(1)), "{} for {endless:?}", flows.threads_of(1));
    }
    // The two short ones share a thread, so each uses half as much as the long one.
    for (mut flows, all) in lanes_and_keys(2, [MS, MS, 400 * MS]) {
        all.into_iter().for_each(|flow| _ = flows.add(flow));
        assert_near(flows.run_for(350 * MS)[2], 50.0, all);
    }
}

#[test]
fn a_stream_of_new_keys_does_not_starve_an_old_one() {
    for threads in THREADS {
        for (old, new) in [(MS, MS), (MS, 12 * MS), (12 * MS, MS)] {
            let (mut flows, at_once) = (Flows::new(threads_first(threads, 256)), 3 * threads);
            flows.add(Flow::of_key(1, old, 32));
            flows.add(Flow::of_key(NEW_KEYS, new, at_once));
            flows.run_for(100 * MS);
            let (share, equal) = (flows.run_for(SECOND)[0], 100.0 / (at_once + 1) as f64);
            assert!(share >= equal / 2.0, "{share:.1}% in {:?}", (threads, old, new));
        }
    }
}

#[test]
fn a_quiet_one_waits_for_about_one_job_whatever_another_owes() {
    for (threads, debtor_stays, has_run_before) in
        (0..8).map(|it| (1 + it % 2, it & 2 > 0, it & 4 > 0))
    {
        for (mut flows, [flood, long, quiet]) in lanes_and_keys(threads, [MS, 500 * MS, MS]) {
            let once = |flows: &mut Flows, flow: Flow, callers: usize| {
                let flow = flows.add(Flow { callers, ..flow });
                flows.stop(flow);
                flow
            };
            flows.add(flood);
            once(&mut flows, quiet, has_run_before.into());
            once(&mut flows, long, 1 + usize::from(debtor_stays));
            flows.run_for(510 * MS);
            if long.group != ROOT && !debtor_stays {
                flows.world.apply(&Event::Close(long.group, Phase::ShutDown));
                flows.world.rest();
                flows.world.apply(&Event::RemoveLane(long.group)).expect("it has terminated");
            }
            let flow = once(&mut flows, quiet, 1);
            assert!(
                flows.run_for(3 * MS)[flow] > 0.0,
                "{:?}",
                (threads, debtor_stays, has_run_before, quiet)
            );
        }
    }
}
