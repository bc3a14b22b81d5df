//! std's primitives, or loom's under `--cfg offlane_loom`.
//!
//! `Arc` is always std's: safe code cannot race through it, and loom's cannot be unsized.

#[cfg(offlane_loom)]
use loom::sync as primitives;
#[cfg(not(offlane_loom))]
use std::sync as primitives;

#[cfg(offlane_loom)]
pub(crate) use loom::thread;
#[cfg(not(offlane_loom))]
pub(crate) use std::thread;

pub(crate) use primitives::{Condvar, MutexGuard, atomic};

use std::sync::PoisonError;

/// Declares a thread-local with a constant initial value.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = $initial:expr;) => {
        #[cfg(not(offlane_loom))]
        std::thread_local!($(#[$doc])* static $name: $kind = const { $initial });
        #[cfg(offlane_loom)]
        loom::thread_local!($(#[$doc])* static $name: $kind = $initial);
    };
}
pub(crate) use per_thread;

/// A mutex without poisoning: no user code runs under one (invariant 4), and `Drop` must not panic.
#[derive(Debug, Default)]
pub(crate) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }

    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps a value off its neighbours' cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Padded<T>(pub(crate) T);

impl<T> std::ops::Deref for Padded<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}
