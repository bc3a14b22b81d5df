//! The SQLite file, and a connection to it for each thread.

use std::path::{Path, PathBuf};
use std::time::Duration;

use offlane::WorkerLocal;
use rusqlite::Connection;

/// How long a write waits for its turn. SQLite has one writer at a time.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// `with` lends a job its thread's connection, or gives the error from opening it.
pub type Database = WorkerLocal<Connection, rusqlite::Error>;

pub fn per_thread(path: PathBuf) -> Database {
    WorkerLocal::new(move || connect(&path))
}

/// Makes the file and its tables, unless they exist.
pub fn create(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, password_hash TEXT NOT NULL);
         CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL);",
    )?;
    Ok(connection)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A write is on disk before it is acknowledged.
    connection.pragma_update(None, "synchronous", "FULL")?;
    Ok(connection)
}
