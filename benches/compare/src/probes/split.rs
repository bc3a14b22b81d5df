//! Short jobs and long jobs compete for one pool's threads.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use offlane::ThreadPoolExecutor;
use serde::{Deserialize, Serialize};

use crate::contender::Contender;
use crate::pools::{Setup, leak};
use crate::work::{self, Pace};

const JOBS: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(12)];
const WARM_UP: Duration = Duration::from_millis(100);
const LENGTH: Duration = Duration::from_millis(700);
/// Enough that a side has jobs queued even while its tasks wait for a CPU.
const TASKS_PER_THREAD: usize = 32;

/// What tells the short jobs from the long ones.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Sides {
    Plain,
    /// With the weights of the short jobs and of the long ones.
    Lanes(u32, u32),
    Keys,
}

#[derive(Serialize, Deserialize)]
pub struct Split {
    pub sides: Sides,
    pub pace: Pace,
}

impl Split {
    /// The short jobs' percentage of the thread time, as the jobs themselves clock it.
    pub fn measure(self) -> Result<f64> {
        let setup = Setup::new(Contender::Offlane);
        let (runtime, pool) = (setup.runtime()?, setup.offlane()?);
        let lane = |name: &str, weight: u32| pool.lane(name).weight(weight).build().map(leak);
        let pools: [&'static ThreadPoolExecutor; 2] = match self.sides {
            Sides::Lanes(short, long) => [lane("short", short)?, lane("long", long)?],
            Sides::Plain | Sides::Keys => [pool; 2],
        };
        let from = Instant::now() + WARM_UP;
        let until = from + LENGTH;
        let used = leak(Mutex::new([Duration::ZERO; 2]));
        for side in (0..2).cycle().take(2 * TASKS_PER_THREAD * setup.threads) {
            let steps = self.pace.steps(JOBS[side]);
            let job = move || {
                let start = Instant::now();
                work::compute(steps);
                let time = Instant::now().min(until).saturating_duration_since(start.max(from));
                used.lock().expect("a panic ends the process")[side] += time;
            };
            runtime.spawn(async move {
                loop {
                    let options = match self.sides {
                        Sides::Keys => pools[side].job().key(side),
                        _ => pools[side].job(),
                    };
                    options.wait_for_room().submit(job).await.expect("a job failed");
                }
            });
        }
        // The jobs that straddle the end have to report too.
        thread::sleep(WARM_UP + LENGTH + 3 * JOBS[1]);
        let [short, long] = *used.lock().expect("a panic ends the process");
        Ok(100.0 * short.div_duration_f64(short + long))
    }
}
