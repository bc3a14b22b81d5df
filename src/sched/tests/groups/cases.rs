//! Short runs in which features meet. The world checks every step of each.

use super::super::super::{Ask, Claim, GroupId, Need, ROOT, Request, Room};
use super::super::rig::{JobId, PLAIN, ask, queue_first, threads_first};
use super::{Event, Place, World};
use crate::model::{Key, Limits, NO_KEY};

impl World {
    /// The job waits if there is no room.
    fn offer(&mut self, group: GroupId, key: Key, bytes: usize) -> JobId {
        let (id, claim) = (self.last_id + 1, Claim::Wait { limited: false });
        self.apply(Event::Submit(group, Request { claim, key, bytes, ..PLAIN }));
        id
    }

    /// Has a job start on a new worker, which comes last among the workers.
    fn occupy(&mut self, group: GroupId, key: Key, bytes: usize) {
        let id = self.offer(group, key, bytes);
        self.apply(Event::Proceed(self.workers.len() - 1));
        assert_eq!(self.place(id), Place::Running);
    }

    fn ask(&mut self, group: GroupId, key: Key, bytes: usize) {
        let need = Need { room: Room::Any, key, bytes };
        self.apply(Event::Reserve(group, Ask { need, ..ask(Room::Any) }));
    }

    fn place(&mut self, id: JobId) -> Place {
        self.job(id).place
    }
}

fn capped(cap: usize, limits: Limits) -> Limits {
    Limits { max_running_per_key: cap, ..limits }
}

#[test]
fn a_permit_takes_a_place_in_the_queue_once_its_key_is_at_its_cap() {
    let limits = Limits { max_queued_per_key: Some(2), ..threads_first(2, 1) };
    let mut world = World::new(capped(1, limits));
    (0..2).for_each(|_| world.occupy(ROOT, NO_KEY, 0));
    (0..2).for_each(|worker| world.apply(Event::Proceed(worker)));
    world.ask(ROOT, 1, 0);
    let [first, second] = [(); 2].map(|()| world.offer(ROOT, 1, 0));
    world.apply(Event::Spend(0));
    assert_eq!(
        [first, second].map(|job| world.place(job)),
        [Place::Chosen, Place::Line(Room::Any)]
    );
    assert_eq!(world.figures[&ROOT].queued(), 1);
}

#[test]
fn a_job_behind_its_lanes_permit_gets_the_worker_that_another_lane_frees() {
    let mut world = World::new(queue_first(1, 2, 0));
    world.apply(Event::AddLane(threads_first(1, 1)));
    world.occupy(ROOT, NO_KEY, 0);
    world.ask(1, NO_KEY, 0);
    let job = world.offer(1, NO_KEY, 0);
    assert_eq!(world.figures[&1].slots.held, 1);
    world.apply(Event::Proceed(0));
    assert_eq!(world.place(job), Place::Running);
}

#[test]
fn a_delayed_waiter_gets_the_place_of_a_permit_that_can_move_to_another_lanes_worker() {
    let mut world = World::new(threads_first(3, 0));
    world.apply(Event::AddLane(threads_first(2, 1)));
    world.occupy(ROOT, NO_KEY, 0);
    world.ask(1, NO_KEY, 0);
    let (delayed, claim) = (world.last_id + 1, Claim::Wait { limited: true });
    world.apply(Event::Submit(1, Request { claim, due: 100, ..PLAIN }));
    // This step offers the lane a slot, and finds that it has no use for one.
    world.occupy(ROOT, NO_KEY, 0);
    assert_eq!(world.place(delayed), Place::Line(Room::Queue));
    world.apply(Event::Proceed(0));
    assert_eq!(world.place(delayed), Place::Delayed);
}

#[test]
fn a_large_waiter_holds_bytes_back_only_once_its_key_lets_it_start() {
    let mut world = World::new(Limits { max_bytes: 10, ..capped(1, threads_first(4, 4)) });
    world.occupy(ROOT, 1, 4);
    let large = world.offer(ROOT, 1, 10);
    world.occupy(ROOT, 2, 4);
    world.apply(Event::Proceed(0));
    let small = world.offer(ROOT, 3, 1);
    assert_eq!([large, small].map(|job| world.place(job)), [Place::Line(Room::Any); 2]);
    world.apply(Event::Proceed(1));
    assert_eq!(
        [large, small].map(|job| world.place(job)),
        [Place::Running, Place::Line(Room::Any)]
    );
}

#[test]
fn a_job_that_its_key_may_not_queue_gets_a_thread_though_others_are_ahead() {
    let mut world = World::new(Limits { max_queued_per_key: Some(0), ..queue_first(1, 4, 4) });
    world.occupy(ROOT, 1, 0);
    world.offer(ROOT, NO_KEY, 0);
    let keyed = world.offer(ROOT, 1, 0);
    assert_eq!((world.place(keyed), world.workers.len()), (Place::Chosen, 3));
}

#[test]
fn a_join_from_another_lane_leaves_a_promised_job_its_slot() {
    let mut world = World::new(threads_first(2, 0));
    world.apply(Event::AddLane(threads_first(1, 0)));
    world.occupy(ROOT, NO_KEY, 0);
    let [promised, waiting] = [(); 2].map(|()| world.offer(1, NO_KEY, 0));
    world.apply(Event::Join(0, waiting));
    world.apply(Event::Proceed(1));
    let places = [promised, waiting].map(|job| world.place(job));
    assert_eq!(places, [Place::Running, Place::Line(Room::Any)]);
}

#[test]
fn a_join_keeps_a_keys_order_behind_a_waiter_for_a_permit() {
    let mut world = World::new(capped(1, threads_first(1, 0)));
    world.occupy(ROOT, NO_KEY, 0);
    world.ask(ROOT, 1, 0);
    let [first, second] = [(); 2].map(|()| world.offer(ROOT, 1, 0));
    world.apply(Event::Join(0, second));
    assert_eq!(world.place(first), Place::Inline { guest: false });
}

#[test]
fn promises_whose_jobs_expire_are_not_kept_for_a_key_above_a_new_cap() {
    let mut world = World::new(threads_first(2, 8));
    for key in [1, 2] {
        world.apply(Event::Submit(ROOT, Request { key, deadline: 5, ..PLAIN }));
    }
    let [first, second] = [(); 2].map(|()| world.offer(ROOT, 3, 0));
    world.apply(Event::Reconfigure(ROOT, capped(1, threads_first(2, 8))));
    world.now = 5;
    for event in [Event::TimerVisit, Event::Proceed(0), Event::Proceed(1)] {
        world.apply(event);
    }
    assert_eq!([first, second].map(|job| world.place(job)), [Place::Running, Place::Due]);
}
