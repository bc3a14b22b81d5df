//! The only place where tests read the state machine's private fields.

use super::super::Room;
use super::super::timing::Timer;
use super::rig::{Machine, WorkerId};
use crate::clock::NEVER;

pub(super) struct View {
    pub(super) running: usize,
    pub(super) attendants: usize,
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
        running: state.running,
        attendants: state.attendants,
        searching: state.idle.searching,
        sleepers: state.idle.sleepers.iter().map(|sleeper| sleeper.worker).collect(),
        reserved: [Room::Any, Room::Queue].map(|room| state.waiting.reserved(room)),
        timer: state.timing.timer,
        timer_is_idle: state.timing.timer_idle_since != NEVER,
    }
}
