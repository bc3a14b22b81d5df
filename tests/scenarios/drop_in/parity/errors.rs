//! `JoinError`.

use std::error::Error;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};

use super::super::{on_both_flavours, with_one_blocking_thread};
use super::{JoinError, one_thread, spawn_blocking};
use crate::support::{Gate, OnDrop};

const _: () = {
    const fn error<T: Error + Send + Sync + Unpin + 'static>() {}
    error::<JoinError>();
};

async fn error_from_aborting(job: impl FnOnce() + Send + 'static) -> JoinError {
    let (pool, gate) = (one_thread(), Gate::new());
    pool.submit(gate.job());
    let handle = pool.submit(job);
    let id = handle.id();
    handle.abort();
    gate.open();
    let error = handle.await.unwrap_err();
    assert_eq!(error.id(), id);
    error
}

#[track_caller]
fn assert_text(error: &JoinError, ending: &str) {
    let text = error.to_string();
    assert!(text.starts_with(&format!("task {} ", error.id())) && text.ends_with(ending), "{text}");
    assert!(format!("{error:?}").starts_with("JoinError::"));
    assert!(error.source().is_none());
}

#[test]
fn a_panic_comes_back_with_its_payload() {
    on_both_flavours(|| async {
        let handle = spawn_blocking(|| panic!("boom"));
        let id = handle.id();
        let error: JoinError = handle.await.unwrap_err();
        assert_eq!((error.is_panic(), error.is_cancelled(), error.id()), (true, false, id));
        assert_text(&error, r#" panicked with message "boom""#);
        assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));

        let error = spawn_blocking(|| panic_any("a\nb".to_owned())).await.unwrap_err();
        assert_text(&error, r#" panicked with message "a\nb""#);

        let error = spawn_blocking(|| panic_any(7_u8)).await.unwrap_err();
        assert_text(&error, " panicked");
        assert_eq!(error.try_into_panic().unwrap().downcast_ref(), Some(&7_u8));
    });
}

#[test]
fn the_only_thread_serves_on_after_a_panic() {
    with_one_blocking_thread(|| async {
        let pool = one_thread();
        assert!(pool.submit(|| panic!("boom")).await.is_err());
        assert_eq!(pool.submit(|| 42).await.unwrap(), 42);
    });
}

#[test]
fn a_cancellation_has_no_payload() {
    with_one_blocking_thread(|| async {
        let error = error_from_aborting(|| ()).await;
        assert_eq!((error.is_panic(), error.is_cancelled()), (false, true));
        assert_text(&error, " was cancelled");
        let id = error.id();
        let error = error.try_into_panic().unwrap_err();
        assert_eq!(error.id(), id);
        assert!(catch_unwind(AssertUnwindSafe(|| error.into_panic())).is_err());
    });
}

#[test]
fn a_closure_that_panics_as_an_abort_drops_it_counts_as_a_panic() {
    with_one_blocking_thread(|| async {
        let error = error_from_aborting(OnDrop::new(|| panic!("in drop")).job()).await;
        assert_eq!(error.into_panic().downcast_ref(), Some(&"in drop"));
    });
}

#[test]
fn both_kinds_convert_into_an_io_error() {
    with_one_blocking_thread(|| async {
        let panicked = one_thread().submit(|| panic!("boom")).await.unwrap_err();
        let cancelled = error_from_aborting(|| ()).await;
        for (error, word) in [(panicked, "panicked"), (cancelled, "was cancelled")] {
            let error = io::Error::from(error);
            assert_eq!(error.kind(), io::ErrorKind::Other);
            assert!(error.to_string().contains(word), "{error}");
        }
    });
}
