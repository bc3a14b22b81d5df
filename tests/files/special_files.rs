//! A full disk, pipes and `/proc`.

use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::Command;

use offlane::{Builder, fs};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::fixtures::{cancel, narrow_pool, pattern};
use crate::support::watchdog_async;

const O_NONBLOCK: i32 = 0o4000;

/// With an end that reads and writes, so that opening it never waits.
fn fifo() -> (TempDir, PathBuf, std::fs::File) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("fifo");
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    let end = std::fs::File::options().read(true).write(true).open(&path).unwrap();
    (directory, path, end)
}

#[test]
fn a_full_disk_fails_every_flush_and_sync_until_the_caller_moves_on() {
    watchdog_async(async {
        let mut file = fs::File::options().write(true).open("/dev/full").await.unwrap();
        for _ in 0..3 {
            file.write_all(b"text").await.unwrap();
            // Neither of these reports the failure, so neither may clear it.
            file.metadata().await.unwrap();
            file.rewind().await.unwrap();
            file = file.try_into_std().unwrap_err();
            let errors = [
                file.sync_all().await,
                file.flush().await,
                file.sync_data().await,
                file.shutdown().await,
            ];
            assert_eq!(errors.map(|error| error.unwrap_err().raw_os_error()), [Some(28); 4]);
            file.rewind().await.unwrap();
            file.flush().await.unwrap();
        }
        file.try_into_std().unwrap();
        let error = fs::write("/dev/full", "text").await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    });
}

#[test]
fn the_rest_of_a_failed_write_is_never_written() {
    watchdog_async(async {
        let ((_directory, path, _end), data) = (fifo(), pattern(2 << 20));
        let mut options = std::fs::File::options();
        options.read(true).write(true).custom_flags(O_NONBLOCK);
        let mut pipe = options.open(&path).unwrap();
        let mut file = fs::OpenOptions::from(options).open(&path).await.unwrap();
        file.write_all(&data).await.unwrap();
        assert_eq!(file.flush().await.unwrap_err().kind(), io::ErrorKind::WouldBlock);
        let mut received = Vec::new();
        pipe.read_to_end(&mut received).unwrap_err();
        assert!(data.starts_with(&received));

        file.flush().await.unwrap_err();
        file.write_all(b"next").await.unwrap();
        file.flush().await.unwrap();
        received.clear();
        pipe.read_to_end(&mut received).unwrap_err();
        assert_eq!(received, b"next");
    });
}

#[test]
fn a_fifo_is_never_read_ahead() {
    watchdog_async(async {
        let (_directory, path, mut end) = fifo();
        end.write_all(b"0123456789").unwrap();
        let mut file = fs::File::open(&path).await.unwrap();
        for expected in *b"01234" {
            assert_eq!(file.read_u8().await.unwrap(), expected);
        }
        let mut rest = [0; 10];
        assert_eq!(end.read(&mut rest).unwrap(), 5);
        assert_eq!(file.stream_position().await.unwrap_err().kind(), io::ErrorKind::NotSeekable);
        drop(end);
        assert_eq!(file.read(&mut rest).await.unwrap(), 0);
    });
}

#[test]
fn what_a_cancelled_read_took_from_a_fifo_outlasts_a_write() {
    watchdog_async(async {
        let (_directory, path, mut end) = fifo();
        let mut file = fs::File::options().read(true).write(true).open(&path).await.unwrap();
        cancel(file.read(&mut [0; 100])).await;
        end.write_all(b"abc").unwrap();
        assert_eq!(file.read_u8().await.unwrap(), b'a');
        file.write_all(b"d").await.unwrap();
        file.flush().await.unwrap();
        let mut rest = [0; 3];
        file.read_exact(&mut rest).await.unwrap();
        assert_eq!(rest, *b"bcd");
    });
}

#[test]
fn a_dropped_fifo_that_is_stuck_does_not_hold_up_its_reader() {
    watchdog_async(async {
        let ((_directory, path, end), data) = (fifo(), pattern(2 << 20));
        let fs = Builder::fixed(2).build().unwrap().fs();
        fs.options().write(true).open(&path).await.unwrap().write_all(&data).await.unwrap();
        let (mut file, mut received) = (fs.open(&path).await.unwrap(), Vec::new());
        drop(end);
        file.read_to_end(&mut received).await.unwrap();
        assert!(received == data);
    });
}

#[test]
fn each_write_to_a_socket_is_one_message() {
    watchdog_async(async {
        let (ours, theirs) = UnixDatagram::pair().unwrap();
        let received = std::thread::spawn(move || [(); 200].map(|()| theirs.recv(&mut [0; 99])));
        let mut file = narrow_pool().fs().from_std(OwnedFd::from(ours).into());
        for _ in 0..200 {
            file.write_all(b"message").await.unwrap();
        }
        assert_eq!(received.join().unwrap().map(Result::unwrap), [7; 200]);
    });
}

#[test]
fn a_file_that_claims_to_be_empty_is_read_in_full() {
    watchdog_async(async {
        let (mut file, mut text) = (fs::File::open("/proc/version").await.unwrap(), Vec::new());
        while let Ok(byte) = file.read_u8().await {
            text.push(byte);
        }
        assert_eq!(text, std::fs::read("/proc/version").unwrap());
    });
}
