//! The axes of the matrix, and what must happen in each cell.

use offlane::ErrorKind;

macro_rules! axis {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

axis! {
    /// Where user code runs.
    Site {
        Closure,
        CapturesDrop,
        ResultDrop,
        PayloadDrop,
        WakerClone,
        WakerWake,
        WakerDrop,
        BeforeJob,
        AfterJob,
        OnRejection,
        OnUnawaitedPanic,
        OnSlowJob,
        OnThreadStart,
        OnThreadStop,
        OnTermination,
        HookDrop,
        Handler,
        HandlerDrop,
        Spawner,
        ContextCapture,
        ContextRestore,
        ContextDrop,
        LocalMake,
        LocalDrop,
        SpanEnter,
        SpanExit,
        SpanClose,
        Event,
        /// A counter or a gauge.
        Meter,
        Histogram,
    }
}

axis! {
    /// How the job under test, the subject, ends if no fault changes that.
    End {
        Awaited,
        /// Its handle is dropped before it runs.
        Detached,
        /// Its handle is dropped after it ran.
        Unread,
        Executed,
        PanicsAwaited,
        PanicsDetached,
        PanicsUnread,
        AbortedRunning,
        SpawnFailure,
        AbortedQueued,
        Refused,
        Discarded,
        Evicted,
        Expired,
        Shed,
        CallerRuns,
        DelegatedRun,
        DelegatedDropped,
        DelegatedMoved,
        InlineJoin,
        AfterShutdown,
        QueuedAtShutdown,
        DelayedAtShutdown,
        DrainedRun,
        DrainedDropped,
    }
}

/// What the user code does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Panic,
    /// Takes stats and a dump.
    Inspect,
    Submit,
    Abort,
    Reconfigure,
    Shutdown,
}

impl End {
    /// Otherwise another job holds the pool's one worker.
    pub fn starts_the_worker(self) -> bool {
        use End::*;
        self.panics()
            || matches!(self, Awaited | Detached | Unread | Executed)
            || matches!(self, AbortedRunning | SpawnFailure)
    }

    pub fn panics(self) -> bool {
        matches!(self, Self::PanicsAwaited | Self::PanicsDetached | Self::PanicsUnread)
    }

    pub fn is_delegated(self) -> bool {
        matches!(self, Self::DelegatedRun | Self::DelegatedDropped | Self::DelegatedMoved)
    }

    pub fn is_detached(self) -> bool {
        matches!(self, Self::Detached | Self::PanicsDetached | Self::Executed)
    }

    pub fn is_read(self) -> bool {
        !self.is_detached() && !matches!(self, Self::Unread | Self::PanicsUnread)
    }

    fn is_over_within_submit(self) -> bool {
        use End::*;
        matches!(self, Refused | Discarded | CallerRuns | AfterShutdown | SpawnFailure)
    }

