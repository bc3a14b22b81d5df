//! Notes, on the `db` pool.
//!
//! When a client disconnects, the server drops its handler. Under `auto_shed`, that takes the job
//! out of the queue and frees its place. A job that has started runs to its end.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use crate::App;
use crate::caller::Caller;
use crate::error::Error;

#[derive(Serialize)]
pub struct Added {
    id: i64,
}

pub async fn add(
    State(app): State<Arc<App>>,
    caller: Caller,
    text: String,
) -> Result<(StatusCode, Json<Added>), Error> {
    let database = app.database.clone();
    let job = caller.job(&app.pools.db, "add-note");
    let id = job.submit(move || database.with(|db| insert(db, &text))?).await??;
    Ok((StatusCode::CREATED, Json(Added { id })))
}

pub async fn read(
    State(app): State<Arc<App>>,
    caller: Caller,
    Path(id): Path<i64>,
) -> Result<String, Error> {
    let database = app.database.clone();
    let job = caller.job(&app.pools.db, "read-note");
    let text = job.submit(move || database.with(|db| select(db, id))?).await??;
    text.ok_or(Error::Client(StatusCode::NOT_FOUND, "no such note"))
}

fn insert(db: &Connection, text: &str) -> rusqlite::Result<i64> {
    db.execute("INSERT INTO notes (text) VALUES (?1)", [text])?;
    Ok(db.last_insert_rowid())
}

fn select(db: &Connection, id: i64) -> rusqlite::Result<Option<String>> {
    db.query_row("SELECT text FROM notes WHERE id = ?1", [id], |row| row.get(0)).optional()
}
