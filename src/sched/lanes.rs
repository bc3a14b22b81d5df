//! Lanes: more groups on the same threads, their guarantees, and whose turn it is.

use std::collections::BTreeSet;
use std::mem;

use super::fair::{Demand, Fair};
use super::group::Group;
use super::indexes::set_member;
use super::threads::Threads;
use super::{GroupId, Payload, Phase, ROOT, State};
use crate::base::clock::Tick;
use crate::model::Limits;

/// Lanes contend for threads at one level, whatever their jobs' priorities.
const LEVEL: i32 = 0;

/// How long a worker may go on with one lane's jobs before the weights are asked again. Lanes are
/// charged for the time, so this changes no share.
const SLICE: Tick = 20_000;

/// What [`Lanes`] last noted of one group.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    unused_guarantee: usize,
    /// It has a job that is running or due. Never set for the root.
    is_busy: bool,
    /// Its weight while it contends for a thread, or else 0.
    contends_with: u32,
    /// Its place in `Lanes::entitled`, if it is there.
    entitlement: Option<Entitlement>,
    /// The same for `Lanes::overflowing` and `Lanes::behind_permits`.
    overflowing: Option<Entitlement>,
    is_behind_permits: bool,
    touched: bool,
}

/// A right to a free thread that comes before the weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entitlement {
    Guaranteed,
    /// Guarantees have taken every thread from a group that had accepted jobs. It gets one for them.
    Borrowed,
    Nothing,
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job reads comes first.
pub(super) struct Lanes {
    /// Lanes that have not terminated. With none, nothing else here is kept up to date.
    pub(super) count: usize,
    /// The sum of the lanes' guarantees.
    pub(super) guaranteed: usize,
    /// The sums of the shares' fields.
    unused_guarantees: usize,
    pub(super) busy: usize,
    entitled: BTreeSet<(Entitlement, GroupId)>,
    /// The groups with jobs, permits or waiters that a spare slot may make room for.
    pub(super) overflowing: BTreeSet<(Entitlement, GroupId)>,
    /// The groups whose permits hold slots that their queued jobs could use, given a worker.
    pub(super) behind_permits: BTreeSet<GroupId>,
    pub(super) fair: Fair,
    /// The groups that have changed since the last `take_touched`.
    touched: Vec<GroupId>,
    /// Ids to reuse.
    vacant: Vec<GroupId>,
}

impl Lanes {
    pub(super) fn new() -> Self {
        let (count, guaranteed, unused_guarantees, busy) = Default::default();
        let ((entitled, touched, vacant), fair) = (Default::default(), Fair::new());
        let (overflowing, behind_permits) = Default::default();
        Self {
            count,
            guaranteed,
            unused_guarantees,
            busy,
            entitled,
            overflowing,
            behind_permits,
            fair,
            touched,
            vacant,
        }
    }

    /// Whether a worker that has been with `group` for `span` may start its next job without a review.
    #[inline]
    pub(super) fn lets_keep_slot<J: Payload, W, P: PartialEq>(
        &self,
        group: &Group<J, W>,
        threads: &Threads<P>,
        span: Tick,
    ) -> bool {
        // The last job of a backlog changes what the group contends for.
        (1..SLICE).contains(&span)
            && group.backlog() > 1
            && group.slots() + group.guests <= group.limits.max_threads
            && threads.busy() + threads.held + self.unused_guarantees <= threads.limits.max_threads
    }

    pub(super) fn has_contender_besides(&self, own: &Share) -> bool {
        self.count > 0 && self.fair.total_weight(LEVEL) > u64::from(own.contends_with)
    }

    /// The weight of all who contend for a thread, if one with `own` and `weight` did.
    pub(super) fn total_weight_with(&self, own: &Share, weight: u32) -> u64 {
        self.fair.total_weight(LEVEL) - u64::from(own.contends_with) + u64::from(weight)
    }
}

#[inline]
fn relist(
    set: &mut BTreeSet<(Entitlement, GroupId)>,
    id: GroupId,
    old: Option<Entitlement>,
    new: Option<Entitlement>,
) {
    if old != new {
        old.inspect(|right| set_member(set, (*right, id), false));
        new.inspect(|right| set_member(set, (*right, id), true));
    }
}

impl<J: Payload, W> Group<J, W> {
    /// A lane that is done has none.
    pub(super) fn guarantee(&self) -> usize {
        if self.phase < Phase::Tidying { self.limits.guaranteed_threads } else { 0 }
    }

    #[inline]
    pub(super) fn unused_guarantee(&self) -> usize {
        self.guarantee().saturating_sub(self.slots())
    }
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Adds a lane to a running pool. The caller has checked its guarantee.
    pub(crate) fn add_lane(&mut self, limits: Limits) -> GroupId {
        let id = self.lanes.vacant.pop().unwrap_or(self.groups.len());
        let mut lane = Group::new(limits);
        lane.timing.created = self.now;
        match self.groups.get_mut(id) {
            Some(vacant) => {
                lane.share.touched = vacant.share.touched;
                *vacant = lane;
            }
            None => self.groups.push(lane),
        }
        self.lanes.count += 1;
        self.lanes.guaranteed += limits.guaranteed_threads;
        self.review_lane(ROOT);
        self.review_lane(id);
        if limits.guaranteed_threads > 0 {
            self.finish_step_for_all();
        }
        id
    }

