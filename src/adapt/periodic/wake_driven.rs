//! A future that needs no executor: whoever wakes it polls it.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crate::base::contain::drop_contained;
use crate::base::sync::Mutex;
use crate::runtime::Pool;
use crate::task::{Runtime, SubmitContext, shallow};

/// The future, with the context that it was started in, for the jobs that it submits to inherit.
struct Task {
    future: Pin<Box<dyn Future<Output = ()> + Send>>,
    runtime: Runtime,
    context: SubmitContext,
}

impl Task {
    /// Returns whether it is finished.
    fn poll(&mut self, waker: &Waker) -> bool {
        let mut finished = None;
        let mut poll_once = || {
            *finished.get_or_insert_with(|| {
                self.future.as_mut().poll(&mut Context::from_waker(waker)).is_ready()
            })
        };
        self.runtime.enter_for(|| {
            drop_contained(self.context.scope(false, &mut poll_once));
            // A failing context hook must not strand it.
            poll_once()
        })
    }
}

struct Slot {
    /// Out while it is being polled, and once it has finished.
    task: Option<Task>,
    woken_meanwhile: bool,
}

struct WakeDriven(Mutex<Slot>);

impl Wake for WakeDriven {
    fn wake(self: Arc<Self>) {
        // A future that ends drops a user's closure, which may wake another.
        shallow(move || self.poll());
    }
}

impl WakeDriven {
    fn poll(self: Arc<Self>) {
        let mut slot = self.0.lock();
        let Some(mut task) = slot.task.take() else {
            slot.woken_meanwhile = true;
            return;
        };
        drop(slot);
        let waker = Waker::from(Arc::clone(&self));
        while !task.poll(&waker) {
            let mut slot = self.0.lock();
            if !mem::take(&mut slot.woken_meanwhile) {
                slot.task = Some(task);
                return;
            }
        }
        drop_contained(task);
    }
}

/// Polls `future` now, and again on each thread that wakes it. It must not block or panic.
pub(super) fn start(
    pool: &Pool,
    with_span: bool,
    future: impl Future<Output = ()> + Send + 'static,
) {
    let task = Task {
        future: Box::pin(future),
        runtime: Runtime::current(),
        context: SubmitContext::capture(&pool.common.contexts, with_span),
    };
    Arc::new(WakeDriven(Mutex::new(Slot { task: Some(task), woken_meanwhile: false }))).poll();
}
