//! A table that is computed and compressed while it is sent. It is a stream in the `compress` lane,
//! so a client that reads slowly holds a few chunks of memory and no thread.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, stream};

use crate::App;
use crate::caller::Caller;
use crate::error::Error;

/// About a millisecond of work, which is how long a login may have to wait for a thread.
const ROWS_PER_CHUNK: usize = 2_000;

/// The encoder's state, the 8 chunks that a stream may be ahead by, and the one being made.
const BYTES_HELD: usize = 1 << 20;

pub async fn download(
    State(app): State<Arc<App>>,
    Path(rows): Path<u64>,
    caller: Caller,
) -> Result<impl IntoResponse, Error> {
    let job = caller.job(&app.pools.compress, "report").bytes(BYTES_HELD);
    let mut chunks = job.stream(stream::iter(chunks(rows)));
    // A refusal is the first item. After the head has gone, an error can only cut the body short.
    let first = chunks.next().await.transpose()?;
    let chunks = stream::iter(first).chain(chunks.map(|chunk| chunk?));
    let head = [(header::CONTENT_TYPE, "text/csv"), (header::CONTENT_ENCODING, "gzip")];
    Ok((head, Body::from_stream(chunks)))
}

fn chunks(rows: u64) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let (mut numbers, mut encoder) = (1..=rows, None);
    let mut has_ended = false;
    std::iter::from_fn(move || {
        if has_ended {
            return None;
        }
        // Made here, so that a request which is refused or still queued has none.
        let encoder =
            encoder.get_or_insert_with(|| GzEncoder::new(Vec::new(), Compression::fast()));
        let text = String::from_iter(numbers.by_ref().take(ROWS_PER_CHUNK).map(row));
        has_ended = text.is_empty();
        let written =
            if has_ended { encoder.try_finish() } else { encoder.write_all(text.as_bytes()) };
        Some(written.map(|()| mem::take(encoder.get_mut())))
    })
}

/// A number and its fifth power, modulo 2^64.
fn row(number: u64) -> String {
    format!("{number},{}\n", number.wrapping_pow(5))
}
