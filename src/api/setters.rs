//! The setters of the builder and of a live reconfiguration, made from the table of settings.

use std::time::Duration;

use super::{Builder, ThreadPoolExecutor};
use crate::config::{Settings, settings_table};
use crate::model::{BuildError, Growth};
use crate::runtime::RejectionPolicy;

/// Changes to a live pool, given to [`reconfigure`](crate::ThreadPoolExecutor::reconfigure).
/// A setting that is not named keeps its value, or goes on following the one that it comes from.
///
/// ```
/// let pool = offlane::Builder::fixed(2).build()?;
/// pool.reconfigure(|change| change.max_threads(8).queue_capacity(64))?;
/// assert_eq!((pool.stats().core_threads, pool.stats().max_threads), (8, 8));
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reconfiguration {
    pub(super) changes: Settings,
}

/// A builder that takes a setting of this scope, for the examples.
macro_rules! builder_for {
    (Lanes) => {
        r#"Builder::fixed(2).build()?.lane("login")"#
    };
    ($other:ident) => {
        "ThreadPoolExecutor::builder()"
    };
}

macro_rules! define_setters {
    (
        fixed { $(
            $(#[$fixed_doc:meta])*
            $fixed:ident($fixed_argument:ident: $fixed_type:ty) -> $_fixed_value:ty $(, $_column:ident)*;
        )* }
        live { $(
            $(#[$doc:meta])*
            $key:ident($argument:ident: $type:ty) -> $_value:ty, $scope:ident, $_kind:ident, $_check:ident, $example:literal;
        )* }
    ) => {
        impl Builder {
            $(
                $(#[$fixed_doc])*
                pub fn $fixed(mut self, $fixed_argument: $fixed_type) -> Self {
                    self.draft.settings.$fixed = Some($fixed_argument.into());
                    self
                }
            )*
            $(
                $(#[$doc])*
                ///
                /// ```
                /// # use {offlane::*, std::time::Duration};
                #[doc = concat!("let pool = ", builder_for!($scope), ".", stringify!($key), "(", $example, ").build()?;")]
                /// # Ok::<(), BuildError>(())
                /// ```
                pub fn $key(mut self, $argument: $type) -> Self {
                    self.draft.settings.$key = Some($argument.into());
                    self
                }
            )*
        }

        impl Reconfiguration {$(
            #[doc = concat!("Changes [`Builder::", stringify!($key), "`].")]
            ///
            /// ```
            /// # use {offlane::*, std::time::Duration};
            #[doc = concat!("# let pool = ", builder_for!($scope), ".build()?;")]
            #[doc = concat!("pool.reconfigure(|change| change.", stringify!($key), "(", $example, "))?;")]
            /// # Ok::<(), BuildError>(())
            /// ```
            pub fn $key(mut self, $argument: $type) -> Self {
                self.changes.$key = Some($argument.into());
                self
            }
        )*}
    };
}
settings_table!(define_setters);

impl Builder {
    /// Removes the queue's limit. Overload then shows as memory and latency, never as an error,
    /// and under [`Growth::QueueFirst`] the pool never grows past its core size.
    ///
    /// ```
    /// let pool = offlane::Builder::fixed(2).unbounded_queue().build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn unbounded_queue(self) -> Self {
        self.queue_capacity(usize::MAX)
    }
}

impl Reconfiguration {
    /// Removes the queue's limit, as [`Builder::unbounded_queue`] does.
    ///
    /// ```
    /// offlane::Builder::fixed(2).build()?.reconfigure(|change| change.unbounded_queue())?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn unbounded_queue(self) -> Self {
        self.queue_capacity(usize::MAX)
    }
}

impl ThreadPoolExecutor {
    /// Changes settings on the live pool, all at once and whatever their order.
    ///
    /// Accepted jobs stay accepted. Above a lowered max, running jobs finish and their threads then
    /// exit. Idle threads measure a new keep-alive from when they fell idle. A new
    /// `max_queue_wait` applies to later jobs. Lanes follow their pool in each setting that they do
    /// not name themselves.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`]. Nothing changes then.
    ///
    /// ```
    /// let pool = offlane::Builder::fixed(2).build()?;
    /// pool.reconfigure(|change| change.core_threads(4).max_threads(8))?;
    /// assert!(pool.reconfigure(|change| change.queue_capacity(1).max_threads(3)).is_err());
    /// assert_eq!((pool.stats().max_threads, pool.stats().queue_capacity), (8, 1024));
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn reconfigure(
        &self,
        change: impl FnOnce(Reconfiguration) -> Reconfiguration,
    ) -> Result<(), BuildError> {
        let changes = change(Reconfiguration { changes: Settings::default() }).changes;
        self.owner.member.reconfigure(&changes)
    }
}
