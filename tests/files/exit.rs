//! Accepted writes when the process ends right after them. Each test runs itself as a child.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use futures::FutureExt;
use offlane::fs::{self, File};
use tokio::io::AsyncWriteExt;
use tokio::runtime::Builder;

use crate::fixtures::{file_with, narrow_pool, pattern};
use crate::support::{OnDrop, watchdog};

const LENGTH: usize = 100_000;

/// In the child, `program` stands for `main`, and the process ends as soon as it returns.
fn survives_the_exit(program: fn(PathBuf)) {
    if let Some(path) = env::var_os("OFFLANE_EXIT_FILE") {
        offlane::set_default_pool(narrow_pool()).unwrap();
        program(path.into());
        std::process::exit(0);
    }
    let test = thread::current().name().unwrap().to_owned();
    watchdog(move || {
        let (_directory, path) = file_with("");
        let mut child = Command::new(env::current_exe().unwrap());
        let output =
            child.args(["--exact", &test]).env("OFFLANE_EXIT_FILE", &path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let written = std::fs::read(&path).unwrap();
        assert!(written == pattern(LENGTH), "{} bytes were written", written.len());
    });
}

/// Fills the pool for long enough that an exit which does not wait comes first.
fn delay_the_pool() {
    let job = offlane::default_pool().job().bypass_queue_limit();
    // From outside the runtime, or that would wait for this job too.
    let delay = move || job.execute(|| thread::sleep(Duration::from_millis(200))).unwrap();
    thread::spawn(delay).join().unwrap();
}

async fn write_late(path: &Path) -> File {
    let mut file = File::create(path).await.unwrap();
    delay_the_pool();
    file.write_all(&pattern(LENGTH)).await.unwrap();
    file
}

#[test]
fn from_main_on_many_threads() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        write_late(&path).await;
    }
    survives_the_exit(program);
}

#[test]
fn from_a_file_that_is_never_dropped() {
    #[tokio::main(flavor = "current_thread")]
    async fn program(path: PathBuf) {
        std::mem::forget(write_late(&path).await);
    }
    survives_the_exit(program);
}

#[test]
fn from_a_task_that_still_has_its_file() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        let (written, has_written) = tokio::sync::oneshot::channel();
        tokio::spawn(async move {
            let _file = write_late(&path).await;
            written.send(()).unwrap();
            std::future::pending::<()>().await;
        });
        has_written.await.unwrap();
    }
    survives_the_exit(program);
}

#[test]
fn from_a_whole_file_write_that_nobody_awaits() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        delay_the_pool();
        let mut write = Box::pin(fs::write(path, pattern(LENGTH)));
        assert!(futures::poll!(&mut write).is_pending());
        std::mem::forget(write);
    }
    survives_the_exit(program);
}

#[test]
fn with_one_blocking_thread_that_tokio_also_needs() {
    survives_the_exit(|path| {
        Builder::new_current_thread().max_blocking_threads(1).build().unwrap().block_on(async {
            write_late(&path).await;
            tokio::fs::metadata(&path).await.unwrap();
        });
    });
}

#[cfg(unix)]
#[test]
fn from_a_task_that_the_shutdown_drops() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        let mut file = File::create(path).await.unwrap();
        delay_the_pool();
        let last_words = OnDrop::new(move || {
            // Lets the runtime get as far as refusing blocking tasks.
            thread::sleep(Duration::from_millis(20));
            file.write_all(&pattern(LENGTH)).now_or_never().unwrap().unwrap();
        });
        tokio::spawn(std::future::pending().map(|()| drop(last_words)));
    }
    survives_the_exit(program);
}

#[test]
fn from_the_destructor_of_a_writer_that_a_task_still_has() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        let file = std::fs::File::create(path).unwrap();
        let mut buffered = std::io::BufWriter::with_capacity(2 * LENGTH, file);
        std::io::Write::write_all(&mut buffered, &pattern(LENGTH)).unwrap();
        delay_the_pool();
        let writer = offlane::default_pool().writer(buffered);
        let slow_to_drop = OnDrop::new(move || {
            thread::sleep(Duration::from_millis(20));
            drop(writer);
        });
        tokio::spawn(std::future::pending().map(|()| drop(slow_to_drop)));
    }
    survives_the_exit(program);
}
