//! One pool or lane is full.

use crate::harness::{POOLS, Service};

#[test]
fn saturated_hashing_answers_503_while_everything_else_works() {
    let service = Service::start();
    let _held = service.occupy_hashing(2);

    let full = "lane \"hash\" of pool \"cpu\" is full: 1 of 1 threads busy, 2 of 2 jobs queued\n";
    for request in [service.sign_up("late", "password"), service.log_in("late", "password")] {
        let reply = request.reply();
        assert_eq!((reply.summary(), reply.header("retry-after")), ((503, full), Some("1")));
    }

    assert_eq!(service.get("/health").summary(), (200, "ok\n"));
    assert_eq!(service.add_note("still here").reply().status, 201);
    assert_eq!(service.get("/notes/1").summary(), (200, "still here"));
    assert_eq!(service.send("PUT", "/files/log", "and here").reply().status, 200);

    let hash = service.stats("hash");
    assert_eq!(["running", "queued", "rejected", "completed"].map(|key| &hash[key]), [1, 2, 2, 0]);
}

#[test]
fn a_client_that_leaves_frees_its_queue_slot() {
    let service = Service::start();
    let (mut waiting, _running) = service.occupy_hashing(2);
    assert_eq!(service.sign_up("late", "password").reply().status, 503);

    drop(waiting.pop());
    service.wait_for_jobs("hash", 1, 1);
    let _admitted = service.sign_up("late", "password");
    service.wait_for_jobs("hash", 1, 2);

    let hash = service.stats("hash");
    assert_eq!(["aborted", "rejected"].map(|key| &hash[key]), [1, 1]);
}

#[test]
fn a_full_database_pool_recovers_and_never_writes_what_it_refused() {
    let service = Service::start();
    let lock = service.lock_database();
    let accepted: Vec<_> = (0..10).map(|_| service.add_note("accepted")).collect();
    service.wait_for_jobs("db", 2, 8);
    assert_eq!(service.add_note("refused").reply().status, 503);

    drop(lock);
    for request in accepted {
        assert_eq!(request.reply().status, 201);
    }
    assert_eq!(service.add_note("again").reply().json()["id"], 11);
}

#[test]
fn a_request_that_waits_too_long_answers_503() {
    let pools = POOLS.replace("hash = {", "hash = { max_queue_wait = '20ms',");
    let service = Service::start_with(&pools);
    // A job that is given a thread at once does not expire, however late the thread starts.
    let _held = service.occupy_hashing(0);

    let reply = service.sign_up("late", "password").reply();
    assert_eq!((reply.status, reply.header("retry-after")), (503, Some("1")));
    assert_eq!(service.stats("hash")["expired"], 1);
}
