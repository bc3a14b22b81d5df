//! The settings that a user has named: laying one set over another, and checking each by itself.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::checks;
use super::table::settings_table;
use crate::model::BuildErrorKind::NotAllowed;
use crate::model::{BuildError, Growth, Name, PolicyKind, StaticSettings};
use crate::runtime::RejectionPolicy;

/// Who may name a setting.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// A pool or a lane. A lane that does not name it takes its pool's.
    Inherited,
    /// A pool or a lane, each for itself.
    Own,
    /// Only a pool, whose threads its lanes share.
    Threads,
    /// Only a lane.
    Lanes,
}

impl Scope {
    pub(super) fn check(self, setting: &str, owner: &Name) -> Result<(), BuildError> {
        let complaint = match (self, owner.pool()) {
            (Self::Threads, Some(_)) => {
                "belongs to the threads, which lanes share; set it on the pool"
            }
            (Self::Lanes, None) => "is for lanes, and this is a pool; set it on one of its lanes",
            _ => return Ok(()),
        };
        Err(BuildError::new(NotAllowed, owner, format!("{setting} {complaint}")))
    }
}

/// A rejection policy that can be compared. A custom one equals only its own clones.
#[derive(Clone, Debug)]
pub(crate) struct Policy(Arc<RejectionPolicy>);

impl Policy {
    pub(super) fn get(&self) -> &RejectionPolicy {
        &self.0
    }
}

impl From<RejectionPolicy> for Policy {
    fn from(policy: RejectionPolicy) -> Self {
        Self(Arc::new(policy))
    }
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        match self.0.kind() {
            PolicyKind::Custom => Arc::ptr_eq(&self.0, &other.0),
            kind => kind == other.0.kind(),
        }
    }
}

impl Eq for Policy {}

// For `PoolConfig`, which never holds a handler.
impl UnwindSafe for Policy {}
impl RefUnwindSafe for Policy {}

macro_rules! define_settings {
    ($($_life:ident { $(
        $(#[$_doc:meta])*
        $key:ident $_setter:tt -> $value:ty, $scope:ident, $_kind:ident, $check:ident $(, $_example:literal)?;
    )* })*) => {
        /// `None` for each setting that is not named.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub(crate) struct Settings {
            $($(pub(crate) $key: Option<$value>,)*)*
        }

        impl Settings {
            /// These settings, with those of `base` for the rest.
            pub(super) fn over(&self, base: &Self) -> Self {
                Self { $($($key: self.$key.as_ref().or(base.$key.as_ref()).cloned(),)*)* }
            }

            /// Those that a pool passes on to its lanes.
            pub(super) fn inherited(&self) -> Self {
                Self { $($($key: self.$key.clone().filter(|_| Scope::$scope == Scope::Inherited),)*)* }
            }

            /// Refuses a setting that `owner` may not name, or a value that can never work.
            pub(super) fn check(&self, owner: &Name) -> Result<(), BuildError> {
                $($(if let Some(value) = &self.$key {
                    let key = stringify!($key);
                    Scope::$scope.check(key, owner)?;
                    checks::$check(value).map_err(|(kind, complaint)| {
                        BuildError::new(kind, owner, format!("{key} {complaint}"))
                    })?;
                })*)*
                Ok(())
            }
        }
    };
}
settings_table!(define_settings);

macro_rules! define_check_unchanged {
    (fixed { $($(#[$_doc:meta])* $key:ident $_setter:tt -> $_value:ty $(, $_column:ident)*;)* } live $_live:tt) => {
        /// Refuses a change to a setting that lasts for a pool's life.
        pub(super) fn check_unchanged(old: &StaticSettings, new: &StaticSettings, owner: &Name) -> Result<(), BuildError> {
            $(if old.$key != new.$key {
                let problem = concat!(stringify!($key), " cannot change while the pool runs; put it back, or restart");
                return Err(BuildError::new(NotAllowed, owner, problem));
            })*
            Ok(())
        }
    };
}
settings_table!(define_check_unchanged);
