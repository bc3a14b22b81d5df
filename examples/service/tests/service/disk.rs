//! The file routes when the disk fails or hangs.

use std::fs;
use std::os::fd::OwnedFd;
use std::process::Command;

use rustix::fs::{Mode, OFlags, open};
use rustix::process::Signal;

use crate::harness::{POOLS, Service, wait_for};
use crate::http::Pending;

#[test]
fn an_upload_that_fails_leaves_no_temporary_file() {
    let service = Service::start();
    fs::create_dir(service.path("data/files/taken.gz")).unwrap();
    assert_eq!(service.send("PUT", "/files/taken", "text").reply().status, 500);
    wait_for("the clean-up", || {
        (fs::read_dir(service.path("data/files")).unwrap().count() == 1).then_some(())
    });
}

/// A download that holds a thread of `disk` until the descriptor is dropped.
fn hanging_read(service: &Service, name: &str) -> (Pending, OwnedFd) {
    let pipe = service.path(&format!("data/files/{name}.gz"));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let request = service.send("GET", &format!("/files/{name}"), "");
    // This opens once the service has the other end, whose read then waits for bytes.
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    (request, wait_for("the read", || open(&pipe, flags, Mode::empty()).ok()))
}

#[test]
fn a_read_that_hangs_holds_no_thread_of_the_compress_lane() {
    let service = Service::start();
    let _stuck = hanging_read(&service, "stuck");
    assert_eq!(service.send("PUT", "/files/other", "text").reply().status, 200);
    assert_eq!(service.get("/files/other").summary(), (200, "text"));
}

#[test]
fn a_disk_that_hangs_takes_only_its_own_threads_and_then_answers_503() {
    let service = Service::start();
    let stuck = ["one", "two"].map(|name| hanging_read(&service, name));
    let upload = |user: &str| service.send_with(&[("x-user", user)], "PUT", "/files/a", "text");
    let waiting = ["ada", "bob"].map(upload);
    service.wait_for_jobs("disk", 2, 2);

    let full = "pool \"disk\" is full: 2 of 2 threads busy, 2 of 2 jobs queued\n";
    assert_eq!(upload("eve").reply().summary(), (503, full));
    assert_eq!(service.get("/files/a").summary(), (503, full));
    assert_eq!(service.sign_up("ada", "password").reply().status, 201);
    assert!(service.get("/debug/pools").text().contains("\"read-file\" running for"));
    assert!(!service.get("/metrics").text().contains("blocking"), "the default pool is in use");

    drop(stuck);
    assert_eq!(waiting.map(|request| request.reply().status), [200, 200]);
}

#[test]
fn a_job_that_outlives_its_client_may_still_submit_its_clean_up_during_the_drain() {
    // Without auto_shed, the job stays queued when its client leaves.
    let pools = POOLS.replace(
        "queue_capacity = 2, auto_shed = true }\n    [cpu]",
        "queue_capacity = 2 }\n[cpu]",
    );
    let mut service = Service::start_with(&pools);
    let stuck = ["one", "two"].map(|name| hanging_read(&service, name).1);
    let upload = service.send("PUT", "/files/left", "text");
    service.wait_for_jobs("disk", 2, 1);
    drop(upload);

    service.signal(Signal::TERM);
    service.wait_for_log("shutting the pools down");
    drop(stuck);
    assert_eq!(service.exit_code(), 0);
    assert_eq!(fs::read_dir(service.path("data/files")).unwrap().count(), 2);
}
