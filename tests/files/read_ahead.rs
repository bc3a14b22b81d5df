//! Reading ahead saves jobs, and shows only where the manual says.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use offlane::ThreadPoolExecutor;
use offlane::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::fixtures::{cancel, file_with, fill, narrow_pool, pattern, wait_until_idle};
use crate::support::watchdog_async;

/// The file, and a duplicate that shows the OS's position.
fn open_watched(pool: &ThreadPoolExecutor, path: &Path) -> (File, std::fs::File) {
    let std = std::fs::File::options().read(true).write(true).open(path).unwrap();
    (pool.fs().from_std(std.try_clone().unwrap()), std)
}

/// The user is at 2, and the rest has been read ahead.
async fn ahead(pool: &ThreadPoolExecutor, path: &Path) -> (File, std::fs::File) {
    let (mut file, mut watch) = open_watched(pool, path);
    file.read_u8().await.unwrap();
    file.read_u8().await.unwrap();
    assert_eq!(watch.stream_position().unwrap(), path.metadata().unwrap().len());
    (file, watch)
}

async fn rest_of(file: &mut File) -> String {
    let mut rest = vec![0; 1];
    // A byte at a time, which the buffer can serve.
    while file.read(std::slice::from_mut(rest.last_mut().unwrap())).await.unwrap() > 0 {
        rest.push(0);
    }
    rest.pop();
    String::from_utf8(rest).unwrap()
}

#[test]
fn reads_in_sequence_share_jobs_and_are_never_short() {
    watchdog_async(async {
        let (pool, data) = (narrow_pool(), pattern(3000 * 1400));
        let (_directory, path) = file_with(&data);
        let (mut file, mut buffer) = (pool.fs().open(&path).await.unwrap(), [0; 3000]);
        for expected in data.chunks(3000) {
            assert_eq!(file.read(&mut buffer).await.unwrap(), 3000);
            assert!(buffer == expected);
        }
        assert!(pool.stats().submitted < 300, "{}", pool.stats());
    });
}

#[test]
fn a_read_after_a_seek_or_a_write_takes_only_what_it_asks_for() {
    watchdog_async(async {
        let (_directory, path) = file_with(pattern(100_000));
        let (mut file, mut watch) = open_watched(&narrow_pool(), &path);
        for start in [0, 50_000, 20_000, 20_004] {
            file.seek(SeekFrom::Start(start)).await.unwrap();
            file.read_u32().await.unwrap();
            assert_eq!(watch.stream_position().unwrap(), start + 4);
            file.write_u32(0).await.unwrap();
            file.read_u32().await.unwrap();
            assert_eq!(watch.stream_position().unwrap(), start + 12);
        }
    });
}

#[test]
fn a_reader_at_the_end_of_a_growing_file_sees_new_bytes() {
    watchdog_async(async {
        let (_directory, path) = file_with("0123");
        let (mut file, _) = ahead(&narrow_pool(), &path).await;
        let mut log = std::fs::File::options().append(true).open(&path).unwrap();
        log.write_all(b"45").unwrap();
        let mut buffer = [0; 8];
        assert_eq!(file.read(&mut buffer).await.unwrap(), 4, "the buffer alone has 2");
        for line in ["a", "bc", "def"] {
            assert_eq!(file.read(&mut buffer).await.unwrap(), 0);
            log.write_all(line.as_bytes()).unwrap();
            assert_eq!(rest_of(&mut file).await, line);
        }
    });
}

#[test]
fn a_change_through_this_module_is_seen_at_once() {
    watchdog_async(async {
        let (pool, (directory, other)) = (narrow_pool(), file_with("abcd"));
        let (fs, path) = (pool.fs(), directory.path().join("read"));
        for (change, expected) in ["cd", "cd", "", "2", "cd45"].into_iter().enumerate() {
            std::fs::write(&path, "012345").unwrap();
            let (mut file, _) = ahead(&pool, &path).await;
            match change {
                0 => fs.write(&path, "abcd").await.unwrap(),
                1 => drop(fs.copy(&other, &path).await.unwrap()),
                2 => drop(fs.create(&path).await.unwrap()),
                3 => file.set_len(3).await.unwrap(),
                _ => {
                    let mut writer = fs.options().write(true).open(&path).await.unwrap();
                    writer.write_all(b"abcd").await.unwrap();
                    writer.flush().await.unwrap();
                }
            }
            assert_eq!(rest_of(&mut file).await, expected, "change {change}");
        }
    });
}

