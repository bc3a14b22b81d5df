//! A histogram of durations in fixed memory.

use std::fmt;
use std::time::Duration;

use crate::base::clock::{Tick, duration};

/// Each doubling is cut into 2³ buckets, so a bucket's middle is within 6.25% of its values.
const PRECISION_BITS: u32 = 3;

/// Up to 2⁴⁴ ns, nearly five hours. Longer times share the last bucket.
const BUCKETS: usize = (45 - PRECISION_BITS as usize) << PRECISION_BITS;

/// The distribution of queue waits or of run times, in [`Stats`](crate::Stats).
///
/// Count, total, mean and max are exact. Percentiles are within 7%, up to four hours. In the
/// difference of two snapshots, max is as precise as a percentile. With no samples, all are zero.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// pool.submit(|| std::thread::sleep(std::time::Duration::from_millis(2))).blocking_join()?;
/// let run_time = pool.stats().run_time;
/// assert_eq!(run_time.count(), 1);
/// assert!(run_time.max().as_millis() >= 2);
/// assert_eq!(run_time.mean(), run_time.total());
/// assert!(run_time.p50() <= run_time.p99());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Timings {
    total: u128,
    max: Tick,
    buckets: Box<[u64; BUCKETS]>,
}

impl Default for Timings {
    fn default() -> Self {
        Self { total: 0, max: 0, buckets: Box::new([0; BUCKETS]) }
    }
}

#[inline]
fn bucket_of(span: Tick) -> usize {
    let shift = (span | (1 << PRECISION_BITS)).ilog2() - PRECISION_BITS;
    (((shift as usize) << PRECISION_BITS) + (span >> shift) as usize).min(BUCKETS - 1)
}

fn middle_of(bucket: usize) -> Tick {
    let shift = (bucket >> PRECISION_BITS).saturating_sub(1);
    let lowest = ((bucket - (shift << PRECISION_BITS)) as Tick) << shift;
    lowest + (1 << shift) / 2
}

/// Sums over many threads outgrow 64 bits of nanoseconds within a service's life.
pub(super) fn wide_duration(nanos: u128) -> Duration {
    const PER_SECOND: u128 = 1_000_000_000;
    Duration::new(
        u64::try_from(nanos / PER_SECOND).unwrap_or(u64::MAX),
        (nanos % PER_SECOND) as u32,
    )
}

impl Timings {
    #[inline]
    pub(super) fn record(&mut self, span: Tick) {
        self.total += u128::from(span);
        self.max = self.max.max(span);
        self.buckets[bucket_of(span)] += 1;
    }

    /// The samples that `earlier` does not have.
    pub(super) fn since(&self, earlier: &Self) -> Self {
        let buckets: [u64; BUCKETS] =
            std::array::from_fn(|at| self.buckets[at].saturating_sub(earlier.buckets[at]));
        let max = match buckets.iter().rposition(|&count| count > 0) {
            None => 0,
            Some(_) if self.max > earlier.max => self.max,
            Some(highest) => middle_of(highest).min(self.max),
        };
        Self { total: self.total.saturating_sub(earlier.total), max, buckets: Box::new(buckets) }
    }

    /// The time that `percent` of the samples, from 0 to 100, do not exceed.
    ///
    /// # Panics
    ///
    /// If `percent` is outside that range, or is NaN.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.submit(|| ()).blocking_join()?;
    /// let waits = pool.stats().queue_wait;
    /// assert!(waits.percentile(95.0) <= waits.percentile(99.9));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn percentile(&self, percent: f64) -> Duration {
        assert!((0.0..=100.0).contains(&percent), "percentile {percent} is not from 0 to 100");
        // In whole numbers, or 99.9% of 1,000 samples would round up to all of them.
        let billionths = (percent * 1e7).round() as u128;
        let rank = (u128::from(self.count()) * billionths).div_ceil(1_000_000_000).max(1);
        let mut seen = 0;
        let bucket = self.buckets.iter().position(|&count| {
            seen += u128::from(count);
            seen >= rank
        });
        duration(bucket.map_or(0, middle_of).min(self.max))
    }
}

