//! The items that a stream has made and its consumer has not yet taken.

use std::collections::VecDeque;
use std::task::Waker;

use crate::base::contain::{contain, drop_contained};
use crate::base::sync::Mutex;

pub(super) const MAX_AHEAD: usize = 8;

struct State<T> {
    items: VecDeque<T>,
    producer: Option<Waker>,
    consumer: Option<Waker>,
}

pub(super) struct Ahead<T>(Mutex<State<T>>);

fn wake(waker: Option<Waker>) {
    contain(|| waker.map(Waker::wake));
}

impl<T> Ahead<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { items: VecDeque::new(), producer: None, consumer: None }))
    }

    /// Whether another item fits. If not, `waker` is woken when half have been taken, so that a
    /// slow consumer does not cost a trip to the pool for each item.
    pub(super) fn has_room(&self, waker: &Waker) -> bool {
        let mut state = self.0.lock();
        let has_room = state.items.len() < MAX_AHEAD;
        if !has_room {
            // The pool's own waker, so this is no user code.
            state.producer = Some(waker.clone());
        }
        has_room
    }

    pub(super) fn push(&self, item: T) {
        let mut state = self.0.lock();
        state.items.push_back(item);
        let consumer = state.consumer.take();
        drop(state);
        wake(consumer);
    }

    /// Takes the oldest item. If there is none, `waker` is woken for the next.
    pub(super) fn pop(&self, waker: &Waker) -> Option<T> {
        let mut waker = Some(waker.clone());
        let mut state = self.0.lock();
        let item = state.items.pop_front();
        if item.is_none() {
            std::mem::swap(&mut state.consumer, &mut waker);
        }
        let is_low = state.items.len() <= MAX_AHEAD / 2;
        let producer = state.producer.take_if(|_| is_low);
        drop(state);
        drop_contained(waker);
        wake(producer);
        item
    }
}

impl<T> Drop for Ahead<T> {
    fn drop(&mut self) {
        // One at a time: a second panic while the first unwinds would abort the process.
        let state = self.0.get_mut();
        state.items.drain(..).for_each(drop_contained);
        drop_contained(state.consumer.take());
    }
}
