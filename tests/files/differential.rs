//! Seeded random programs, run on `tokio::fs` and on `offlane::fs`, which must agree at each step.
//!
//! Each library gets one blocking thread, so its jobs run in the order of their submission, and a
//! program has only one right outcome.

use crate::support::watchdog;

mod on_tokio {
    use tokio::fs;
    use tokio::task::spawn_blocking;

    struct Library;

    impl Library {
        /// Our flushes and syncs report more. The program makes up for that on this side.
        const FORGETS_FAILURES: bool = true;

        fn new() -> Self {
            Self
        }

        fn submit(&self, job: impl FnOnce() + Send + 'static) -> tokio::task::JoinHandle<()> {
            spawn_blocking(job)
        }

        async fn open(&self, options: std::fs::OpenOptions, path: &Path) -> io::Result<fs::File> {
            fs::OpenOptions::from(options).open(path).await
        }

        fn adopt(&self, file: std::fs::File) -> fs::File {
            fs::File::from_std(file)
        }

        async fn write(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
            fs::write(path, bytes).await
        }

        async fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
            fs::read(path).await
        }
    }

    include!("differential_program.rs");
}

mod on_offlane {
    use offlane::fs;

    struct Library(offlane::ThreadPoolExecutor);

    impl Library {
        const FORGETS_FAILURES: bool = false;

        fn new() -> Self {
            Self(offlane::Builder::single().build().unwrap())
        }

        fn submit(&self, job: impl FnOnce() + Send + 'static) -> offlane::JoinHandle<()> {
            self.0.submit(job)
        }

        async fn open(&self, options: std::fs::OpenOptions, path: &Path) -> io::Result<fs::File> {
            let path = path.to_owned();
            Ok(self.adopt(self.0.submit(move || options.open(path)).await??))
        }

        fn adopt(&self, file: std::fs::File) -> fs::File {
            self.0.fs().from_std(file)
        }

        async fn write(&self, path: &Path, bytes: Vec<u8>) -> io::Result<()> {
            self.0.fs().write(path, bytes).await
        }

        async fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
            self.0.fs().read(path).await
        }
    }

    include!("differential_program.rs");
}

/// `OFFLANE_FILE_SEEDS` sets the number of programs.
#[test]
fn random_programs_give_what_they_give_on_tokio() {
    let seeds = std::env::var("OFFLANE_FILE_SEEDS").map_or(100, |text| text.parse().unwrap());
    for seed in 0..seeds {
        watchdog(move || {
            let expected = on_tokio::trace(seed);
            let found = on_offlane::trace(seed);
            if let Some(step) = (0..expected.len()).find(|&step| expected[step] != found[step]) {
                let history = expected[..=step].join("\n");
                panic!("seed {seed}, on tokio:\n{history}\nand on offlane:\n{}", found[step]);
            }
        });
    }
}
