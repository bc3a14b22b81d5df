//! `tokio::fs` on a capped pool: the same functions and types, with the same results.
//!
//! ```
//! use offlane::fs; // was tokio::fs
//! use tokio::io::AsyncWriteExt;
//!
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! # let dir = tempfile::tempdir()?;
//! # let path = dir.path().join("log");
//! let mut log = fs::File::create(&path).await?;
//! log.write_all(b"started\n").await?;
//! drop(log);
//! assert_eq!(fs::read_to_string(&path).await?, "started\n");
//! # Ok(()) }
//! ```
//!
//! It runs on the [default pool](crate::default_pool), and
//! [`pool.fs()`](crate::ThreadPoolExecutor::fs) gives the same on any other pool or lane. Calls wait
//! for room. Errors are those of [`std::fs`], but for a job that the pool could not run:
//! that is an error of kind `Other` around the [`JoinError`](crate::JoinError).
//!
//! A call on a path first waits for the last write of any [`File`] there that has been dropped.
//! If that write failed, [`rename`], [`hard_link`] and [`copy`] of the file give its error.

/// A doc test in which `path` is a file with the text `hello`, in the directory `dir`.
macro_rules! example {
    ($($code:expr),+ $(,)?) => {
        concat!(
            "\n```\n",
            "# #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {\n",
            "# use offlane::fs::{self, *};\n",
            "# use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};\n",
            "# let temporary = tempfile::tempdir()?;\n",
            "# let (dir, path) = (temporary.path(), temporary.path().join(\"greeting\"));\n",
            "# std::fs::write(&path, \"hello\")?;\n",
            "# let pool = offlane::default_pool();\n",
            $($code, "\n",)+
            "# Ok(()) }\n```",
        )
    };
}

mod closing;
mod descriptor;
mod dir_builder;
mod dir_entry;
mod file;
mod file_convert;
mod file_id;
mod file_times;
mod functions;
mod handle;
mod lost_writes;
mod open_options;
mod path_call;
mod read_dir;

pub use dir_builder::DirBuilder;
pub use dir_entry::DirEntry;
pub use file::File;
pub use file_times::FileTimes;
pub use functions::*;
pub use handle::Fs;
pub use open_options::OpenOptions;
pub use read_dir::ReadDir;
