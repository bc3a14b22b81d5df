//! Fences around user code (invariant 10).

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, mem};

pub(crate) type PanicPayload = Box<dyn Any + Send>;

/// Runs user code and hands back its panic.
#[inline]
pub(crate) fn catch<T>(user_code: impl FnOnce() -> T) -> Result<T, PanicPayload> {
    catch_unwind(AssertUnwindSafe(user_code))
}

/// Runs user code whose panic has nowhere to go. The process's panic hook has already printed it.
#[inline]
pub(crate) fn contain<T>(user_code: impl FnOnce() -> T) -> Option<T> {
    catch(user_code).map_err(drop_payload).ok()
}

#[inline]
pub(crate) fn drop_contained<T>(value: T) {
    contain(|| drop(value));
}

#[cold]
fn drop_payload(payload: PanicPayload) {
    if let Err(second) = catch(|| drop(payload)) {
        // Its destructor could panic in turn, without end. A message has no such destructor.
        if panic_message(&*second).is_none() {
            mem::forget(second);
        }
    }
}

/// The text of a `panic!` with a message.
pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<&str> {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str))
}

pub(crate) fn panic_as_error(what: &str, payload: PanicPayload) -> io::Error {
    let error = io::Error::other(format!(
        "{what} panicked: {}",
        panic_message(&*payload).unwrap_or("no message")
    ));
    drop_contained(payload);
    error
}

/// Shared, so that a lane can have its pool's.
pub(crate) type Hook<F> = Option<Contained<Arc<F>>>;

/// A user's value that may be dropped anywhere, because its destructor's panic stops here.
#[derive(Clone)]
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Contained<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("emptied only by drop")
    }
}

impl<T> DerefMut for Contained<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("emptied only by drop")
    }
}

impl<T> Drop for Contained<T> {
    fn drop(&mut self) {
        drop_contained(self.0.take());
    }
}
