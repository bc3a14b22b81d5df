//! A job as the state machine sees it: an opaque value, and one record that travels with it.

use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Admission, Cause, Key, LabelRow, Options, Room};

/// A pool's own jobs, or one of its lanes.
pub(crate) type GroupId = u32;

/// The pool's own jobs.
pub(crate) const ROOT: GroupId = 0;

/// The most jobs, waiters or keys that a step works through. The rest waits for another step
/// (invariant 13).
pub(crate) const STEP_LIMIT: usize = 1024;

/// A job's place in the order of service: the lowest goes first.
pub(super) type Rank = i128;

/// The number of the record for the jobs without a key.
pub(super) const UNKEYED: Slot = 0;

/// What the state machine needs from a job. None of it is user code.
pub(crate) trait Payload {
    fn id(&self) -> u64;

    /// Tells the job where it is kept, so that an abort finds it in constant time.
    fn set_slot(&self, slot: Slot);

    fn is_aborted(&self) -> bool;

    /// From now on a wake-up has the job resumed. Returns false if one came while it ran.
    fn suspend(&self) -> bool;

    /// Has its handle call `judge_queued` when it is next polled, if shedding may refuse it.
    fn judge_at_next_poll(&self);
}

/// Where a job was last kept, and the id that tells whether it is still there.
pub(crate) type Place = (Slot, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Its time has not come.
    Delayed,
    /// It waits for a thread, or for its key's turn.
    Due,
    /// It has a thread and counts as running, but the worker has not yet come for it.
    Starting,
    /// It has run and given its thread up, until it is woken.
    Suspended,
}

/// All that a job takes up. A permit holds the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub(crate) room: Room,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    pub(crate) is_future: bool,
}

impl Need {
    pub(crate) fn of(options: &Options, room: Room) -> Self {
        Self { room, key: options.key, bytes: options.bytes, is_future: options.is_future }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<J> {
    pub(crate) job: J,
    pub(crate) record: Record,
}

/// What a plain job does without.
#[derive(Clone, Debug)]
struct Details {
    options: Options,
    /// When it fails, unless it has a thread then.
    expires: Tick,
    /// Its key's number in the queue.
    key: Slot,
    /// Where the queue's indexes list it, while it is due.
    rank: Rank,
    arrival: Slot,
    /// Its runs before the present wait, if it has had any.
    past: Option<Past>,
}

/// A job's life up to some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Past {
    /// When it first became due.
    pub(crate) since: Tick,
    /// How long it has been due without a thread, and how long it has had one.
    pub(crate) queued: Tick,
    pub(crate) ran: Tick,
}

#[derive(Clone, Debug)]
pub(crate) struct Record {
    details: Option<Box<Details>>,
    /// When it became due, or will. For a suspended job, when it left its thread.
    since: Tick,
    group: GroupId,
    admission: Admission,
    stage: Stage,
}

static NO_OPTIONS: Options = Options::new();

impl Record {
    #[inline]
    pub(crate) fn plain(group: GroupId, admission: Admission, now: Tick) -> Self {
        Self { details: None, since: now, group, admission, stage: Stage::Due }
    }

    #[inline]
    pub(crate) fn new(group: GroupId, options: &Options, now: Tick) -> Self {
        let mut record = Self::plain(group, options.admission, now);
        if !options.is_plain() {
            record.details = Some(Box::new(Details::new(options.clone())));
            record.since = options.start.due(now);
            record.note_time(now);
        }
        record
    }

    fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_with(|| Box::new(Details::new(Options::new())))
    }

    /// Its call site and admission may be missing here: the job and the record have those.
    #[inline]
    pub(crate) fn options(&self) -> &Options {
        self.details.as_ref().map_or(&NO_OPTIONS, |details| &details.options)
    }

    /// Whether it has no options, and has not run before.
    pub(super) fn is_plain(&self) -> bool {
        self.details.is_none()
    }

    pub(crate) fn since(&self) -> Tick {
        self.since
    }

    pub(crate) fn group(&self) -> GroupId {
        self.group
    }

    pub(crate) fn admission(&self) -> Admission {
        self.admission
    }

    pub(crate) fn stage(&self) -> Stage {
        self.stage
    }

    #[inline]
    pub(super) fn label(&self) -> LabelRow {
        self.details.as_ref().and_then(|details| details.options.origin.label_row())
    }

    #[inline]
    pub(super) fn expires(&self) -> Tick {
        self.details.as_ref().map_or(NEVER, |details| details.expires)
    }

