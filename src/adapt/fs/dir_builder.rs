//! Options for making a directory.

use std::path::Path;
use std::{fs, io};

use super::Fs;
use super::functions::changed;
use super::handle::AtExit;

/// Makes directories with options. See [`std::fs::DirBuilder`].
#[doc = example!("DirBuilder::new().recursive(true).create(dir.join(\"a/b\")).await?;")]
#[derive(Debug)]
pub struct DirBuilder {
    fs: Fs,
    recursive: bool,
    #[cfg(unix)]
    mode: u32,
}

impl DirBuilder {
    /// Not recursive, and with the usual permissions.
    #[doc = example!("DirBuilder::new().create(dir.join(\"cache\")).await?;")]
    pub fn new() -> Self {
        Self::on(Fs::DEFAULT)
    }

    pub(super) fn on(fs: Fs) -> Self {
        Self {
            fs,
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
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, self.mode);
        self.fs
            .run([path.as_ref().to_owned()], AtExit::Abandon, move |[path]| {
                changed(builder.create(path))
            })
            .await
    }
}

impl Default for DirBuilder {
    fn default() -> Self {
        Self::new()
    }
}
