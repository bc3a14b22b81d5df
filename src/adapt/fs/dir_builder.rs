//! Options for making a directory.

use std::path::Path;
use std::{fs, io};

use super::path_call;
use crate::adapt::io::{Effect, Jobs};

/// Makes directories with options. See [`std::fs::DirBuilder`].
#[doc = example!("DirBuilder::new().recursive(true).create(dir.join(\"a/b\")).await?;")]
#[derive(Debug)]
pub struct DirBuilder {
    jobs: Jobs,
    recursive: bool,
    #[cfg(unix)]
    mode: u32,
}

impl DirBuilder {
    /// Not recursive, and with the usual permissions.
    #[doc = example!("DirBuilder::new().create(dir.join(\"cache\")).await?;")]
    pub fn new() -> Self {
        Self::on(Jobs::on_default_pool())
    }

    pub(super) fn on(jobs: Jobs) -> Self {
        Self {
            jobs,
            recursive: false,
            #[cfg(unix)]
            mode: 0o777,
        }
    }

    /// Whether missing parents are made too, and a directory that exists is no error.
    #[doc = example!("DirBuilder::new().recursive(true).create(dir).await?;")]
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// The permission bits of new directories, before the umask. Default: `0o777`. Unix only.
    #[doc = example!("DirBuilder::new().mode(0o700).create(dir.join(\"private\")).await?;")]
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = mode;
        self
    }

    /// Makes the directory.
    #[doc = example!("assert!(DirBuilder::new().create(dir).await.is_err(), \"it exists\");")]
    #[track_caller]
    pub fn create(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
        let jobs = self.jobs.located();
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, self.mode);
        async move {
            let paths = [path.as_ref().to_owned()];
            path_call::run(&jobs, Effect::Changes, paths, move |[path]| builder.create(path)).await
        }
    }
}

impl Default for DirBuilder {
    fn default() -> Self {
        Self::new()
    }
}
