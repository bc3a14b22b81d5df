//! Who is refused, and how they hear of it.

use std::pin::Pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;

use offlane::{Builder, ErrorKind, Growth, JoinHandle};

use crate::callers::{
    BOTH, Flood, JOB, by_default, if_refused, poll, polled, refusal, while_overloaded,
};
use crate::support::{Counter, balanced_stats, terminate, watchdog};

#[test]
fn a_refusal_gives_its_cause_and_the_setting_that_turns_it_off() {
    watchdog(|| {
        for (builder, setting) in
            BOTH.into_iter().zip(["; auto_shed(false) turns this off", " (auto_shed)"])
        {
            let (_, error) = while_overloaded(builder, |pool| {
                let before = pool.stats().rejected;
                let error = refusal(pool.submit(|| ()))?;
                assert_eq!(balanced_stats(pool).rejected, before + 1);
                Some(error)
            });
            assert_eq!(error.kind(), ErrorKind::QueueFull);
            assert!(error.is_overloaded() && error.is_rejected());
            let text = error.to_string();
            let figures = text
                .strip_prefix("pool \"cpu\" is full: the expected wait is ")
                .and_then(|rest| rest.strip_suffix(setting))
                .and_then(|rest| rest.split_once(", and callers leave after "));
            let is_time = |it: &str| it.starts_with(char::is_numeric) && it.ends_with('s');
            assert!(figures.is_some_and(|it| is_time(it.0) && is_time(it.1)), "{text}");
        }
    });
}

#[test]
fn by_default_a_job_is_refused_when_it_is_polled_and_then_never_runs() {
    watchdog(|| {
        let (pool, (ran, dropped)) = while_overloaded(by_default, |pool| {
            let (ran, dropped) = (Counter::new(), Counter::new());
            let (job, capture) = (ran.job(), dropped.on_drop());
            let handle = pool.submit(move || (job(), drop(capture)));
            assert!(!handle.is_finished());
            refusal(handle).map(|_| (ran, dropped.get()))
        });
        terminate(&pool);
        assert_eq!((ran.get(), dropped), (0, 1));
    });
}

#[test]
fn the_rejection_hook_hears_of_a_refusal_at_a_poll() {
    watchdog(|| {
        let (report, heard) = mpsc::channel();
        let builder = || {
            let report = report.clone();
            by_default().on_rejection(move |_, reason| report.send(reason).unwrap())
        };
        let (_, reasons) = while_overloaded(builder, |pool| {
            heard.try_iter().for_each(drop);
            refusal(pool.submit(|| ())).map(|_| Vec::from_iter(heard.try_iter()))
        });
        assert_eq!(reasons, [ErrorKind::QueueFull]);
    });
}

/// A caller whose handle is polled only when it has been woken.
struct Task {
    handle: JoinHandle<()>,
    wakes: Arc<Wakes>,
}

#[derive(Default)]
struct Wakes(Counter);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

impl Task {
    fn poll(&mut self) -> Poll<Result<(), offlane::JoinError>> {
        self.wakes = Arc::default();
        let waker = Waker::from(Arc::clone(&self.wakes));
        Pin::new(&mut self.handle).poll(&mut Context::from_waker(&waker))
    }
}

#[test]
fn callers_who_were_waiting_already_are_woken_and_refused_if_they_would_be_late() {
    watchdog(|| {
        for builder in BOTH {
            let error = std::iter::repeat_with(|| {
                let (pool, flood) = (builder().build().unwrap(), Flood::default());
                let mut waiting = Vec::new();
                let call = || {
                    let mut task = Task { handle: pool.submit(|| ()), wakes: Arc::default() };
                    if task.poll().is_pending() {
                        waiting.push(task);
                    }
                    pool.submit(flood.job())
                };
                flood.run(call, || pool.stats().patience.is_some());
                waiting.retain(|task| task.wakes.0.get() > 0);
                waiting.iter_mut().rev().find_map(|task| match task.poll() {
                    Poll::Ready(result) => result.err(),
                    Poll::Pending => None,
                })
            })
            .flatten()
            .next()
            .unwrap();
            assert_eq!(error.kind(), ErrorKind::QueueFull);
            let text = error.to_string();
            assert!(error.is_overloaded() && text.contains("auto_shed"), "{text}");
        }
    });
}

#[test]
fn by_default_each_job_runs_in_its_order_or_its_caller_is_told() {
    watchdog(|| {
        let (pool, flood) = (by_default().build().unwrap(), Flood::default());
        let (ran, told) = (Arc::new(Mutex::new(Vec::new())), Mutex::new(Vec::new()));
        let mut count = 0;
        let call = || {
            let (number, ran, job, told) = (count, Arc::clone(&ran), flood.job(), &told);
            count += 1;
            let handle = pool.submit(move || (ran.lock().unwrap().push(number), job()));
            Box::pin(async move {
                if let Err(error) = handle.await {
                    assert!(error.is_overloaded(), "{error}");
                    told.lock().unwrap().push(number);
                }
            })
        };
        flood.run(call, || told.lock().unwrap().len() >= 100);
        drop(flood);
        terminate(&pool);
        let (mut all, told) = (ran.lock().unwrap().clone(), told.into_inner().unwrap());
        assert!(all.is_sorted());
        all.extend(told);
        all.sort();
        assert_eq!(all, Vec::from_iter(0..count));
    });
}

