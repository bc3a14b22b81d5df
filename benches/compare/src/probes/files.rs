//! File workloads, written once and compiled against each library.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::drive::{self, Budget, Limit, Timing};
use crate::pools::{Setup, leak};

const ENTRIES: u64 = 5_000;
const SMALL_BYTES: usize = 2 << 10;
/// Few enough that their names and pages stay in the CPU's caches.
const SMALL_FILES: u64 = 256;
const READ_BYTES: usize = 4 << 10;
const READS: u64 = 8 << 10;
const RECORD: [u8; 100] = [b'x'; 100];
const RECORDS: u64 = 10_000;
const BUFFER_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Library {
    Std,
    Tokio,
    AsyncFs,
    Offlane,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Shape {
    /// `read_dir` and `metadata` over 5,000 files
    Walk,
    /// `fs::read` of 2 KiB files, in turn
    Small,
    /// The same from 64 tasks
    #[value(name = "small-64")]
    Small64,
    /// 4 KiB reads through 32 MiB
    Stream,
    /// 100-byte writes, then a flush
    Append,
    /// `stream` through a `BufReader` of 256 KiB
    StreamBuffered,
    /// `append` through a `BufWriter` of 256 KiB
    AppendBuffered,
}

/// Where the workloads' files are.
struct Tree {
    directory: PathBuf,
    small: Vec<PathBuf>,
    large: PathBuf,
    log: PathBuf,
}

impl Tree {
    fn at(root: &Path) -> Self {
        let directory = root.join("directory");
        let small = (0..SMALL_FILES).map(|number| directory.join(number.to_string())).collect();
        Self { directory, small, large: root.join("large"), log: root.join("log") }
    }
}

/// Makes the files. Each small file, and each block of the large one, is filled with its number.
pub fn create(root: &Path) -> io::Result<()> {
    let tree = Tree::at(root);
    fs::create_dir(&tree.directory)?;
    for number in 0..ENTRIES {
        fs::write(tree.directory.join(number.to_string()), [number as u8; SMALL_BYTES])?;
    }
    let blocks: Vec<_> = (0..READS).map(|number| [number as u8; READ_BYTES]).collect();
    fs::write(&tree.large, blocks.as_flattened())
}

#[derive(Serialize, Deserialize)]
pub struct Files {
    pub library: Library,
    pub shape: Shape,
    /// Prepared by [`create`].
    pub root: PathBuf,
    pub budget: Budget,
}

impl Files {
    pub fn measure(self) -> Result<Timing> {
        let Self { library, shape, root, budget } = self;
        let (runtime, tree) = (Setup::new(Contender::Tokio).runtime()?, leak(Tree::at(&root)));
        let tasks = if shape == Shape::Small64 { 64 } else { 1 };
        drive::timed_tasks(runtime, budget, tasks, |limit| async move {
            let done = match library {
                Library::Std => on_std::repeat(shape, tree, limit).await,
                Library::Tokio => on_tokio::repeat(shape, tree, limit).await,
                Library::AsyncFs => on_async_fs::repeat(shape, tree, limit).await,
                Library::Offlane => on_offlane::repeat(shape, tree, limit).await,
            };
            done.expect("a file call failed")
        })
    }
}

/// Expects `fs`, `next_entry`, the buffers, and the traits for reading and writing in scope. Each
/// workload checks what it got, and returns its number of operations.
macro_rules! workloads {
    ($read:path, $write:path $(, $wait:tt)?) => {
        pub async fn repeat(shape: Shape, tree: &Tree, limit: Limit) -> io::Result<u64> {
            let mut done = 0;
            while limit.allows(done) {
                done += match shape {
                    Shape::Walk => walk(tree).await?,
                    Shape::Small | Shape::Small64 => small(tree, done % SMALL_FILES).await?,
                    Shape::Stream => stream(fs::File::open(&tree.large)$(.$wait)??).await?,
                    Shape::StreamBuffered => {
                        let file = fs::File::open(&tree.large)$(.$wait)??;
                        stream(BufReader::with_capacity(BUFFER_BYTES, file)).await?
                    }
                    Shape::Append => append(tree, new_log(tree).await?).await?,
                    Shape::AppendBuffered => {
                        let file = new_log(tree).await?;
                        append(tree, BufWriter::with_capacity(BUFFER_BYTES, file)).await?
                    }
                };
            }
            Ok(done)
        }

        async fn walk(tree: &Tree) -> io::Result<u64> {
            let (mut entries, mut count) = (fs::read_dir(&tree.directory)$(.$wait)??, 0);
            while let Some(entry) = next_entry(&mut entries).await? {
                assert_eq!(entry.metadata()$(.$wait)??.len(), SMALL_BYTES as u64);
                count += 1;
            }
            assert_eq!(count, ENTRIES);
            Ok(count)
        }

        async fn small(tree: &Tree, number: u64) -> io::Result<u64> {
            let bytes = fs::read(&tree.small[number as usize])$(.$wait)??;
            assert_eq!((bytes.len(), bytes[0]), (SMALL_BYTES, number as u8));
            Ok(1)
        }

        async fn stream(mut file: impl $read + Unpin) -> io::Result<u64> {
            let mut block = [0; READ_BYTES];
            for number in 0..READS {
                file.read_exact(&mut block)$(.$wait)??;
                assert_eq!([block[0], block[READ_BYTES - 1]], [number as u8; 2]);
            }
            Ok(READS)
        }

        async fn new_log(tree: &Tree) -> io::Result<fs::File> {
            fs::OpenOptions::new().append(true).create_new(true).open(&tree.log)$(.$wait)?
        }

        async fn append(tree: &Tree, mut file: impl $write + Unpin) -> io::Result<u64> {
            for _ in 0..RECORDS {
                file.write_all(&RECORD)$(.$wait)??;
            }
            file.flush()$(.$wait)??;
            assert_eq!(tree.log.metadata()?.len(), RECORDS * RECORD.len() as u64);
            fs::remove_file(&tree.log)$(.$wait)??;
            Ok(RECORDS)
        }
    };
}

mod on_std {
    use std::io::{BufReader, BufWriter, Read, Write};

    use super::*;

    async fn next_entry(entries: &mut fs::ReadDir) -> io::Result<Option<fs::DirEntry>> {
        entries.next().transpose()
    }

    workloads!(Read, Write);
}

mod on_tokio {
    use tokio::fs;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};

    use super::*;

    async fn next_entry(entries: &mut fs::ReadDir) -> io::Result<Option<fs::DirEntry>> {
        entries.next_entry().await
    }

    workloads!(AsyncReadExt, AsyncWriteExt, await);
}

mod on_async_fs {
    use async_fs as fs;
    use futures_lite::io::{BufReader, BufWriter};
    use futures_lite::{AsyncReadExt, AsyncWriteExt, StreamExt};

    use super::*;

    async fn next_entry(entries: &mut fs::ReadDir) -> io::Result<Option<fs::DirEntry>> {
        entries.try_next().await
    }

    workloads!(AsyncReadExt, AsyncWriteExt, await);
}

mod on_offlane {
    use offlane::fs;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};

    use super::*;

    async fn next_entry(entries: &mut fs::ReadDir) -> io::Result<Option<fs::DirEntry>> {
        entries.next_entry().await
    }

    workloads!(AsyncReadExt, AsyncWriteExt, await);
}
