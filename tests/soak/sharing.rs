//! Two pools with lanes, under every other operation and those of lanes, keys and bytes. Jobs pass
//! work between the pools, which then shut down together while the drivers go on.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use offlane::{
    BuildErrorKind, ErrorKind, JobBuilder, RejectionPolicy, ThreadPoolExecutor, shutdown_together,
};

use crate::books::{Job, Receipt};
use crate::drivers::PANICKED;
use crate::random::Random;
use crate::rounds::{Round, policy};
use crate::support::{Counter, HOUR, balanced_stats, runtime, terminate, watchdog};
use crate::{Settings, plain, tasks};

const CAPACITIES: &[usize] = &[0, 1, 8, 256, usize::MAX];
const DRIVERS: usize = 4;
const KEYS_PER_DRIVER: usize = 2;

/// The limits of the lane whose jobs check them.
const STRICT_THREADS: usize = 2;
const STRICT_BYTES: usize = 100;

pub fn soak(settings: Settings, span: Duration) {
    let (began, mut rounds) = (Instant::now(), 0_u64);
    while rounds < 8 || began.elapsed() < span {
        let seed = (settings.seed, rounds);
        watchdog(move || round(seed));
        assert!(!PANICKED.load(SeqCst), "a check failed on another thread");
        rounds += 1;
    }
    println!("{rounds} pairs of pools with lanes were shut down together");
}

/// One pool and its lanes.
struct Family {
    /// The pool, and then lanes with random settings.
    members: Vec<Round>,
    strict: Round,
    usage: Arc<Mutex<Usage>>,
    /// A lane that refuses nothing until it shuts down.
    relay: ThreadPoolExecutor,
}

/// What the strict lane's jobs hold while they run.
#[derive(Default)]
struct Usage {
    running: usize,
    bytes: usize,
    /// By key: whether a job runs, and the number of the last that started.
    keys: [(bool, usize); DRIVERS * KEYS_PER_DRIVER],
}

fn new_lane(of: &Round, guarantee: usize, random: &mut Random) -> Option<Round> {
    let lane = of.pool.lane("random").max_threads(1 + random.below(4));
    let lane = lane
        .weight(1 + random.below(4) as u32)
        .guaranteed_threads(guarantee)
        .queue_capacity(random.pick(CAPACITIES))
        .rejection_policy(policy(random))
        .max_running_per_key(random.pick(&[1, 2, usize::MAX]))
        .max_bytes(random.pick(&[100, usize::MAX]))
        .auto_shed(random.one_in(2));
    let lane = if random.one_in(3) { lane.max_queued_per_key(1 + random.below(8)) } else { lane };
    let refused = |error: offlane::BuildError| assert_eq!(error.kind(), BuildErrorKind::ShutDown);
    Some(Round { pool: lane.build().map_err(refused).ok()?, books: Arc::clone(&of.books) })
}

/// For one lane of a pool. Never every thread, which would leave the relay none.
fn guarantee(of: &Round, random: &mut Random) -> usize {
    usize::from(of.books.ceiling > 1 && random.one_in(2))
}

impl Family {
    fn new(random: &mut Random) -> (Self, std::sync::mpsc::Receiver<()>) {
        let (root, terminated) = Round::new(random, false);
        let root = Arc::into_inner(root).unwrap();
        let strict = root.pool.lane("strict").max_threads(STRICT_THREADS).max_bytes(STRICT_BYTES);
        let strict = strict.max_running_per_key(1).queue_capacity(random.pick(CAPACITIES));
        let policy = random.pick(&[RejectionPolicy::Abort, RejectionPolicy::DiscardOldest]);
        let strict = strict.rejection_policy(policy).auto_shed(random.one_in(2)).build().unwrap();
        let strict = Round { pool: strict, books: Arc::clone(&root.books) };
        let relay = root.pool.lane("relay").queue_capacity(random.below(2));
        let relay = relay.max_waiters(usize::MAX).max_queue_wait(Duration::MAX);
        let relay = relay.shed_load(Duration::MAX).auto_shed(false).build().unwrap();
        let lanes =
            [guarantee(&root, random), 0].map(|count| new_lane(&root, count, random).unwrap());
        let members = [root].into_iter().chain(lanes).collect();
        (Self { members, strict, usage: Arc::default(), relay }, terminated)
    }

