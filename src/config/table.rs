//! Every setting, defined once. The setters, checks, config keys and inheritance come from here.

/// Passes the table to the macro `$user`. A row has, in this order:
///
/// - the setter, with its docs, and after `->` the type that `Settings` stores;
/// - its `Scope`: who may name it, and whether lanes inherit it;
/// - its kind of value in a config file, from `file::kinds`;
/// - the check of its value, from `checks`;
/// - for a live setting, the argument for the example in its docs.
///
/// `fixed` settings last for a pool's life. `resolve` has the defaults.
macro_rules! settings_table {
    ($user:ident) => {
        $user! {
            fixed {
                /// The pool's name in errors, events, metrics and thread names. Default: `offlane`.
                ///
                /// Threads are named `NAME-INDEX`, with the name cut so that the index shows within the 15
                /// bytes that Linux keeps.
                ///
                /// ```
                /// let pool = offlane::Builder::single().name("thumbnail-resizer").build()?;
                /// let thread = pool.submit(|| std::thread::current().name().map(String::from)).blocking_join()?;
                /// assert_eq!(thread.as_deref(), Some("thumbnail-res-0"));
                /// # Ok::<(), Box<dyn std::error::Error>>(())
                /// ```
                name(name: impl Into<String>) -> String, Own, TEXT, no_nul;

                /// Each worker's stack, in bytes, and at least 64 KiB. Default: std's, which is 2 MiB unless
                /// `RUST_MIN_STACK` is set. A stack that the OS cannot give shows as
                /// [`SpawnFailed`](crate::ErrorKind::SpawnFailed).
                ///
                /// ```
                /// let pool = offlane::ThreadPoolExecutor::builder().stack_size(16 << 20).build()?;
                /// # Ok::<(), offlane::BuildError>(())
                /// ```
                stack_size(bytes: usize) -> usize, Threads, SIZE, usable_stack;

                /// How many distinct [labels](crate::JobBuilder::label) get a row of their own in
                /// [`Stats::labels`](crate::Stats::labels). Later ones share one row. Default: 64.
                ///
                /// ```
                /// let pool = offlane::ThreadPoolExecutor::builder().max_labels(16).build()?;
                /// # Ok::<(), offlane::BuildError>(())
                /// ```
                max_labels(count: usize) -> usize, Inherited, COUNT, any;

                /// Has the OS run other threads before this pool's workers, so that a pool that fills every CPU
                /// does not delay the event loop beside it. Default: off.
                ///
                /// On Linux it adds 10 to each worker's niceness. On Windows and macOS, workers get the lowest
                /// ordinary priority. If the OS refuses, the pool runs all the same, and emits the event
                /// `os_priority_refused` once.
                ///
                /// Timer threads and other pools' workers keep the normal priority, whichever thread causes
                /// them to start. For that the process has one more thread while it has such pools, and a
                /// [custom spawner](Self::thread_spawner) that a low thread would call is called on another.
                /// A thread that a job starts by itself does inherit the low priority on Linux.
                ///
                /// It belongs to the threads, so it cannot be changed later or set on a lane.
                ///
                /// ```
                /// let pool = offlane::Builder::cpu_bound().low_os_priority(true).build()?;
                /// assert_eq!(pool.submit(|| (1..=10).product::<u64>()).blocking_join()?, 3_628_800);
                /// # Ok::<(), Box<dyn std::error::Error>>(())
                /// ```
                #[cfg(feature = "os-priority")]
                low_os_priority(low: bool) -> bool, Threads, FLAG, has_os_priority;

                /// Whether a tokio runtime may end without waiting for this pool's jobs. Default: false, so
                /// dropping a runtime waits for the jobs that were submitted from it, as it does for tokio's own.
                ///
                /// Turn it on for work that may be cut off when the process exits, or that never ends. Such
                /// jobs do not hold tokio's paused clock either. A lane follows its pool, and cannot set it.
                ///
                /// ```
                /// let pool = offlane::Builder::single().daemon(true).build()?;
                /// let runtime = tokio::runtime::Runtime::new()?;
                /// runtime.block_on(async { pool.execute(|| loop { std::thread::park() }) })?;
                /// drop(runtime);
                /// # Ok::<(), Box<dyn std::error::Error>>(())
                /// ```
                daemon(daemon: bool) -> bool, Threads, FLAG, any;
            }
            live {
                /// How many threads stay when idle. They start with the first jobs, not at once. Default: 0,
                /// but all of them for [`fixed`](Self::fixed), [`single`](Self::single) and
                /// [`cpu_bound`](Self::cpu_bound).
                ///
                /// Setting it on the builder also makes [`Growth::QueueFirst`] the default, and this number
                /// (if above 0) the default for [`max_threads`](Self::max_threads).
                core_threads(count: usize) -> usize, Threads, COUNT, any, "2";

                /// The most jobs that run at once. `usize::MAX` means no limit. Default: the core size if that
                /// is above 0, else the CPU count and at least 2. For a lane, all of its pool's threads.
                max_threads(count: usize) -> usize, Own, COUNT, some_threads, "8";

                /// How long a thread above the core size stays idle before it exits. `Duration::MAX` means for
                /// ever. Default: 60 s.
                keep_alive(idle_time: Duration) -> Duration, Threads, SPAN, any, "Duration::from_secs(30)";

                /// Lets the keep-alive apply to core threads too, so that an idle pool has none. Default: off.
                allow_core_timeout(allowed: bool) -> bool, Threads, FLAG, any, "true";

                /// How many jobs may wait for a thread, delayed jobs included. Nothing is allocated up front.
                /// 0 is a direct hand-off: a job is accepted only if a thread can take it. Default: 1,024,
                /// with [shedding](Self::auto_shed), which naming a capacity turns off.
                queue_capacity(jobs: usize) -> usize, Inherited, COUNT, any, "64";

                /// Whether more threads or the queue are used first. Default: [`Growth::QueueFirst`] if
                /// [`core_threads`](Self::core_threads) is set, else [`Growth::ThreadsFirst`].
                growth(order: Growth) -> Growth, Threads, GROWTH, any, "Growth::ThreadsFirst";

                /// What happens to a job that does not fit. Default: [`RejectionPolicy::Abort`], with
                /// [shedding](Self::auto_shed), which naming a policy turns off.
                rejection_policy(policy: RejectionPolicy) -> Policy, Inherited, POLICY, any, "RejectionPolicy::Discard";

                /// A job that has been due this long without starting gives
                /// [`Expired`](crate::ErrorKind::Expired), even while every worker is stuck. Default:
                /// `Duration::MAX`, no limit.
                max_queue_wait(limit: Duration) -> Duration, Inherited, THRESHOLD, some_time, "Duration::from_millis(250)";

                /// How many jobs may [wait for room](crate::JobBuilder::wait_for_room) and callers for a
                /// [permit](crate::ThreadPoolExecutor::reserve). More get [`QueueFull`](crate::ErrorKind::QueueFull). Default: no limit.
                max_waiters(callers: usize) -> usize, Inherited, COUNT, any, "1000";

                /// How many futures and streams may be unfinished at once. One that is suspended holds no thread
                /// and no place in the queue, so this is its only bound. Default: 10,000.
                max_futures(count: usize) -> usize, Inherited, COUNT, not_zero, "1000";

                /// Raises a queued job by one priority level for each `step` that it has waited, so that no
                /// job starves. Default: `Duration::MAX`, strict priorities.
                priority_aging(step: Duration) -> Duration, Inherited, THRESHOLD, some_time, "Duration::from_millis(100)";

                /// Keeps waits near `target_wait` under lasting overload, whatever the queue's capacity.
                /// Default: `Duration::MAX`, off.
                ///
                /// Once the oldest queued job has been over the target for ten times the target without a
                /// break, every job that is over it gives [`Expired`](crate::ErrorKind::Expired), until the
                /// overload ends. A burst that drains sooner loses nothing. Jobs that waited for room, had a permit or
                /// bypassed the queue limit are never shed.
                shed_load(target_wait: Duration) -> Duration, Inherited, THRESHOLD, some_time, "Duration::from_millis(5)";

                /// Reports a job that has run this long, once and while it still runs, through a warning event
                /// and [`on_slow_job`](Self::on_slow_job). Default: `Duration::MAX`, off.
                slow_job_threshold(run_time: Duration) -> Duration, Inherited, THRESHOLD, some_time, "Duration::from_secs(5)";

                /// At [`shutdown`](crate::ThreadPoolExecutor::shutdown), delayed jobs that fall due within
                /// `grace` stay, run on time and hold up termination. The others give
                /// [`ShutDown`](crate::ErrorKind::ShutDown). A periodic job's next run counts as a delayed
                /// job, and is its last. Default: zero. `Duration::MAX` keeps them all.
                keep_delayed_at_shutdown(grace: Duration) -> Duration, Inherited, GRACE, any, "Duration::from_secs(2)";

                /// While jobs come and go within microseconds, lets one idle worker spin for up to 50 µs, and a
                /// handle spin for up to 12 µs or keep waking its own task for up to 40 µs. An idle pool never
                /// spins, nor does a process with one CPU. Default: on.
                spin(enabled: bool) -> bool, Threads, FLAG, any, "false";

                /// A [lane](crate::ThreadPoolExecutor::lane)'s share of thread time while other lanes are busy
                /// too. A lane that rested has no credit to spend. Default: 1, as for the pool's own jobs.
                weight(share: u32) -> u32, Lanes, WEIGHT, not_zero, "3";

                /// How many of the pool's threads are kept for this [lane](crate::ThreadPoolExecutor::lane).
                /// They are never lent, since a job cannot be preempted, and start whatever the growth order.
                /// Default: 0.
                ///
                /// A pool whose size comes from the CPU count grows to one thread more than its lanes'
                /// guarantees. With a `max_threads` that you named, a change that would leave a lane without a
                /// thread is refused.
                guaranteed_threads(count: usize) -> usize, Lanes, COUNT, any, "1";

                /// The most jobs that one [key](crate::JobBuilder::key) may have queued. Default: a key may
                /// queue while it has fewer jobs queued than the queue has free places, so that a flood gets
                /// half and a quiet key finds room.
                max_queued_per_key(jobs: usize) -> usize, Inherited, COUNT, any, "16";

                /// The most jobs that one [key](crate::JobBuilder::key) may run at once. With 1, its jobs of
                /// one priority run one at a time and in order, while other keys use the other threads.
                /// Default: no limit.
                max_running_per_key(jobs: usize) -> usize, Inherited, COUNT, not_zero, "1";

                /// The most [bytes](crate::JobBuilder::bytes) that queued and running jobs may declare together.
                /// Past it the pool is full. A job that is larger still is admitted when no other holds bytes.
                /// Default: no limit.
                max_bytes(bytes: usize) -> usize, Inherited, SIZE_LIMIT, not_zero, "256 << 20";

                /// Changes how the pool refuses jobs whose callers would leave before they ended.
                ///
                /// With no setting, a pool that has proof of an overload refuses such a job when its handle is
                /// polled, and runs every other. Naming a [`queue_capacity`](Self::queue_capacity) or a
                /// [`rejection_policy`](Self::rejection_policy) turns that off, and so does `false`.
                ///
                /// `true` is for jobs that are of no use without their callers. A handle that was polled and is
                /// then dropped takes its job out of the queue, less proof is needed, and a job is refused when it
                /// is submitted, through the policy. A handle that was never polled, and `execute`, still detach.
                auto_shed(enabled: bool) -> bool, Inherited, FLAG, any, "true";
            }
        }
    };
}
pub(crate) use settings_table;
