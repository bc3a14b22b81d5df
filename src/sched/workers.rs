//! What a worker does next: run, sleep or exit.

use super::group::Group;
use super::{Effects, Entry, Expiry, GroupId, Payload, Phase, ROOT, STEP_LIMIT, Standing, State};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Key, LabelRow, Outcome};

/// One stretch of a job on a thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) group: GroupId,
    label: LabelRow,
    priority: i32,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    pub(crate) due: Tick,
    pub(crate) started: Tick,
    /// When its worker was last given to its group.
    granted: Tick,
}

/// Why a worker comes to the pool.
#[derive(Debug)]
pub(crate) enum Visit<J> {
    /// Its thread has started, or it is back from [`Step::ComeBack`].
    Arrived,
    /// It was unparked. If it was spinning, `gap` is the time between its last two looks.
    Woken {
        idle_since: Tick,
        gap: Tick,
    },
    TimedOut {
        idle_since: Tick,
    },
    Finished(Run, Outcome),
    /// Its job is not done, and goes to the back of its priority level.
    Yielded(Run, J),
}

#[derive(Debug)]
pub(crate) enum Step<J> {
    Run(Run, J),
    Sleep {
        idle_since: Tick,
        until: Tick,
        spin: bool,
    },
    /// It has removed jobs to resolve first. Their destructors may be slow, and as a sleeper it
    /// would meanwhile take a wake-up that another could have answered (invariant 5).
    ComeBack,
    /// The worker holds termination up until it calls `release_termination_holds(1)`.
    Exit,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Reports on the last job and takes the next in one step, so that the slot is free and the
    /// job counted before its handle resolves (invariant 6).
    #[inline]
    pub(crate) fn visit(&mut self, worker: &P, visit: Visit<J>, now: Tick) -> Step<J> {
        self.set_time(now);
        let threads = &mut self.threads;
        let mut idle_since = now;
        match visit {
            Visit::Arrived => threads.largest = threads.largest.max(threads.count),
            Visit::Woken { idle_since: since, gap } => {
                idle_since = since;
                threads.idle.end_search(gap, now);
            }
            Visit::TimedOut { idle_since: since } => {
                idle_since = since;
                if !threads.idle.leave(worker) {
                    // Its unpark is on the way. Taking it here keeps a later sleep from ending early.
                    return Step::Sleep { idle_since, until: NEVER, spin: false };
                }
            }
            Visit::Finished(run, outcome) => {
                self.groups[run.group].count_end(&run, outcome, now);
                self.free_worker(run, now);
            }
            Visit::Yielded(run, job) => {
                // It trades its thread for the place of the job that takes it, so nothing overflows.
                let group = &mut self.groups[run.group];
                group.ledger.stopped(run.label, run.started, now);
                let deadline = job.deadline();
                group.enqueue(Entry { deadline, ..run.entry_for(job, now) }, now);
                self.arm_timer(run.group, deadline);
                self.free_worker(run, now);
            }
        }
        let step = self.next_step(worker, idle_since, now);
        self.threads.wake_for_promises(&mut self.effects);
        step
    }

    /// A shortcut for `visit` with plain jobs queued, where the slot would only be freed and promised to the same
    /// group again. It turns `run` into the next job's and has no effects, or else it does nothing.
    #[inline(always)]
    pub(crate) fn run_next(&mut self, run: &mut Run, outcome: Outcome, now: Tick) -> Option<J> {
        let (group, threads) = (&mut self.groups[run.group], &mut self.threads);
        let is_simple = ((group.held | group.line.len()) == 0)
            & !group.may_shed_for_leavers(now)
            & !group.keys.are_in_use()
            & (threads.count <= threads.limits.max_threads);
        let keeps_slot = self.lanes.count == 0
            || self.lanes.lets_keep_slot(group, threads, now.saturating_sub(run.granted));
        let next = (is_simple & keeps_slot).then(|| group.queue.pop_plain())??;
        if group.promised > group.queue.due() {
            // The worker that was coming for it finds nothing, or a later job.
            group.promised -= 1;
            threads.promises.pop_back();
        } else {
            self.loans.note_start(run.group, group, now);
        }
        group.count_end(run, outcome, now);
        threads.idle.note_next_job();
        let (next, job) = group.begin_run(run.group, next, now);
        *run = Run { granted: run.granted, ..next };
        self.touch(run.group);
        Some(job)
    }

