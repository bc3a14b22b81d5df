//! Standing in for `spawn_blocking`, and backpressure.