    /// The handle's error, the counter in `Stats`, and whether `on_rejection` hears of it.
    fn outcome(self) -> (Option<ErrorKind>, &'static str, bool) {
        use End::*;
        match self {
            Awaited | Detached | Unread | Executed => (None, "completed", false),
            AbortedRunning | InlineJoin | QueuedAtShutdown => (None, "completed", false),
            PanicsAwaited | PanicsDetached | PanicsUnread => {
                (Some(ErrorKind::Panicked), "panicked", false)
            }
            SpawnFailure => (Some(ErrorKind::SpawnFailed), "spawn_failed", true),
            AbortedQueued => (Some(ErrorKind::Aborted), "aborted", false),
            Refused => (Some(ErrorKind::QueueFull), "rejected", true),
            Discarded => (Some(ErrorKind::Discarded), "discarded", true),
            Evicted => (Some(ErrorKind::Evicted), "evicted", true),
            Expired => (Some(ErrorKind::Expired), "expired", true),
            Shed => (Some(ErrorKind::Expired), "shed", true),
            CallerRuns => (None, "caller_ran", true),
            DelegatedRun | DelegatedMoved => (None, "delegated", true),
            DelegatedDropped => (Some(ErrorKind::QueueFull), "delegated", true),
            AfterShutdown | DelayedAtShutdown => (Some(ErrorKind::ShutDown), "shut_down", true),
            DrainedRun => (None, "drained", false),
            DrainedDropped => (Some(ErrorKind::ShutDown), "drained", false),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub site: Site,
    pub fault: Fault,
    pub end: End,
}

/// What must happen to the subject.
#[derive(Debug)]
pub struct Plan {
    pub error: Option<ErrorKind>,
    pub counter: &'static str,
    /// How often each of these sites is reached.
    pub visits: [(Site, usize); 13],
}

impl Cell {
    /// Whether this end leads through this site at all. If so, the fault must fire.
    pub fn exists(self) -> bool {
        let Self { site, end, .. } = self;
        let (error, counter, rejected) = end.outcome();
        let runs = error.is_none() || end.panics();
        let on_a_worker = matches!(counter, "completed" | "panicked");
        let is_polled = !end.is_over_within_submit() && end != End::Executed;
        let (traced, metered) = (cfg!(feature = "tracing"), cfg!(feature = "metrics"));
        match site {
            Site::CapturesDrop | Site::ContextCapture | Site::ContextDrop => true,
            Site::OnThreadStop | Site::OnTermination | Site::HookDrop => true,
            Site::Closure | Site::ContextRestore | Site::LocalMake => runs,
            Site::BeforeJob | Site::AfterJob => runs && end != End::DelegatedMoved,
            Site::ResultDrop => matches!(end, End::Detached | End::Unread),
            Site::PayloadDrop | Site::OnUnawaitedPanic => end.panics() && !end.is_read(),
            Site::WakerClone | Site::WakerDrop => is_polled,
            Site::WakerWake => is_polled && !end.is_detached(),
            Site::OnRejection => rejected,
            Site::OnSlowJob => end == End::AbortedRunning,
            Site::Spawner => end.starts_the_worker(),
            Site::OnThreadStart => end.starts_the_worker() && end != End::SpawnFailure,
            Site::Handler | Site::HandlerDrop => end.is_delegated(),
            Site::LocalDrop => on_a_worker,
            Site::SpanEnter | Site::SpanExit | Site::Event => traced,
            Site::SpanClose => traced && !end.is_over_within_submit(),
            Site::Meter => metered,
            Site::Histogram => metered && on_a_worker,
        }
    }

    /// Whether the subject may still be stopped when the fault fires.
    pub fn fires_before_the_start(self) -> bool {
        use Site::*;
        matches!(self.site, WakerClone | WakerDrop | OnThreadStart | ContextRestore)
            || matches!(self.site, SpanEnter | Event | Meter | Histogram)
    }

    /// The end that the fault leads to instead.
    fn actual_end(self) -> End {
        use {End::*, Site::*};
        match (self.fault, self.site, self.end) {
            (Fault::Panic, Spawner | OnThreadStart, _) => SpawnFailure,
            (Fault::Panic, Handler, _) => DelegatedDropped,
            (Fault::Shutdown, ContextCapture, end) if !end.is_delegated() => AfterShutdown,
            // No newcomer gets far enough to push it out.
            (Fault::Shutdown, WakerClone | WakerDrop | Meter, Evicted | Shed) => QueuedAtShutdown,
            (_, _, end) => end,
        }
    }

    pub fn plan(self) -> Plan {
        use Site::*;
        let end = self.actual_end();
        let (mut error, mut counter, rejected) = end.outcome();
        let panics_in = |sites: &[Site]| self.fault == Fault::Panic && sites.contains(&self.site);

        // Each step on the way to a result is reached only through the one before it.
        let starts = error.is_none() || end.panics();
        let restores = starts && !panics_in(&[ContextCapture, SpanEnter]);
        let in_context = restores && !panics_in(&[ContextRestore]);
        let runs = in_context && !panics_in(&[BeforeJob]);
        let reaches_its_end = runs && !panics_in(&[Closure, CapturesDrop, LocalMake]);
        let hooked = in_context && end != End::DelegatedMoved;

        if starts && !reaches_its_end {
            error = Some(ErrorKind::Panicked);
            counter = if counter == "completed" { "panicked" } else { counter };
        }
        // An abort turns into the destructor's panic. A rejection stays, and the hook gets the panic.
        let drop_panics = !starts && panics_in(&[CapturesDrop]);
        if drop_panics && end == End::AbortedQueued {
            error = Some(ErrorKind::Panicked);
        }
        let unawaited =
            if error == Some(ErrorKind::Panicked) { !end.is_read() } else { drop_panics };
        if (self.fault, self.site, end) == (Fault::Shutdown, ContextCapture, End::DelegatedDropped)
        {
            error = Some(ErrorKind::ShutDown);
        }

        let visits = [
            (ContextCapture, true),
            (ContextRestore, restores),
            (ContextDrop, !panics_in(&[ContextCapture])),
            (BeforeJob, hooked),
            (Closure, runs),
            (CapturesDrop, true),
            (ResultDrop, reaches_its_end && !end.panics()),
            (PayloadDrop, reaches_its_end && end.panics()),
            (AfterJob, hooked),
            (OnRejection, rejected),
            (Handler, end.is_delegated()),
            (OnUnawaitedPanic, unawaited),
            (OnTermination, true),
        ];
        Plan { error, counter, visits: visits.map(|(site, once)| (site, usize::from(once))) }
    }
}