/// Defines the readers, each with an example.
macro_rules! readers {
    ($($(#[$doc:meta])* fn $name:ident($this:ident) -> $kind:ty $body:block)*) => {
        impl Timings {$(
            $(#[$doc])*
            ///
            /// ```
            /// # let pool = offlane::Builder::single().build()?;
            #[doc = concat!("println!(\"{:?}\", pool.stats().queue_wait.", stringify!($name), "());")]
            /// # Ok::<(), offlane::BuildError>(())
            /// ```
            pub fn $name(&$this) -> $kind $body
        )*}
    };
}

readers! {
    /// The number of samples.
    fn count(self) -> u64 { self.buckets.iter().sum() }
    /// The sum of the samples.
    fn total(self) -> Duration { wide_duration(self.total) }
    /// The arithmetic mean.
    fn mean(self) -> Duration { wide_duration(self.total / u128::from(self.count().max(1))) }
    /// The median.
    fn p50(self) -> Duration { self.percentile(50.0) }
    /// The 99th percentile.
    fn p99(self) -> Duration { self.percentile(99.0) }
    /// The longest sample.
    fn max(self) -> Duration { duration(self.max) }
}

impl fmt::Debug for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Timings {{ {self} }}")
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mean, p50, p99, max) = (self.mean(), self.p50(), self.p99(), self.max());
        write!(
            f,
            "count {}, mean {mean:.1?}, p50 {p50:.1?}, p99 {p99:.1?}, max {max:.1?}",
            self.count()
        )
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Timings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;

        let spans = [
            ("total", self.total()),
            ("mean", self.mean()),
            ("p50", self.p50()),
            ("p99", self.p99()),
            ("max", self.max()),
        ];
        let mut fields = serializer.serialize_struct("Timings", spans.len() + 1)?;
        fields.serialize_field("count", &self.count())?;
        for (key, span) in spans {
            fields.serialize_field(key, &span.as_secs_f64())?;
        }
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(samples: impl IntoIterator<Item = Tick>) -> Timings {
        let mut timings = Timings::default();
        samples.into_iter().for_each(|sample| timings.record(sample));
        timings
    }

    fn assert_near(found: Duration, expected: Tick) {
        assert!(
            found.as_nanos().abs_diff(expected.into()) * 16 <= expected.into(),
            "{found:?} is not {expected} ns"
        );
    }

    #[test]
    fn a_bucket_stands_for_its_values_up_to_four_hours() {
        let four_hours = 4 * 3600 * 1_000_000_000;
        let spans = std::iter::successors(Some(0), |span: &Tick| Some(span + span / 50 + 1));
        for span in spans.take_while(|&span| span <= four_hours) {
            assert_near(duration(middle_of(bucket_of(span))), span);
        }
        assert_eq!(bucket_of(Tick::MAX), BUCKETS - 1);
    }

    #[test]
    fn the_summary_of_a_known_distribution() {
        let timings = of((1..=1000).map(|micros| micros * 1000));
        assert_eq!(
            (timings.count(), timings.mean(), timings.max()),
            (1000, duration(500_500), duration(1_000_000))
        );
        assert_near(timings.p50(), 500_000);
        assert_near(timings.p99(), 990_000);
        assert_eq!(of([]).to_string(), "count 0, mean 0.0ns, p50 0.0ns, p99 0.0ns, max 0.0ns");
    }

    #[test]
    fn any_percentile_has_the_sample_of_its_rank() {
        let timings = of([1000].into_iter().chain([50_000; 998]).chain([9_000_000]));
        let ranks = [(0.0, 1000), (0.1, 1000), (0.11, 50_000), (99.9, 50_000), (99.91, 9_000_000)];
        for (percent, expected) in ranks {
            assert_near(timings.percentile(percent), expected);
        }
        assert_near(timings.percentile(100.0), 9_000_000);
        assert_eq!([0.0, 100.0].map(|percent| of([]).percentile(percent)), [Duration::ZERO; 2]);
    }

    #[test]
    fn a_percentile_out_of_range_is_refused_by_value() {
        for percent in [-0.1, 100.1, f64::NAN] {
            let panic = std::panic::catch_unwind(|| of([1]).percentile(percent)).unwrap_err();
            let text = format!("percentile {percent} is not from 0 to 100");
            assert_eq!(panic.downcast_ref(), Some(&text));
        }
    }

    #[test]
    fn an_interval_forgets_earlier_samples() {
        let interval = of([9_000_000, 1000, 3000]).since(&of([9_000_000]));
        assert_eq!((interval.count(), interval.mean()), (2, duration(2000)));
        assert_near(interval.max(), 3000);
        assert_eq!(of([1000, 7777]).since(&of([1000])).max(), duration(7777));
        assert_eq!(of([1000]).since(&of([1000])), of([]));
    }
}
