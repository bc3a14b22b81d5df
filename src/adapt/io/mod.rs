//! Bridges from blocking iterators, readers and writers to async code.

#[cfg(feature = "fs")]
mod buffer;
mod channel;
mod inner;
mod iter;
mod jobs;
mod lock;
mod must_run;
mod produce;
#[cfg(feature = "fs")]
mod reader;
#[cfg(feature = "fs")]
mod write_behind;
#[cfg(feature = "fs")]
mod writer;

pub use iter::Iter;
pub use produce::{Produce, Producer};
#[cfg(feature = "fs")]
pub(super) use {
    buffer::{Buffer, MAX_TRANSFER, before_unread, seek_while_busy},
    jobs::{Call, Effect, Jobs},
    lock::lock,
    write_behind::{WriteBehind, copy_of, write_all},
};
#[cfg(feature = "fs")]
pub use {reader::Reader, writer::Writer};
