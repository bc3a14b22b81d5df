//! A batch through offlane's `map` or rayon's `par_iter`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rayon::iter::{IndexedParallelIterator, IntoParallelIterator, ParallelIterator};
use serde::{Deserialize, Serialize};
use tokio_rayon::AsyncThreadPool;

use crate::contender::Contender;
use crate::drive;
use crate::pools::{Setup, leak};
use crate::work::{self, Pace};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Batch {
    Even,
    Uneven,
}

#[derive(Clone, Copy)]
struct Item {
    index: u32,
    steps: u32,
}

impl Batch {
    pub fn description(self) -> &'static str {
        match self {
            Self::Even => "1,000,000 items of 100 ns",
            Self::Uneven => "50 items of 2 ms, then 99,950 of 100 ns",
        }
    }

    /// rayon's `with_max_len`, which it needs in order to share out a run of slow items.
    fn longest_split(self) -> usize {
        match self {
            Self::Even => usize::MAX,
            Self::Uneven => 1,
        }
    }

    fn items(self, pace: Pace) -> Vec<Item> {
        let item = |index: u32, nanos: u64| Item {
            index,
            steps: pace.steps(Duration::from_nanos(nanos)) as u32,
        };
        match self {
            Self::Even => (0..1_000_000).map(|index| item(index, 100)).collect(),
            // The slow items sit together, which defeats a split into equal shares.
            Self::Uneven => (0..100_000)
                .map(|index| item(index, if index < 50 { 2_000_000 } else { 100 }))
                .collect(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Map {
    pub batch: Batch,
    pub with_rayon: bool,
    pub pace: Pace,
}

impl Map {
    /// Milliseconds per batch.
    pub fn measure(self) -> Result<f64> {
        let setup = Setup::new(Contender::Offlane);
        let items = self.batch.items(self.pace);
        let runtime = setup.runtime()?;
        if self.with_rayon {
            let pool = leak(rayon::ThreadPoolBuilder::new().num_threads(setup.threads).build()?);
            let longest_split = self.batch.longest_split();
            let map = move |items: Vec<Item>| async move {
                let items = items.into_par_iter().with_max_len(longest_split);
                Ok(pool.spawn_async(|| items.map(process).collect()).await)
            };
            drive::in_task(runtime, time(items, map))
        } else {
            let pool = setup.offlane()?;
            let map = move |items: Vec<Item>| async move { Ok(pool.map(items, process).await?) };
            drive::in_task(runtime, time(items, map))
        }
    }
}

fn process(item: Item) -> u64 {
    work::compute(item.steps.into());
    item.index.into()
}

async fn time<F>(items: Vec<Item>, map: impl Fn(Vec<Item>) -> F) -> Result<f64>
where
    F: Future<Output = Result<Vec<u64>>>,
{
    const PASSES: u32 = 3;
    map(items.clone()).await?;
    let mut total = Duration::ZERO;
    for _ in 0..PASSES {
        let input = items.clone();
        let start = Instant::now();
        let results = map(input).await?;
        total += start.elapsed();
        ensure!(
            results.into_iter().eq(0..items.len() as u64),
            "results are missing or out of order"
        );
    }
    Ok((total / PASSES).as_secs_f64() * 1e3)
}
