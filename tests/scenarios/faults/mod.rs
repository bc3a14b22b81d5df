//! User code that panics or re-enters the pool.
