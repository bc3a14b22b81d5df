// Included twice by parity.rs, with `fs` imported from each library.

use std::fmt::Debug;
use std::io::{self, IoSlice, Read, SeekFrom};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::{Duration, UNIX_EPOCH};

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt};
use tokio::io::{BufReader, BufWriter};

use crate::fixtures::{file_with, pattern};
use crate::support::watchdog_async;

#[test]
fn the_types_have_the_same_traits() {
    fn plain<T: Debug + Send + Sync + Unpin + 'static>() {}
    fn unwinds<T: UnwindSafe>() {}
    fn shared_unwinds<T: UnwindSafe + RefUnwindSafe>() {}
    fn options<T: Clone + Default>() {}

    plain::<(fs::File, fs::ReadDir, fs::DirEntry, fs::DirBuilder)>();
    plain::<(fs::OpenOptions, fs::FileTimes)>();
    unwinds::<fs::File>();
    shared_unwinds::<(fs::DirEntry, fs::DirBuilder, fs::OpenOptions, fs::FileTimes)>();
    options::<(fs::OpenOptions, fs::FileTimes)>();
    assert!(format!("{:?}", fs::DirBuilder::default()).starts_with("DirBuilder"));
}

#[test]
fn calls_do_nothing_until_polled_and_can_be_spawned() {
    watchdog_async(async {
        let (directory, path) = file_with("text");
        drop(fs::remove_file(&path));
        drop(fs::File::create(&path));
        let file = tokio::spawn(fs::File::open(path.clone())).await.unwrap().unwrap();
        drop(file.set_len(0));
        let length = tokio::spawn(async move {
            file.sync_all().await?;
            let entry = fs::read_dir(directory.path()).await?.next_entry().await?.unwrap();
            io::Result::Ok(entry.metadata().await?.len())
        });
        assert_eq!(length.await.unwrap().unwrap(), 4);
    });
}

#[test]
fn a_read_sees_a_change_from_outside_at_once() {
    watchdog_async(async {
        let (_directory, path) = file_with([b'a'; 4096]);
        let mut file = fs::File::open(&path).await.unwrap();
        for byte in b'b'..=b'z' {
            std::fs::write(&path, [byte; 4096]).unwrap();
            assert_eq!(file.read_u8().await.unwrap(), byte);
        }
        std::fs::write(&path, "").unwrap();
        assert_eq!(file.read(&mut [0; 2048]).await.unwrap(), 0);
    });
}

#[test]
fn twins_that_read_at_once_get_each_record_once_while_the_file_grows() {
    const RECORDS: u64 = 3000;

    watchdog_async(async {
        let (_directory, path) = file_with("");
        let first = fs::File::open(&path).await.unwrap();
        let second = first.try_clone().await.unwrap();
        let mut log = fs::File::options().append(true).open(&path).await.unwrap();
        let is_complete = std::sync::atomic::AtomicBool::new(false);
        let append = async {
            for record in 0..RECORDS {
                log.write_u64(record).await.unwrap();
            }
            log.flush().await.unwrap();
            is_complete.store(true, std::sync::atomic::Ordering::SeqCst);
        };
        let read = async |mut file: fs::File| {
            let mut records = Vec::new();
            loop {
                let was_complete = is_complete.load(std::sync::atomic::Ordering::SeqCst);
                match file.read_u64().await {
                    Ok(record) => records.push(record),
                    Err(_) if was_complete => return records,
                    Err(_) => {}
                }
            }
        };
        let (mut records, others, ()) = tokio::join!(read(first), read(second), append);
        records.extend(others);
        records.sort_unstable();
        assert!(records.into_iter().eq(0..RECORDS));
    });
}

#[test]
fn an_entry_shows_a_change_made_just_before_it_is_asked() {
    watchdog_async(async {
        let root = TempDir::new().unwrap();
        let paths = Vec::from_iter((0..100).map(|number| root.path().join(number.to_string())));
        paths.iter().for_each(|path| std::fs::write(path, "").unwrap());
        let mut entries = fs::read_dir(&root).await.unwrap();
        while let Some(entry) = entries.next_entry().await.unwrap() {
            std::fs::write(entry.path(), "new").unwrap();
            assert_eq!(entry.metadata().await.unwrap().len(), 3);
        }
    });
}

