//! Running a call that names paths.

use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::closing;
use crate::adapt::io::{Effect, Jobs, lock};
use crate::model::ErrorKind;

/// Runs `call` as a job, once the files that were dropped at `paths` are written.
pub(super) async fn run<const N: usize, T: Send + 'static>(
    jobs: &Jobs,
    effect: Effect,
    paths: [PathBuf; N],
    call: impl FnOnce([PathBuf; N]) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if closing::is_empty() {
        return jobs.call(effect, move || call(paths)).await?;
    }
    let in_job = jobs.clone();
    let call_or_defer = move || {
        let files = closing::at(&paths);
        if files.is_empty() {
            return Break(call(paths));
        }
        // This job cannot wait, since the writes may need its thread. The caller cannot be left to
        // submit the next either, since a call goes ahead though its future is dropped.
        let (sender, receiver) = oneshot::channel();
        let call = Arc::new(Mutex::new(Some(move || call(paths))));
        let call_once = move || lock(&call).take().expect("a job that is refused has not run");
        let take_call = call_once.clone();
        let submit = in_job.prepare(move || take_call()());
        closing::after(&files, move || {
            let job = submit();
            // It was accepted before the shutdown, which waits for the write that has just ended.
            let is_refused = job.error_kind() == Some(ErrorKind::ShutDown);
            drop(sender.send(if is_refused { Break(call_once()()) } else { Continue(job) }));
        });
        Continue(receiver)
    };
    match jobs.call(effect, call_or_defer).await? {
        Break(result) => result,
        Continue(receiver) => match receiver.await.map_err(io::Error::other)? {
            Break(result) => result,
            Continue(job) => job.await?,
        },
    }
}
