//! What a group holds besides places in its queue: threads, bytes and futures.
//!
//! A group has one of the pool's `max_threads` *slots* for each job that is starting or running on
//! a worker, and for each permit that does not fit in its queue.

use super::entry::Need;

#[derive(Clone, Debug, Default)]
pub(super) struct Capacity {
    /// Jobs that are starting or running on a worker.
    on_workers: usize,
    /// Slots that permits hold.
    held: usize,
    /// Jobs that run inside a `blocking_join` of another group's job. They have no slot, but count
    /// against their own group's cap.
    guests: usize,
    /// What jobs and permits declare, and the permits' part of that.
    bytes: u128,
    permit_bytes: u128,
    /// Futures that have been admitted and have not ended.
    futures: usize,
}

impl Capacity {
    pub(super) fn on_workers(&self) -> usize {
        self.on_workers
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    pub(super) fn slots(&self) -> usize {
        self.on_workers + self.held
    }

    /// The jobs that count against its `max_threads`.
    pub(super) fn jobs_under_cap(&self) -> usize {
        self.on_workers + self.guests
    }

    pub(super) fn bytes(&self) -> u128 {
        self.bytes
    }

    pub(super) fn futures(&self) -> usize {
        self.futures
    }

    pub(super) fn take_worker(&mut self) {
        self.on_workers += 1;
    }

    pub(super) fn free_worker(&mut self) {
        self.on_workers -= 1;
    }

    pub(super) fn set_held(&mut self, held: usize) {
        self.held = held;
    }

    pub(super) fn add_guest(&mut self) {
        self.guests += 1;
    }

    pub(super) fn remove_guest(&mut self) {
        self.guests -= 1;
    }

    pub(super) fn add_job(&mut self, need: Need) {
        self.bytes += need.bytes as u128;
        self.futures += usize::from(need.is_future);
    }

    pub(super) fn remove_job(&mut self, need: Need) {
        self.bytes -= need.bytes as u128;
        self.futures -= usize::from(need.is_future);
    }

    pub(super) fn add_permit(&mut self, need: Need) {
        self.bytes += need.bytes as u128;
        self.permit_bytes += need.bytes as u128;
    }

    pub(super) fn remove_permit(&mut self, need: Need) {
        self.bytes -= need.bytes as u128;
        self.permit_bytes -= need.bytes as u128;
    }

    pub(super) fn void_permits(&mut self) {
        self.bytes -= std::mem::take(&mut self.permit_bytes);
    }
}
