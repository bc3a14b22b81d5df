//! Listing a directory.

use std::collections::BTreeSet;
use std::io;

use offlane::fs::{DirEntry, Fs};
use tempfile::TempDir;

use crate::fixtures::{cancel, fill, narrow_pool};
use crate::support::watchdog_async;

fn directory_of(files: usize) -> TempDir {
    let directory = TempDir::new().unwrap();
    for number in 0..files {
        std::fs::write(directory.path().join(number.to_string()), "").unwrap();
    }
    directory
}

async fn list(fs: &Fs, directory: &TempDir) -> Vec<DirEntry> {
    let (mut entries, mut listed) = (fs.read_dir(directory).await.unwrap(), Vec::new());
    while let Some(entry) = entries.next_entry().await.unwrap() {
        listed.push(entry);
    }
    listed
}

#[test]
fn names_and_types_come_many_to_a_job() {
    watchdog_async(async {
        let (pool, directory) = (narrow_pool(), directory_of(2000));
        let entries = list(&pool.fs(), &directory).await;
        for entry in &entries {
            assert!(entry.file_type().await.unwrap().is_file());
        }
        assert_eq!(entries.len(), 2000);
        assert!(pool.stats().submitted == 2000 / 32 + 1, "{}", pool.stats());
    });
}

#[test]
fn an_entry_that_has_vanished_is_not_found() {
    watchdog_async(async {
        let (fs, directory) = (narrow_pool().fs(), directory_of(600));
        let entries = list(&fs, &directory).await;
        let vanishes = |index: usize| index % 7 == 3;
        let doomed = entries.iter().enumerate().filter(|entry| vanishes(entry.0));
        doomed.for_each(|(_, entry)| std::fs::remove_file(entry.path()).unwrap());
        for (index, entry) in entries.iter().enumerate() {
            let error = entry.metadata().await.err().map(|error| error.kind());
            assert_eq!(error, vanishes(index).then_some(io::ErrorKind::NotFound));
        }
    });
}

#[test]
fn metadata_shows_a_change_made_in_the_middle_of_a_walk() {
    watchdog_async(async {
        let (fs, directory) = (narrow_pool().fs(), directory_of(600));
        for (round, run) in list(&fs, &directory).await.chunks(40).enumerate() {
            let (before, rest) = run.split_at(30);
            for entry in before {
                assert_eq!(entry.metadata().await.unwrap().len(), 0);
            }
            let expected = match round % 3 {
                0 => fs.write(rest[0].path(), "new").await.map(|()| Some(3)),
                1 => fs.remove_file(rest[0].path()).await.map(|()| None),
                _ => std::fs::remove_file(rest[0].path()).map(|()| None),
            };
            assert_eq!(rest[0].metadata().await.ok().map(|found| found.len()), expected.unwrap());
        }
    });
}

#[test]
fn a_walk_may_remove_what_it_lists() {
    watchdog_async(async {
        let (fs, directory) = (narrow_pool().fs(), directory_of(1200));
        let mut entries = fs.read_dir(&directory).await.unwrap();
        while let Some(entry) = entries.next_entry().await.unwrap() {
            entry.metadata().await.unwrap();
            fs.remove_file(entry.path()).await.unwrap();
            assert_eq!(entry.metadata().await.unwrap_err().kind(), io::ErrorKind::NotFound);
        }
        fs.remove_dir(&directory).await.unwrap();
    });
}

#[test]
fn a_cancelled_wait_loses_no_entry() {
    watchdog_async(async {
        let (pool, directory) = (narrow_pool(), directory_of(100));
        let mut entries = pool.fs().read_dir(&directory).await.unwrap();
        let (busy, mut names) = (fill(&pool), BTreeSet::new());
        while let Some(entry) = futures::FutureExt::now_or_never(entries.next_entry()) {
            assert!(names.insert(entry.unwrap().unwrap().file_name()));
        }
        cancel(entries.next_entry()).await;
        drop(busy);
        while let Some(entry) = entries.next_entry().await.unwrap() {
            assert!(names.insert(entry.file_name()));
        }
        assert_eq!(names.len(), 100);
    });
}
