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
    let (hash, compress) = (service.stats("hash"), service.stats("compress"));
    assert_eq!([&hash["weight"], &compress["max_bytes"]], [3, 64 << 20]);
    assert_eq!([&hash["lane_of"], &compress["lane_of"]], ["cpu", "cpu"]);
    for pool in ["hash", "compress", "db", "disk"] {
        assert_eq!(service.stats(pool)["auto_shed"], true, "{pool}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn its_own_pools_file_lowers_the_priority_of_the_cpu_threads_only() {
    use rustix::process::{Pid, getpriority_process};

    let service = Service::launch("", &[]).listening();
    assert_eq!(service.send("PUT", "/files/a", "text").reply().status, 200);
    let niceness = |name: &str| {
        let threads = std::fs::read_dir(format!("/proc/{}/task", service.pid())).unwrap();
        let mut threads = threads.map(|thread| thread.unwrap().path());
        let has_name = |path: &std::path::PathBuf| {
            std::fs::read_to_string(path.join("comm")).unwrap().trim_end() == name
        };
        let id = threads.find(has_name).unwrap().file_name().unwrap().to_str().unwrap().parse();
        getpriority_process(Pid::from_raw(id.unwrap())).unwrap()
    };
    let normal = getpriority_process(None).unwrap();
    assert_eq!(niceness("disk-0"), normal);
    // There is nothing below 19.
    assert!(niceness("cpu-0") > normal.min(18));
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
    assert_refused(&POOLS.replacen("max_threads = 2", "max_threads = 0", 1), &args, 1, complaint);
    let complaint = r#"lane "zip", but the pool's lanes are ["hash", "compress"]"#;
    assert_refused(&POOLS.replace("compress", "zip"), &args, 1, complaint);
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
