//! Runs a probe in a process of its own: JSON in as an argument, JSON out on stdout.

use std::process::{self, Command, Stdio};
use std::{env, panic};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

use crate::probes::Probe;
use crate::system;

const WATCHDOG_SECONDS: u32 = 120;

pub fn measure<T: DeserializeOwned>(probe: Probe) -> Result<T> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("child").arg(serde_json::to_string(&probe)?);
    read_json(&mut command)
}

pub fn read_json<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let output = command.stderr(Stdio::inherit()).output()?;
    let status = output.status;
    ensure!(status.success(), "{command:?} ended with {status}");
    serde_json::from_slice(&output.stdout).with_context(|| format!("reading {command:?}"))
}

/// The other end of [`measure`].
pub fn serve(probe: &str) -> Result<()> {
    system::end_process_after(WATCHDOG_SECONDS);
    answer(serde_json::from_str(probe)?)
}

pub fn answer(probe: Probe) -> Result<()> {
    // Pools and tokio catch panics, which would turn a failed check into a missing answer.
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        print(info);
        process::exit(101);
    }));
    println!("{}", probe.run()?);
    Ok(())
}
