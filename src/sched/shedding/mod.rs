//! Decides when a group is overloaded, and which jobs would wait for longer than their callers.
//!
//! A plain function of samples and time, in bounded memory:
//!
//! 1. A caller is *late* if the queue is why it left. Its job's work is *wasted*.
//! 2. The *proof* of an overload is a queue that neither empties nor shrinks, while the waste adds
//!    up to a fixed time of all threads. Useful work counts against the waste, and so does time.
//! 3. The late callers' mean wait is then the *patience*. For a short while, a job is refused if
//!    its expected wait is over a third of the time that its caller has to spare.
//! 4. Then refusals stop. If the overload goes on, the first few late callers prove it again.
//! 5. Idle threads end all of it.

mod by_key;
mod late_callers;
mod run_times;
mod samples;
mod watch;

use run_times::RunTimes;
pub(crate) use samples::Caller;
pub(super) use samples::{Backlog, Departure, Finished, Position};
pub(super) use watch::Threshold;
use watch::Watch;

use crate::base::clock::{NEVER, Tick};
use crate::model::Key;

#[derive(Clone, Debug, Default)]
pub(super) struct Shedder {
    /// Absent while no caller is late.
    watch: Option<Box<Watch>>,
    runs: RunTimes,
}

impl Shedder {
    /// Whether it needs `note_stopped`. Only `note_left` makes it so.
    #[inline]
    pub(super) fn is_watching(&self) -> bool {
        self.watch.is_some()
    }

    /// Whether it needs to see the jobs that arrive. Only `note_left` makes it so.
    #[inline]
    pub(super) fn is_refusing(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.is_refusing())
    }

    /// A job has left its thread after a `stretch` on it, for good if it has `finished`. `queued`
    /// includes the job that gets the thread.
    pub(super) fn note_stopped(
        &mut self,
        finished: Option<Finished>,
        stretch: Tick,
        queued: usize,
        now: Tick,
    ) {
        finished.inspect(|job| self.runs.add(job.run_time));
        if let Some(watch) = &mut self.watch {
            watch.note_stopped(finished, stretch, queued, now);
        }
        self.expire(now);
    }

    /// Returns true if this caller completes a proof, so that the queued jobs are to be judged.
    /// `terms` gives a new watch its threshold, and the mean run time so far.
    pub(super) fn note_left(
        &mut self,
        departure: Departure,
        backlog: Backlog,
        now: Tick,
        terms: impl FnOnce() -> (Threshold, Tick),
    ) -> bool {
        self.expire(now);
        if backlog.jobs == 0 || !departure.was_mostly_queued(now) {
            return false;
        }
        let watch = self.watch.get_or_insert_with(|| Box::new(Watch::new(terms(), now)));
        watch.note_left(departure, backlog, now)
    }

    /// Whether a job of this key may be refused now.
    pub(super) fn judges(&self, key: Key, now: Tick) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.judges(key, now))
    }

    /// Refuses a job that has no thread, if its caller would leave before it ended. The error is
    /// the expected wait and the patience.
    pub(super) fn judge(
        &mut self,
        job: Position,
        threads: f64,
        now: Tick,
    ) -> Result<(), (Tick, Tick)> {
        self.expire(now);
        let Some(watch) = &mut self.watch else { return Ok(()) };
        watch.judge(job, self.runs.mean(), threads, now)
    }

    pub(super) fn forget(&mut self) {
        self.watch = None;
    }

    /// Forgets what is out of date.
    pub(super) fn expire(&mut self, now: Tick) {
        let mean_run = self.runs.mean();
        self.watch.take_if(|watch| watch.expire(mean_run, now));
    }

    /// The shortest patience that is known.
    pub(super) fn patience(&self, now: Tick) -> Option<Tick> {
        self.watch.as_ref()?.patience(now)
    }

    /// When a patience will be out of date, unless it is proved again.
    #[inline]
    pub(super) fn next_expiry(&self) -> Tick {
        self.watch.as_ref().map_or(NEVER, |watch| watch.next_expiry())
    }

    /// How long the threads take to start the backlog.
    pub(super) fn expected_wait(&self, backlog: Backlog) -> Tick {
        backlog.time_for(self.runs.mean().saturating_mul(backlog.jobs as u64))
    }
}
