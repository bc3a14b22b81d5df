//! Files, stored with gzip, on the `compress` pool.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, State};
use axum::http::StatusCode;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::App;
use crate::error::Error;

#[derive(Serialize)]
pub struct Stored {
    bytes: usize,
    compressed_bytes: u64,
}

pub async fn upload(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
    contents: Bytes,
) -> Result<Json<Stored>, Error> {
    let (folder, path) = (app.files.clone(), path_in(&app.files, &name)?);
    let job = app.pools.compress.job().label("compress");
    Ok(Json(job.submit(move || compress(&contents, &folder, &path)).abort_on_drop().await??))
}

pub async fn download(
    State(app): State<Arc<App>>,
    extract::Path(name): extract::Path<String>,
) -> Result<Vec<u8>, Error> {
    let path = path_in(&app.files, &name)?;
    let job = app.pools.compress.job().label("decompress");
    match job.submit(move || decompress(&path)).abort_on_drop().await? {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(Error::Client(StatusCode::NOT_FOUND, "no such file"))
        }
        contents => Ok(contents?),
    }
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

/// Writes under a temporary name and renames, so that no reader sees half a file.
fn compress(contents: &[u8], folder: &Path, path: &Path) -> io::Result<Stored> {
    let mut encoder = GzEncoder::new(NamedTempFile::new_in(folder)?, Compression::default());
    encoder.write_all(contents)?;
    let temporary = encoder.finish()?;
    temporary.as_file().sync_all()?;
    let file = temporary.persist(path)?;
    File::open(folder)?.sync_all()?;
    Ok(Stored { bytes: contents.len(), compressed_bytes: file.metadata()?.len() })
}

fn decompress(path: &Path) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    GzDecoder::new(File::open(path)?).read_to_end(&mut contents)?;
    Ok(contents)
}
