//! Adapters that need the timer thread, when the OS refuses it.

use futures::executor::block_on;
use offlane::{Builder, ErrorKind, Schedule};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::in_own_process;
use crate::support::{HOUR, occupy};

/// From now on this thread can start no other.
fn refuse_threads() {
    const CLONE: i64 = if cfg!(target_arch = "x86_64") { 56 } else { 220 };
    const CLONE3: i64 = 435;
    const EAGAIN: u32 = 11;

    let (rules, arch) = ([(CLONE, vec![]), (CLONE3, vec![])], std::env::consts::ARCH.try_into());
    let filter = SeccompFilter::new(
        rules.into(),
        SeccompAction::Allow,
        SeccompAction::Errno(EAGAIN),
        arch.unwrap(),
    );
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

#[test]
fn a_time_limit_or_a_series_blames_the_thread_and_neither_the_time_nor_the_queue() {
    in_own_process(|| {
        let pools = [Builder::single(), Builder::cached(1)].map(|builder| builder.build().unwrap());
        let _busy = pools.each_ref().map(|pool| occupy(pool, 1));
        refuse_threads();
        for pool in &pools {
            let error = block_on(pool.invoke_all([|| ()], HOUR)).remove(0).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::SpawnFailed, "{error}");
            let mut series =
                pool.job().delay(HOUR).repeat(Schedule::fixed_delay(HOUR), || ()).unwrap();
            let error = block_on(series.join_next()).unwrap().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::SpawnFailed, "{error}");
            assert!(block_on(series.join_next()).is_none());
        }
    });
}
