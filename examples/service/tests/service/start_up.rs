//! Defaults, and what a bad start says.

use std::net::{Ipv4Addr, TcpListener};

use crate::harness::{POOLS, Service};

#[track_caller]
fn assert_refused(pools: &str, args: &[&str], exit_code: i32, complaint: &str) {
    let mut service = Service::launch(pools, args);
    assert_eq!(service.exit_code(), exit_code);
    assert!(service.log().lines().any(|line| line.starts_with("error: ")));
    assert!(service.log().contains(complaint), "no {complaint:?}");
    assert_eq!(service.stdout(), "");
    assert!(!service.path("data").exists());
}

#[test]
fn it_finds_its_own_pools_file_and_listens_on_loopback() {
    let service = Service::launch("", &[]).listening();
    assert_eq!(service.address().ip(), Ipv4Addr::LOCALHOST);
    assert_eq!(service.stats("hash")["queue_capacity"], 16);
}

#[test]
fn help_prints_the_options() {
    let mut service = Service::launch("", &["--help"]);
    assert_eq!(service.exit_code(), 0);
    assert!(service.stdout().starts_with("Usage: offlane-service"));
}

#[test]
fn a_bad_argument_is_named() {
    assert_refused("", &["--prot", "1"], 2, "invalid option '--prot'");
    assert_refused("", &["--port", "70000"], 2, "bad value \"70000\" for --port");
    assert_refused("", &["--drain", "soon"], 2, "bad value \"soon\" for --drain");
    assert_refused("", &["--config"], 2, "missing argument for option '--config'");
    assert_refused("", &["pools.toml"], 2, "unexpected argument \"pools.toml\"");
}

#[test]
fn a_missing_or_bad_pools_file_is_named() {
    assert_refused("", &["--config", "absent.toml"], 1, "cannot read absent.toml");
    let args = ["--config", "pools.toml"];
    assert_refused(&POOLS.replace("max_threads", "threads"), &args, 1, "unknown field `threads`");
    let complaint = "bad settings in pools.toml: pool \"db\": max_threads is 0";
    assert_refused(&POOLS.replace("max_threads = 2", "max_threads = 0"), &args, 1, complaint);
}

#[test]
fn a_data_folder_that_cannot_be_made_is_named() {
    assert_refused("", &["--data", "pools.toml"], 1, "cannot create pools.toml/files");
}

#[test]
fn a_port_in_use_is_named() {
    let taken = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_refused("", &["--port", &port], 1, &format!("cannot listen on 127.0.0.1:{port}"));
}
