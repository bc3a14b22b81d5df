//! Seeded random operations on one of our files and on one of std's, which must agree at each step.

use std::fmt::Debug;
use std::io::{self, IoSlice, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use futures::FutureExt;
use offlane::fs::{File, Fs};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::fixtures::{file_with, narrow_pool, pattern};
use crate::random::Random;
use crate::support::watchdog_async;

const LENGTH: usize = 400_000;

struct Pair {
    fs: Fs,
    ours: File,
    model: std::fs::File,
    paths: [PathBuf; 2],
    _directories: [TempDir; 2],
    data: Vec<u8>,
    random: Random,
    /// The seed and the steps so far, for a failure's message.
    history: String,
}

fn options(append: bool) -> std::fs::OpenOptions {
    std::fs::File::options().read(true).write(true).append(append).clone()
}

impl Pair {
    fn new(fs: Fs, seed: u64, data: Vec<u8>) -> Self {
        let ((first, our_path), (second, model_path)) = (file_with(&data), file_with(&data));
        Self {
            ours: fs.from_std(options(false).open(&our_path).unwrap()),
            model: options(false).open(&model_path).unwrap(),
            fs,
            paths: [our_path, model_path],
            _directories: [first, second],
            data,
            random: Random::new(seed),
            history: format!("seed {seed}:"),
        }
    }

    #[track_caller]
    fn agree<T: PartialEq>(&self, ours: io::Result<T>, model: io::Result<T>) {
        let (ours, model) = (ours.map_err(|e| e.kind()), model.map_err(|e| e.kind()));
        assert!(ours == model, "{:?} and {:?} after {}", ours.err(), model.err(), self.history);
    }

    fn note(&mut self, name: &str, detail: impl Debug) {
        self.history += &format!(" {name}({detail:?})");
    }

    fn size(&mut self) -> usize {
        let most = self.random.pick(&[2, 100, 100, 5000, 5000, 70_000, 300_000]);
        self.random.below(most)
    }

    fn bytes(&mut self) -> Vec<u8> {
        let start = self.random.below(1000);
        let end = start + self.size();
        self.data[start..end].to_vec()
    }

    async fn step(&mut self) {
        match self.random.below(24) {
            0..8 => self.read().await,
            8..12 => self.write().await,
            12..15 => self.seek().await,
            15 => {
                self.note("position", ());
                let positions = (self.ours.stream_position().await, self.model.stream_position());
                self.agree(positions.0, positions.1);
            }
            16 => {
                let length = self.random.below(LENGTH) as u64;
                self.note("set_len", length);
                self.agree(self.ours.set_len(length).await, self.model.set_len(length));
            }
            17 => {
                self.note("len", ());
                let lengths = [self.ours.metadata().await, self.model.metadata()];
                let [ours, model] = lengths.map(|metadata| Ok(metadata?.len()));
                self.agree(ours, model);
            }
            18 | 19 => self.cancel_a_read(),
            20 => self.use_a_clone().await,
            21 => self.change_through_another_file().await,
            22 => self.convert().await,
            _ => self.reopen().await,
        }
    }

    async fn read(&mut self) {
        let (size, times) = (self.size(), 1 + self.random.below(6));
        self.note("read", (size, times));
        for _ in 0..times {
            let (mut ours, mut model) = (Vec::new(), Vec::new());
            (&mut self.ours).take(size as u64).read_to_end(&mut ours).await.unwrap();
            Read::take(&self.model, size as u64).read_to_end(&mut model).unwrap();
            self.agree(Ok(ours), Ok(model));
        }
    }

    fn cancel_a_read(&mut self) {
        let mut ours = vec![0; self.size()];
        self.note("cancel", ours.len());
        if let Some(length) = self.ours.read(&mut ours).now_or_never() {
            ours.truncate(length.unwrap());
            let mut model = ours.clone();
            self.model.read_exact(&mut model).unwrap();
            self.agree(Ok(ours), Ok(model));
        }
    }

    async fn write(&mut self) {
        let bytes = self.bytes();
        let (front, back) = bytes.split_at(bytes.len() / 3);
        let slices = [IoSlice::new(front), IoSlice::new(back)];
        let length = match self.random.below(3) {
            0 => self.ours.write_all(&bytes).await.map(|()| bytes.len()),
            1 => self.ours.write_vectored(&slices).await,
            _ => self.ours.write(&bytes).now_or_never().unwrap_or(Ok(0)),
        };
        self.note("write", &length);
        self.model.write_all(&bytes[..length.unwrap()]).unwrap();
    }

    async fn seek(&mut self) {
        let offset = self.size() as i64 - self.size() as i64;
        let start = SeekFrom::Start(self.random.below(LENGTH) as u64);
        let target = self.random.pick(&[start, SeekFrom::Current(offset), SeekFrom::End(offset)]);
        self.note("seek", target);
        let positions = (self.ours.seek(target).await, self.model.seek(target));
        self.agree(positions.0, positions.1);
    }

    async fn use_a_clone(&mut self) {
        self.note("clone", ());
        let mut twin = self.ours.try_clone().await.unwrap();
        let mut model = [0];
        let ours = twin.read_u8().await;
        let model = self.model.read_exact(&mut model).map(|()| model[0]);
        self.agree(ours, model);
    }

    async fn change_through_another_file(&mut self) {
        let (bytes, position) = (self.bytes(), self.model.stream_position().unwrap());
        self.note("change", bytes.len());
        self.ours.flush().await.unwrap();
        let mut ours = self.fs.options().write(true).open(&self.paths[0]).await.unwrap();
        ours.seek(SeekFrom::Start(position)).await.unwrap();
        ours.write_all(&bytes).await.unwrap();
        ours.flush().await.unwrap();
        let mut model = options(false).open(&self.paths[1]).unwrap();
        model.seek(SeekFrom::Start(position)).unwrap();
        model.write_all(&bytes).unwrap();
    }

    fn take_ours(&mut self) -> File {
        let stand_in = self.fs.from_std(self.model.try_clone().unwrap());
        std::mem::replace(&mut self.ours, stand_in)
    }

    async fn convert(&mut self) {
        self.note("convert", ());
        let mut std = match self.take_ours().try_into_std() {
            Ok(std) => std,
            Err(busy) => busy.into_std().await,
        };
        let position = self.model.stream_position();
        self.agree(std.stream_position(), position);
        self.ours = self.fs.from_std(std);
        if self.random.one_in(4) {
            self.ours.set_max_buf_size(self.random.pick(&[1000, 20_000]));
        }
    }

    async fn reopen(&mut self) {
        let append = self.random.one_in(4);
        self.note("reopen", append);
        drop(self.take_ours());
        self.agree(self.fs.read(&self.paths[0]).await, std::fs::read(&self.paths[1]));
        let mut ours = self.fs.options();
        self.ours = ours.read(true).write(true).append(append).open(&self.paths[0]).await.unwrap();
        self.model = options(append).open(&self.paths[1]).unwrap();
    }
}

/// `OFFLANE_MODEL_SEEDS` sets the number of sequences.
#[test]
fn a_file_acts_as_one_of_std_does() {
    let seeds = std::env::var("OFFLANE_MODEL_SEEDS").map_or(60, |text| text.parse().unwrap());
    let (pools, data) = ([narrow_pool(), offlane::default_pool().clone()], pattern(LENGTH));
    for seed in 0..seeds {
        let mut pair = Pair::new(pools[seed as usize % 2].fs(), seed, data.clone());
        watchdog_async(async move {
            for _ in 0..150 {
                pair.step().await;
            }
            pair.reopen().await;
        });
    }
}
