//! Whole programs, and what is in their file once the process has gone.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, thread};

use offlane::spawn_blocking;

use super::dawdle;
use crate::support::{Gate, watchdog};

/// In the child, `program` stands for `main`, and the process ends as soon as it returns.
fn written_by(program: fn(PathBuf), expected: &'static str) {
    const FILE: &str = "OFFLANE_EXIT_FILE";
    if let Some(path) = env::var_os(FILE) {
        program(path.into());
        exit(0);
    }
    let test = thread::current().name().unwrap().to_owned();
    watchdog(move || {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child.args(["--exact", &test]).env(FILE, file.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_eq!(fs::read_to_string(file.path()).unwrap(), expected);
    });
}

fn append_to(path: &Path) -> File {
    File::options().append(true).open(path).unwrap()
}

fn write_slowly(path: &Path, text: &str) {
    dawdle();
    append_to(path).write_all(text.as_bytes()).unwrap();
}

fn write_at_thread_exit(path: &Path, text: &str) {
    thread_local!(static LOG: RefCell<Option<BufWriter<File>>> = const { RefCell::new(None) });
    let mut log = BufWriter::new(append_to(path));
    log.write_all(text.as_bytes()).unwrap();
    LOG.set(Some(log));
}

/// The README's pool and job, with a second job that nobody awaits.
#[test]
fn the_readmes_example() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        let pool = offlane::Builder::cpu_bound().build().unwrap();
        let product = pool.submit(|| (1..=20_u64).product::<u64>()).await.unwrap();
        pool.submit(move || {
            write_at_thread_exit(&path, " buffered");
            write_slowly(&path, &product.to_string());
        });
    }
    written_by(program, "2432902008176640000 buffered");
}

fn detach_jobs(path: PathBuf) {
    spawn_blocking(move || {
        write_at_thread_exit(&path, " buffered");
        write_slowly(&path, "running");
        spawn_blocking(move || write_slowly(&path, " nested"));
    });
}

#[test]
fn a_bare_main_on_many_threads() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        detach_jobs(path);
    }
    written_by(program, "running nested buffered");
}

#[test]
fn a_bare_main_on_one_thread() {
    #[tokio::main(flavor = "current_thread")]
    async fn program(path: PathBuf) {
        detach_jobs(path);
    }
    written_by(program, "running nested buffered");
}

#[test]
fn process_exit_waits_for_nothing() {
    #[tokio::main]
    async fn program(path: PathBuf) {
        spawn_blocking(move || (Gate::new().wait(), write_slowly(&path, "never")));
        exit(0);
    }
    written_by(program, "");
}
