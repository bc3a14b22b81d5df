//! An answer that is computed and compressed as it is sent.

use std::io::read_to_string;

use flate2::read::GzDecoder;

use crate::harness::{POOLS, Service, wait_for};

/// The body of a reply with `transfer-encoding: chunked`, which must be complete.
fn unchunked(mut body: &[u8]) -> Vec<u8> {
    let mut whole = Vec::new();
    while body != b"0\r\n\r\n" {
        let (size, rest) = body.split_at(body.iter().position(|&byte| byte == b'\r').unwrap());
        let size = usize::from_str_radix(str::from_utf8(size).unwrap(), 16).unwrap();
        whole.extend(&rest[2..][..size]);
        body = &rest[size + 4..];
    }
    whole
}

#[test]
fn a_report_has_every_row_in_order() {
    let service = Service::start();
    for rows in [0, 1, 2_000, 50_001_u64] {
        let reply = service.get(&format!("/reports/{rows}"));
        assert_eq!((reply.status, reply.header("content-encoding")), (200, Some("gzip")));
        let text = read_to_string(GzDecoder::new(&unchunked(&reply.body)[..])).unwrap();
        assert!(text.lines().eq((1..=rows).map(|n| format!("{n},{}", n.wrapping_pow(5)))));
    }
    assert_eq!(service.get("/reports/many").status, 400);
}

#[test]
fn clients_that_do_not_read_hold_no_thread_and_logins_go_on() {
    // More clients than the pool has threads, in a lane that may take them all.
    let pools = POOLS.replace("compress = { max_threads = 1", "compress = { max_futures = 3");
    let service = Service::start_with(&pools);
    let endless = || service.send("GET", &format!("/reports/{}", u64::MAX), "");
    let clients = [(); 3].map(|()| endless());
    wait_for("the reports", || (service.stats("compress")["futures"] == 3).then_some(()));
    assert_eq!(service.sign_up("ada", "password").reply().status, 201);

    let waiting = || service.get("/debug/pools").text().matches(" suspended for ").count();
    wait_for("the sockets to fill", || (waiting() == 3).then_some(()));
    assert_eq!(service.log_in("ada", "password").reply().status, 204);
    assert_eq!(service.send("PUT", "/files/log", "the lane has room").reply().status, 200);
    let refused = endless().reply();
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));

    drop(clients);
    wait_for("their end", || (service.stats("compress")["aborted"] == 3).then_some(()));
    assert_eq!(service.get("/reports/1").status, 200);
}
