//! The only place where tests read the state machine's private fields.

use super::super::timing::Timer;
use super::super::{ROOT, Room};
use super::rig::{Machine, WorkerId};
use crate::base::clock::NEVER;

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