#[test]
fn a_read_does_not_give_the_error_of_a_cancelled_seek() {
    watchdog_async(async {
        let (_directory, path) = file_with("text");
        let mut file = fs::File::open(&path).await.unwrap();
        std::pin::Pin::new(&mut file).start_seek(SeekFrom::Current(-1)).unwrap();
        assert_eq!(file.read_u8().await.unwrap(), b't');
    });
}

#[cfg(target_os = "linux")]
#[test]
fn each_write_is_one_system_call_even_on_a_regular_file() {
    watchdog_async(async {
        // The name of the calling thread, which the watchdog made for this test.
        let path = std::fs::canonicalize("/proc/thread-self/comm").unwrap();
        let mut file = fs::File::options().write(true).open(&path).await.unwrap();
        for name in ["one", "two", "three"] {
            file.write_all(name.as_bytes()).await.unwrap();
        }
        file.flush().await.unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "three\n");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn every_other_write_to_a_full_disk_reports_the_one_before() {
    watchdog_async(async {
        let mut file = fs::File::options().read(true).write(true).open("/dev/full").await.unwrap();
        for _ in 0..5 {
            file.write_all(b"text").await.unwrap();
            assert_eq!(file.read_u8().await.unwrap(), 0);
            file.rewind().await.unwrap();
            assert_eq!(file.write(b"text").await.unwrap_err().kind(), io::ErrorKind::StorageFull);
        }
    });
}

#[test]
fn calls_on_paths() {
    watchdog_async(async {
        let root = TempDir::new().unwrap();
        let at = |name: &str| root.path().join(name);
        fs::create_dir(at("a")).await.unwrap();
        fs::create_dir_all(at("a/b/c")).await.unwrap();
        fs::DirBuilder::new().recursive(true).create(at("a/d/e")).await.unwrap();
        fs::write(at("a/one"), "text").await.unwrap();
        assert_eq!(fs::copy(at("a/one"), at("a/two")).await.unwrap(), 4);
        fs::rename(at("a/two"), at("a/three")).await.unwrap();
        fs::hard_link(at("a/three"), at("a/four")).await.unwrap();
        fs::remove_file(at("a/three")).await.unwrap();
        assert_eq!(fs::read(at("a/four")).await.unwrap(), b"text");
        assert_eq!(fs::read_to_string(at("a/one")).await.unwrap(), "text");
        let real = fs::canonicalize(at("a/b/../one")).await.unwrap();
        assert_eq!(real, at("a/one").canonicalize().unwrap());

        let mut permissions = fs::metadata(&real).await.unwrap().permissions();
        let before = permissions.clone();
        permissions.set_readonly(true);
        fs::set_permissions(&real, permissions).await.unwrap();
        assert!(fs::symlink_metadata(&real).await.unwrap().permissions().readonly());
        fs::set_permissions(&real, before).await.unwrap();

        fs::remove_dir(at("a/b/c")).await.unwrap();
        assert!(!fs::try_exists(at("a/b/c")).await.unwrap());
        assert!(fs::try_exists(at("a/d/e")).await.unwrap());
        fs::remove_dir_all(at("a")).await.unwrap();
        assert!(fs::read_dir(&root).await.unwrap().next_entry().await.unwrap().is_none());
    });
}

#[test]
fn errors_are_those_of_std() {
    macro_rules! same {
        ($($name:ident)::+ ($($argument:expr),+)) => {{
            let ours = fs::$($name)::+($($argument),+).await.unwrap_err();
            let std = std::fs::$($name)::+($($argument),+).unwrap_err();
            assert_eq!(format!("{ours:?}"), format!("{std:?}"));
        }};
    }
    watchdog_async(async {
        let (directory, file) = file_with([0xff]);
        let missing = directory.path().join("no/such");
        for path in [&missing, &file.join("below"), &"nul\0byte".into()] {
            same!(canonicalize(path));
            same!(copy(path, &missing));
            same!(create_dir(path));
            same!(hard_link(&file, path));
            same!(metadata(path));
            same!(read(path));
            same!(read_dir(path));
            same!(read_link(path));
            same!(remove_dir(path));
            same!(remove_dir_all(path));
            same!(remove_file(path));
            same!(rename(&file, path));
            same!(symlink_metadata(path));
            same!(write(path, "x"));
            same!(File::open(path));
            same!(File::create(path));
        }
        same!(read_to_string(&file));
        same!(read(&directory));
        same!(create_dir_all(&file));
        same!(File::create_new(&file));
        let no_access = fs::OpenOptions::new().open(&file).await.unwrap_err();
        assert_eq!(no_access.kind(), std::fs::OpenOptions::new().open(&file).unwrap_err().kind());
    });
}

#[test]
fn reads_writes_and_seeks_share_one_position() {
    watchdog_async(async {
        let directory = TempDir::new().unwrap();
        let mut file = fs::File::create_new(directory.path().join("new")).await.unwrap();
        let slices = [IoSlice::new(b"01234"), IoSlice::new(b"56789")];
        assert_eq!(file.write_vectored(&slices).await.unwrap(), 10);
        file.rewind().await.unwrap();
        assert_eq!(file.read_u16().await.unwrap().to_be_bytes(), *b"01");
        assert_eq!(file.read_u8().await.unwrap(), b'2');
        file.write_all(b"x").await.unwrap();
        assert_eq!(file.read_u8().await.unwrap(), b'4');
        assert_eq!(file.stream_position().await.unwrap(), 5);
        file.seek(SeekFrom::Current(-6)).await.unwrap_err();
        file.set_len(8).await.unwrap();
        file.sync_data().await.unwrap();
        file.sync_all().await.unwrap();
        assert_eq!(file.metadata().await.unwrap().len(), 8);
        assert_eq!(file.try_clone().await.unwrap().read_u8().await.unwrap(), b'5');
        assert_eq!(io::read_to_string(file.into_std().await).unwrap(), "67");
    });
}

#[test]
fn it_works_under_buffers_and_copy() {
    watchdog_async(async {
        let (directory, from) = file_with(pattern(3 << 20));
        let to = directory.path().join("copy");
        let mut source = fs::File::open(&from).await.unwrap();
        let mut target = BufWriter::new(fs::File::create(&to).await.unwrap());
        assert_eq!(tokio::io::copy(&mut source, &mut target).await.unwrap(), 3 << 20);
        assert!(std::fs::read(&to).unwrap() == std::fs::read(&from).unwrap());

        target.write_all(b"first\n").await.unwrap();
        target.seek(SeekFrom::End(0)).await.unwrap();
        target.write_all(b"second\n").await.unwrap();
        target.shutdown().await.unwrap();
        let mut source = BufReader::new(fs::File::open(&to).await.unwrap());
        source.seek(SeekFrom::End(-13)).await.unwrap();
        let mut lines = source.lines();
        for line in [Some("first"), Some("second"), None] {
            assert_eq!(lines.next_line().await.unwrap().as_deref(), line);
        }
    });
}

#[test]
fn options_apply() {
    watchdog_async(async {
        let (directory, path) = file_with("old");
        let mut file = fs::File::options().append(true).open(&path).await.unwrap();
        file.write_all(b"er").await.unwrap();
        file.flush().await.unwrap();
        assert!(file.read_u8().await.is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"older");
        fs::OpenOptions::new().write(true).truncate(true).open(&path).await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"");
        let options =
            fs::OpenOptions::from(std::fs::File::options().write(true).create(true).clone());
        options.open(directory.path().join("made")).await.unwrap();
        assert!(options.clone().create_new(true).open(&path).await.is_err());
    });
}

#[test]
fn a_write_to_a_file_opened_for_reading_fails_at_the_flush() {
    watchdog_async(async {
        let (_directory, path) = file_with("text");
        let mut file = fs::File::open(&path).await.unwrap();
        file.write_all(b"x").await.unwrap();
        file.flush().await.unwrap_err();
        assert_eq!(file.read_u8().await.unwrap(), b't');
    });
}

#[test]
fn the_buffer_size_bounds_one_call_and_passes_to_a_clone() {
    watchdog_async(async {
        let (_directory, path) = file_with(pattern(100));
        let mut file = fs::File::options().read(true).write(true).open(&path).await.unwrap();
        assert_eq!(file.max_buf_size(), 2 << 20);
        file.set_max_buf_size(7);
        for _ in 0..3 {
            assert_eq!(file.read(&mut [0; 20]).await.unwrap(), 7);
        }
        assert_eq!(file.write(&[0; 20]).await.unwrap(), 7);
        assert_eq!(file.try_clone().await.unwrap().max_buf_size(), 7);
    });
}

#[test]
fn times_and_permissions_are_set_on_an_open_file() {
    watchdog_async(async {
        let (_directory, path) = file_with("");
        let [early, late] = [1000, 2000].map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds));
        let file = fs::File::create(&path).await.unwrap();
        file.set_times(fs::FileTimes::new().set_accessed(early).set_modified(early)).await.unwrap();
        file.set_modified(late).await.unwrap();
        let metadata = file.metadata().await.unwrap();
        assert_eq!([metadata.accessed().unwrap(), metadata.modified().unwrap()], [early, late]);
        let mut permissions = metadata.permissions();
        permissions.set_readonly(true);
        file.set_permissions(permissions).await.unwrap();
        assert!(path.metadata().unwrap().permissions().readonly());
    });
}