    fn any(&self, random: &mut Random) -> &Round {
        &self.members[random.below(self.members.len())]
    }

    fn reconfigure_a_lane(&self, random: &mut Random) {
        let number = 1 + random.below(2);
        let lane = &self.members[number];
        let changed = lane.pool.reconfigure(|change| match random.below(6) {
            0 => change.max_threads(1 + random.below(4)).weight(1 + random.below(4) as u32),
            1 if number == 1 => change.guaranteed_threads(guarantee(lane, random)),
            2 => change.queue_capacity(random.pick(CAPACITIES)).rejection_policy(policy(random)),
            3 => change.max_running_per_key(random.pick(&[1, 2, usize::MAX])),
            4 => change.max_bytes(random.pick(&[1, 100, usize::MAX])),
            _ => change.auto_shed(random.one_in(2)).priority_aging(random.micros(200)),
        });
        changed.unwrap();
    }

    /// A job for the strict lane, which checks that lane's limits and its key's order.
    fn strict_job(&self, key: usize, random: &mut Random) -> (JobBuilder<'_>, StrictJob, Receipt) {
        static NUMBERS: AtomicUsize = AtomicUsize::new(1);

        let ((job, receipt), bytes) = (self.strict.job(random), random.pick(&[0, 10, 60, 150]));
        let options = self.strict.pool.job().key(key).bytes(bytes);
        let options = if random.one_in(2) { options.wait_for_room() } else { options };
        let (usage, number) = (Arc::clone(&self.usage), NUMBERS.fetch_add(1, SeqCst));
        (options, StrictJob { job, usage, key, number, bytes }, receipt)
    }

    /// Callers of the strict lane who wait, abort, run out of time or leave.
    fn burst(&self, driver: usize, random: &mut Random) {
        let mut kept = Vec::new();
        for _ in 0..=random.below(64) {
            let key = driver * KEYS_PER_DRIVER + random.below(KEYS_PER_DRIVER);
            let (options, job, receipt) = self.strict_job(key, random);
            let deadline =
                Instant::now() + if random.one_in(8) { random.micros(500) } else { HOUR };
            let mut handle = options.deadline(deadline).submit(|| job.run());
            match random.below(8) {
                0 => (&mut handle).now_or_never().into_iter().for_each(|it| receipt.check(it)),
                1 => drop(handle.abort_on_drop()),
                _ => kept.push((handle, receipt)),
            }
        }
        kept.into_iter().for_each(|(handle, receipt)| receipt.check(handle.blocking_join()));
    }

    /// A job of one lane that waits for a job of any, perhaps of its own key or for its own bytes.
    fn join_across_lanes(&self, driver: usize, random: &mut Random) {
        let key = driver * KEYS_PER_DRIVER;
        // The join must run these first.
        for _ in 0..random.below(16) {
            let (options, earlier, _) = self.strict_job(key, random);
            drop(options.submit(|| earlier.run()));
        }
        let (options, strict_job, strict_receipt) = self.strict_job(key, random);
        let (inner, inner_receipt) = if random.one_in(2) {
            (options.submit(|| strict_job.run()), strict_receipt)
        } else {
            let (job, receipt) = self.strict.job(random);
            (heavy(self.any(random), random).submit(|| job.run()), receipt)
        };
        let join = move || match inner.blocking_join() {
            Err(error) if error.kind() == ErrorKind::WouldDeadlock => {}
            result => inner_receipt.check(result),
        };
        let (job, receipt) = self.strict.job(random);
        receipt
            .check(heavy(self.any(random), random).submit(|| job.run_with(join)).blocking_join());
    }

    /// A lane that is built, used and ended while the others work.
    fn passing_lane(&self, random: &mut Random) {
        let Some(lane) = new_lane(&self.members[0], 0, random) else { return };
        let jobs = plain::burst(&lane, random);
        match random.below(3) {
            0 => drop(lane),
            1 => drop(lane.pool.shutdown_now()),
            _ => assert_eq!(terminate(&lane.pool).keys, 0),
        }
        jobs.into_iter().for_each(|(handle, receipt)| receipt.check(handle.blocking_join()));
    }
}

