// Included twice by differential.rs, with `fs` and `Library` from each library.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use tokio::task::unconstrained;

use crate::fixtures::{file_with, pattern};
use crate::random::Random;
use crate::support::Gate;

const LENGTH: usize = 20_000;
const STEPS: usize = 150;

/// What is done with one handle.
#[derive(Debug)]
enum Call {
    Read(usize),
    Write(usize),
    WriteVectored(usize),
    Seek(SeekFrom),
    SetLen(u64),
    Flush,
    Shutdown,
    Sync,
    Length,
}

struct Handle {
    file: fs::File,
    /// The failure that our flush would go on giving. Used only for tokio.
    failure: Option<io::ErrorKind>,
}

impl Handle {
    fn new(file: fs::File) -> Self {
        Self { file, failure: None }
    }

    async fn call(&mut self, call: &Call, data: &[u8]) -> io::Result<u64> {
        match *call {
            Call::Read(size) => {
                let mut bytes = vec![0; size];
                let length = self.file.read(&mut bytes).await?;
                Ok(digest(&bytes[..length]))
            }
            Call::Write(size) => {
                let written = self.file.write(&data[..size]).await;
                self.note_write(written)
            }
            Call::WriteVectored(size) => {
                let slices = [&data[size / 3..size], &[], &data[..size / 3]].map(IoSlice::new);
                let written = self.file.write_vectored(&slices).await;
                self.note_write(written)
            }
            Call::Seek(target) => {
                self.failure = None;
                self.file.seek(target).await
            }
            Call::SetLen(length) => {
                self.failure = None;
                self.file.set_len(length).await.map(|()| 0)
            }
            Call::Flush => {
                let flushed = self.file.flush().await;
                self.note_flush(flushed)
            }
            Call::Shutdown => {
                let flushed = self.file.shutdown().await;
                self.note_flush(flushed)
            }
            Call::Sync => {
                let synced = self.file.sync_data().await;
                if Library::FORGETS_FAILURES {
                    let flushed = self.file.flush().await;
                    self.note_flush(flushed)?;
                }
                synced.map(|()| 0)
            }
            Call::Length => Ok(self.file.metadata().await?.len()),
        }
    }

    fn note_write(&mut self, written: io::Result<usize>) -> io::Result<u64> {
        self.failure = written.as_ref().err().map(io::Error::kind);
        Ok(written? as u64)
    }

    fn note_flush(&mut self, flushed: io::Result<()>) -> io::Result<u64> {
        flushed.inspect_err(|error| self.failure = Some(error.kind()))?;
        self.failure.filter(|_| Library::FORGETS_FAILURES).map_or(Ok(0), |kind| Err(kind.into()))
    }

    /// The OS's position, which shows any read or write that was not asked for.
    fn position(&self) -> u64 {
        let duplicate = self.file.as_fd().try_clone_to_owned().unwrap();
        std::fs::File::from(duplicate).stream_position().unwrap()
    }
}

fn digest(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    hasher.finish() % 1_000_000
}

fn show<T: Debug>(result: io::Result<T>) -> String {
    format!("{:?}", result.map_err(|error| error.kind()))
}

struct Program {
    library: Library,
    path: PathBuf,
    handles: Vec<Handle>,
    random: Random,
    data: Vec<u8>,
}

impl Program {
    fn size(&mut self) -> usize {
        let most = self.random.pick(&[2, 100, 100, 5000, LENGTH / 2]);
        self.random.below(most)
    }

    fn bytes(&mut self) -> Vec<u8> {
        let start = self.random.below(1000);
        let end = start + self.size();
        self.data[start..end].to_vec()
    }

    fn pick_call(&mut self) -> Call {
        let offset = self.size() as i64 - self.size() as i64;
        let start = self.random.below(LENGTH) as u64;
        match self.random.below(20) {
            0..6 => Call::Read(self.size()),
            6..9 => Call::Write(self.size()),
            9 => Call::WriteVectored(self.size()),
            10 => Call::Seek(SeekFrom::Start(start)),
            11 => Call::Seek(SeekFrom::End(offset)),
            12 => Call::Seek(SeekFrom::Current(self.random.pick(&[0, 0, i64::MIN]))),
            13 => Call::Seek(SeekFrom::Current(offset)),
            14 => Call::SetLen(start),
            15 | 16 => Call::Flush,
            17 => Call::Shutdown,
            18 => Call::Sync,
            _ => Call::Length,
        }
    }

