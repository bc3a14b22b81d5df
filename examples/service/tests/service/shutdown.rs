//! SIGTERM and Ctrl-C.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::thread;

use rustix::process::Signal;

use crate::harness::{POOLS, Service, wait_for};
use crate::http;

fn stored_notes(service: &Service) -> BTreeMap<i64, String> {
    let database = service.database();
    let mut select = database.prepare("SELECT id, text FROM notes").unwrap();
    select.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

fn id(reply: &http::Reply) -> i64 {
    assert_eq!(reply.status, 201, "{}", reply.text());
    reply.json()["id"].as_i64().unwrap()
}

#[test]
fn writes_in_flight_at_the_signal_are_acknowledged_and_stored() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut service = Service::start();
        let mut acknowledged =
            BTreeMap::from([(id(&service.add_note("before").reply()), "before".to_owned())]);
        let lock = service.lock_database();
        let texts = (0..10).map(|n| format!("in flight {n}"));
        let in_flight: Vec<_> = texts.map(|text| (service.add_note(&text), text)).collect();
        service.wait_for_jobs("db", 2, 8);

        service.signal(signal);
        service.wait_for_log("draining");
        drop(lock);
        acknowledged.extend(in_flight.into_iter().map(|(sent, text)| (id(&sent.reply()), text)));

        assert_eq!(service.exit_code(), 0);
        assert_eq!(acknowledged.len(), 11);
        assert_eq!(stored_notes(&service), acknowledged);
    }
}

/// Adds notes until the service stops answering.
fn keep_writing(address: SocketAddr, writer: usize) -> Vec<(i64, String)> {
    let add = |n: usize| {
        let text = format!("note {n} of writer {writer}");
        let reply =
            http::send(address, "POST", "/notes", &[], text.as_bytes()).ok()?.try_reply()?;
        Some((id(&reply), text))
    };
    (0..2000).map_while(add).collect()
}

#[test]
fn a_signal_amid_traffic_loses_no_acknowledged_write() {
    let mut service = Service::start();
    let address = service.address();
    let writers = [0, 1, 2, 3].map(|writer| thread::spawn(move || keep_writing(address, writer)));
    wait_for("20 writes", || (service.stats("db")["completed"].as_u64()? >= 20).then_some(()));

    service.signal(Signal::TERM);
    let acknowledged: BTreeMap<i64, String> =
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect();

    assert_eq!(service.exit_code(), 0);
    assert!(!service.path("data/service.db-wal").exists(), "some writes are not in the main file");
    assert!(acknowledged.len() >= 20);
    assert_eq!(stored_notes(&service), acknowledged);
}

#[test]
fn a_request_may_still_move_to_its_second_pool_after_the_signal() {
    let mut service = Service::start();
    let lock = service.lock_database();
    let _writes = [service.add_note("one"), service.add_note("two")];
    service.wait_for_jobs("db", 2, 0);
    let login = service.log_in("nobody", "password");
    service.wait_for_jobs("db", 2, 1);

    service.signal(Signal::TERM);
    service.wait_for_log("draining");
    drop(lock);
    assert_eq!(login.reply().status, 401);
    assert_eq!(service.exit_code(), 0);
}

#[test]
fn a_running_write_whose_client_left_is_waited_for() {
    let mut service = Service::start();
    let lock = service.lock_database();
    let request = service.add_note("orphan");
    service.wait_for_started("add-note");
    drop(request);

    service.signal(Signal::TERM);
    // The pools shut down together, once no request is open.
    service.wait_for_log("shutting the pools down");
    drop(lock);
    assert_eq!(service.exit_code(), 0);
    assert_eq!(stored_notes(&service), BTreeMap::from([(1, "orphan".to_owned())]));
}

#[test]
fn a_stuck_job_is_named_and_does_not_keep_the_process_alive() {
    let mut service =
        Service::launch(POOLS, &["--config", "pools.toml", "--drain", "0"]).listening();
    let _held = service.occupy_hashing(1);

    service.signal(Signal::TERM);
    assert_eq!(service.exit_code(), 1);
    let log = service.log();
    for part in [
        "\"verify-password\" of lane \"hash\" running for",
        "dropped_jobs=1",
        "jobs were still unfinished",
    ] {
        assert!(log.contains(part), "no {part:?}");
    }
}
