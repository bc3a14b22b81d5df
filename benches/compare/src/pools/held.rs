//! Keeps a pool's threads busy, so that later jobs stay in the queue.

use std::mem;
use std::sync::{Arc, Barrier};

use tokio::sync::oneshot;

use super::interface::Pool;

/// The threads stay held until `release`, even if this is dropped.
pub struct Held(Arc<Barrier>);

impl Held {
    pub async fn threads<P: Pool>(pool: &'static P, threads: usize) -> Self {
        let gate = Arc::new(Barrier::new(threads + 1));
        for _ in 0..threads {
            let (started, has_started) = oneshot::channel();
            let gate = Arc::clone(&gate);
            let job = move || {
                let _ = started.send(());
                gate.wait();
            };
            // Some pools cancel a job whose handle is dropped.
            mem::forget(pool.submit(job).await);
            has_started.await.expect("an idle pool dropped a job");
        }
        Self(gate)
    }

    pub fn release(self) {
        self.0.wait();
    }
}
