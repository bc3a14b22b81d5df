//! The calls on paths. Each is both a function, for the default pool, and a method of [`Fs`].

use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::changes::{self, FileId};
use super::handle::AtExit;
use super::{Fs, ReadDir};

/// Defines both forms, with one example. `$job` is evaluated first, and gives the job's closure,
/// which gets the paths as an array.
macro_rules! calls {
    ($(
        $(#[doc = $doc:literal])+
        $(#[cfg($platform:meta)])?
        #[example($before:literal, $after:literal)]
        $(#[at_exit($at_exit:ident)])?
        fn $name:ident($($path:ident),+ $(; $extra:ident: $type:ty)?) -> $output:ty { $job:expr }
    )+) => {$(
        $(#[doc = $doc])+
        #[doc = example!(concat!($before, "fs::", stringify!($name), $after))]
        $(#[cfg($platform)])?
        pub async fn $name($($path: impl AsRef<Path>),+ $(, $extra: $type)?) -> io::Result<$output> {
            Fs::DEFAULT.$name($($path),+ $(, $extra)?).await
        }

        $(#[cfg($platform)])?
        impl Fs {
            #[doc = concat!("[`", stringify!($name), "`](fn@super::", stringify!($name), ") on this pool.")]
            #[doc = example!(concat!($before, "pool.fs().", stringify!($name), $after))]
            pub async fn $name(
                &self,
                $($path: impl AsRef<Path>),+
                $(, $extra: $type)?
            ) -> io::Result<$output> {
                let at_exit = [$(AtExit::$at_exit,)? AtExit::Abandon][0];
                self.run([$($path.as_ref().to_owned()),+], at_exit, $job).await
            }
        }
    )+};
}

calls! {
    /// The absolute form of a path, with its links resolved. See [`std::fs::canonicalize`].
    #[example("assert!(", "(\".\").await?.is_absolute());")]
    fn canonicalize(path) -> PathBuf { |[path]| fs::canonicalize(path) }

    /// Copies a file's contents and permissions, and returns its length. See [`std::fs::copy`].
    #[example("assert_eq!(", "(&path, dir.join(\"twin\")).await?, 5);")]
    #[at_exit(Finish)]
    fn copy(from, to) -> u64 {
        |[from, to]| {
            let copied = fs::copy(from, &to);
            contents_changed(to.metadata());
            copied
        }
    }

    /// Makes a directory whose parent exists. See [`std::fs::create_dir`].
    #[example("", "(dir.join(\"cache\")).await?;")]
    fn create_dir(path) -> () { |[path]| changed(fs::create_dir(path)) }

    /// Makes a directory and its missing parents. See [`std::fs::create_dir_all`].
    #[example("", "(dir.join(\"cache/thumbs\")).await?;")]
    fn create_dir_all(path) -> () { |[path]| changed(fs::create_dir_all(path)) }

    /// Gives a file a second name. See [`std::fs::hard_link`].
    #[example("", "(&path, dir.join(\"alias\")).await?;")]
    fn hard_link(original, link) -> () { |[original, link]| changed(fs::hard_link(original, link)) }

    /// The metadata of what a path leads to. See [`std::fs::metadata`].
    #[example("assert_eq!(", "(&path).await?.len(), 5);")]
    fn metadata(path) -> Metadata { |[path]| fs::metadata(path) }

    /// All the bytes of a file. See [`std::fs::read`].
    #[example("assert_eq!(", "(&path).await?, b\"hello\");")]
    fn read(path) -> Vec<u8> { |[path]| fs::read(path) }

    /// Where a symbolic link points. See [`std::fs::read_link`].
    #[example("assert!(", "(&path).await.is_err(), \"it is no link\");")]
    fn read_link(path) -> PathBuf { |[path]| fs::read_link(path) }

    /// All the text of a file, which must be UTF-8. See [`std::fs::read_to_string`].
    #[example("assert_eq!(", "(&path).await?, \"hello\");")]
    fn read_to_string(path) -> String { |[path]| fs::read_to_string(path) }

    /// Removes an empty directory. See [`std::fs::remove_dir`].
    #[example("assert!(", "(dir).await.is_err(), \"it is not empty\");")]
    fn remove_dir(path) -> () { |[path]| changed(fs::remove_dir(path)) }

    /// Removes a directory and all that is in it. See [`std::fs::remove_dir_all`].
    #[example("", "(dir).await?;")]
    fn remove_dir_all(path) -> () { |[path]| changed(fs::remove_dir_all(path)) }

    /// Removes a file or a link. See [`std::fs::remove_file`].
    #[example("", "(&path).await?;")]
    fn remove_file(path) -> () { |[path]| changed(fs::remove_file(path)) }

    /// Moves a file or directory, and replaces what is at `to`. See [`std::fs::rename`].
    #[example("", "(&path, dir.join(\"welcome\")).await?;")]
    fn rename(from, to) -> () { |[from, to]| changed(fs::rename(from, to)) }

    /// Changes permissions. See [`std::fs::set_permissions`].
    #[example("let permissions = path.metadata()?.permissions();\n", "(&path, permissions).await?;")]
    fn set_permissions(path; perm: Permissions) -> () {
        move |[path]| changed(fs::set_permissions(path, perm))
    }

    /// Makes `link` a symbolic link to `original`. Unix only.
    #[cfg(unix)]
    #[example("", "(&path, dir.join(\"link\")).await?;")]
    fn symlink(original, link) -> () {
        |[original, link]| changed(std::os::unix::fs::symlink(original, link))
    }

    /// Makes `link` a symbolic link to the directory `original`. Windows only, with the privilege.
    #[cfg(windows)]
    #[example("let made = ", "(dir, dir.join(\"link\")).await;")]
    fn symlink_dir(original, link) -> () {
        |[original, link]| changed(std::os::windows::fs::symlink_dir(original, link))
    }

    /// Makes `link` a symbolic link to the file `original`. Windows only, with the privilege.
    #[cfg(windows)]
    #[example("let made = ", "(&path, dir.join(\"link\")).await;")]
    fn symlink_file(original, link) -> () {
        |[original, link]| changed(std::os::windows::fs::symlink_file(original, link))
    }

    /// The metadata of a path itself, even if it is a link. See [`std::fs::symlink_metadata`].
    #[example("assert!(!", "(&path).await?.is_symlink());")]
    fn symlink_metadata(path) -> Metadata { |[path]| fs::symlink_metadata(path) }

    /// Whether a path leads anywhere, or an error if that cannot be told. See [`Path::try_exists`].
    #[example("assert!(", "(&path).await?);")]
    fn try_exists(path) -> bool { |[path]| path.try_exists() }

    /// Makes `contents` the whole of a file, which it creates if need be. See [`std::fs::write`].
    #[example("", "(&path, \"goodbye\").await?;")]
    #[at_exit(Finish)]
    fn write(path; contents: impl AsRef<[u8]>) -> () {{
        let contents = contents.as_ref().to_vec();
        move |[path]| {
            let mut file = fs::File::create(path)?;
            let written = file.write_all(&contents);
            contents_changed(file.metadata());
            written
        }
    }}
}

/// The entries of a directory, in no particular order. See [`std::fs::read_dir`].
#[doc = example!("assert!(fs::read_dir(dir).await?.next_entry().await?.is_some());")]
pub async fn read_dir(path: impl AsRef<Path>) -> io::Result<ReadDir> {
    Fs::DEFAULT.read_dir(path).await
}

/// Passes on the result of a call that may have changed something, even if it failed.
pub(super) fn changed<T>(result: T) -> T {
    changes::path_changed();
    result
}

fn contents_changed(file: io::Result<Metadata>) {
    changes::path_changed();
    if let Some(id) = file.ok().as_ref().and_then(FileId::of) {
        changes::file_changed(id);
    }
}
