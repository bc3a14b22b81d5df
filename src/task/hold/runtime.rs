//! A reference to a tokio runtime, which may be a hold on it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::task::Waker;
use std::time::Instant;

use tokio::runtime::{Handle, Id, RuntimeFlavor};

use super::exit_state::ExitState;
use super::placeholder::Placeholder;
use super::{Closer, clock};
use crate::base::contain::{Contained, drop_contained};
use crate::task::current;

/// A runtime, or none. A clone of a hold is a hold.
///
/// Even one that is no hold keeps the runtime's file descriptors open, so a finished job lets go of
/// it, unless its unread result has a destructor.
#[derive(Clone, Default)]
pub(crate) struct Runtime(Option<Arc<Link>>);

/// Tells runtimes apart, and keeps none alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RuntimeId(Option<Id>);

/// Both kinds are one type, so that a job has one pointer and counts one reference.
struct Link {
    id: Id,
    kind: Kind,
}

enum Kind {
    /// One for the runtime's life.
    Plain(Shared),
    /// One for as long as holds overlap. It points to the plain link.
    Hold(Arc<Link>),
}

struct Shared {
    handle: Handle,
    exit: Arc<ExitState>,
    /// Locked until a new hold has its placeholder.
    hold: Mutex<Weak<Link>>,
    first_used_in_a_job: bool,
}

thread_local! {
    /// The plain link and the hold that this thread used last.
    static LAST: [RefCell<Weak<Link>>; 2] = const { [const { RefCell::new(Weak::new()) }; 2] };
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn plain_links() -> MutexGuard<'static, HashMap<Id, Weak<Link>>> {
    static LINKS: LazyLock<Mutex<HashMap<Id, Weak<Link>>>> = LazyLock::new(Mutex::default);
    lock(&LINKS)
}

impl Link {
    #[inline]
    fn current(held: bool) -> Option<Arc<Self>> {
        let handle = Handle::try_current().ok()?;
        Some(Self::last(handle.id(), held).unwrap_or_else(|| Self::find(handle, held)))
    }

    #[inline]
    fn last(id: Id, held: bool) -> Option<Arc<Self>> {
        let last = LAST.try_with(|last| last[usize::from(held)].borrow().upgrade()).ok()??;
        Some(last).filter(|link| link.id == id)
    }

    fn remember(self: Arc<Self>, held: bool) -> Arc<Self> {
        _ = LAST.try_with(|last| last[usize::from(held)].replace(Arc::downgrade(&self)));
        self
    }

    #[cold]
    fn find(handle: Handle, held: bool) -> Arc<Self> {
        let plain = Self::plain_for(handle);
        if held { plain.hold() } else { plain }.remember(held)
    }

    fn plain_for(handle: Handle) -> Arc<Self> {
        let (id, mut links) = (handle.id(), plain_links());
        if let Some(link) = links.get(&id).and_then(Weak::upgrade) {
            return link;
        }
        let first_used_in_a_job = current::is_in_a_job();
        let shared =
            Shared { handle, exit: Arc::default(), hold: Mutex::default(), first_used_in_a_job };
        let link = Arc::new(Self { id, kind: Kind::Plain(shared) });
        links.insert(id, Arc::downgrade(&link));
        drop(links);
        Sentinel::spawn(&link);
        link
    }

    #[inline]
    fn plain(self: &Arc<Self>) -> &Arc<Self> {
        match &self.kind {
            Kind::Plain(_) => self,
            Kind::Hold(plain) => plain,
        }
    }

    fn shared(&self) -> &Shared {
        match &self.kind {
            Kind::Plain(shared) => shared,
            Kind::Hold(plain) => plain.shared(),
        }
    }

