//! Priorities, delays, deadlines, batches and streams.
