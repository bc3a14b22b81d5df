//! What an async task does with iterators and producers.

use futures::{Stream, StreamExt};
use offlane::{ErrorKind, JobBuilder, JoinError};

use crate::books::{Job, Receipt};
use crate::random::Random;
use crate::rounds::Round;

pub async fn operate(round: &Round, random: &mut Random) {
    #[cfg(feature = "fs")]
    if random.one_in(2) {
        return crate::files::operate(round, random).await;
    }
    // More than a chunk, and than a producer may be ahead by.
    let (jobs, receipts) = round.jobs(random, 600);
    let mut items = jobs.into_iter().map(Job::run);
    let job = options(round, random);
    if random.one_in(2) {
        consume(round, random, job.iter(items), receipts).await;
    } else {
        let produced = job.produce(move |out| _ = items.try_for_each(|item| out.send(item)));
        consume(round, random, produced, receipts).await;
    }
}

/// Those that cannot cost a bridge a job.
pub fn options<'a>(round: &'a Round, random: &mut Random) -> JobBuilder<'a> {
    let job = round.pool.job();
    match random.below(8) {
        0 => job.key(random.below(4)),
        1 => job.priority(random.pick(&[-1, 1])).label("red"),
        _ => job,
    }
}

async fn consume(
    round: &Round,
    random: &mut Random,
    mut items: impl Stream<Item = Result<Receipt, JoinError>> + Unpin,
    receipts: Vec<Receipt>,
) {
    for receipt in receipts {
        if random.one_in(1024) {
            return;
        }
        match items.next().await.expect("the stream ended early, with no error") {
            Ok(item) => receipt.check(Ok(item)),
            Err(error) if error.is_panic() => return receipt.check(Err(error)),
            Err(error) => return check_refusal(round, &error),
        }
    }
    if let Some(last) = items.next().await {
        check_refusal(round, &last.err().expect("an item too many"));
    }
}

/// Bridges wait for room, so no limit or policy may cost them a job.
#[track_caller]
pub fn check_refusal(round: &Round, error: &JoinError) {
    assert!(round.pool.is_shutdown() || error.kind() == ErrorKind::SpawnFailed, "{error}");
}
