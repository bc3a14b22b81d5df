//! How a job leaves the pool. Each job has exactly one outcome (invariant 8).

/// Lists the outcomes once, for the macro `$use` to make something of.
macro_rules! with_outcomes {
    ($use:ident) => {
        $use! {
            /// Outcome: ran on a worker and returned.
            completed = Completed,
            /// Outcome: panicked on a worker.
            panicked = Panicked,
            /// Outcome: aborted before it started, or left by its caller under `auto_shed`.
            aborted = Aborted,
            /// Outcome: refused with `QueueFull`.
            rejected = Rejected,
            /// Outcome: dropped by the `Discard` policy.
            discarded = Discarded,
            /// Outcome: pushed out by the `DiscardOldest` policy.
            evicted = Evicted,
            /// Outcome: did not start within its `max_queue_wait` or by its deadline.
            expired = Expired,
            /// Outcome: dropped from the queue by `shed_load` or `auto_shed`.
            shed = Shed,
            /// Outcome: came after shutdown, or was not due at shutdown.
            shut_down = ShutDown,
            /// Outcome: no thread could be started for it.
            spawn_failed = SpawnFailed,
            /// Outcome: run by its submitter under the `CallerRuns` policy.
            caller_ran = CallerRan,
            /// Outcome: given to the custom rejection handler.
            delegated = Delegated,
            /// Outcome: returned by `shutdown_now`.
            drained = Drained,
        }
    };
}
pub(super) use with_outcomes;

macro_rules! outcome {
    ($($(#[$doc:meta])* $name:ident = $variant:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Outcome {
            $($variant,)*
        }

        impl Outcome {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($name),)*];
            pub(crate) const COUNT: usize = Self::NAMES.len();
        }
    };
}
with_outcomes!(outcome);
