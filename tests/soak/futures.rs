//! What an async task does with futures and streams, and a crowd of suspended ones.

use futures::channel::oneshot;
use futures::future::join_all;
use futures::{StreamExt, stream};
use offlane::{Builder, JoinHandle};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::Settings;
use crate::books::{Books, Job, Receipt};
use crate::process::bytes_in_use;
use crate::random::Random;
use crate::rounds::Round;
use crate::support::{runtime, terminate, wait_until};

/// For a suspended future with its handle, its channel and the soak's own record.
const MOST_BYTES_EACH: usize = 1000;

pub async fn operate(round: &Round, random: &mut Random) {
    if random.one_in(3) {
        return read_a_stream(round, random).await;
    }
    let spawned = Vec::from_iter((0..=random.below(16)).map(|_| spawn(round, random)));
    let (signals, handles): (Vec<_>, Vec<_>) = spawned.into_iter().unzip();
    yield_now().await;
    // Before any is awaited: one that waits for room may need an earlier one to end.
    signals.into_iter().for_each(|signal| _ = signal.send(()));
    for (handle, receipt) in handles {
        match random.below(8) {
            0 => continue,
            1 => handle.abort(),
            _ => {}
        }
        receipt.check(handle.await);
    }
}

/// Its job runs last, so that a future which is stopped part-way counts as never run.
fn spawn(
    round: &Round,
    random: &mut Random,
) -> (oneshot::Sender<()>, (JoinHandle<Receipt>, Receipt)) {
    let ((job, receipt), (signal, signalled)) = (round.job(random), oneshot::channel());
    let (kind, pause) = (random.below(8), random.micros(100));
    let inner = (kind == 2).then(|| round.pool.job().submit_wait(|| ()));
    let handle = round.any_options(random).spawn(async move {
        match kind {
            0 => {}
            1 if cfg!(feature = "tokio") => sleep(pause).await,
            2 => _ = inner.unwrap().await,
            3 => yield_now().await,
            _ => _ = signalled.await,
        }
        job.run()
    });
    (signal, (handle, receipt))
}

async fn read_a_stream(round: &Round, random: &mut Random) {
    let (jobs, receipts) = round.jobs(random, 40);
    let mut items = round.any_options(random).stream(stream::iter(jobs).map(Job::run));
    for receipt in receipts {
        match random.below(64) {
            0 => return,
            1..8 => yield_now().await,
            _ => {}
        }
        let item = items.next().await.expect("the stream ended early, with no error");
        let has_failed = item.is_err();
        receipt.check(item);
        if has_failed {
            return assert!(items.next().await.is_none(), "an item after an error");
        }
    }
    assert!(items.next().await.is_none_or(|last| last.is_err()), "an item too many");
}

/// Futures come and go beside 100,000 suspended ones, or a tenth of that in the shortest run. A
/// third of those are then woken, a third are aborted, and the rest end with their runtime or pool.
pub fn a_crowd_waits_while_others_work(settings: Settings) {
    let size = if settings.seconds > 1 || settings.jobs.is_some() { 100_000 } else { 10_000 };
    let pool = Builder::fixed(3).queue_capacity(256).max_futures(size + 64).build().unwrap();
    let round = Round { pool: pool.clone(), books: Books::new(3) };
    let (runtime, mut random, before) = (runtime(), Random::new(settings.seed), bytes_in_use());
    let entered = runtime.enter();
    let crowd = Vec::from_iter((0..size).map(|number| {
        let ((job, receipt), (signal, signalled)) = (round.job(&mut random), oneshot::channel());
        let options = pool.job().key(number % 1000).wait_for_room();
        (signal, options.spawn(async { signalled.await.map(|()| job.run()).unwrap() }), receipt)
    }));
    drop(entered);
    wait_until("all are suspended", || pool.stats().suspended == size);
    let each = (bytes_in_use() - before) / size;
    println!("{size} suspended futures: {each} bytes each");
    assert!(each < MOST_BYTES_EACH);

    runtime.block_on(join_all((0..4).map(async |task| {
        let mut random = Random::new((settings.seed, task));
        for _ in 0..100 {
            operate(&round, &mut random).await;
        }
    })));
    let (mut ended, mut left) = (Vec::new(), Vec::new());
    for (signal, handle, receipt) in crowd {
        match random.below(3) {
            0 => ended.push((signal.send(()), handle, receipt)),
            1 => {
                handle.abort();
                ended.push((Ok(()), handle, receipt));
            }
            _ => left.push((signal, handle, receipt)),
        }
    }
    for (sent, handle, receipt) in ended {
        sent.unwrap();
        receipt.check(handle.blocking_join());
    }
    assert!(left.iter().all(|(.., receipt)| !receipt.is_settled()));
    if cfg!(feature = "tokio") && random.one_in(2) {
        drop(runtime)
    } else {
        drop(pool.shutdown_now())
    }
    left.into_iter().for_each(|(_signal, handle, receipt)| receipt.check(handle.blocking_join()));
    assert_eq!(terminate(&pool).futures, 0);
}
