//! The calls on paths. Each is both a function, for the default pool, and a method of [`Fs`].

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use super::handle::Fs;
use super::read_dir::ReadDir;
use super::{lost_writes, path_call};
use crate::adapt::io::{Effect, Jobs};

/// Defines both forms, with one example. `$job` is evaluated at the first poll, and gives the job's
/// closure, which gets the paths as an array. An `async fn` could not record its caller.
macro_rules! calls {
    ($(
        $(#[doc = $doc:literal])+
        $(#[cfg($platform:meta)])?
        #[example($before:literal, $after:literal)]
        #[effect($effect:ident)]
        fn $name:ident($($path:ident),+ $(; $extra:ident: $type:ty)?) -> $output:ty { $job:expr }
    )+) => {$(
        $(#[doc = $doc])+
        #[doc = example!(concat!($before, "fs::", stringify!($name), $after))]
        $(#[cfg($platform)])?
        #[track_caller]
        pub fn $name(
            $($path: impl AsRef<Path>),+
            $(, $extra: $type)?
        ) -> impl Future<Output = io::Result<$output>> {
            let jobs = Jobs::on_default_pool();
            async move {
                let paths = [$($path.as_ref().to_owned()),+];
                path_call::run(&jobs, Effect::$effect, paths, $job).await
            }
        }

        $(#[cfg($platform)])?
        impl Fs {
            #[doc = concat!("[`", stringify!($name), "`](fn@super::", stringify!($name), ") on this pool.")]
            #[doc = example!(concat!($before, "pool.fs().", stringify!($name), $after))]
            #[track_caller]
            pub fn $name(
                &self,
                $($path: impl AsRef<Path>),+
                $(, $extra: $type)?
            ) -> impl Future<Output = io::Result<$output>> {
                let jobs = self.jobs();
                async move {
                    let paths = [$($path.as_ref().to_owned()),+];
                    path_call::run(&jobs, Effect::$effect, paths, $job).await
                }
            }
        }
    )+};
}

calls! {
    /// The absolute form of a path, with its links resolved. See [`std::fs::canonicalize`].
    #[example("assert!(", "(\".\").await?.is_absolute());")]
    #[effect(Looks)]
    fn canonicalize(path) -> PathBuf { |[path]| fs::canonicalize(path) }

    /// Copies a file's contents and permissions, and returns its length. See [`std::fs::copy`].
    #[example("assert_eq!(", "(&path, dir.join(\"twin\")).await?, 5);")]
    #[effect(Changes)]
    fn copy(from, to) -> u64 {
        |[from, to]| {
            lost_writes::check(&from)?;
            let length = fs::copy(from, &to)?;
            lost_writes::forget_at(&to);
            Ok(length)
        }
    }

    /// Makes a directory whose parent exists. See [`std::fs::create_dir`].
    #[example("", "(dir.join(\"cache\")).await?;")]
    #[effect(Changes)]
    fn create_dir(path) -> () { |[path]| fs::create_dir(path) }

    /// Makes a directory and its missing parents. See [`std::fs::create_dir_all`].
    #[example("", "(dir.join(\"cache/thumbs\")).await?;")]
    #[effect(Changes)]
    fn create_dir_all(path) -> () { |[path]| fs::create_dir_all(path) }

    /// Gives a file a second name. See [`std::fs::hard_link`].
    #[example("", "(&path, dir.join(\"alias\")).await?;")]
    #[effect(Changes)]
    fn hard_link(original, link) -> () {
        |[original, link]| lost_writes::check(&original).and_then(|()| fs::hard_link(original, link))
    }

    /// The metadata of what a path leads to. See [`std::fs::metadata`].
    #[example("assert_eq!(", "(&path).await?.len(), 5);")]
    #[effect(Looks)]
    fn metadata(path) -> Metadata { |[path]| fs::metadata(path) }

    /// All the bytes of a file. See [`std::fs::read`].
    #[example("assert_eq!(", "(&path).await?, b\"hello\");")]
    #[effect(Looks)]
    fn read(path) -> Vec<u8> { |[path]| fs::read(path) }

    /// Where a symbolic link points. See [`std::fs::read_link`].
    #[example("assert!(", "(&path).await.is_err(), \"it is no link\");")]
    #[effect(Looks)]
    fn read_link(path) -> PathBuf { |[path]| fs::read_link(path) }

    /// All the text of a file, which must be UTF-8. See [`std::fs::read_to_string`].
    #[example("assert_eq!(", "(&path).await?, \"hello\");")]
    #[effect(Looks)]
    fn read_to_string(path) -> String { |[path]| fs::read_to_string(path) }

    /// Removes an empty directory. See [`std::fs::remove_dir`].
    #[example("assert!(", "(dir).await.is_err(), \"it is not empty\");")]
    #[effect(Changes)]
    fn remove_dir(path) -> () { |[path]| fs::remove_dir(path) }

    /// Removes a directory and all that is in it. See [`std::fs::remove_dir_all`].
    #[example("", "(dir).await?;")]
    #[effect(Changes)]
    fn remove_dir_all(path) -> () { |[path]| fs::remove_dir_all(path) }

    /// Removes a file or a link. See [`std::fs::remove_file`].
    #[example("", "(&path).await?;")]
    #[effect(Changes)]
    fn remove_file(path) -> () { |[path]| fs::remove_file(path) }

    /// Moves a file or directory, and replaces what is at `to`. See [`std::fs::rename`].
    #[example("", "(&path, dir.join(\"welcome\")).await?;")]
    #[effect(Changes)]
    fn rename(from, to) -> () {
        |[from, to]| lost_writes::check(&from).and_then(|()| fs::rename(from, to))
    }

    /// Changes permissions. See [`std::fs::set_permissions`].
    #[example("let permissions = path.metadata()?.permissions();\n", "(&path, permissions).await?;")]
    #[effect(Changes)]
    fn set_permissions(path; perm: Permissions) -> () {
        move |[path]| fs::set_permissions(path, perm)
    }

    /// Makes `link` a symbolic link to `original`. Unix only.
    #[cfg(unix)]
    #[example("", "(&path, dir.join(\"link\")).await?;")]
    #[effect(Changes)]
    fn symlink(original, link) -> () {
        |[original, link]| std::os::unix::fs::symlink(original, link)
    }

    /// Makes `link` a symbolic link to the directory `original`. Windows only, with the privilege.
    #[cfg(windows)]
    #[example("let made = ", "(dir, dir.join(\"link\")).await;")]
    #[effect(Changes)]
    fn symlink_dir(original, link) -> () {
        |[original, link]| std::os::windows::fs::symlink_dir(original, link)
    }

    /// Makes `link` a symbolic link to the file `original`. Windows only, with the privilege.
    #[cfg(windows)]
    #[example("let made = ", "(&path, dir.join(\"link\")).await;")]
    #[effect(Changes)]
    fn symlink_file(original, link) -> () {
        |[original, link]| std::os::windows::fs::symlink_file(original, link)
    }

    /// The metadata of a path itself, even if it is a link. See [`std::fs::symlink_metadata`].
    #[example("assert!(!", "(&path).await?.is_symlink());")]
    #[effect(Looks)]
    fn symlink_metadata(path) -> Metadata { |[path]| fs::symlink_metadata(path) }

    /// Whether a path leads anywhere, or an error if that cannot be told. See [`Path::try_exists`].
    #[example("assert!(", "(&path).await?);")]
    #[effect(Looks)]
    fn try_exists(path) -> bool { |[path]| path.try_exists() }

    /// Makes `contents` the whole of a file, which it creates if need be. See [`std::fs::write`].
    #[example("", "(&path, \"goodbye\").await?;")]
    #[effect(Changes)]
    fn write(path; contents: impl AsRef<[u8]>) -> () {{
        let contents = into_vec(contents);
        move |[path]| {
            fs::write(&path, contents)?;
            lost_writes::forget_at(&path);
            Ok(())
        }
    }}
}

/// Moves a `Vec` or a `String`, so that the async thread does not copy a large file.
fn into_vec(contents: impl AsRef<[u8]>) -> Vec<u8> {
    castaway::match_type!(contents, {
        Vec<u8> as bytes => bytes,
        String as text => text.into_bytes(),
        other => other.as_ref().to_vec(),
    })
}

/// The entries of a directory, in no particular order. See [`std::fs::read_dir`].
#[doc = example!("assert!(fs::read_dir(dir).await?.next_entry().await?.is_some());")]
#[track_caller]
pub fn read_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<ReadDir>> {
    ReadDir::open(Jobs::on_default_pool(), path)
}

impl Fs {
    /// [`read_dir`](fn@super::read_dir) on this pool.
    #[doc = example!("assert!(pool.fs().read_dir(dir).await?.next_entry().await?.is_some());")]
    #[track_caller]
    pub fn read_dir(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<ReadDir>> {
        ReadDir::open(self.jobs(), path)
    }
}

#[cfg(test)]
mod tests {
    use super::into_vec;

    #[test]
    fn owned_contents_are_moved_and_borrowed_ones_copied() {
        let bytes = vec![1, 2, 3];
        let text = String::from("text");
        assert_eq!(into_vec(&bytes), bytes);
        let addresses = [bytes.as_ptr(), text.as_ptr()];
        let moved = [into_vec(bytes), into_vec(text)];
        assert_eq!(moved.each_ref().map(|it| it.as_ptr()), addresses);
    }
}
