//! The file routes when the disk fails or hangs.

use std::fs;
use std::process::Command;

use crate::harness::{Service, wait_for};

#[test]
fn an_upload_that_fails_leaves_no_temporary_file() {
    let service = Service::start();
    fs::create_dir(service.path("data/files/taken.gz")).unwrap();
    assert_eq!(service.send("PUT", "/files/taken", "text").reply().status, 500);
    wait_for("the clean-up", || {
        (fs::read_dir(service.path("data/files")).unwrap().count() == 1).then_some(())
    });
}

#[test]
fn a_read_that_hangs_holds_no_thread_of_the_compress_pool() {
    let service = Service::start();
    let pipe = service.path("data/files/stuck.gz");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let _stuck = service.send("GET", "/files/stuck", "");
    // This opens once the service has the other end, whose read then waits for bytes.
    let _silent = wait_for("the read", || {
        use rustix::fs::{Mode, OFlags, open};
        open(&pipe, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty()).ok()
    });

    assert_eq!(service.send("PUT", "/files/other", "text").reply().status, 200);
    assert_eq!(service.get("/files/other").summary(), (200, "text"));
}
