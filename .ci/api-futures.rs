//! Released auto traits that rustdoc does not show: the futures of `async fn`s are `Send`, and a
//! stream is `Unpin` if its input is. `api` compiles this.

use std::fs::Permissions;
use std::time::{Duration, SystemTime};

use futures_core::Stream;
use offlane::fs::{self, DirBuilder, DirEntry, File, FileTimes, Fs, OpenOptions, ReadDir};
use offlane::{CancellationToken, Iter, JobSet, MapStream, Periodic, PoolStream};
use offlane::{Reader, ThreadPoolExecutor, Writer};

fn send(_: impl Future + Send) {}

pub fn pool(pool: ThreadPoolExecutor) {
    send(pool.await_termination(Duration::ZERO));
    send(pool.shutdown_and_wait(Duration::ZERO, Duration::ZERO));
}

pub fn job_set<T: Send + 'static>(mut set: JobSet<T>) {
    send(set.join_next());
    send(set.join_next_with_id());
    send(set.shutdown());
    send(set.join_all());
}

pub fn periodic<T: Send + 'static>(mut periodic: Periodic<T>) {
    send(periodic.join_next());
}

pub fn stream<S: Stream + Unpin, F, T>(stream: MapStream<S, F, T>) -> impl Unpin {
    stream
}

pub fn futures<T: Send + 'static>(token: CancellationToken, stream: PoolStream<T>) -> impl Send + Unpin {
    send(token.cancelled());
    stream
}

pub fn bridges(iter: Iter<std::ops::Range<u8>>, reader: Reader<&'static [u8]>, writer: Writer<Vec<u8>>) {
    send(iter.into_inner());
    send(reader.into_inner());
    send(writer.into_inner());
}

/// Calls that are both a function of `fs` and a method of `Fs`.
macro_rules! send_both {
    ($fs:ident, $($name:ident),+: $arguments:tt) => {
        $(send(fs::$name $arguments); send($fs.$name $arguments);)+
    };
}

pub fn paths(on: Fs, permissions: Permissions) {
    send_both!(on, canonicalize, create_dir, create_dir_all, metadata, read, read_dir, read_link: (""));
    send_both!(on, read_to_string, remove_dir, remove_dir_all, remove_file, symlink_metadata, try_exists: (""));
    send_both!(on, copy, hard_link, rename, symlink, write: ("", ""));
    send_both!(on, set_permissions: ("", permissions.clone()));
    send(on.create(""));
    send(on.create_new(""));
    send(on.open(""));
    send(File::create(""));
    send(File::create_new(""));
    send(File::open(""));
    send(DirBuilder::new().create(""));
    send(OpenOptions::new().open(""));
}

pub fn directory(mut entries: ReadDir, entry: DirEntry) {
    send(entries.next_entry());
    send(entry.file_type());
    send(entry.metadata());
}

pub fn file(file: File, permissions: Permissions, times: FileTimes) {
    send(file.metadata());
    send(file.set_len(0));
    send(file.set_modified(SystemTime::UNIX_EPOCH));
    send(file.set_permissions(permissions));
    send(file.set_times(times));
    send(file.sync_all());
    send(file.sync_data());
    send(file.try_clone());
    send(file.into_std());
}
