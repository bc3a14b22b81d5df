//! One job: its cell, its context, its handles and its cancellation.

mod abort;
mod abort_on_drop;
mod alarm;
mod answered;
mod async_runtime;
mod awaited;
mod cancellation;
mod cell;
mod context;
pub(crate) mod current;
mod future;
mod handle;
mod header;
mod hold;
mod job;
mod join_spin;
mod nesting;
mod pending;
mod run;
#[cfg(feature = "tracing")]
mod subscriber;
mod suspension;
#[cfg(feature = "tracing")]
mod trace;
mod work;

pub use abort::AbortHandle;
pub use abort_on_drop::AbortOnDrop;
pub use cancellation::CancellationToken;
pub use handle::JoinHandle;
pub use pending::PendingJob;

pub(crate) use abort::{Abortable, withdraw};
pub(crate) use answered::has_just_had_an_answer;
pub(crate) use async_runtime::with_budget;
pub(crate) use awaited::awaited_by;
pub(crate) use cancellation::{Tokens, watch_token};
pub(crate) use cell::Cell;
pub(crate) use context::{ContextHook, SubmitContext, context_hook};
pub(crate) use future::Polled;
pub(crate) use header::Header;
pub(crate) use hold::{ClockHold, Closer, Runtime, RuntimeId, on_thread};
pub(crate) use job::{Common, Job, Scheduler, Wakeup, current_pool};
pub(crate) use nesting::{discard, shallow};
pub(crate) use run::{JobHooks, Ran, RunContext};
pub(crate) use suspension::park_until_woken;
pub(crate) use work::{Boxed, Plain, Progress, Work, is_large};
