//! Which `tracing` subscriber a thread has: none, the global one, or one of its own.
//!
//! tracing does not say, and it matters. Setting a thread's default turns the `log` fallback off
//! for the whole process, and hides a global subscriber that is installed later. But `get_default`
//! lends a reference to where the subscriber is stored, and the three have different places.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tracing::Dispatch;
use tracing::dispatcher::{self, DefaultGuard, get_default};
use tracing::subscriber::NoSubscriber;

use crate::base::contain::contain;

/// The address of tracing's stand-in for no subscriber, once a thread has seen it.
static ABSENT: AtomicUsize = AtomicUsize::new(0);

/// The global subscriber and its address, once a thread has seen it. It never changes.
static GLOBAL: OnceLock<(usize, Dispatch)> = OnceLock::new();

pub(super) enum Subscriber {
    /// Also what a thread sees from inside a subscriber's callback.
    Absent,
    Global(&'static Dispatch),
    Scoped,
}

fn address_of(subscriber: &Dispatch) -> usize {
    std::ptr::from_ref(subscriber).addr()
}

impl Subscriber {
    #[inline]
    pub(super) fn current() -> Self {
        let address = get_default(address_of);
        if address == ABSENT.load(Relaxed) {
            return Self::Absent;
        }
        match GLOBAL.get() {
            Some((known, global)) if *known == address => Self::Global(global),
            _ => contain(Self::identify).unwrap_or(Self::Absent),
        }
    }

    #[cold]
    fn identify() -> Self {
        // A nested call never sees a scoped subscriber. If the two differ, the process has had a
        // default set already, so setting one more to find this thread's place changes nothing.
        let (outer, nested) = get_default(|outer| (address_of(outer), get_default(address_of)));
        let own_place = || dispatcher::with_default(&Dispatch::none(), || get_default(address_of));
        if outer != nested && outer == own_place() {
            return Self::Scoped;
        }
        get_default(|shared| {
            if shared.is::<NoSubscriber>() {
                ABSENT.store(address_of(shared), Relaxed);
                return Self::Absent;
            }
            Self::Global(&GLOBAL.get_or_init(|| (address_of(shared), shared.clone())).1)
        })
    }
}

/// What a thread without a scoped subscriber has.
pub(super) fn global() -> &'static Dispatch {
    static NONE: OnceLock<Dispatch> = OnceLock::new();
    GLOBAL.get().map_or_else(|| NONE.get_or_init(Dispatch::none), |(_, global)| global)
}

/// Gives this thread the subscriber of a submitter that had `scoped`, until the guard is dropped.
/// It sets nothing unless one of the two has a scoped subscriber.
pub(super) fn adopt(scoped: Option<&Dispatch>) -> Option<DefaultGuard> {
    // Asked even when the answer is not needed: this is the last chance to see the global one.
    let subscriber = match (Subscriber::current(), scoped) {
        (_, Some(scoped)) => scoped,
        (Subscriber::Scoped, None) => global(),
        (_, None) => return None,
    };
    // tracing panics if this is tried from inside a subscriber's callback.
    contain(|| dispatcher::set_default(subscriber))
}
