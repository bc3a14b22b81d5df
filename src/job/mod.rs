//! One job: its cell, its context, its handles and its errors.

mod abort;
mod cancellation;
mod cause;
mod cell;
mod context;
mod error;
mod handle;
mod header;
mod id;
mod join_spin;
mod options;
#[cfg(feature = "test-util")]
mod paused_clock;
mod pending;
mod runtime;
mod trace;
mod turn;
mod work;

pub use abort::{AbortHandle, AbortOnDrop};
pub use cancellation::CancellationToken;
pub use error::{ErrorKind, JoinError, TrySubmitError};
pub use handle::JoinHandle;
pub use id::JobId;
pub use pending::PendingJob;

pub(crate) use abort::withdraw;
pub(crate) use cancellation::interrupt;
pub(crate) use cause::Cause;
pub(crate) use cell::{Cell, Job};
pub(crate) use context::{Ambient, ContextHook, context_hook};
pub(crate) use header::Header;
pub(crate) use join_spin::{JoinSpin, expect_result};
pub(crate) use options::{Options, Origin, Queued, Start};
#[cfg(feature = "test-util")]
pub(crate) use paused_clock::hold_paused_clock;
pub(crate) use runtime::{Runtime, with_budget};
pub(crate) use turn::{Ran, Turn};
pub(crate) use work::{Boxed, Closure, Plain, Work, is_large};
