//! How far apart the CPUs are, and which runs may therefore be compared.
//!
//! A host moves a virtual machine's CPUs every few seconds. That changes what it costs to pass a
//! cache line between them, and with it the speed of every pool on short jobs, by up to three times.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::Result;

use crate::stats::interleave;
use crate::system;

/// Between the round trip within one group of cores, about 110 ns, and across two, about 490 ns.
const FAR_FROM_NS: f64 = 250.0;

/// The runs that each row needs in a placement for it to be reported.
const ENOUGH_RUNS: usize = 3;

const BATCHES: u64 = 8;
const TRIPS_PER_BATCH: u64 = 250;

/// On a busy machine the two threads may never be on their CPUs at once.
const PATIENCE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Near,
    Far,
    /// The CPUs moved during the run, or the round trip could not be measured.
    Mixed,
}

impl Placement {
    fn now() -> Result<Self> {
        Ok(match round_trip_ns()? {
            Some(ns) if ns < FAR_FROM_NS => Self::Near,
            Some(_) => Self::Far,
            None => Self::Mixed,
        })
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

pub struct Run<T> {
    placement: Placement,
    sample: T,
}

/// Runs `measure` between two looks at the placement.
pub fn observe<T>(measure: impl FnOnce() -> Result<T>) -> Result<Run<T>> {
    let before = Placement::now()?;
    let sample = measure()?;
    let placement = if Placement::now()? == before { before } else { Placement::Mixed };
    Ok(Run { placement, sample })
}

/// The samples of every row that were taken in one placement.
#[derive(Debug, PartialEq)]
pub struct Group<T> {
    pub placement: Placement,
    pub samples: Vec<Vec<T>>,
}

impl<T> Group<T> {
    /// The number of runs of the row that has fewest.
    pub fn runs(&self) -> usize {
        self.samples.iter().map(Vec::len).min().unwrap_or(0)
    }

    /// As in `near, 9`.
    pub fn label(&self) -> String {
        format!("{}, {}", self.placement.name(), self.runs())
    }
}

/// One group for each placement in which every row ran often enough, the commonest first. If there
/// is none, all the runs form one mixed group.
pub fn group<T: Clone>(rows: &[Vec<Run<T>>]) -> Vec<Group<T>> {
    let select = |placement: Placement| {
        let belongs = |run: &&Run<T>| placement == Placement::Mixed || run.placement == placement;
        let samples = |runs: &Vec<Run<T>>| {
            runs.iter().filter(belongs).map(|run| run.sample.clone()).collect()
        };
        Group { placement, samples: rows.iter().map(samples).collect() }
    };
    let all = select(Placement::Mixed);
    let enough = ENOUGH_RUNS.min(all.runs().div_ceil(2));
    let mut groups = Vec::from([Placement::Near, Placement::Far].map(select));
    groups.retain(|group| group.runs() >= enough);
    groups.sort_by_key(|group| std::cmp::Reverse(group.runs()));
    if groups.is_empty() { vec![all] } else { groups }
}

/// [`interleave`], with the samples in [groups](group).
pub fn interleave_alike<R: Copy, T: Clone>(
    rounds: usize,
    rows: &[R],
    mut measure: impl FnMut(R) -> Result<T>,
) -> Result<Vec<Group<T>>> {
    Ok(group(&interleave(rounds, rows, |row| observe(|| measure(row)))?))
}

/// [`interleave`], with only the samples of the commonest placement.
pub fn interleave_commonest<R: Copy, T: Clone>(
    rounds: usize,
    rows: &[R],
    measure: impl FnMut(R) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    Ok(interleave_alike(rounds, rows, measure)?.swap_remove(0).samples)
}

#[repr(align(128))]
struct CacheLine(AtomicU64);

impl CacheLine {
    /// Waits for `turn` and passes the line on. Gives `None` at the deadline.
    fn reply_to(&self, turn: u64, deadline: Instant) -> Option<()> {
        let mut looks = 0_u64;
        while self.0.load(Ordering::Acquire) != turn {
            looks += 1;
            // Reading the clock takes a good part of a trip, so a prompt reply never does.
            if looks.is_multiple_of(1_024) && Instant::now() > deadline {
                return None;
            }
            hint::spin_loop();
        }
        self.0.store(turn + 1, Ordering::Release);
        Some(())
    }

    /// Plays one side of the exchange. Gives the time per trip of the fastest batch, since an
    /// interruption only ever adds time.
    fn exchange(&self, side: u64, deadline: Instant) -> Option<f64> {
        let batch = |batch: u64| {
            let start = Instant::now();
            for trip in batch * TRIPS_PER_BATCH..(batch + 1) * TRIPS_PER_BATCH {
                self.reply_to(2 * trip + side, deadline)?;
            }
            Some(start.elapsed().as_nanos() as f64 / TRIPS_PER_BATCH as f64)
        };
        (0..BATCHES).map_while(batch).reduce(f64::min)
    }
}

/// A cache line's round trip between threads that are pinned to the first two CPUs. `None` with
/// one CPU, or if the machine is too busy.
pub fn round_trip_ns() -> Result<Option<f64>> {
    let [first, second, ..] = system::allowed_cpus()?[..] else { return Ok(None) };
    let line = &CacheLine(AtomicU64::new(0));
    let deadline = Instant::now() + PATIENCE;
    thread::scope(|scope| {
        let play = |side: u64, cpu: usize| {
            scope.spawn(move || system::pin_to(cpu).map(|()| line.exchange(side, deadline)))
        };
        let [ours, theirs] =
            [play(0, first), play(1, second)].map(|side| side.join().expect("a side panicked"));
        theirs.and(ours)
    })
}

#[cfg(test)]
mod tests {
    use super::Placement::{Far, Mixed, Near};
    use super::*;

    /// Runs placed as the letters say, each with its position as its sample.
    fn runs(letters: &str) -> Vec<Run<usize>> {
        let placement = |letter: char| match letter {
            'n' => Near,
            'f' => Far,
            _ => Mixed,
        };
        let run = |(sample, letter)| Run { placement: placement(letter), sample };
        letters.chars().enumerate().map(run).collect()
    }

    #[test]
    fn runs_are_split_by_placement_with_the_commonest_first() {
        let far = Group { placement: Far, samples: vec![vec![3, 4, 5, 6], vec![0, 1, 2, 7]] };
        let near = Group { placement: Near, samples: vec![vec![0, 1, 2], vec![4, 5, 6]] };
        assert_eq!(group(&[runs("nnnffff?"), runs("fff?nnnf")]), [far, near]);
    }

    #[test]
    fn a_placement_that_one_row_hardly_met_is_left_out() {
        let groups = group(&[runs("nnnfff"), runs("nnnnff")]);
        assert_eq!(Vec::from_iter(groups.iter().map(Group::label)), ["near, 3"]);
    }

    #[test]
    fn rows_with_no_placement_in_common_are_reported_as_mixed() {
        let all = Group { placement: Mixed, samples: vec![vec![0, 1, 2]; 2] };
        assert_eq!(group(&[runs("nnn"), runs("ff?")]), [all]);
    }
}