#[test]
fn a_change_from_outside_is_seen_after_a_seek_or_fifty_milliseconds() {
    watchdog_async(async {
        for seeks in [true, false] {
            let (_directory, path) = file_with("012345");
            let (mut file, _) = ahead(&narrow_pool(), &path).await;
            std::fs::write(&path, "abcd").unwrap();
            if seeks {
                file.seek(SeekFrom::Start(2)).await.unwrap();
            } else {
                std::thread::sleep(Duration::from_millis(51));
            }
            assert_eq!(rest_of(&mut file).await, "cd");
        }
    });
}

#[test]
fn the_end_that_a_cancelled_read_met_does_not_hide_a_later_write() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (narrow_pool(), file_with(""));
        let (mut file, _) = open_watched(&pool, &path);
        let busy = fill(&pool);
        cancel(file.read_u8()).await;
        drop(busy);
        wait_until_idle(&pool);
        pool.fs().write(&path, "new").await.unwrap();
        assert_eq!(rest_of(&mut file).await, "new");
    });
}

#[test]
fn whoever_gets_the_file_finds_it_at_the_position_that_the_user_sees() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (narrow_pool(), file_with("012345"));
        for way in 0..4 {
            let (file, mut watch) = ahead(&pool, &path).await;
            match way {
                0 => drop(file),
                1 => drop(file.into_std().await),
                2 => drop(file.try_into_std().unwrap()),
                _ => {
                    let mut twin = file.try_clone().await.unwrap();
                    assert_eq!(twin.stream_position().await.unwrap(), 2);
                }
            }
            assert_eq!(watch.stream_position().unwrap(), 2, "way {way}");
        }
    });
}

#[cfg(unix)]
#[test]
fn asking_for_the_descriptor_ends_reading_ahead() {
    watchdog_async(async {
        let (_directory, path) = file_with("0123456789");
        let (mut file, mut watch) = ahead(&narrow_pool(), &path).await;
        std::os::fd::AsRawFd::as_raw_fd(&file);
        for position in 2..8 {
            assert_eq!(watch.stream_position().unwrap(), position);
            file.read_u8().await.unwrap();
        }
    });
}

#[test]
fn a_cancelled_read_moves_nothing_for_a_clone_and_is_no_end_of_the_file() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (narrow_pool(), file_with("0123"));
        let mut file = pool.fs().open(&path).await.unwrap();
        let busy = fill(&pool);
        cancel(file.read_u16()).await;
        drop(busy);
        let mut twin = file.try_clone().await.unwrap();
        assert_eq!(file.read_u8().await.unwrap(), b'0');

        let busy = fill(&pool);
        cancel(file.read_u16()).await;
        drop(busy);
        file.flush().await.unwrap();
        assert_eq!(twin.read_u8().await.unwrap(), b'1');
        assert_eq!(rest_of(&mut file).await, "23");
    });
}

#[test]
fn a_slow_reader_is_not_read_far_ahead_of() {
    watchdog_async(async {
        let (_directory, path) = file_with(vec![0; 8 << 20]);
        let (mut file, mut watch) = open_watched(&narrow_pool(), &path);
        let mut buffer = vec![0; 128 << 10];
        for _ in 0..16 {
            std::thread::sleep(Duration::from_millis(3));
            file.read_exact(&mut buffer).await.unwrap();
            let lead = watch.stream_position().unwrap() - file.stream_position().await.unwrap();
            assert!(lead < 256 << 10, "{lead} bytes ahead");
        }
    });
}