    fn hold(self: &Arc<Self>) -> Arc<Self> {
        let Shared { handle, exit, hold, .. } = self.shared();
        let mut known = lock(hold);
        known.upgrade().unwrap_or_else(|| {
            let link = Arc::new(Self { id: self.id, kind: Kind::Hold(Arc::clone(self.plain())) });
            if exit.add_hold() {
                Placeholder::start(handle, exit, Box::new(Arc::clone(&link)));
            }
            *known = Arc::downgrade(&link);
            link
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Kind::Hold(plain) = &self.kind {
            return plain.shared().exit.remove_hold();
        }
        let mut links = plain_links();
        if links.get(&self.id).is_some_and(|link| link.strong_count() == 0) {
            links.remove(&self.id);
        }
    }
}

/// Lives in a task that never ends, so its destructor tells that the runtime is ending.
struct Sentinel {
    link: Arc<Link>,
    /// Until then, a drop means that tokio refused the task, inside a submit, which must not wait.
    is_spawned: Arc<AtomicBool>,
}

impl Sentinel {
    fn spawn(link: &Arc<Link>) {
        let is_spawned = Arc::new(AtomicBool::new(false));
        let sentinel = Self { link: Arc::clone(link), is_spawned: Arc::clone(&is_spawned) };
        link.shared().handle.spawn(async move {
            let _sentinel = sentinel;
            std::future::pending::<()>().await;
        });
        is_spawned.store(true, Ordering::Release);
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        let Shared { handle, exit, .. } = self.link.shared();
        // It brings a placeholder if tokio still takes one, and keeps that until the watchers have
        // taken their own holds.
        let hold = self.link.hold();
        exit.begin_ending();
        if self.is_spawned.load(Ordering::Acquire) && exit.has_tasks() {
            exit.wait_for_tasks(Placeholder::limit_for_polls(handle));
        }
        let has_placeholder = exit.has_placeholder();
        drop(hold);
        if !has_placeholder && self.is_spawned.load(Ordering::Acquire) {
            Placeholder::finish_here(handle, exit);
        }
    }
}

impl Runtime {
    /// The calling thread's, as no hold.
    #[inline]
    pub(crate) fn current() -> Self {
        Self(Link::current(false))
    }

    /// The calling thread's, whose end waits until this is dropped.
    #[inline]
    pub(crate) fn hold_current() -> Self {
        Self(Link::current(true))
    }

    /// std's `Instant` as it is, and tokio's measured from the calling thread's runtime's clock.
    pub(crate) fn real_moment(moment: impl Into<Instant>) -> Instant {
        clock::real_moment(moment)
    }

    /// A hold on the same runtime, from any thread. Once that has ended, it keeps nothing waiting.
    pub(crate) fn held(&self) -> Self {
        // A worker asks for each poll of a future, and finding its last hold takes no lock.
        let hold = |link: &Arc<Link>| {
            Link::last(link.id, true).unwrap_or_else(|| link.hold().remember(true))
        };
        if self.is_held() { self.clone() } else { Self(self.0.as_ref().map(hold)) }
    }

    /// The same runtime, as no hold.
    #[inline]
    pub(crate) fn unheld(&self) -> Self {
        Self(self.0.as_ref().map(Link::plain).cloned())
    }

    #[inline]
    pub(crate) fn exists(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    pub(crate) fn is_held(&self) -> bool {
        self.0.as_ref().is_some_and(|link| matches!(link.kind, Kind::Hold(_)))
    }

    #[inline]
    pub(crate) fn id(&self) -> RuntimeId {
        RuntimeId(self.0.as_ref().map(|link| link.id))
    }

    pub(crate) fn enter_for<T>(&self, body: impl FnOnce() -> T) -> T {
        // Entering panics once the thread's tokio context has been destroyed.
        let needed = |handle: &&Handle| match Handle::try_current() {
            Ok(current) => current.id() != handle.id(),
            Err(error) => !error.is_thread_local_destroyed(),
        };
        let handle = self.0.as_ref().map(|link| &link.shared().handle);
        // Leaving panics if a job leaked a guard of its own.
        let _guard = Contained::new(handle.filter(needed).map(Handle::enter));
        body()
    }

    /// Such a runtime may live in a worker's `thread_local!`, and so must not wait for that worker.
    pub(crate) fn was_first_used_in_a_job(&self) -> bool {
        self.0.as_ref().is_some_and(|link| link.shared().first_used_in_a_job)
    }

    /// Has the runtime's end run the closer after its last hold has gone, unless `key` has one
    /// already. `make` is called under a lock. Returns false if it is too late for that.
    pub(crate) fn close_at_end(&self, key: u64, make: impl FnOnce() -> Box<dyn Closer>) -> bool {
        let Some(link) = &self.0 else { return true };
        let exit = &link.shared().exit;
        // The placeholder may have left already, and this brings another if tokio takes one.
        let _hold = exit.is_ending().then(|| link.hold());
        exit.add_closer(key, make)
    }

    /// Only a current-thread runtime's clock can be paused.
    pub(crate) fn can_pause(&self) -> bool {
        let flavor = self.0.as_ref().map(|link| link.shared().handle.runtime_flavor());
        flavor == Some(RuntimeFlavor::CurrentThread)
    }

    /// Whether tokio has begun to drop the runtime's tasks.
    pub(crate) fn is_ending(&self) -> bool {
        self.0.as_ref().is_some_and(|link| link.shared().exit.is_ending())
    }

    /// Whether the end of the runtime may miss this hold, so that a thread which is dropping its
    /// tasks has to do the waiting itself. Only a multi-thread runtime has such threads to spare.
    pub(crate) fn came_too_late(&self) -> bool {
        let Some(Shared { handle, exit, .. }) = self.0.as_ref().map(|link| link.shared()) else {
            return false;
        };
        let is_multi_thread = handle.runtime_flavor() != RuntimeFlavor::CurrentThread;
        is_multi_thread && exit.is_ending() && !exit.has_placeholder() && !current::is_in_a_job()
    }

    /// Wakes `waker` once the runtime [is ending](Self::is_ending), or now if it is, unless the watch
    /// has been dropped. The wake must not block. The end waits for a hold that it takes.
    pub(crate) fn watch_end(&self, waker: Waker) -> EndWatch {
        self.watch(waker, false)
    }

    /// The same for a future. Its timers and sockets last until the watch is dropped, if that is soon.
    pub(crate) fn add_task(&self, abort: Waker) -> EndWatch {
        self.watch(abort, true)
    }

    fn watch(&self, waker: Waker, is_task: bool) -> EndWatch {
        let watcher = self.0.as_ref().map(|link| {
            let exit = &link.shared().exit;
            let (key, late) = exit.add_watcher(waker, is_task);
            late.into_iter().for_each(Waker::wake);
            (Arc::clone(exit), key)
        });
        EndWatch { watcher, is_task }
    }
}

#[must_use = "dropping it ends the watch"]
pub(crate) struct EndWatch {
    watcher: Option<(Arc<ExitState>, u64)>,
    is_task: bool,
}

impl EndWatch {
    /// Whether its waker has been woken, or is about to be.
    pub(crate) fn has_come(&self) -> bool {
        self.watcher.as_ref().is_some_and(|(exit, _)| exit.end_has_come())
    }
}

impl Drop for EndWatch {
    fn drop(&mut self) {
        if let Some((exit, key)) = &self.watcher {
            drop_contained(exit.remove_watcher(*key, self.is_task));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_adds_one_word_to_a_job() {
        assert_eq!(size_of::<Runtime>(), size_of::<usize>());
    }
}
