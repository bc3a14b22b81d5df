//! Write, drop, read back.

use std::pin::pin;

use futures::poll;
use offlane::fs;
use tokio::io::AsyncWriteExt;

use crate::fixtures::{cancel, file_with, fill, narrow_pool, pattern, wait_until_idle};
use crate::support::{wait_until, watchdog_async};

#[test]
fn a_later_call_by_any_name_and_on_any_pool_waits_for_a_dropped_file() {
    watchdog_async(async {
        for from_std in [false, true] {
            let (pool, other) = (narrow_pool(), narrow_pool());
            let (directory, path) = file_with("");
            let [alias, unrelated] = ["alias", "unrelated"].map(|name| directory.path().join(name));
            std::fs::hard_link(&path, &alias).unwrap();
            let mut file = match from_std {
                true => pool.fs().from_std(std::fs::File::create(&path).unwrap()),
                false => pool.fs().create(&path).await.unwrap(),
            };
            let busy = fill(&pool);
            file.write_all(b"late").await.unwrap();
            drop(file);

            let fs = other.fs();
            let mut read = pin!(fs.read(&alias));
            // The pool is stuck, so this cannot be ready however long it has had.
            for _ in 0..2 {
                assert!(poll!(&mut read).is_pending());
                wait_until_idle(&other);
            }
            fs.write(&unrelated, "not held up").await.unwrap();
            drop(busy);
            assert_eq!(read.await.unwrap(), b"late");
        }
    });
}

#[test]
fn files_written_and_dropped_in_turn_land_in_order() {
    watchdog_async(async {
        let (directory, path) = file_with("");
        let (staged, data) = (directory.path().join("staged"), pattern(300 * 10));
        for chunk in data.chunks(10) {
            let mut log =
                fs::File::options().append(true).create(true).open(&staged).await.unwrap();
            log.write_all(chunk).await.unwrap();
        }
        fs::rename(&staged, &path).await.unwrap();
        assert!(std::fs::read(&path).unwrap() == data);
    });
}

#[test]
fn a_listing_shows_the_size_of_each_dropped_file() {
    watchdog_async(async {
        let (pool, directory) = (narrow_pool(), tempfile::TempDir::new().unwrap());
        let mut files = Vec::new();
        for number in 0..200 {
            files.push(pool.fs().create(directory.path().join(number.to_string())).await.unwrap());
        }
        for mut file in files {
            file.write_all(&[0; 5000]).await.unwrap();
        }
        let mut entries = fs::read_dir(&directory).await.unwrap();
        while let Some(entry) = entries.next_entry().await.unwrap() {
            assert_eq!(entry.metadata().await.unwrap().len(), 5000);
        }
    });
}

#[test]
fn one_write_is_outstanding_and_a_cancelled_one_is_not_written() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (narrow_pool(), file_with(""));
        let mut file = pool.fs().create(&path).await.unwrap();
        let busy = fill(&pool);
        file.write_all(b"first").await.unwrap();
        cancel(file.write(b"second")).await;
        drop(busy);
        file.flush().await.unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"first");
    });
}

#[test]
fn a_call_that_waits_for_a_dropped_file_goes_ahead_though_it_is_cancelled() {
    watchdog_async(async {
        let (pool, other, (directory, path)) = (narrow_pool(), narrow_pool(), file_with(""));
        let published = directory.path().join("published");
        let mut file = pool.fs().create(&path).await.unwrap();
        let busy = fill(&pool);
        file.write_all(b"late").await.unwrap();
        drop(file);
        cancel(other.fs().copy(&path, &published)).await;
        wait_until_idle(&other);
        assert!(!published.exists());
        drop(busy);
        wait_until("it is copied", || std::fs::read(&published).is_ok_and(|b| b == b"late"));
    });
}

#[test]
fn into_std_waits_for_a_cancelled_sync() {
    watchdog_async(async {
        let pool = offlane::Builder::single().build().unwrap();
        let file = pool.fs().from_std(tempfile::tempfile().unwrap());
        let busy = fill(&pool);
        cancel(file.sync_all()).await;
        let mut std = pin!(file.try_into_std().unwrap_err().into_std());
        assert!(poll!(&mut std).is_pending());
        drop(busy);
        std.await.metadata().unwrap();
    });
}

#[test]
fn calls_that_share_a_file_all_come_after_its_writes() {
    watchdog_async(async {
        let (pool, (_directory, path)) = (narrow_pool(), file_with(""));
        let mut file = pool.fs().create(&path).await.unwrap();
        let busy = fill(&pool);
        file.write_all(b"text").await.unwrap();
        let file = file.try_into_std().unwrap_err();
        let mut calls = pin!(async {
            tokio::try_join!(file.sync_all(), file.metadata(), file.try_clone(), file.sync_data())
        });
        assert!(poll!(&mut calls).is_pending());
        drop(busy);
        assert_eq!(calls.await.unwrap().1.len(), 4);
    });
}

#[test]
fn a_task_whose_writes_never_wait_still_yields() {
    watchdog_async(async {
        let pool = narrow_pool();
        let mut writer = pool.writer(std::io::sink());
        let writes = async {
            for _ in 0..200 {
                writer.write_all(b"x").await.unwrap();
                wait_until_idle(&pool);
            }
        };
        cancel(writes).await;
    });
}
