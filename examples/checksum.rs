//! Prints the SHA-256 of every file under a directory, as `sha256sum` would, on a capped pool.
//!
//! ```sh
//! cargo run --release --features fs --example checksum [DIR]
//! ```
//!
//! `offlane::fs` lists the files, and one job hashes each. The pool's queue is short, yet no file is
//! ever rejected: `map_stream` waits for a slot before it submits the next one.

use std::error::Error;
use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
#[cfg(feature = "fs")]
use offlane::fs;
use offlane::{Builder, CancellationToken, ThreadPoolExecutor};
use sha2::{Digest, Sha256};
// The import is all that differs between the two.
#[cfg(not(feature = "fs"))]
use tokio::fs;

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
    let listing =
        list(root).await.map_err(|error| format!("cannot read directory {root:?}: {error}"))?;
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

enum Entry {
    Directory,
    /// Anything else. A link has been followed.
    Other(Metadata),
}

/// Lists the files first, so that the progress bar knows the total. Only a bad `root` is an error.
async fn list(root: &Path) -> io::Result<Listing> {
    let mut listing = Listing::default();
    let mut unvisited = entries_last_first(root).await?;
    while let Some((path, entry)) = unvisited.pop() {
        let visited = match entry {
            Ok(Entry::Directory) => {
                entries_last_first(&path).await.map(|new| unvisited.extend(new))
            }
            Ok(Entry::Other(metadata)) if metadata.is_file() => {
                listing.bytes = listing.bytes.saturating_add(metadata.len());
                listing.files.push(path);
                continue;
            }
            // Opening a pipe would wait for a writer, and a device may never end.
            Ok(Entry::Other(_)) => {
                report(format_args!("checksum: skipping {path:?}: not a regular file"));
                continue;
            }
            Err(error) => Err(error),
        };
        if let Err(error) = visited {
            report_unreadable(&path, error);
            listing.failures += 1;
        }
    }
    Ok(listing)
}

/// Sorts afterwards, since metadata is cheapest in the directory's own order.
async fn entries_last_first(directory: &Path) -> io::Result<Vec<(PathBuf, io::Result<Entry>)>> {
    let (mut entries, mut found) = (fs::read_dir(directory).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        found.push((entry.path(), examine(&entry).await));
    }
    found.sort_by(|(one, _), (other, _)| other.file_name().cmp(&one.file_name()));
    Ok(found)
}

async fn examine(entry: &fs::DirEntry) -> io::Result<Entry> {
    Ok(match entry.metadata().await? {
        metadata if metadata.is_dir() => Entry::Directory,
        metadata if metadata.is_symlink() => Entry::Other(fs::metadata(entry.path()).await?),
        metadata => Entry::Other(metadata),
    })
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
