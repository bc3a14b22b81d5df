//! The only place where tests read the state machine's private fields.

use super::super::timing::Timer;
use super::super::{GroupId, ROOT, Room, Ticket};
use super::rig::{JobId, Machine, WorkerId};
use crate::base::clock::NEVER;
use crate::model::Key;

pub(super) struct View {
    pub(super) running: usize,
    pub(super) termination_holds: usize,
    pub(super) searching: usize,
    /// The top is last.
    pub(super) sleepers: Vec<WorkerId>,
    /// By `Room`.
    pub(super) reserved: [usize; 2],
    pub(super) timer: Timer,
    pub(super) timer_is_idle: bool,
}

pub(super) fn view(state: &Machine) -> View {
    View {
        running: state.threads.running,
        termination_holds: state.threads.termination_holds,
        searching: state.threads.idle.searching,
        sleepers: state.threads.idle.sleepers.iter().map(|sleeper| sleeper.worker).collect(),
        reserved: [Room::Any, Room::Queue].map(|room| state.groups[ROOT].line.reserved(room)),
        timer: state.timer,
        timer_is_idle: state.timer_idle_since != NEVER,
    }
}

/// The pool's slots that a group has without a running job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Slots {
    pub(super) promised: usize,
    pub(super) held: usize,
}

pub(super) fn slots(state: &Machine, id: GroupId) -> Slots {
    Slots { promised: state.groups[id].promised, held: state.groups[id].held }
}

/// The groups that the next workers to come will serve.
pub(super) fn promises(state: &Machine) -> impl Iterator<Item = GroupId> {
    state.threads.promises.iter().copied()
}

pub(super) fn start_failed(state: &Machine) -> bool {
    state.threads.start_failed
}

pub(super) fn is_in_line(state: &Machine, id: GroupId, job: JobId) -> bool {
    state.groups[id].line.ticket_of(job).is_some()
}

/// The permit that a waiter has been given and has not yet come for.
pub(super) fn granted(state: &Machine, id: GroupId, ticket: Ticket) -> Option<Room> {
    state.groups[id].line.granted.get(&ticket).copied()
}

/// The keys of the waiters that would be tried next, in order.
pub(super) fn next_in_line(state: &Machine, id: GroupId) -> impl Iterator<Item = Key> {
    state.groups[id].line.firsts().map(|(_, need)| need.key)
}

/// Puts a lane, or one of its keys, behind the others, as if it had used more thread time.
pub(super) fn set_back(state: &mut Machine, id: GroupId, key: Option<Key>) {
    match key {
        Some(key) => state.groups[id].keys.add_debt(key),
        None => state.lanes.fair.add_debt(id),
    }
}

/// The due jobs that their keys' caps keep from starting.
pub(super) fn blocked(state: &Machine) -> usize {
    state.groups[ROOT].keys.blocked
}

/// The length of the whole state as text, without its numbers, which stands for its memory.
pub(super) fn size(state: &Machine) -> usize {
    format!("{state:?}").chars().filter(|letter| !letter.is_ascii_digit()).count()
}