#[test]
fn a_file_converts_from_and_to_std() {
    watchdog_async(async {
        let (_directory, path) = file_with("abc");
        let mut file = fs::File::from(std::fs::File::open(&path).unwrap());
        assert_eq!(file.read_u16().await.unwrap().to_be_bytes(), *b"ab");
        let mut rest = String::new();
        file.try_into_std().unwrap().read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "c");
    });
}

#[test]
fn a_listing_has_every_entry_once() {
    watchdog_async(async {
        let root = TempDir::new().unwrap();
        for number in 0..600 {
            std::fs::write(root.path().join(number.to_string()), vec![0; number]).unwrap();
        }
        let (mut entries, mut sizes) = (fs::read_dir(&root).await.unwrap(), Vec::new());
        while let Some(entry) =
            std::future::poll_fn(|cx| entries.poll_next_entry(cx)).await.unwrap()
        {
            let size = entry.metadata().await.unwrap().len();
            assert_eq!(entry.file_name(), *size.to_string());
            assert_eq!(entry.path(), root.path().join(entry.file_name()));
            assert!(entry.file_type().await.unwrap().is_file());
            sizes.push(size);
        }
        sizes.sort_unstable();
        assert!(sizes.into_iter().eq(0..600));
        assert!(entries.next_entry().await.unwrap().is_none());
    });
}

