//! SIGHUP.

use crate::harness::{POOLS, Service};

const LARGER: &str = "
    cpu.max_threads = 5
    cpu.lanes.hash = { max_threads = 2, queue_capacity = 20 }
    db = { max_threads = 3, queue_capacity = 30 }
    disk = { max_threads = 4, queue_capacity = 40 }
";

fn limits(service: &Service) -> [[u64; 2]; 3] {
    ["hash", "db", "disk"].map(|pool| {
        let stats = service.stats(pool);
        ["max_threads", "queue_capacity"].map(|key| stats[key].as_u64().unwrap())
    })
}

#[test]
fn a_good_file_changes_every_pool_and_a_new_thread_takes_the_queue() {
    let mut service = Service::start();
    let (mut waiting, _running) = service.occupy_hashing(1);

    assert!(service.reload(LARGER).contains("reloaded pools.toml"));
    assert_eq!(limits(&service), [[2, 20], [3, 30], [4, 40]]);
    assert!(service.get("/metrics").text().contains("offlane_max_threads{pool=\"db\"} 3\n"));
    assert_eq!(waiting.remove(0).reply().status, 201);
}

#[test]
fn a_bad_file_is_reported_and_changes_no_pool() {
    let mut service = Service::start();
    let before = limits(&service);
    assert_eq!(before, [[1, 2], [2, 8], [2, 2]]);
    // The fault is in the last pool, after good changes to the other two.
    let last_pool = |settings: &str| LARGER.replace("max_threads = 4", settings);
    let cases = [
        (last_pool("max_treads = 4"), "unknown field `max_treads`"),
        (last_pool("max_threads = -4"), "bad value for `max_threads`"),
        (last_pool("keep_alive = 'soon'"), "bad value for `keep_alive`"),
        (last_pool("max_threads = 0"), "pool \"disk\": max_threads is 0"),
        (last_pool("stack_size = 65536"), "stack_size cannot change while the pool runs"),
        (last_pool("max_threads ="), "line 5"),
        (LARGER.replace("hash", "hsah"), "settings for lane \"hsah\""),
        (LARGER.replace("max_threads = 2", "weight = 0"), "lane \"hash\" of pool \"cpu\": weight"),
        (format!("{LARGER}\n[mail]"), "unknown field `mail`"),
        (String::new(), "missing field `cpu`"),
    ];
    for (pools, complaint) in cases {
        let log = service.reload(&pools);
        assert!(
            log.contains("reload refused, no pool changed: bad settings in pools.toml"),
            "{log}"
        );
        assert!(log.contains(complaint), "no {complaint:?}");
        assert_eq!(limits(&service), before, "after {complaint}");
    }

    std::fs::remove_file(service.path("pools.toml")).unwrap();
    assert!(service.hang_up().contains("cannot read pools.toml"));
    assert_eq!(limits(&service), before);

    service.reload(LARGER);
    assert_ne!(limits(&service), before);
    service.reload(POOLS);
    assert_eq!(limits(&service), before);
}