    #[inline]
    fn free_worker(&mut self, run: Run, now: Tick) {
        let group = &mut self.groups[run.group];
        group.running -= 1;
        group.count_for(run.key, now, |it| it.running -= 1);
        self.threads.running -= 1;
        self.dispatch(run.group);
        self.check_idle(run.group);
        if self.threads.promises.is_empty() {
            self.threads.idle.note_last_job(run.started, now.saturating_sub(run.started));
        } else {
            self.threads.idle.note_next_job();
        }
    }

    #[inline]
    fn next_step(&mut self, worker: &P, idle_since: Tick, now: Tick) -> Step<J> {
        // Only a worker within the limit takes a job (invariant 3).
        if self.threads.count > self.threads.limits.max_threads {
            return self.retire();
        }
        while let Some(&id) = self.threads.promises.front() {
            let group = &mut self.groups[id];
            let removed = self.effects.removed.len();
            if removed >= STEP_LIMIT {
                return Step::ComeBack;
            }
            if group.limits.shed_target != NEVER {
                group.shed(now, &mut self.effects);
            }
            let slot = group.queue.next().expect("a promise is for a due job");
            let started = match group.too_late(slot, now) {
                Some(cause) => {
                    group.fail(slot, cause, now, &mut self.effects);
                    None
                }
                None => group.start_or_expire(id, slot, now, &mut self.effects),
            };
            if started.is_some() {
                (group.promised, group.running) = (group.promised - 1, group.running + 1);
                self.threads.promises.pop_front();
                self.threads.running += 1;
            }
            if self.effects.removed.len() > removed {
                self.dispatch(id);
                self.check_idle(id);
            }
            if let Some((run, job)) = started {
                return Step::Run(run, job);
            }
        }
        let until = self.threads.retires_at(idle_since);
        if self.groups[ROOT].phase > Phase::Draining || until <= now {
            return self.retire();
        }
        if !self.effects.removed.is_empty() {
            return Step::ComeBack;
        }
        let threads = &mut self.threads;
        let spin = threads.idle.push(worker.clone(), idle_since, threads.limits.spin, now);
        Step::Sleep { idle_since, until, spin }
    }

    /// Between a call with true and one with false, a worker that finds no job exits.
    pub(crate) fn retire_idle_workers(&mut self, begin: bool) {
        if begin {
            self.threads.retiring += 1;
            self.threads.idle.wake_all(&mut self.effects);
        } else {
            self.threads.retiring -= 1;
        }
    }

    fn retire(&mut self) -> Step<J> {
        let threads = &mut self.threads;
        threads.largest = threads.largest.max(threads.count);
        threads.count -= 1;
        threads.termination_holds += 1;
        Step::Exit
    }
}

impl Run {
    /// The entry with which a job that yields goes back into the queue.
    fn entry_for<J>(&self, job: J, now: Tick) -> Entry<J> {
        let Self { key, bytes, priority, label, .. } = *self;
        Entry {
            key,
            bytes,
            priority,
            label,
            standing: Standing::Kept,
            expiry: Expiry::Deadline,
            ..Entry::plain(job, now)
        }
    }
}

impl<J: Payload, W> Group<J, W> {
    #[inline(always)]
    pub(super) fn count_end(&mut self, run: &Run, outcome: Outcome, now: Tick) {
        self.ledger.stopped(run.label, run.started, now);
        self.ledger.settled(run.label, outcome);
        self.bytes -= run.bytes as u128;
        if let Some(patience) = &mut self.patience {
            patience.note_finished(
                now.saturating_sub(run.started),
                now.saturating_sub(run.due),
                now,
            );
        }
    }

    #[inline]
    pub(super) fn start_or_expire<P>(
        &mut self,
        id: GroupId,
        slot: Slot,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Option<(Run, J)> {
        // The timer thread may be late, or missing.
        if self.queue.entry(slot).deadline <= now {
            self.expire(slot, now, effects);
            return None;
        }
        Some(self.start(id, slot, now))
    }

    #[inline(always)]
    fn start(&mut self, group: GroupId, slot: Slot, started: Tick) -> (Run, J) {
        let entry = self.queue.remove(slot);
        let Entry { key, delayed, chosen, .. } = entry;
        if !chosen {
            self.count_for(key, started, |it| {
                if delayed {
                    it.remove_delayed(key)
                } else {
                    it.due -= 1
                }
                it.running += 1;
            });
        }
        self.begin_run(group, entry, started)
    }

    #[inline(always)]
    fn begin_run(&mut self, group: GroupId, entry: Entry<J>, started: Tick) -> (Run, J) {
        let Entry { job, since: due, priority, label, key, bytes, .. } = entry;
        self.ledger.started(label, due, started);
        (Run { group, label, priority, key, bytes, due, started, granted: started }, job)
    }
}
