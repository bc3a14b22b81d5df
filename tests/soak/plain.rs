//! What a plain thread does to a pool.

use offlane::{ErrorKind, JoinError, JoinHandle};

use crate::books::{Job, Receipt};
use crate::random::Random;
use crate::rounds::Round;

pub fn operate(round: &Round, random: &mut Random) {
    let (job, receipt) = round.job(random);
    match random.below(16) {
        0 => receipt.check(round.options(random).blocking_submit_wait(|| job.run())),
        1 => {
            if let Ok(permit) = round.options(random).blocking_reserve() {
                if random.one_in(2) {
                    let result = permit.submit(|| job.run()).blocking_join();
                    let kind = result.as_ref().err().map(JoinError::kind);
                    assert!(!matches!(kind, Some(ErrorKind::QueueFull | ErrorKind::Evicted)));
                    receipt.check(result);
                }
            }
        }
        2 => {
            let (pool, (inner, inner_receipt)) = (round.pool.clone(), round.job(random));
            let nested = move || inner_receipt.check(pool.submit(|| inner.run()).blocking_join());
            receipt.check(round.pool.submit(|| job.run_with(nested)).blocking_join());
        }
        3 => {
            let (jobs, receipts) = round.jobs(random, 64);
            check_batch(round.options(random).map(jobs, Job::run).blocking_join(), &receipts);
        }
        4 => round.inspect(),
        _ => {
            for (handle, receipt) in burst(round, random) {
                receipt.check(handle.blocking_join());
            }
        }
    }
}

/// Submits many jobs without waiting, aborts some, and returns those that are still to be joined.
pub fn burst(round: &Round, random: &mut Random) -> Vec<(JoinHandle<Receipt>, Receipt)> {
    let most = random.pick(&[2, 64, 512, 1024]);
    let mut kept = Vec::new();
    for _ in 0..=random.below(most) {
        let ((job, receipt), options) = (round.job(random), round.any_options(random));
        match random.below(32) {
            0..4 => drop(options.execute(|| drop(job.run()))),
            4..6 => drop(options.submit(|| job.run())),
            6 => drop(options.submit(|| job.run()).abort_on_drop()),
            7..10 => match options.try_submit(|| job.run()) {
                Ok(handle) => kept.push((handle, receipt)),
                Err(refusal) => receipt.check(Err(give_up(refusal))),
            },
            _ => kept.push((options.submit(|| job.run()), receipt)),
        }
        if !kept.is_empty() && random.one_in(16) {
            kept[random.below(kept.len())].0.abort();
        }
    }
    kept
}

/// Drops the closure that came back.
fn give_up(refusal: impl Into<JoinError>) -> JoinError {
    refusal.into()
}

pub fn check_batch(results: Result<Vec<Receipt>, JoinError>, receipts: &[Receipt]) {
    if let Ok(results) = results {
        assert_eq!(results.len(), receipts.len());
        receipts.iter().zip(results).for_each(|(receipt, result)| receipt.check(Ok(result)));
    }
}