    /// A lane has terminated, and takes no more part in sharing.
    pub(super) fn retire_lane(&mut self, id: GroupId) {
        self.lanes.fair.close(id, LEVEL, self.now);
        self.lanes.count -= 1;
        if self.lanes.count == 0 {
            let root = &mut self.groups[ROOT].share;
            *root = Share { touched: root.touched, ..Share::default() };
            self.lanes.entitled.clear();
            self.lanes.overflowing.clear();
            self.lanes.behind_permits.clear();
            self.lanes.fair = Fair::new();
        }
    }

    /// Frees the id of a terminated lane that no handle refers to any more.
    pub(crate) fn remove_lane(&mut self, id: GroupId) {
        self.clear_alarm(id);
        self.groups[id].ledger.labels = Vec::new();
        self.lanes.vacant.push(id);
    }

    /// The most jobs that the group may run at once: its own cap, or the pool's.
    pub(crate) fn thread_limit(&self, id: GroupId) -> usize {
        self.groups[id].limits.max_threads.min(self.threads.limits.max_threads)
    }

    /// How many of the pool's threads are not guaranteed to other lanes.
    pub(super) fn reach(&self, id: GroupId) -> usize {
        let to_others = self.lanes.guaranteed - self.groups[id].guarantee();
        self.threads.limits.max_threads.saturating_sub(to_others)
    }

    /// How many of `free` slots the guarantees leave to group `id`.
    pub(super) fn unguaranteed(&self, id: GroupId, free: usize) -> usize {
        let group = &self.groups[id];
        let kept_for_others = self.lanes.unused_guarantees - group.share.unused_guarantee;
        let borrowed = usize::from(self.reach(id) == 0 && group.slots() == 0);
        free.saturating_sub(kept_for_others).max(group.unused_guarantee()).max(borrowed).min(free)
    }

    /// Notes what a group has and wants, after it has changed.
    pub(super) fn review_lane(&mut self, id: GroupId) {
        let group = &self.groups[id];
        let has_use = group.backlog() + group.line.len() > 0 || group.excess_permits() > group.held;
        self.note_demand(id, has_use && group.slots_below_cap() > 0);
    }

    pub(super) fn note_demand(&mut self, id: GroupId, contends: bool) {
        self.touch(id);
        let reach = self.reach(id);
        let (group, lanes) = (&mut self.groups[id], &mut self.lanes);
        if group.phase == Phase::Terminated {
            return;
        }
        let entitlement = match (group.unused_guarantee(), reach + group.slots()) {
            (1.., _) => Entitlement::Guaranteed,
            (_, 0) => Entitlement::Borrowed,
            _ => Entitlement::Nothing,
        };
        // Without a use for a slot, it may still have permits that would make way, given several.
        let overflows = (group.line.len() > 0 || group.places_used() > group.limits.queue_capacity)
            && (contends || (group.in_need_of_threads() > 0 && group.slots_below_cap() > 0));
        let new = Share {
            unused_guarantee: group.unused_guarantee(),
            is_busy: id != ROOT && !group.is_idle(),
            contends_with: if contends { group.limits.weight } else { 0 },
            entitlement: (contends && entitlement != Entitlement::Nothing).then_some(entitlement),
            overflowing: overflows.then_some(entitlement),
            is_behind_permits: group.held > 0 && group.backlog() > 0,
            touched: group.share.touched,
        };
        let old = mem::replace(&mut group.share, new);
        lanes.unused_guarantees += new.unused_guarantee;
        lanes.unused_guarantees -= old.unused_guarantee;
        lanes.busy = lanes.busy + usize::from(new.is_busy) - usize::from(old.is_busy);
        relist(&mut lanes.entitled, id, old.entitlement, new.entitlement);
        relist(&mut lanes.overflowing, id, old.overflowing, new.overflowing);
        if old.is_behind_permits != new.is_behind_permits {
            set_member(&mut lanes.behind_permits, id, new.is_behind_permits);
        }
        let demand = Demand {
            weight: group.limits.weight,
            running: group.running + group.promised,
            contends_at: contends.then_some(LEVEL),
            has_jobs: !group.is_idle() || group.line.len() > 0,
        };
        lanes.fair.update(id, demand, self.now);
    }

    /// The group that the next free slot is for.
    pub(super) fn next_lane(&mut self) -> Option<GroupId> {
        let entitled = self.lanes.entitled.first().map(|first| first.1);
        entitled.or_else(|| self.lanes.fair.first(LEVEL, self.now))
    }

    /// Notes that a lane's numbers have changed.
    #[inline]
    pub(super) fn touch(&mut self, id: GroupId) {
        if id != ROOT && !mem::replace(&mut self.groups[id].share.touched, true) {
            self.lanes.touched.push(id);
        }
    }

    /// A lane whose numbers may have changed since it was last returned from here.
    #[cfg(feature = "metrics")]
    pub(crate) fn take_touched(&mut self) -> Option<GroupId> {
        self.lanes.touched.pop().inspect(|&id| self.groups[id].share.touched = false)
    }
}
