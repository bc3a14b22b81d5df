//! Prints the SHA-256 of every file under a directory, as `sha256sum` would, on a capped pool.
//!
//! ```sh
//! cargo run --release --example checksum [DIR]
//! ```
//!
//! The pool's queue is short, yet no file is ever rejected: `map_stream` waits for a slot before
//! it submits the next one.

use std::error::Error;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use offlane::{Builder, CancellationToken, ThreadPoolExecutor};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const USAGE: &str = "\
usage: checksum [DIR]

Prints the SHA-256 of every file under DIR, in the format of sha256sum. DIR is this
checkout by default. Nothing is left out, not even .git or target. Links to files are
followed. Links to directories, pipes, sockets and devices are named on stderr and skipped.
The exit code is 1 if anything could not be read.";

/// What a shell reports for a program that lost its reader, as in `checksum | head`.
const CLOSED_PIPE: u8 = 141;

/// Results come in order. This many may wait behind one large file before threads fall idle.
const MAX_IN_FLIGHT: usize = 1024;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let root = match arguments.as_slice() {
        [] => Path::new(env!("CARGO_MANIFEST_DIR")),
        [flag] if flag == "-h" || flag == "--help" => {
            let _ = writeln!(io::stdout(), "{USAGE}");
            return ExitCode::SUCCESS;
        }
        [root] => Path::new(root),
        _ => {
            report(USAGE);
            return ExitCode::from(2);
        }
    };
    run(root).await.unwrap_or_else(|error| {
        report(format_args!("checksum: {error}"));
        ExitCode::FAILURE
    })
}

async fn run(root: &Path) -> Result<ExitCode, Box<dyn Error>> {
    fs::read_dir(root).map_err(|error| format!("cannot read directory {root:?}: {error}"))?;
    let listing = list(root);
    let pool = Builder::cpu_bound().name("checksum").queue_capacity(64).build()?;

    let failures = match print_checksums(&pool, listing.files, progress_bar(listing.bytes)?).await {
        Ok(failures) => listing.failures + failures,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(CLOSED_PIPE.into()),
        Err(error) => return Err(format!("cannot print the checksums: {error}").into()),
    };
    report(pool.stats());
    if failures > 0 {
        return Err(format!("{failures} of the entries could not be read").into());
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns how many files could not be read.
async fn print_checksums(
    pool: &ThreadPoolExecutor,
    files: Vec<PathBuf>,
    bar: ProgressBar,
) -> io::Result<usize> {
    let progress = bar.clone();
    let hash = move |path: PathBuf| (sha256(&path, &progress), path);
    let mut results = pool.map_stream(stream::iter(files), hash).max_in_flight(MAX_IN_FLIGHT);

    let mut stdout = io::stdout();
    let shares_the_screen = stdout.is_terminal();
    let mut failures = 0;
    // An early return drops the stream, which aborts its jobs.
    while let Some(result) = results.next().await {
        match result? {
            (Ok(digest), path) if shares_the_screen => {
                bar.suspend(|| stdout.write_all(&line(&digest, &path)))?;
            }
            (Ok(digest), path) => stdout.write_all(&line(&digest, &path))?,
            (Err(error), path) => {
                bar.suspend(|| report_unreadable(&path, error));
                failures += 1;
            }
        }
    }
    bar.finish_and_clear();
    Ok(failures)
}

fn sha256(path: &Path, progress: &ProgressBar) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
    let mut buffer = [0; 64 << 10];
    let token = CancellationToken::current();
    while !token.is_cancelled() {
        match file.read(&mut buffer) {
            Ok(0) => return Ok(format!("{:x}", hasher.finalize())),
            Ok(length) => {
                hasher.update(&buffer[..length]);
                progress.inc(length as u64);
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::other("cancelled"))
}

/// As in `sha256sum`, a backslash in front says that the name is escaped.
fn line(digest: &str, path: &Path) -> Vec<u8> {
    let raw = path.as_os_str().as_encoded_bytes();
    let mut name = Vec::new();
    for &byte in raw {
        match byte {
            b'\\' => name.extend(br"\\"),
            b'\n' => name.extend(br"\n"),
            b'\r' => name.extend(br"\r"),
            _ => name.push(byte),
        }
    }
    let mark = if name == raw { "" } else { "\\" };
    [mark.as_bytes(), digest.as_bytes(), b"  ", &name, b"\n"].concat()
}

#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    bytes: u64,
    failures: usize,
}

/// Lists the files first, so that the progress bar knows the total.
fn list(root: &Path) -> Listing {
    let mut listing = Listing::default();
    for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
        let (metadata, path) = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => (fs::metadata(entry.path()), entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                (Err(error.into_io_error().unwrap_or_else(|| io::Error::other("a loop"))), path)
            }
        };
        match metadata {
            Ok(metadata) if metadata.is_file() => {
                listing.bytes = listing.bytes.saturating_add(metadata.len());
                listing.files.push(path);
            }
            // Opening a pipe would wait for a writer, and a device may never end.
            Ok(_) => report(format_args!("checksum: skipping {path:?}: not a regular file")),
            Err(error) => {
                report_unreadable(&path, error);
                listing.failures += 1;
            }
        }
    }
    listing
}

/// Drawn only if stderr is a terminal.
fn progress_bar(bytes: u64) -> Result<ProgressBar, Box<dyn Error>> {
    let template = "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
    let style = ProgressStyle::with_template(template)?;
    Ok(ProgressBar::new(bytes).with_style(style))
}

fn report_unreadable(path: &Path, error: io::Error) {
    report(format_args!("checksum: cannot read {path:?}: {error}"));
}

/// Unlike `eprintln!`, this does not panic if stderr is closed.
fn report(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}
