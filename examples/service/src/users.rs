//! Sign-up and login. Each takes one job in the `hash` lane and one on the `db` pool, in turn, so
//! a request that waits for a hash holds no connection.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{self, PasswordHasher, PasswordVerifier};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use crate::App;
use crate::caller::Caller;
use crate::error::Error;

#[derive(Deserialize)]
pub struct Credentials {
    name: String,
    password: String,
}

pub async fn sign_up(
    State(app): State<Arc<App>>,
    caller: Caller,
    Json(Credentials { name, password }): Json<Credentials>,
) -> Result<StatusCode, Error> {
    if name.is_empty() || password.is_empty() {
        return Err(Error::Client(StatusCode::BAD_REQUEST, "name and password must not be empty"));
    }
    let caller = caller.named(&name);
    let job = caller.job(&app.pools.hash, "hash-password");
    let hashed = job.submit(move || hash(&password)).await??;

    let database = app.database.clone();
    let job = caller.job(&app.pools.db, "add-user");
    let added = job.submit(move || database.with(|db| insert(db, &name, &hashed))?);
    if added.await?? {
        Ok(StatusCode::CREATED)
    } else {
        Err(Error::Client(StatusCode::CONFLICT, "that name is taken"))
    }
}

pub async fn log_in(
    State(app): State<Arc<App>>,
    caller: Caller,
    Json(Credentials { name, password }): Json<Credentials>,
) -> Result<StatusCode, Error> {
    let caller = caller.named(&name);
    let database = app.database.clone();
    let job = caller.job(&app.pools.db, "find-user");
    let stored = job.submit(move || database.with(|db| select(db, &name))?).await??;

    let job = caller.job(&app.pools.hash, "verify-password");
    if job.submit(move || verify(&password, stored.as_deref())).await?? {
        Ok(StatusCode::NO_CONTENT)
    } else {
        Err(Error::Client(StatusCode::UNAUTHORIZED, "wrong name or password"))
    }
}

fn hash(password: &str) -> Result<String, Error> {
    let hashed = Argon2::default().hash_password(password.as_bytes()).map_err(Error::internal)?;
    Ok(hashed.to_string())
}

fn verify(password: &str, stored: Option<&str>) -> Result<bool, Error> {
    // An unknown name takes as long as a wrong password.
    let Some(stored) = stored else { return hash(password).map(|_| false) };
    let stored = PasswordHash::new(stored).map_err(Error::internal)?;
    match Argon2::default().verify_password(password.as_bytes(), &stored) {
        Ok(()) => Ok(true),
        Err(password_hash::Error::PasswordInvalid) => Ok(false),
        Err(error) => Err(Error::internal(error)),
    }
}

/// False if the name is taken.
fn insert(db: &Connection, name: &str, hashed: &str) -> rusqlite::Result<bool> {
    let sql = "INSERT INTO users (name, password_hash) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
    Ok(db.execute(sql, [name, hashed])? == 1)
}

fn select(db: &Connection, name: &str) -> rusqlite::Result<Option<String>> {
    let sql = "SELECT password_hash FROM users WHERE name = ?1";
    db.query_row(sql, [name], |row| row.get(0)).optional()
}
