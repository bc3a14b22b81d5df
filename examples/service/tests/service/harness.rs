//! The service as a child process, in a folder of its own.
//!
//! Every wait has a time limit and panics on the test's thread, so the child is always killed.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{self, Pending, Reply};

pub const POOLS: &str = "
    db = { max_threads = 2, queue_capacity = 8, max_queued_per_key = 8, auto_shed = true }
    disk = { max_threads = 2, queue_capacity = 2, auto_shed = true }
    [cpu]
    max_threads = 2
    lanes.hash = { max_threads = 1, queue_capacity = 2, auto_shed = true }
    lanes.compress = { max_threads = 1, queue_capacity = 4, auto_shed = true }
";

/// A stored hash sets the cost of checking a password against it. This one asks for 2^32 - 1 passes.
const ENDLESS_HASH: &str =
    "$argon2id$v=19$m=8,t=4294967295,p=1$c2FsdHNhbHRzYWx0$AAAAAAAAAAAAAAAAAAAAAA";

/// How long a wait may take before it counts as hung.
pub fn patience() -> Duration {
    let seconds = std::env::var("OFFLANE_TEST_PATIENCE").map_or(120, |text| text.parse().unwrap());
    Duration::from_secs(seconds)
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < patience(), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

pub struct Service {
    child: Child,
    folder: TempDir,
}

impl Service {
    pub fn start() -> Self {
        Self::start_with(POOLS)
    }

    pub fn start_with(pools: &str) -> Self {
        Self::launch(pools, &["--config", "pools.toml"]).listening()
    }

    /// Writes `pools.toml` and runs the binary beside it, without waiting.
    pub fn launch(pools: &str, args: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("pools.toml"), pools).unwrap();
        let child = Command::new(env!("CARGO_BIN_EXE_offlane-service"))
            .current_dir(&folder)
            .env("NO_COLOR", "1")
            .args(["--port", "0", "--data", "data"])
            .args(args)
            .stdout(File::create(folder.path().join("stdout")).unwrap())
            .stderr(File::create(folder.path().join("stderr")).unwrap())
            .spawn()
            .unwrap();
        Self { child, folder }
    }

    pub fn listening(mut self) -> Self {
        wait_for("the address", || {
            assert_eq!(self.child.try_wait().unwrap(), None, "the service exited");
            self.stdout().ends_with('\n').then_some(())
        });
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.path("stdout")).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("stderr")).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_for(text, || self.log().contains(text).then_some(()));
    }

    pub fn signal(&mut self, signal: Signal) {
        // The id of a child that has been waited for may be another process's by now.
        assert_eq!(self.child.try_wait().unwrap(), None, "the service exited");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> i32 {
        wait_for("the exit", || self.child.try_wait().unwrap()).code().expect("killed by a signal")
    }

    /// Replaces the pools file, sends SIGHUP and returns what the service logs about it.
    pub fn reload(&mut self, pools: &str) -> String {
        fs::write(self.path("pools.toml"), pools).unwrap();
        self.hang_up()
    }

    pub fn hang_up(&mut self) -> String {
        let before = self.log().len();
        self.signal(Signal::HUP);
        wait_for("the reload", || {
            let news = self.log().split_off(before);
            (news.contains("offlane_service: reload") && news.ends_with('\n')).then_some(news)
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.stdout().trim_end().strip_prefix("listening on http://").unwrap().parse().unwrap()
    }

    pub fn send(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Pending {
        self.send_with(&[], method, path, body)
    }

    pub fn send_with(
        &self,
        headers: &[(&str, &str)],
        method: &str,
        path: &str,
        body: impl AsRef<[u8]>,
    ) -> Pending {
        http::send(self.address(), method, path, headers, body.as_ref()).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "").reply()
    }

    pub fn add_note(&self, text: &str) -> Pending {
        self.send("POST", "/notes", text)
    }

    pub fn sign_up(&self, name: &str, password: &str) -> Pending {
        self.send("POST", "/users", json!({"name": name, "password": password}).to_string())
    }

    pub fn log_in(&self, name: &str, password: &str) -> Pending {
        self.send("POST", "/login", json!({"name": name, "password": password}).to_string())
    }

    pub fn stats(&self, pool: &str) -> Value {
        let all = self.get("/debug/stats").json();
        all.as_array().unwrap().iter().find(|stats| stats["name"] == pool).unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for_jobs(&self, pool: &str, running: usize, queued: usize) {
        wait_for(&format!("{running} running and {queued} queued in {pool}"), || {
            let stats = self.stats(pool);
            (stats["running"] == running && stats["queued"] == queued).then_some(())
        });
    }

    /// Waits until the dump shows a job with this label on a thread.
    #[track_caller]
    pub fn wait_for_started(&self, label: &str) {
        let has_it =
            |line: &str| line.contains(&format!("{label:?}")) && line.contains(" running for ");
        wait_for(label, || self.get("/debug/pools").text().lines().any(has_it).then_some(()));
    }

    pub fn database(&self) -> Connection {
        Connection::open(self.path("data/service.db")).unwrap()
    }

    /// Holds up the service's writes until the result is dropped.
    pub fn lock_database(&self) -> Connection {
        let database = self.database();
        database.execute_batch("BEGIN IMMEDIATE").unwrap();
        database
    }

    /// Keeps the one hashing thread busy until the process ends, and queues `queued` sign-ups
    /// behind it. Returns their requests, and that of the running job.
    pub fn occupy_hashing(&self, queued: usize) -> (Vec<Pending>, Pending) {
        self.database().execute("INSERT INTO users VALUES ('slow', ?1)", [ENDLESS_HASH]).unwrap();
        let running = self.log_in("slow", "password");
        self.wait_for_started("verify-password");
        let waiting = (0..queued).map(|n| self.sign_up(&format!("user-{n}"), "password")).collect();
        self.wait_for_jobs("hash", 1, queued);
        (waiting, running)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("the service's log:\n{}", self.log());
        }
    }
}
