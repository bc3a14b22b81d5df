//! Whom a request is for, and how long they will wait. Every job carries both.

use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use offlane::{JobBuilder, ThreadPoolExecutor};

use crate::error::Error;

pub struct Caller {
    /// From `X-User`, where a real service would look at a session. Requests without it count as
    /// one user.
    user: Vec<u8>,
    /// From `X-Timeout-Ms`.
    deadline: Option<Instant>,
}

impl Caller {
    /// For requests that name their user in the body.
    pub fn named(self, user: &str) -> Self {
        Self { user: user.into(), ..self }
    }

    /// Users take turns on `pool`, and one who floods it gets at most half of its queue. A job that
    /// has not started by the deadline never does.
    #[track_caller] // Dumps then show the handler's line.
    pub fn job<'a>(&self, pool: &'a ThreadPoolExecutor, label: &str) -> JobBuilder<'a> {
        let job = self.patient_job(pool, label);
        match self.deadline {
            Some(deadline) => job.deadline(deadline),
            None => job,
        }
    }

    /// The same without the deadline.
    #[track_caller]
    pub fn patient_job<'a>(&self, pool: &'a ThreadPoolExecutor, label: &str) -> JobBuilder<'a> {
        pool.job().label(label).key(&self.user)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Error> {
        let header = |name: &str| request.headers.get(name).map(|value| value.as_bytes());
        let deadline = header("x-timeout-ms").map(deadline_after).transpose()?;
        Ok(Self { user: header("x-user").unwrap_or_default().into(), deadline })
    }
}

fn deadline_after(millis: &[u8]) -> Result<Instant, Error> {
    let Ok(Ok(millis)) = str::from_utf8(millis).map(str::parse::<u32>) else {
        let rule = "X-Timeout-Ms is a whole number of milliseconds, up to 4294967295";
        return Err(Error::Client(StatusCode::BAD_REQUEST, rule));
    };
    Ok(Instant::now() + Duration::from_millis(millis.into()))
}
