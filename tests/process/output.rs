//! A subscriber whose lines a test can read.

use std::io;
use std::sync::{Arc, Mutex};

use tracing::Dispatch;

#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    pub fn subscriber(&self) -> Dispatch {
        let writer = self.clone();
        let format = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
        format.with_writer(move || writer.clone()).finish().into()
    }

    pub fn of_global_subscriber() -> Self {
        let output = Self::default();
        tracing::dispatcher::set_global_default(output.subscriber()).unwrap();
        output
    }

    /// The lines since the last call.
    pub fn take(&self) -> Vec<String> {
        let bytes = std::mem::take(&mut *self.0.lock().unwrap());
        String::from_utf8(bytes).unwrap().lines().map(|line| line.trim().to_owned()).collect()
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
