//! What errors say, and what they convert to.

use std::error::Error;
use std::io;
use std::panic::panic_any;
use std::time::Duration;

use offlane::{Builder, ErrorKind, JoinError, RejectionPolicy};

use super::fixtures::{builder, busy, error_of};
use crate::support::watchdog;

fn shut_down() -> JoinError {
    let pool = builder().name("p").build().unwrap();
    pool.shutdown();
    error_of(pool.submit(|| ()))
}

#[test]
fn a_rejection_names_the_pool_and_the_limits() {
    watchdog(|| {
        let cases = [
            (RejectionPolicy::Abort, "is full"),
            (RejectionPolicy::Discard, "is full and discarded the job"),
            (RejectionPolicy::DiscardOldest, "is full and evicted the job for a newer one"),
        ];
        for (policy, what) in cases {
            let settings = Builder::fixed(2).name("thumbs").queue_capacity(3);
            let (pool, _stuck) = busy(settings.rejection_policy(policy));
            let jobs = [(); 4].map(|()| pool.submit(|| ()));
            let loser = jobs.into_iter().find(|job| job.is_finished()).unwrap();
            let (id, error) = (loser.id(), error_of(loser));
            let text = format!("pool \"thumbs\" {what}: 2 of 2 threads busy, 3 of 3 jobs queued");
            assert_eq!((error.to_string(), error.id()), (text, id));
            assert!(error.is_rejected() && error.is_cancelled() && !error.is_panic());
            assert!(error.source().is_none());
        }
    });
}

#[test]
fn a_pool_that_is_over_lowered_limits_says_so() {
    watchdog(|| {
        let (pool, _stuck) = busy(builder().name("p").max_threads(3));
        (0..2).for_each(|_| pool.execute(|| ()).unwrap());
        pool.reconfigure(|change| change.max_threads(2).queue_capacity(1)).unwrap();
        assert_eq!(
            pool.execute(|| ()).unwrap_err().to_string(),
            r#"pool "p" is full: 3 of 2 threads busy, 2 of 1 jobs queued"#
        );
    });
}

#[test]
fn an_abort_is_a_cancellation_but_no_rejection() {
    watchdog(|| {
        let (pool, _stuck) = busy(Builder::single().name("p"));
        let job = pool.submit(|| ());
        job.abort();
        let error = error_of(job).try_into_panic().unwrap_err();
        assert!(error.is_cancelled() && !error.is_rejected() && !error.is_panic());
        assert_eq!(error.to_string(), format!("task {} in pool \"p\" was cancelled", error.id()));
    });
}

#[test]
fn a_panic_gives_its_message_and_payload_and_spares_the_thread() {
    watchdog(|| {
        let pool = Builder::single().name("p").build().unwrap();
        let cases: [(fn(), &str); 3] = [
            (|| panic!("a literal"), " with message \"a literal\""),
            (|| panic_any(String::from("two\nlines")), " with message \"two\\nlines\""),
            (|| panic_any(7_u8), ""),
        ];
        let [_, _, payload] = cases.map(|(job, message)| {
            let error = error_of(pool.submit(job));
            assert!(error.is_panic() && !error.is_cancelled() && !error.is_rejected());
            let text = format!("task {} in pool \"p\" panicked{message}", error.id());
            assert_eq!(error.to_string(), text);
            error.into_panic()
        });
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
        assert_eq!((pool.stats().panicked, pool.stats().threads), (3, 1));
    });
}

#[test]
#[should_panic = "`JoinError` is not a panic: pool \"p\" is shut down"]
fn taking_the_panic_from_a_cancellation_panics_with_the_reason() {
    watchdog(|| drop(shut_down().into_panic()));
}

#[test]
fn an_error_survives_conversion_to_an_io_error() {
    watchdog(|| {
        let error = io::Error::from(shut_down());
        assert_eq!(error.kind(), io::ErrorKind::Other);
        let inner = error.downcast::<JoinError>().unwrap();
        assert!(inner.is_rejected());
        assert_eq!(format!("{inner:?}"), r#"JoinError::ShutDown(pool "p" is shut down)"#);
    });
}

#[test]
fn a_refusal_prints_and_converts_without_its_closure() {
    watchdog(|| {
        let pool = builder().name("p").build().unwrap();
        pool.shutdown();
        let refusal = pool.try_submit(|| ()).unwrap_err();
        assert_eq!(refusal.to_string(), r#"pool "p" is shut down"#);
        assert_eq!(
            format!("{refusal:?}"),
            r#"TrySubmitError { error: JoinError::ShutDown(pool "p" is shut down), .. }"#
        );
        assert!(refusal.source().is_none());
        assert_eq!(JoinError::from(refusal).kind(), ErrorKind::ShutDown);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn tokios_errors_convert_with_their_payload() {
    crate::support::watchdog_async(async {
        let panicked = JoinError::from(tokio::spawn(async { panic_any(7_u8) }).await.unwrap_err());
        assert_eq!(panicked.into_panic().downcast_ref(), Some(&7_u8));
        let task = tokio::spawn(std::future::pending::<()>());
        task.abort();
        let aborted = JoinError::from(task.await.unwrap_err());
        assert_eq!(aborted.kind(), ErrorKind::Aborted);
        assert!(aborted.to_string().ends_with(" in pool \"tokio\" was cancelled"));
    });
}

#[test]
fn only_want_of_room_or_time_is_overload() {
    watchdog(|| {
        let verdict = |error: JoinError| (error.is_overloaded(), io::ErrorKind::from(error.kind()));
        for policy in
            [RejectionPolicy::Abort, RejectionPolicy::Discard, RejectionPolicy::DiscardOldest]
        {
            let (pool, _stuck) = busy(Builder::single().queue_capacity(1).rejection_policy(policy));
            let jobs = [(); 2].map(|()| pool.submit(|| ()));
            let loser = jobs.into_iter().find(|job| job.is_finished()).unwrap();
            assert_eq!(verdict(error_of(loser)), (true, io::ErrorKind::ResourceBusy));
        }

        let (pool, _stuck) = busy(Builder::single());
        let moment = Duration::from_millis(1);
        let late = pool.job().max_queue_wait(moment).submit(|| ()).blocking_join();
        assert_eq!(verdict(late.unwrap_err()), (true, io::ErrorKind::TimedOut));
        let aborted = pool.submit(|| ());
        aborted.abort();
        assert_eq!(verdict(error_of(aborted)), (false, io::ErrorKind::Other));
        assert_eq!(verdict(shut_down()), (false, io::ErrorKind::BrokenPipe));

        let threadless = builder().thread_spawner(|_| Err(io::Error::other("no"))).build().unwrap();
        let refused = threadless.execute(|| ()).unwrap_err();
        assert_eq!(verdict(refused), (false, io::ErrorKind::QuotaExceeded));
        let panicked = builder().build().unwrap().submit(|| panic!("boom")).blocking_join();
        assert_eq!(verdict(panicked.unwrap_err()), (false, io::ErrorKind::Other));
        assert_eq!(io::ErrorKind::from(ErrorKind::WouldDeadlock), io::ErrorKind::Deadlock);
    });
}
