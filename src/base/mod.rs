//! Building blocks that know nothing of pools.

pub(crate) mod clock;
pub(crate) mod contain;
pub(crate) mod parker;
pub(crate) mod priority;
pub(crate) mod shrink;
pub(crate) mod slab;
pub(crate) mod spare;
pub(crate) mod spin;
pub(crate) mod sync;
