//! Opening a file.

#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::descriptor::Descriptor;
use super::file::File;
use super::{lost_writes, path_call};
use crate::adapt::io::{Effect, Jobs};

/// How to open a file. See [`std::fs::OpenOptions`].
#[doc = example!("let log = OpenOptions::new().append(true).create(true).open(&path).await?;")]
#[derive(Clone, Debug)]
pub struct OpenOptions {
    jobs: Jobs,
    std: fs::OpenOptions,
    /// These repeat what `std` has, which cannot be read back.
    write: bool,
    append: bool,
    truncate: bool,
    create_new: bool,
}

/// Defines methods that pass their value on to std's method of the same name.
macro_rules! options {
    ($(
        $(#[doc = $doc:literal])+
        $(#[cfg($platform:meta)])?
        #[example($example:literal)]
        fn $name:ident($value:ident: $type:ty) $(sets $flag:ident)?;
    )+) => {$(
        $(#[doc = $doc])+
        #[doc = example!(concat!("let file = OpenOptions::new()", $example, ".open(&path).await?;"))]
        $(#[cfg($platform)])?
        pub fn $name(&mut self, $value: $type) -> &mut Self {
            $(self.$flag = $value;)?
            self.std.$name($value);
            self
        }
    )+};
}

impl OpenOptions {
    /// Every option off.
    #[doc = example!("let file = OpenOptions::new().read(true).open(&path).await?;")]
    pub fn new() -> Self {
        Self::on(Jobs::on_default_pool())
    }

    pub(super) fn on(jobs: Jobs) -> Self {
        Self {
            jobs,
            std: fs::OpenOptions::new(),
            write: false,
            append: false,
            truncate: false,
            create_new: false,
        }
    }

    options! {
        /// Allows reading.
        #[example(".read(true)")]
        fn read(read: bool);

        /// Allows writing, from the start of the file.
        #[example(".write(true)")]
        fn write(write: bool) sets write;

        /// Allows writing, always at the end of the file.
        #[example(".append(true)")]
        fn append(append: bool) sets append;

        /// Empties the file. Needs `write`.
        #[example(".write(true).truncate(true)")]
        fn truncate(truncate: bool) sets truncate;

        /// Creates the file if it is missing. Needs `write` or `append`.
        #[example(".append(true).create(true)")]
        fn create(create: bool);

        /// Creates the file, and fails if it exists, in one step. Needs `write` or `append`.
        #[example(".write(true).create_new(!path.exists())")]
        fn create_new(create_new: bool) sets create_new;

        /// The permission bits of a new file, before the umask. Default: `0o666`. Unix only.
        #[cfg(unix)]
        #[example(".write(true).create(true).mode(0o600)")]
        fn mode(mode: u32);

        /// More flags for `open`, in place of any set before. Unix only.
        #[cfg(unix)]
        #[example(".read(true).custom_flags(0)")]
        fn custom_flags(flags: i32);

        /// `CreateFile`'s access rights, in place of `read`, `write` and `append`. Windows only.
        #[cfg(windows)]
        #[example(".access_mode(0)")]
        fn access_mode(access: u32);

        /// What others may do with the file while it is open. Default: everything. Windows only.
        #[cfg(windows)]
        #[example(".read(true).share_mode(0)")]
        fn share_mode(share: u32);

        /// More flags for `CreateFile`, in place of any set before. Windows only.
        #[cfg(windows)]
        #[example(".read(true).custom_flags(0x0800_0000)")]
        fn custom_flags(flags: u32);

        /// The attributes of a new file. Windows only.
        #[cfg(windows)]
        #[example(".write(true).create(true).attributes(0x100)")]
        fn attributes(attributes: u32);

        /// How far the server of a named pipe may act as this process. Windows only.
        #[cfg(windows)]
        #[example(".read(true).security_qos_flags(0x0001_0000)")]
        fn security_qos_flags(flags: u32);
    }

    /// Opens the file at `path`.
    #[doc = example!("assert!(OpenOptions::new().read(true).open(dir.join(\"missing\")).await.is_err());")]
    #[track_caller]
    pub fn open(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<File>> {
        self.clone().into_file(path)
    }

    #[track_caller]
    pub(super) fn into_file(
        self,
        path: impl AsRef<Path>,
    ) -> impl Future<Output = io::Result<File>> {
        let Self { jobs, std, write, append, truncate, create_new } = self;
        let jobs = jobs.located();
        let effect = if write || append { Effect::Changes } else { Effect::Looks };
        let open = move |[path]: [PathBuf; 1]| {
            let descriptor = Descriptor::new(std.open(path)?);
            // Now, so that calls on other pools need not ask this disk if its first write is stuck.
            let id = if effect == Effect::Changes { descriptor.id() } else { None };
            if let Some(id) = id.filter(|_| truncate || create_new) {
                lost_writes::forget(id);
            }
            Ok(descriptor)
        };
        async move {
            let descriptor =
                path_call::run(&jobs, effect, [path.as_ref().to_owned()], open).await?;
            Ok(File::new(jobs, descriptor))
        }
    }

    pub(super) fn for_open(mut self) -> Self {
        self.read(true);
        self
    }

    pub(super) fn for_create(mut self) -> Self {
        self.write(true).create(true).truncate(true);
        self
    }

    pub(super) fn for_create_new(mut self) -> Self {
        self.read(true).write(true).create_new(true);
        self
    }
}

impl File {
    /// Opens a file for reading. See [`std::fs::File::open`].
    #[doc = example!("assert_eq!(File::open(&path).await?.read_u8().await?, b'h');")]
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        OpenOptions::new().for_open().into_file(path)
    }

    /// Opens a file for writing, created or emptied. See [`std::fs::File::create`].
    #[doc = example!("File::create(&path).await?.write_all(b\"new\").await?;")]
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> impl Future<Output = io::Result<Self>> {
        OpenOptions::new().for_create().into_file(path)
    }

    /// Creates a file for reading and writing, unless it exists. See [`std::fs::File::create_new`].
    #[doc = example!("assert!(File::create_new(&path).await.is_err());")]
    #[track_caller]
    pub fn create_new<P: AsRef<Path>>(path: P) -> impl Future<Output = io::Result<Self>> {
        OpenOptions::new().for_create_new().into_file(path)
    }

    /// The same as [`OpenOptions::new`].
    #[doc = example!("File::options().append(true).open(&path).await?.write_u8(b'!').await?;")]
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(std: fs::OpenOptions) -> Self {
        Self { std, write: true, ..Self::new() }
    }
}
