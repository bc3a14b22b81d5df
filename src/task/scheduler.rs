//! The little that a job and its handles need from their pool, which `runtime` supplies.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use super::cancellation::Tokens;
use super::header::MOVED;
use super::join_spin::JoinSpin;
use super::{ContextHook, Header, Job};
use crate::base::clock::Clock;
use crate::base::contain::Hook;
use crate::base::sync::Padded;
use crate::model::{JoinError, Name, Outcome};

pub(crate) trait Scheduler: Send + Sync {
    fn common(&self) -> &Common;

    /// Takes the job out of the queue or the line and resolves it as aborted, if it is there.
    fn cancel(&self, header: &Header, outcome: Outcome) -> bool;

    /// Takes the job out of the line and resolves it as aborted, uncounted, if it is there.
    fn retract(&self, header: &Header);

    /// The job's caller has stopped waiting for it. If it `aborts` next, that counts even for a job
    /// that `auto_shed` would keep.
    fn abandon(&self, header: &Header, aborts: bool);

    /// Returns false, at once, if the wait could be for this very thread.
    fn block_until_done(&self, job: &dyn Job) -> bool;

    fn report_panic(&self, job: &Header, message: Option<&str>);

    fn as_any(&self) -> &dyn Any;
}

/// What all jobs of a pool have in common. Its hooks outlast the pool's termination.
#[derive(Default)]
pub(crate) struct Common {
    pub(crate) name: Arc<Name>,
    pub(crate) clock: Clock,
    pub(crate) contexts: Vec<ContextHook>,
    pub(crate) unawaited_panic: Hook<dyn Fn(JoinError) + Send + Sync>,
    pub(crate) tokens: Tokens,
    pub(crate) join_spin: Padded<JoinSpin>,
}

/// The pool whose queue the job was last offered to.
#[inline]
pub(crate) fn current_pool(job: &dyn Job) -> Cow<'_, Arc<dyn Scheduler>> {
    let (header, mut moved_to) = (job.header(), None);
    if header.has(MOVED) {
        job.with_extras(&mut |extras| moved_to = extras.moved_to.clone());
    }
    moved_to.map_or(Cow::Borrowed(&header.pool), Cow::Owned)
}

/// Makes `pool` the job's [`current_pool`].
pub(crate) fn move_to(job: &dyn Job, pool: Arc<dyn Scheduler>) {
    let mut pool = Some(pool);
    job.with_extras(&mut |extras| std::mem::swap(&mut extras.moved_to, &mut pool));
    job.header().set(MOVED);
}
