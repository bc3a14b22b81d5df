//! A dropped file whose last write failed is not published.
//!
//! What is remembered is one table for the process, so each test runs in a child of its own.

use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use offlane::fs::{self, File};
use tokio::io::AsyncWriteExt;

use crate::fixtures::{file_with, fill, in_a_child, narrow_pool};
use crate::support::runtime;

/// Writes fail, because it is open only for reading.
async fn failing(path: &Path) -> File {
    let mut file = File::open(path).await.unwrap();
    file.write_all(b"lost").await.unwrap();
    file
}

async fn publish(path: &Path) -> io::Result<()> {
    let alias = path.with_extension("alias");
    fs::hard_link(path, &alias).await?;
    std::fs::remove_file(alias)
}

#[test]
fn rename_hard_link_and_copy_give_the_error_however_the_file_was_left() {
    in_a_child(|| {
        runtime().block_on(async {
            for way in 0..4 {
                let (directory, path) = file_with("half");
                let target = directory.path().join("target");
                let pool = narrow_pool();
                let busy = fill(&pool);
                let mut file = pool.fs().from_std(std::fs::File::open(&path).unwrap());
                file.write_all(b"lost").await.unwrap();
                // The write is still outstanding at the first drop, and has failed before the others.
                let file = Some(file).filter(|_| way > 0);
                drop(busy);
                match file {
                    Some(file) if way == 1 => drop(file.metadata().await.unwrap()),
                    Some(file) if way == 2 => file.set_modified(UNIX_EPOCH).await.unwrap(),
                    Some(file) => drop(file.into_std().await),
                    None => {}
                }
                let expected = io::Write::write(&mut std::fs::File::open(&path).unwrap(), b"x");
                let errors = [
                    fs::rename(&path, &target).await,
                    fs::hard_link(&path, &target).await,
                    fs::copy(&path, &target).await.map(drop),
                    fs::rename(&path, &target).await,
                ];
                let codes = errors.map(|error| error.unwrap_err().raw_os_error());
                assert_eq!(codes, [expected.unwrap_err().raw_os_error(); 4]);
                assert!(!target.exists());
                assert_eq!(fs::read(&path).await.unwrap(), b"half");
                fs::remove_file(&path).await.unwrap();
            }
        });
    });
}

#[test]
fn a_failure_that_was_reported_or_whose_file_was_replaced_stops_nothing() {
    in_a_child(|| {
        runtime().block_on(async {
            let (_directory, source) = file_with("same");
            for way in 0..7 {
                let (_directory, path) = file_with("same");
                let mut file = failing(&path).await;
                if way == 0 {
                    file.flush().await.unwrap_err();
                }
                drop(file);
                assert_eq!(publish(&path).await.is_err(), way > 0);
                let before = path.metadata().unwrap().modified().unwrap();
                match way {
                    0 => {}
                    1 => fs::write(&path, "size").await.unwrap(),
                    2 => drop(fs::copy(&source, &path).await.unwrap()),
                    3 => {
                        let mut file = File::options().write(true).open(&path).await.unwrap();
                        file.write_all(b"size").await.unwrap();
                        file.flush().await.unwrap();
                    }
                    4 => File::create(&path).await.unwrap().into_std().await.set_len(4).unwrap(),
                    5 => std::fs::write(&path, "from outside").unwrap(),
                    _ => {
                        std::fs::remove_file(&path).unwrap();
                        std::fs::write(&path, "likely the same inode").unwrap();
                    }
                }
                // As if the clock had not ticked.
                std::fs::File::options()
                    .write(true)
                    .open(&path)
                    .unwrap()
                    .set_modified(before)
                    .unwrap();
                assert!(publish(&path).await.is_ok(), "way {way}");
            }
        });
    });
}

#[test]
fn only_the_latest_failures_are_remembered() {
    in_a_child(|| {
        runtime().block_on(async {
            let directory = tempfile::tempdir().unwrap();
            let paths: Vec<PathBuf> =
                (0..1025).map(|number| directory.path().join(number.to_string())).collect();
            for path in &paths {
                std::fs::write(path, "").unwrap();
                failing(path).await.into_std().await;
            }
            publish(&paths[0]).await.unwrap();
            publish(&paths[1]).await.unwrap_err();
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_torn_record_can_be_cut_off_and_a_torn_file_is_not_renamed() {
    use std::io::SeekFrom;

    use rustix::process::{Resource, Rlimit, setrlimit};
    use tokio::io::AsyncSeekExt;

    in_a_child(|| {
        setrlimit(Resource::Fsize, Rlimit { current: Some(10), maximum: None }).unwrap();
        runtime().block_on(async {
            let (directory, path) = file_with("");
            let mut file = File::create(&path).await.unwrap();
            file.write_all(b"first,").await.unwrap();
            file.write_all(b"second,").await.unwrap();
            assert_eq!(file.flush().await.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
            file.set_len(6).await.unwrap();
            file.flush().await.unwrap();
            file.seek(SeekFrom::End(0)).await.unwrap();
            file.write_all(b"2nd,").await.unwrap();
            file.sync_all().await.unwrap();
            assert_eq!(std::fs::read(&path).unwrap(), b"first,2nd,");

            file.write_all(b"third").await.unwrap();
            file.set_len(8).await.unwrap();
            drop(file);
            let renamed = fs::rename(&path, directory.path().join("final")).await;
            assert_eq!(renamed.unwrap_err().kind(), io::ErrorKind::FileTooLarge);
        });
    });
}