#[cfg(target_os = "linux")]
#[test]
fn unix_extensions_and_names_that_are_not_utf8() {
    use std::ffi::OsStr;
    use std::os::fd::{AsFd, AsRawFd};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::MetadataExt;
    const O_APPEND: i32 = 0o2000;

    watchdog_async(async {
        let root = TempDir::new().unwrap();
        let directory = root.path().join(OsStr::from_bytes(b"\xfe\xff"));
        let [path, link] = [root.path(), &directory].map(|at| at.join(OsStr::from_bytes(b"\x80")));
        fs::DirBuilder::new().mode(0o700).create(&directory).await.unwrap();
        let mut options = fs::OpenOptions::new();
        options.write(true).create(true).mode(0o600).custom_flags(O_APPEND);
        let opened = options.open(&path).await.unwrap();
        assert_eq!(opened.as_raw_fd(), opened.as_fd().as_raw_fd());
        let mut file = fs::File::from(opened.as_fd().try_clone_to_owned().unwrap());
        for _ in 0..2 {
            file.write_all(b"ab").await.unwrap();
            file.rewind().await.unwrap();
        }
        fs::symlink(&path, &link).await.unwrap();
        assert_eq!(fs::read_link(&link).await.unwrap(), path);
        assert_eq!(fs::read(&link).await.unwrap(), b"abab");
        assert_eq!(
            [&directory, &path].map(|at| at.metadata().unwrap().mode() & 0o777),
            [0o700, 0o600]
        );

        let entry = fs::read_dir(&directory).await.unwrap().next_entry().await.unwrap().unwrap();
        assert_eq!(
            (entry.path(), entry.ino()),
            (link.clone(), link.symlink_metadata().unwrap().ino())
        );
        assert!(entry.metadata().await.unwrap().is_symlink());
        assert!(entry.file_type().await.unwrap().is_symlink());
    });
}
