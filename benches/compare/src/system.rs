//! What the benchmark asks of the operating system.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};

pub fn cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn cpu_model() -> String {
    let field = |key: &str| proc_field("/proc/cpuinfo", key);
    let name = field("model name").unwrap_or_else(|_| "unknown model".to_owned());
    // A virtual machine's model name often says little.
    match (field("cpu family"), field("model")) {
        (Ok(family), Ok(model)) => format!("{name}, family {family}, model {model}"),
        _ => name,
    }
}

/// CPU time used so far by all threads of this process.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for writing.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    assert_eq!(status, 0, "the process has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// CPU time used so far by the live threads other than the main one, as the scheduler counts it.
pub fn other_threads_cpu_time() -> Result<Duration> {
    let mut nanos = 0;
    for thread in fs::read_dir("/proc/self/task")? {
        let thread = thread?;
        if thread.file_name() != *std::process::id().to_string() {
            let figures = fs::read_to_string(thread.path().join("schedstat"))?;
            nanos += figures.split(' ').next().unwrap_or_default().parse::<u64>()?;
        }
    }
    Ok(Duration::from_nanos(nanos))
}

pub fn peak_memory_mib() -> Result<f64> {
    let field = proc_field("/proc/self/status", "VmHWM")?;
    Ok(field.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

pub fn threads() -> Result<usize> {
    Ok(proc_field("/proc/self/status", "Threads")?.parse()?)
}

fn proc_field(path: &str, key: &str) -> Result<String> {
    let text = fs::read_to_string(path).with_context(|| format!("reading {path}"))?;
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim().to_owned())
        .with_context(|| format!("{path} has no {key}"))
}

/// Turns a hang into a `SIGALRM`. A watchdog thread would show in the thread count.
pub fn end_process_after(seconds: u32) {
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(seconds) };
}

/// The CPUs that this thread may run on.
#[cfg(target_os = "linux")]
pub fn allowed_cpus() -> Result<Vec<usize>> {
    // SAFETY: all zeroes is the empty set, the size passed is the set's own, and each index is in it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        let status = libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        anyhow::ensure!(status == 0, std::io::Error::last_os_error());
        Ok((0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect())
    }
}

/// Keeps this thread, and the threads it starts from now on, on one of the allowed CPUs.
#[cfg(target_os = "linux")]
pub fn pin_to(cpu: usize) -> Result<()> {
    // SAFETY: all zeroes is the empty set, and the size passed is the set's own.
    let status = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    anyhow::ensure!(status == 0, std::io::Error::last_os_error());
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn allowed_cpus() -> Result<Vec<usize>> {
    Ok(Vec::new())
}

#[cfg(not(target_os = "linux"))]
pub fn pin_to(_cpu: usize) -> Result<()> {
    anyhow::bail!("pinning to a CPU needs Linux")
}
