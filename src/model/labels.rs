//! Job labels, and the breakdown by label.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::base::sync::Mutex;

/// A job's row in the breakdown by label.
pub(crate) type LabelRow = Option<u32>;

/// The row that labels past the cap share.
const OVERFLOW_ROW: u32 = 0;

#[derive(Debug)]
pub(crate) struct Label {
    pub(crate) text: Box<str>,
    pub(crate) row: u32,
}

/// Gives labels their rows, so that the pool lock never covers a hash or a comparison of text.
#[derive(Debug)]
pub(crate) struct LabelTable {
    known: Mutex<HashMap<Box<str>, Arc<Label>>>,
    max_labels: usize,
}

impl LabelTable {
    pub(crate) fn new(max_labels: usize) -> Self {
        Self { known: Mutex::default(), max_labels }
    }

    pub(crate) fn intern(&self, text: &str) -> Arc<Label> {
        let mut known = self.known.lock();
        if let Some(label) = known.get(text) {
            return Arc::clone(label);
        }
        if known.len() >= self.max_labels {
            return Arc::new(Label { text: text.into(), row: OVERFLOW_ROW });
        }
        let label = Arc::new(Label { text: text.into(), row: known.len() as u32 + 1 });
        known.insert(text.into(), Arc::clone(&label));
        label
    }

    /// Turns the ledger's rows into those that users see: named, used and sorted.
    pub(crate) fn name_rows(&self, rows: &mut Vec<LabelStats>) {
        if rows.is_empty() {
            return;
        }
        for label in self.known.lock().values() {
            if let Some(row) = rows.get_mut(label.row as usize) {
                row.label = Some(label.text.to_string());
            }
        }
        rows.retain(|row| row.submitted > 0);
        rows.sort_by(|one, other| {
            (one.label.is_none(), &one.label).cmp(&(other.label.is_none(), &other.label))
        });
    }
}

/// One label's share of a pool, in [`Stats::labels`](crate::Stats::labels).
///
/// `submitted` is the sum of the other five counts.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// pool.job().label("resize").submit(|| ()).blocking_join()?;
/// let row = &pool.stats().labels[0];
/// assert_eq!((row.label.as_deref(), row.completed), (Some("resize"), 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LabelStats {
    /// `None` in the row that labels past [`max_labels`](crate::Builder::max_labels) share.
    pub label: Option<String>,
    /// Jobs offered, accepted or not.
    pub submitted: u64,
    /// Jobs accepted and not yet started.
    pub waiting: usize,
    /// Jobs on a thread now.
    pub running: usize,
    /// Jobs that returned.
    pub completed: u64,
    /// Jobs that panicked.
    pub panicked: u64,
    /// Jobs that left without running on the pool's threads, for whatever reason.
    pub not_run: u64,
    /// The sum of the started jobs' waits.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::stats::seconds"))]
    pub total_queue_wait: Duration,
    /// The sum of the finished jobs' run times.
    #[cfg_attr(feature = "serde", serde(serialize_with = "super::stats::seconds"))]
    pub total_run_time: Duration,
}

impl LabelStats {
    pub(super) fn new() -> Self {
        Self {
            label: None,
            submitted: 0,
            waiting: 0,
            running: 0,
            completed: 0,
            panicked: 0,
            not_run: 0,
            total_queue_wait: Duration::ZERO,
            total_run_time: Duration::ZERO,
        }
    }

    pub(super) fn since(rows: &[Self], earlier: &[Self]) -> Vec<Self> {
        let earlier: HashMap<_, _> = earlier.iter().map(|row| (&row.label, row)).collect();
        let change =
            |row: &Self| earlier.get(&row.label).map_or_else(|| row.clone(), |was| row.minus(was));
        rows.iter().map(change).collect()
    }

    fn minus(&self, earlier: &Self) -> Self {
        Self {
            submitted: self.submitted.saturating_sub(earlier.submitted),
            completed: self.completed.saturating_sub(earlier.completed),
            panicked: self.panicked.saturating_sub(earlier.panicked),
            not_run: self.not_run.saturating_sub(earlier.not_run),
            total_queue_wait: self.total_queue_wait.saturating_sub(earlier.total_queue_wait),
            total_run_time: self.total_run_time.saturating_sub(earlier.total_run_time),
            ..self.clone()
        }
    }
}
