//! Tests that change or look at the whole process. Each runs in a child process of its own.

#![cfg(not(offlane_loom))]

#[cfg(feature = "tokio")]
mod exit;
#[cfg(feature = "metrics")]
mod expiring_metrics;
#[cfg(feature = "tracing")]
mod global_subscriber;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod no_timer;
#[cfg(all(feature = "os-priority", target_os = "linux"))]
mod os_priority;
#[cfg(feature = "tracing")]
mod output;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;
use std::{env, thread};

const IN_CHILD: &str = "OFFLANE_TEST_CHILD";

/// Runs this program again for the calling test alone, and calls `test` there.
fn in_own_process(test: impl FnOnce() + Send + 'static) {
    if env::var_os(IN_CHILD).is_some() {
        return support::watchdog(test);
    }
    let name = thread::current().name().expect("the harness names its threads").to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child.args([&name, "--exact", "--nocapture"]).env(IN_CHILD, "1").output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains(" 1 passed"), "{out}\n{err}");
}
