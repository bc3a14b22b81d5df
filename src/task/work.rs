//! What a cell runs.

/// Above this size, a closure or a result goes to the heap at once. Debug builds copy a value at
/// each call that it passes through, and a worker's stack is 2 MiB.
const LARGE: usize = 1024;

pub(crate) const fn is_large<F, T>() -> bool {
    size_of::<F>() > LARGE || size_of::<T>() > LARGE
}

/// How far a call to [`Work`] has got. Unless it is done, it has given its thread up.
pub(crate) enum Progress<T, W> {
    Done(T),
    /// Call it again after the jobs that are waiting.
    Yield(W),
    /// Call it again once it has been [woken](super::suspension::wake).
    Suspend(W),
}

pub(crate) trait Work: Send + Sized + 'static {
    type Output;
    /// The output as the cell keeps it.
    type Stored: Send + 'static;

    const CAN_YIELD: bool = false;

    fn call(self) -> Progress<Self::Stored, Self>;

    fn unpack(stored: Self::Stored) -> Self::Output;
}

pub(crate) struct Plain<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Work for Plain<F> {
    type Output = T;
    type Stored = T;

    #[inline]
    fn call(self) -> Progress<T, Self> {
        Progress::Done((self.0)())
    }

    #[inline]
    fn unpack(stored: T) -> T {
        stored
    }
}

pub(crate) struct Boxed<F>(pub(crate) Box<F>);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Work for Boxed<F> {
    type Output = T;
    type Stored = Box<T>;

    fn call(self) -> Progress<Box<T>, Self> {
        // Called through `dyn`, the captures stay on the heap.
        let closure: Box<dyn FnOnce() -> T> = self.0;
        Progress::Done(Box::new(closure()))
    }

    fn unpack(stored: Box<T>) -> T {
        *stored
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_a_closure_or_a_result_past_the_limit_is_large() {
        assert!(!is_large::<[u8; LARGE], [u8; LARGE]>() && !is_large::<(), ()>());
        assert!(is_large::<[u8; LARGE + 1], ()>() && is_large::<(), [u8; LARGE + 1]>());
    }
}