    #[inline]
    pub(super) fn key_slot(&self) -> Slot {
        self.details.as_ref().map_or(UNKEYED, |details| details.key)
    }

    pub(super) fn has_run(&self) -> bool {
        self.details.as_ref().is_some_and(|details| details.past.is_some())
    }

    /// A future that has been polled uses no place in the queue, even while it is due.
    #[inline]
    pub(super) fn is_started_future(&self) -> bool {
        self.details
            .as_ref()
            .is_some_and(|details| details.past.is_some() && details.options.is_future)
    }

    /// Whether eviction and shedding may take it. Every other job was promised its place.
    pub(super) fn may_be_dropped(&self) -> bool {
        matches!(self.admission, Admission::Policy | Admission::Try) && !self.has_run()
    }

    /// Whether admitting it takes nothing but a place in the queue, within its key's share.
    #[inline]
    pub(crate) fn needs_only_a_place(&self) -> bool {
        let has_no_limits = |Details { options, .. }: &Details| {
            (options.priority, options.bytes) == (0, 0)
                && options.deadline.min(options.max_wait.unwrap_or(NEVER)) == NEVER
                && !options.is_future
        };
        self.admission.asks_for_room()
            && self.stage == Stage::Due
            && self.details.as_deref().is_none_or(has_no_limits)
    }

    pub(super) fn need(&self) -> Need {
        Need::of(self.options(), if self.stage == Stage::Delayed { Room::Queue } else { Room::Any })
    }

    /// With ageing, each `aging_step` of waiting is worth one level. Without, no wait is as long.
    pub(crate) fn rank(&self, aging_step: Tick) -> Rank {
        Rank::from(self.since) - Rank::from(self.options().priority) * Rank::from(aging_step)
    }

    /// Why it fails once it has expired.
    pub(super) fn expiry(&self) -> Cause {
        let options = self.options();
        if self.expires() == options.deadline {
            return Cause::Deadline;
        }
        Cause::Expired(options.max_wait.unwrap_or(self.expires().saturating_sub(self.since)))
    }

    /// For a job that is not yet admitted: it is due from `now` on, unless it is delayed past that.
    pub(super) fn note_time(&mut self, now: Tick) {
        self.stage = if self.since > now { Stage::Delayed } else { Stage::Due };
        self.since = self.since.max(now);
    }

    /// Starts the clock on its wait. `pool_limit` is the pool's `max_queue_wait`.
    #[inline]
    pub(super) fn limit_wait(&mut self, pool_limit: Tick) {
        if self.is_plain() && pool_limit == NEVER {
            return;
        }
        let pool_limit = if self.admission == Admission::Forced { NEVER } else { pool_limit };
        let since = self.since;
        let Details { options, expires, .. } = self.details_mut();
        let wait = options.max_wait.unwrap_or(pool_limit);
        *expires = options.deadline.min(since.saturating_add(wait));
    }

    /// Its life until the present wait `ended`.
    #[inline]
    pub(crate) fn past(&self, ended: Tick) -> Past {
        let earlier = self.details.as_ref().and_then(|details| details.past);
        let past = earlier.unwrap_or(Past { since: self.since, queued: 0, ran: 0 });
        let waited =
            if self.stage == Stage::Suspended { 0 } else { ended.saturating_sub(self.since) };
        Past { queued: past.queued + waited, ..past }
    }

    /// It has had a thread from `started` to `now`. From here on only its deadline limits its waits.
    pub(super) fn note_pause(&mut self, started: Tick, now: Tick) {
        let past = self.past(started);
        self.since = now;
        let details = self.details_mut();
        details.past = Some(Past { ran: past.ran + now.saturating_sub(started), ..past });
        details.expires = details.options.deadline;
    }

    pub(super) fn set_stage(&mut self, stage: Stage) {
        self.stage = stage;
    }

    pub(super) fn set_since(&mut self, since: Tick) {
        self.since = since;
    }

    pub(super) fn set_key_slot(&mut self, key: Slot) {
        self.details_mut().key = key;
    }

    /// Where the indexes list a due job that has a key or a priority: its rank, and its arrival.
    pub(super) fn listing(&mut self) -> (&mut Rank, &mut Slot) {
        let Details { rank, arrival, .. } = self.details_mut();
        (rank, arrival)
    }
}

impl Details {
    fn new(options: Options) -> Self {
        Self { options, expires: NEVER, key: UNKEYED, rank: 0, arrival: 0, past: None }
    }
}