#[test]
fn the_flooding_key_is_refused_and_other_keys_lose_nothing() {
    watchdog(|| {
        for builder in BOTH {
            let others = std::iter::repeat_with(|| {
                let pool = builder().build().unwrap();
                let _flood = Flood::overload(&pool, || pool.job().key("flooding"));
                let keyed = (0..100).map(|_| polled(pool.job().key("other").submit(|| ())));
                let others =
                    Vec::from_iter(keyed.chain((0..100).map(|_| polled(pool.submit(|| ())))));
                if_refused(pool.job().key("flooding"), others)
            });
            let others = others.flatten().next().unwrap();
            others.into_iter().for_each(|handle| handle.blocking_join().unwrap());
        }
    });
}

#[test]
fn an_overload_in_which_no_key_comes_twice_is_refused_too() {
    watchdog(|| {
        for builder in BOTH {
            let mut keys = 0..;
            let mut errors = std::iter::repeat_with(|| {
                let pool = builder().build().unwrap();
                let _flood = Flood::overload(&pool, || pool.job().key(keys.next()));
                refusal(pool.job().key("new").submit(|| ()))
            });
            assert!(errors.find_map(|it| it).unwrap().to_string().contains("auto_shed"));
        }
    });
}

#[test]
fn a_higher_priority_is_judged_by_what_is_ahead_of_it() {
    watchdog(|| {
        for builder in BOTH {
            let (_pool, urgent) = while_overloaded(builder, |pool| {
                let urgent = polled(pool.job().priority(1).submit(|| ()));
                (0..20)
                    .for_each(|_| pool.job().priority(1).wait_for_room().execute(|| ()).unwrap());
                if_refused(pool.job().priority(1), urgent)
            });
            urgent.blocking_join().unwrap();
        }
    });
}

#[test]
fn a_flooded_lane_is_named_and_the_others_lose_nothing() {
    watchdog(|| {
        let mut found = std::iter::repeat_with(|| {
            let pool = by_default().build().unwrap();
            let [flooded, other] =
                ["flooded", "other"].map(|name| pool.lane(name).build().unwrap());
            let _flood = Flood::overload(&flooded, || flooded.job());
            let groups = [&pool, &other].into_iter().cycle().take(200);
            let others = Vec::from_iter(groups.map(|group| polled(group.submit(|| ()))));
            assert_eq!((pool.stats().patience, other.stats().patience), (None, None));
            refusal(flooded.submit(|| ())).map(|error| (error.to_string(), others))
        });
        let (text, others) = found.find_map(|it| it).unwrap();
        assert!(text.contains("flooded") && text.contains("auto_shed"), "{text}");
        others.into_iter().for_each(|handle| handle.blocking_join().unwrap());
    });
}

#[test]
fn a_pool_that_fills_its_queue_first_grows_before_it_refuses() {
    watchdog(|| {
        for builder in BOTH {
            let pool = builder().max_threads(2).growth(Growth::QueueFirst).build().unwrap();
            let flood = Flood::default();
            let is_refusing = || {
                let stats = pool.stats();
                assert!(stats.rejected + stats.shed == 0 || stats.threads == 2, "{stats}");
                stats.rejected > 0
            };
            flood.run(|| pool.submit(|| thread::sleep(2 * JOB)), is_refusing);
            pool.shutdown_now();
        }
    });
}

#[test]
fn a_pool_behind_a_named_capacity_or_policy_never_sheds() {
    watchdog(|| {
        let named: [fn(Builder) -> Builder; 3] = [
            |builder| builder.queue_capacity(1_024),
            |builder| builder.rejection_policy(offlane::RejectionPolicy::Abort),
            |builder| builder.auto_shed(false),
        ];
        let (witness, flood) = (by_default().build().unwrap(), Flood::default());
        let pools = named.map(|name| name(by_default()).build().unwrap());
        // Each gets the same calls as a pool that does shed.
        let call = || {
            let mut handles =
                Vec::from_iter(pools.iter().chain([&witness]).map(|it| it.submit(flood.job())));
            std::future::poll_fn(move |_| {
                handles.retain_mut(|handle| poll(handle).is_pending());
                Poll::<()>::Pending
            })
        };
        flood.run(call, || witness.stats().rejected >= 10);
        drop(flood);
        for stats in pools.iter().map(terminate) {
            assert_eq!((stats.shed, stats.aborted, stats.patience), (0, 0, None));
            assert!(stats.rejected == 0 || stats.submitted > 1_024, "{stats}");
        }
    });
}
