//! Files, stored with gzip. Packing runs in the `compress` lane and the rest on the `disk` pool, so
//! a slow disk holds no thread that could be packing.
//!
//! A request's first job on `disk` is an ordinary one, which a full pool refuses. The later ones go
//! through `offlane::fs`, which waits for room, so that no upload is given up half way.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, mem};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, State};
use axum::http::StatusCode;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use offlane::ThreadPoolExecutor;
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::App;
use crate::caller::Caller;
use crate::error::Error;

#[derive(Serialize)]
pub struct Stored {
    bytes: usize,
    compressed_bytes: usize,
}

pub async fn upload(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
    caller: Caller,
    contents: Bytes,
) -> Result<Json<Stored>, Error> {
    let (path, bytes) = (path_in(&app.files, &name)?, contents.len());
    let job = caller.job(&app.pools.compress, "compress").bytes(bytes);
    let packed = job.submit(move || compress(&contents)).await??;
    store(&app, &caller, &packed, &path).await?;
    Ok(Json(Stored { bytes, compressed_bytes: packed.len() }))
}

pub async fn download(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
    caller: Caller,
) -> Result<Vec<u8>, Error> {
    let path = path_in(&app.files, &name)?;
    let packed = match caller.job(&app.pools.disk, "read-file").submit(|| fs::read(path)).await? {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::Client(StatusCode::NOT_FOUND, "no such file"));
        }
        packed => packed?,
    };
    let job = caller.job(&app.pools.compress, "decompress").bytes(packed.len());
    Ok(job.submit(move || decompress(&packed)).await??)
}

/// Takes only names that stay inside `folder`.
fn path_in(folder: &Path, name: &str) -> Result<PathBuf, Error> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if !plain || name.starts_with('.') || name.len() > 100 {
        let rule = "a name has up to 100 of A-Z a-z 0-9 . _ - and does not start with a dot";
        return Err(Error::Client(StatusCode::BAD_REQUEST, rule));
    }
    Ok(folder.join(format!("{name}.gz")))
}

fn compress(contents: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(contents)?;
    encoder.finish()
}

fn decompress(packed: &[u8]) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut contents)?;
    Ok(contents)
}

/// Writes under a temporary name and renames, so that no reader sees half a file.
async fn store(app: &App, caller: &Caller, packed: &[u8], path: &Path) -> Result<(), Error> {
    let (pool, folder) = (app.pools.disk.clone(), app.files.clone());
    let job = caller.job(&app.pools.disk, "create-file");
    // Made in the job, so that it also cleans up if nobody waits for the job any more.
    let (file, temporary) = job.submit(move || TemporaryName::create(&folder, pool)).await??;

    // No deadline from here on: an upload that has begun is finished.
    let disk = caller.patient_job(&app.pools.disk, "store-file").fs();
    let mut file = disk.from_std(file);
    file.write_all(packed).await?;
    // This fails if any write has failed, so no flush is needed.
    file.sync_all().await?;
    disk.rename(&temporary.path, path).await?;
    Ok(disk.open(&app.files).await?.sync_all().await?)
}

/// Removes its file if that is still there, as it is after an error or when the client has left.
struct TemporaryName {
    path: PathBuf,
    pool: ThreadPoolExecutor,
}

impl TemporaryName {
    fn create(folder: &Path, pool: ThreadPoolExecutor) -> io::Result<(fs::File, Self)> {
        let (file, path) = NamedTempFile::new_in(folder)?.keep()?;
        Ok((file, Self { path, pool }))
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        let path = mem::take(&mut self.path);
        // A handle that is never polled leaves its job to run.
        let job = self.pool.job().label("remove-file").wait_for_room();
        drop(job.submit(|| fs::remove_file(path)));
    }
}