    /// Waits for every job so far.
    async fn settle(&self) {
        self.library.submit(|| ()).await.unwrap();
    }

    async fn open(&mut self) -> Handle {
        let mut options = std::fs::File::options();
        let mut path = self.path.as_path();
        match self.random.below(8) {
            0 => options.read(true),
            1 => options.write(true),
            2 => options.read(true).append(true),
            3 if cfg!(target_os = "linux") => {
                path = Path::new("/dev/full");
                options.read(true).write(true)
            }
            _ => options.read(true).write(true),
        };
        Handle::new(self.library.open(options, path).await.unwrap())
    }

    /// Polls the call once, while no job can run.
    async fn cancel(&mut self, index: usize, call: &Call, data: &[u8]) -> Option<String> {
        self.settle().await;
        let gate = Gate::new();
        drop(self.library.submit(gate.job()));
        let polled = unconstrained(self.handles[index].call(call, data)).now_or_never();
        gate.open();
        polled.map(show)
    }

    async fn step(&mut self) -> String {
        let index = self.random.below(2);
        let data = self.data[self.random.below(1000)..].to_vec();
        let call = self.pick_call();
        let outcome = match self.random.below(32) {
            0..18 => format!("{call:?}: {}", show(self.handles[index].call(&call, &data).await)),
            18..24 => format!("cancel {call:?}: {:?}", self.cancel(index, &call, &data).await),
            24 => {
                self.handles[index] = self.open().await;
                "reopen".to_owned()
            }
            25 => {
                let twin = self.handles[1 - index].file.try_clone().await.unwrap();
                self.handles[index] = Handle::new(twin);
                "clone the other".to_owned()
            }
            26 => {
                // tokio's `into_std` panics while a cancelled sync has the file.
                self.settle().await;
                let mut std = self.handles.remove(index).file.into_std().await;
                let position = show(std.stream_position());
                self.handles.insert(index, Handle::new(self.library.adopt(std)));
                format!("into_std at {position}")
            }
            27 => {
                let size = self.random.pick(&[1, 1000, 1 << 20]);
                self.handles[index].file.set_max_buf_size(size);
                format!("set_max_buf_size({size})")
            }
            28 => self.change_from_outside().await,
            29 => {
                let bytes = self.bytes();
                format!("fs::write: {}", show(self.library.write(&self.path, bytes).await))
            }
            _ => self.look().await,
        };
        format!("handle {index}, {outcome}")
    }

    async fn change_from_outside(&mut self) -> String {
        self.settle().await;
        let mut options = std::fs::File::options();
        let way = self.random.below(3);
        options.write(true).append(way == 0).truncate(way == 1);
        let bytes = self.bytes();
        options.open(&self.path).unwrap().write_all(&bytes).unwrap();
        format!("outside change {way} of {} bytes", bytes.len())
    }

    async fn look(&self) -> String {
        let bytes = self.library.read(&self.path).await.unwrap();
        let positions = Vec::from_iter(self.handles.iter().map(Handle::position));
        format!("{} bytes, digest {}, positions {positions:?}", bytes.len(), digest(&bytes))
    }
}

/// What each step of the program `seed` did, and what came of it.
pub fn trace(seed: u64) -> Vec<String> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let data = pattern(LENGTH);
    let (_directory, path) = file_with(&data);
    let random = Random::new(seed);
    let mut program = Program { library: Library::new(), path, handles: Vec::new(), random, data };
    builder.max_blocking_threads(1).build().unwrap().block_on(async {
        program.handles = vec![program.open().await, program.open().await];
        let mut trace = Vec::new();
        for _ in 0..STEPS {
            trace.push(program.step().await);
        }
        program.handles.clear();
        trace.push(program.look().await);
        trace
    })
}
