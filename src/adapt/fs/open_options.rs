//! Options for opening a file.

#[cfg(unix)]
use std::os::unix::fs::OpenOptionsExt;
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::{fs, io};

use super::descriptor::Descriptor;
use super::functions::changed;
use super::handle::AtExit;
use super::{File, Fs};

/// How to open a file. See [`std::fs::OpenOptions`].
#[doc = example!("let log = OpenOptions::new().append(true).create(true).open(&path).await?;")]
#[derive(Clone, Debug)]
pub struct OpenOptions {
    fs: Fs,
    std: fs::OpenOptions,
    /// Opening may create or empty the file. std's options cannot be read back.
    may_change: bool,
}

/// Defines methods that pass their value on to std's method of the same name.
macro_rules! options {
    ($(
        $(#[doc = $doc:literal])+
        $(#[cfg($platform:meta)])?
        #[example($example:literal)]
        fn $name:ident($value:ident: $type:ty) $(changes if $changes:expr)?;
    )+) => {$(
        $(#[doc = $doc])+
        #[doc = example!(concat!("let file = OpenOptions::new()", $example, ".open(&path).await?;"))]
        $(#[cfg($platform)])?
        pub fn $name(&mut self, $value: $type) -> &mut Self {
            $(self.may_change |= $changes;)?
            self.std.$name($value);
            self
        }
    )+};
}

impl OpenOptions {
    /// Every option off.
    #[doc = example!("let file = OpenOptions::new().read(true).open(&path).await?;")]
    pub fn new() -> Self {
        Self::on(Fs::DEFAULT)
    }

    pub(super) fn on(fs: Fs) -> Self {
        Self { fs, std: fs::OpenOptions::new(), may_change: false }
    }

    options! {
        /// Allows reading.
        #[example(".read(true)")]
        fn read(read: bool);

        /// Allows writing, from the start of the file.
        #[example(".write(true)")]
        fn write(write: bool);

        /// Allows writing, always at the end of the file.
        #[example(".append(true)")]
        fn append(append: bool);

        /// Empties the file. Needs `write`.
        #[example(".write(true).truncate(true)")]
        fn truncate(truncate: bool) changes if truncate;

        /// Creates the file if it is missing. Needs `write` or `append`.
        #[example(".append(true).create(true)")]
        fn create(create: bool) changes if create;

        /// Creates the file, and fails if it exists, in one step. Needs `write` or `append`.
        #[example(".write(true).create_new(!path.exists())")]
        fn create_new(create_new: bool) changes if create_new;

        /// The permission bits of a new file, before the umask. Default: `0o666`. Unix only.
        #[cfg(unix)]
        #[example(".write(true).create(true).mode(0o600)")]
        fn mode(mode: u32);

        /// More flags for `open`, in place of any set before. Unix only.
        #[cfg(unix)]
        #[example(".read(true).custom_flags(0)")]
        fn custom_flags(flags: i32) changes if flags != 0;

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
        fn custom_flags(flags: u32) changes if flags != 0;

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
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let (options, may_change) = (self.std.clone(), self.may_change);
        let descriptor = self.fs.run([path.as_ref().to_owned()], AtExit::Abandon, move |[path]| {
            let descriptor = Descriptor::from(options.open(path)?);
            descriptor.id();
            if may_change {
                descriptor.changed(());
                changed(());
            }
            Ok(descriptor)
        });
        let descriptor = descriptor.await?;
        Ok(File::new(self.fs.pool(), descriptor))
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(std: fs::OpenOptions) -> Self {
        Self { fs: Fs::DEFAULT, std, may_change: true }
    }
}
