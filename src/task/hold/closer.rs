//! What a runtime does last.

/// Threads to end and join, once the runtime's jobs are done.
#[cfg_attr(not(feature = "tokio"), expect(dead_code))]
pub(crate) trait Closer: Send {
    /// May block.
    fn close(self: Box<Self>);

    /// Whether every thread has left the library's code. It is asked under a lock.
    fn is_spent(&self) -> bool;
}
