//! The jobs whose handles a future awaits. A worker that joins the future may have to run those too.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use super::{Job, current};
use crate::base::sync::per_thread;

per_thread! {
    static IS_POLLING: Cell<bool> = Cell::new(false);
}

/// Has the handles that `poll` waits for noted. It must not unwind.
pub(super) fn noting_awaited<T>(poll: impl FnOnce() -> T) -> T {
    let before = IS_POLLING.try_with(|is_polling| is_polling.replace(true));
    let value = poll();
    _ = IS_POLLING.try_with(|is_polling| is_polling.set(before.unwrap_or(false)));
    value
}

#[inline]
pub(super) fn is_polling() -> bool {
    IS_POLLING.try_with(Cell::get).unwrap_or(false)
}

/// A handle of `job` is pending.
#[inline]
pub(super) fn note_awaited(job: impl FnOnce() -> Arc<dyn Job>) {
    #[cold]
    fn note(job: &Arc<dyn Job>) {
        let Some((future, _)) = current::innermost() else { return };
        future.with_extras(&mut |extras| {
            let (jobs, sweep_at) = &mut **extras.awaited.get_or_insert_default();
            if jobs.len() >= *sweep_at {
                jobs.retain(|_, job| job.strong_count() > 0);
                *sweep_at = 2 * jobs.len() + 1;
            }
            jobs.insert(job.header().id, Arc::downgrade(job));
        });
    }
    if is_polling() {
        note(&job());
    }
}

/// The unfinished jobs that `job` has awaited, those that they have, and so on.
pub(crate) fn awaited_by(job: &Arc<dyn Job>) -> Vec<Arc<dyn Job>> {
    let (mut found, mut seen, mut at) = (vec![Arc::clone(job)], BTreeSet::new(), 0);
    while let Some(next) = found.get(at) {
        let mut weak = Vec::new();
        if next.can_yield() {
            next.with_extras(&mut |extras| {
                let jobs = extras.awaited.iter().flat_map(|awaited| &awaited.0);
                weak.extend(jobs.filter(|job| seen.insert(*job.0)).map(|job| Weak::clone(job.1)));
            });
        }
        found.extend(weak.iter().filter_map(Weak::upgrade).filter(|job| !job.header().is_done()));
        at += 1;
    }
    found.split_off(1)
}
