//! Files, stored with gzip. Packing runs on the `compress` pool, and `offlane::fs` does the disk's
//! part on the default pool, so a slow disk holds no thread that could be packing.

use std::io::{self, Read, Write};
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, State};
use axum::http::StatusCode;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use offlane::fs::{self, File};
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::App;
use crate::error::Error;

#[derive(Serialize)]
pub struct Stored {
    bytes: usize,
    compressed_bytes: usize,
}

pub async fn upload(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
    contents: Bytes,
) -> Result<Json<Stored>, Error> {
    let (path, bytes) = (path_in(&app.files, &name)?, contents.len());
    let job = app.pools.compress.job().label("compress");
    let packed = job.submit(move || compress(&contents)).abort_on_drop().await??;
    store(&packed, &app.files, &path).await?;
    Ok(Json(Stored { bytes, compressed_bytes: packed.len() }))
}

pub async fn download(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
) -> Result<Vec<u8>, Error> {
    let packed = match fs::read(path_in(&app.files, &name)?).await {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::Client(StatusCode::NOT_FOUND, "no such file"));
        }
        packed => packed?,
    };
    let job = app.pools.compress.job().label("decompress");
    Ok(job.submit(move || decompress(&packed)).abort_on_drop().await??)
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
async fn store(packed: &[u8], folder: &Path, path: &Path) -> io::Result<()> {
    let (mut file, temporary) = TemporaryName::create_in(folder.to_owned()).await?;
    file.write_all(packed).await?;
    // This fails if any write has failed, so no flush is needed.
    file.sync_all().await?;
    fs::rename(&temporary.0, path).await?;
    File::open(folder).await?.sync_all().await
}

/// Removes its file if that is still there, as it is after an error or when the client has left.
struct TemporaryName(PathBuf);

impl TemporaryName {
    async fn create_in(folder: PathBuf) -> io::Result<(File, Self)> {
        // Made in the job, so that it also cleans up if nobody waits for the job any more.
        let job = offlane::spawn_blocking(move || {
            let (file, path) = NamedTempFile::new_in(folder)?.keep()?;
            Ok((File::from_std(file), Self(path)))
        });
        job.await?
    }
}

impl Drop for TemporaryName {
    fn drop(&mut self) {
        let path = mem::take(&mut self.0);
        offlane::spawn_blocking(move || std::fs::remove_file(path));
    }
}
