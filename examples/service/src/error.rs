//! How failures become responses.

use std::fmt::Display;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use offlane::JoinError;

const RETRY_AFTER_SECONDS: &str = "1";

pub enum Error {
    /// The request is at fault.
    Client(StatusCode, &'static str),
    /// A pool turned the job away. It never ran, so it is safe to send again.
    Busy(JoinError),
    /// The details go to the log, not to the client.
    Internal(String),
}

impl Error {
    pub fn internal(error: impl Display) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<JoinError> for Error {
    fn from(error: JoinError) -> Self {
        if error.is_rejected() { Self::Busy(error) } else { Self::internal(error) }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::internal(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        match self {
            Self::Client(status, reason) => (status, format!("{reason}\n")).into_response(),
            // The pool logs its rejections itself, at a limited rate.
            Self::Busy(error) => {
                let retry = [(header::RETRY_AFTER, RETRY_AFTER_SECONDS)];
                (StatusCode::SERVICE_UNAVAILABLE, retry, format!("{error}\n")).into_response()
            }
            Self::Internal(error) => {
                tracing::error!(error, "request failed");
                (StatusCode::INTERNAL_SERVER_ERROR, "internal error\n").into_response()
            }
        }
    }
}
