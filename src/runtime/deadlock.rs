//! Which workers are blocked in `blocking_join`, and whether they could wait for each other for ever.

use crate::base::sync::Mutex;
use crate::model::JobId;

struct Join {
    /// The jobs that hold the worker's thread.
    own: Vec<JobId>,
    /// It can go on when any one of these ends.
    awaited: Vec<JobId>,
}

#[derive(Default)]
pub(super) struct Joins(Mutex<Vec<Join>>);

impl Joins {
    /// Records that the worker running `own` waits for one of `awaited`, unless none could end.
    pub(super) fn begin(&self, own: Vec<JobId>, awaited: Vec<JobId>) -> bool {
        let joins = &mut *self.0.lock();
        joins.push(Join { own, awaited });
        // Follows the waits from the newest. One job that is not blocked ends them all in turn.
        let mut reached = vec![joins.len() - 1];
        let mut next = 0;
        while let Some(&join) = reached.get(next) {
            for job in &joins[join].awaited {
                match joins.iter().position(|other| other.own.contains(job)) {
                    None => return true,
                    Some(holder) if !reached.contains(&holder) => reached.push(holder),
                    Some(_) => {}
                }
            }
            if joins[join].awaited.is_empty() {
                return true;
            }
            next += 1;
        }
        joins.pop();
        false
    }

    pub(super) fn end(&self, own: &[JobId]) {
        self.0.lock().retain(|join| join.own != own);
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_join_that_has_ended_closes_no_circle() {
        let (joins, [a, b, c, d]) = (Joins::default(), [(); 4].map(|()| JobId::next()));
        assert!(joins.begin(vec![a], vec![b]) && joins.begin(vec![c], vec![d]));
        joins.end(&[a]);
        assert_eq!([joins.begin(vec![b], vec![a]), joins.begin(vec![d], vec![c])], [true, false]);
    }

    #[test]
    fn one_job_that_can_end_is_enough() {
        let (joins, [a, b, c]) = (Joins::default(), [(); 3].map(|()| JobId::next()));
        assert!(joins.begin(vec![a], vec![a, b, c]) && joins.begin(vec![b], vec![a, b, c]));
        assert!(!joins.begin(vec![c], vec![a, b, c]));
    }
}
