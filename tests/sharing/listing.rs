//! `offlane::pools()`. Other tests' pools are on the list too, so each test has names of its own.

use std::sync::mpsc;

use offlane::Builder;

use crate::fixtures::built;
use crate::support::{occupy, terminate, wait_until, watchdog};

fn listed(prefix: &str) -> Vec<String> {
    let names = offlane::pools().into_iter().map(|pool| pool.name().to_owned());
    names.filter(|name| name.starts_with(prefix)).collect()
}

#[test]
fn it_lists_pools_and_lanes_oldest_first_until_they_terminate() {
    watchdog(|| {
        let pool = built(Builder::single().name("live pool"));
        let lane = built(pool.lane("live lane"));
        let other = built(Builder::single().name("live other"));
        assert!(pool.lane("live but refused").weight(0).build().is_err());
        assert_eq!(listed("live"), ["live pool", "live lane", "live other"]);

        let busy = occupy(&lane, 1);
        lane.shutdown();
        terminate(&other);
        assert_eq!(listed("live"), ["live pool", "live lane"]);
        drop(busy);
        terminate(&lane);
        assert_eq!(listed("live"), ["live pool"]);
    });
}

#[test]
fn it_keeps_none_alive_and_what_it_gives_are_full_handles() {
    watchdog(|| {
        let (sender, terminated) = mpsc::channel();
        let pool =
            Builder::single().name("kept pool").on_termination(move || sender.send(()).unwrap());
        let lane = built(built(pool).lane("kept lane"));
        assert_eq!(listed("kept"), ["kept pool", "kept lane"]);
        let found = offlane::pools().into_iter().find(|it| it.name() == "kept lane").unwrap();
        drop(lane);
        found.submit(|| ()).blocking_join().unwrap();
        drop(found);
        terminated.recv().unwrap();
        wait_until("neither is listed", || listed("kept").is_empty());
    });
}

#[test]
fn a_termination_hook_may_list_and_build_pools() {
    watchdog(|| {
        let (sender, seen) = mpsc::channel();
        drop(built(Builder::single().name("hooked").on_termination(move || {
            let _next = built(Builder::single().name("hooked next"));
            sender.send(listed("hooked")).unwrap();
        })));
        assert_eq!(seen.recv().unwrap(), ["hooked next"]);
    });
}
