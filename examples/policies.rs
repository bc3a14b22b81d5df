//! Overloads a pool of one thread and two queue slots with five jobs, under each rejection policy.
//!
//! ```sh
//! cargo run --example policies
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

use offlane::{Builder, RejectionPolicy};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let backup = Builder::single().name("backup").build()?;
    let spill = RejectionPolicy::custom(move |_reason, _stats, job| drop(job.submit_to(&backup)));

    overload("Abort", RejectionPolicy::Abort).await?;
    overload("CallerRuns", RejectionPolicy::CallerRuns).await?;
    overload("Discard", RejectionPolicy::Discard).await?;
    overload("DiscardOldest", RejectionPolicy::DiscardOldest).await?;
    overload("Custom: spill to a backup pool", spill).await
}

async fn overload(title: &str, policy: RejectionPolicy) -> Result<(), Box<dyn Error>> {
    let pool = Builder::single().name("demo").queue_capacity(2).rejection_policy(policy).build()?;

    // The first job holds the only thread until all five are submitted.
    let (release, gate) = mpsc::channel::<()>();
    let mut jobs = vec![pool.submit(move || {
        let _ = gate.recv();
        thread_name()
    })];
    jobs.extend((0..4).map(|_| pool.submit(thread_name)));
    drop(release);

    writeln!(io::stdout(), "{title}")?;
    for (number, job) in (1..).zip(jobs) {
        let outcome = match job.await {
            Ok(thread) => format!("ran on {thread}"),
            Err(error) => format!("{:?}: {error}", error.kind()),
        };
        writeln!(io::stdout(), "  job {number}: {outcome}")?;
    }
    Ok(())
}

fn thread_name() -> String {
    thread::current().name().unwrap_or("an unnamed thread").to_owned()
}