/// Options with a key and bytes, for a job that waits for room.
fn heavy<'a>(round: &'a Round, random: &mut Random) -> JobBuilder<'a> {
    round.pool.job().key(random.below(4)).bytes(random.pick(&[0, 60])).wait_for_room()
}

struct StrictJob {
    job: Job,
    usage: Arc<Mutex<Usage>>,
    key: usize,
    number: usize,
    bytes: usize,
}

impl StrictJob {
    fn run(self) -> Receipt {
        let Self { job, usage, key, number, bytes } = self;
        job.run_with(|| {
            let mut held = usage.lock().unwrap();
            let (is_running, last) = std::mem::replace(&mut held.keys[key], (true, number));
            assert!(!is_running && last < number, "key {key}: job {number} started after {last}");
            let fits = bytes == 0 || held.bytes == 0 || held.bytes + bytes <= STRICT_BYTES;
            assert!(fits && held.running < STRICT_THREADS, "the lane is past a limit");
            (held.running, held.bytes) = (held.running + 1, held.bytes + bytes);
            drop(held);
            thread::yield_now();
            let mut held = usage.lock().unwrap();
            (held.running, held.bytes, held.keys[key].0) =
                (held.running - 1, held.bytes - bytes, false);
        })
    }
}

/// Passes a job back and forth. Returns whether the first was accepted.
fn relay([here, there]: [ThreadPoolExecutor; 2], hops: usize, arrived: Counter) -> bool {
    let pools = [there, here.clone()];
    let hop = move || match hops {
        0 => _ = arrived.bump(),
        _ => _ = relay(pools, hops - 1, arrived),
    };
    here.job().wait_for_room().execute(hop).is_ok()
}

fn round(seed: (u64, u64)) {
    let mut random = Random::new(seed);
    let ((first, first_ended), (second, second_ended)) =
        (Family::new(&mut random), Family::new(&mut random));
    let (families, is_over) = ([first, second], AtomicBool::new(false));
    let relays = || families.each_ref().map(|family| family.relay.clone());
    let arrived = Counter::new();
    let drive = |driver: usize| {
        let (mut random, runtime) = (Random::new((seed, driver)), runtime());
        while !is_over.load(SeqCst) {
            let family = &families[random.below(2)];
            match random.below(8) {
                0 => plain::operate(family.any(&mut random), &mut random),
                1..3 => runtime.block_on(tasks::operate(family.any(&mut random), &mut random)),
                3..5 => family.burst(driver, &mut random),
                5..7 => (0..8).for_each(|_| family.join_across_lanes(driver, &mut random)),
                _ => family.passing_lane(&mut random),
            }
        }
    };
    thread::scope(|scope| {
        let drivers = Vec::from_iter((0..DRIVERS).map(|driver| scope.spawn(move || drive(driver))));
        let _ends_the_drivers = Raise(&is_over);
        let steps = 1 + random.below(32);
        for _ in 0..steps {
            thread::sleep(random.micros(2000));
            families[random.below(2)].reconfigure_a_lane(&mut random);
            families[random.below(2)].any(&mut random).inspect();
            assert!(relay(relays(), random.below(16), arrived.clone()));
        }
        if random.one_in(2) {
            // A shutdown wakes everyone, and would hide a lost wake-up. This lets them finish.
            is_over.store(true, SeqCst);
            drivers.into_iter().for_each(|driver| driver.join().unwrap());
        }
        let pools = families.iter().map(|family| &family.members[0].pool);
        let report = block_on(shutdown_together(pools, HOUR, HOUR));
        assert!(report.drained && report.terminated, "{report:?}");
        assert_eq!(arrived.get(), steps, "relays that were not cut short");
    });
    for member in families.iter().flat_map(|family| family.members.iter().chain([&family.strict])) {
        let stats = balanced_stats(&member.pool);
        let levels =
            [stats.running, stats.queued, stats.reserved, stats.waiters, stats.keys, stats.bytes];
        assert!(levels == [0; 6] && member.pool.is_terminated(), "{stats}");
    }
    assert_eq!([first_ended, second_ended].map(|ended| ended.iter().count()), [1; 2]);
}

/// Sets a flag when dropped, also when a check fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
