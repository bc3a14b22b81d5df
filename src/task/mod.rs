//! One job: its cell, its context, its handles and its cancellation.

mod abort;
mod async_runtime;
mod cancellation;
mod cell;
mod context;
pub(crate) mod current;
mod handle;
mod header;
mod hold;
mod join_spin;
mod nesting;
mod run;
mod scheduler;
#[cfg(feature = "tracing")]
mod subscriber;
#[cfg(feature = "tracing")]
mod trace;
mod work;

pub use abort::{AbortHandle, AbortOnDrop};
pub use cancellation::CancellationToken;
pub use handle::JoinHandle;

pub(crate) use abort::{Abortable, withdraw};
pub(crate) use async_runtime::with_budget;
pub(crate) use cancellation::{deadline_of, set_deadline};
pub(crate) use cell::{Cell, Job};
pub(crate) use context::{ContextHook, SubmitContext, context_hook};
pub(crate) use header::{ABORTED, DROPS_ELSEWHERE, HELD, Header, NO_HOLD};
pub(crate) use hold::{ClockHold, Closer, Runtime, RuntimeId, on_thread};
pub(crate) use join_spin::expect_result;
pub(crate) use nesting::{discard, shallow};
pub(crate) use run::{JobHooks, RunContext};
pub(crate) use scheduler::{Common, Scheduler, current_pool, move_to};
pub(crate) use work::{Boxed, Plain, Work, is_large};
