//! The pool's rules, as one state machine that holds no threads and reads no clock.
//!
//! [`State`] is made of parts that each own their fields: the workers, the idle stack, the lanes'
//! shares, the timers and the groups. A group is made of a queue, a capacity and a line of waiters.
//! `docs/architecture.md` follows a job through them, and lists the invariants that comments cite.
//!
//! The type parameters are opaque here: `J` is a job, and `W` wakes a task. Neither is dropped in
//! here, because a drop may be user code (invariant 4).

mod capacity;
mod controlled_delay;
mod effects;
mod entry;
mod fair;
mod group;
mod groups;
mod idle;
mod intake;
mod key_map;
mod keys;
mod lanes;
mod line;
mod queue;
mod ranking;
mod room;
mod run;
mod shedding;
mod state;
#[cfg(all(test, not(offlane_loom)))]
mod tests;
mod timers;
mod victims;
mod watchers;
mod workers;

pub(crate) use effects::{Effects, TimerOrder, WorkerId};
pub(crate) use entry::{
    Entry, GroupId, Need, Past, Payload, Place, ROOT, Record, STEP_LIMIT, Stage,
};
pub(crate) use group::{Phase, Refusal};
pub(crate) use idle::WORKER_SPIN;
pub(crate) use intake::{Credits, Intake};
pub(crate) use line::Ticket;
pub(crate) use ranking::sort_for_service;
pub(crate) use run::{End, Host, Run};
pub(crate) use shedding::Caller;
pub(crate) use state::{
    Admitted, Advice, Ask, Inline, KeyJobs, Leaving, Next, Obstacle, Reservation, Siblings, State,
    TimerStep, Visit,
};
pub(crate) use watchers::Until;
