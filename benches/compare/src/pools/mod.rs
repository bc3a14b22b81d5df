//! One interface over every contender.

mod held;
mod interface;
mod offlane;
mod peers;
mod setup;
mod tokio;

pub use self::held::Held;
pub use self::interface::{Pool, Rejected};
pub use self::setup::{DEFAULT_QUEUE, Setup, Trial, leak};
