//! A blocking function as a tower service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use tower_layer::Layer;
use tower_service::Service;

use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::{JoinError, Options};
use crate::runtime::Readiness;
use crate::task::AbortOnDrop;

/// Turns a blocking function into a [`PoolService`], at the bottom of a `ServiceBuilder`.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), tower::BoxError> {
/// use tower::{ServiceBuilder, ServiceExt};
///
/// let pool = offlane::Builder::cpu_bound().queue_capacity(16).build()?;
/// let service = ServiceBuilder::new()
///     .load_shed()
///     .timeout(std::time::Duration::from_secs(60))
///     .layer(offlane::PoolLayer::new(&pool))
///     .service(|text: String| text.to_uppercase());
/// assert_eq!(service.oneshot("abc".to_owned()).await?, "ABC");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PoolLayer {
    pool: ThreadPoolExecutor,
    options: Options,
}

impl PoolLayer {
    /// Runs requests on `pool`.
    ///
    /// ```
    /// let layer = offlane::PoolLayer::new(offlane::default_pool());
    /// ```
    #[track_caller]
    pub fn new(pool: &ThreadPoolExecutor) -> Self {
        pool.job().into_layer()
    }
}

impl JobBuilder<'_> {
    /// A [`PoolLayer`] whose requests have these options.
    ///
    /// ```
    /// let layer = offlane::default_pool().job().label("render").priority(1).into_layer();
    /// ```
    #[track_caller]
    pub fn into_layer(self) -> PoolLayer {
        PoolLayer { pool: self.pool.clone(), options: self.options.located() }
    }
}

impl<F> Layer<F> for PoolLayer {
    type Service = PoolService<F>;

    fn layer(&self, handler: F) -> PoolService<F> {
        self.service(Arc::new(handler))
    }
}

impl PoolLayer {
    fn service<F>(&self, handler: Arc<F>) -> PoolService<F> {
        let readiness = Readiness::new(self.pool.pool(), self.options.clone());
        PoolService { layer: self.clone(), handler, readiness }
    }
}

/// A tower service that runs a blocking function on a pool for each request.
///
/// `poll_ready` reserves a slot, so `load_shed` above it sheds when the pool is full. Dropping the
/// response future aborts the job, so `timeout` above it frees the slot. `poll_ready` fails only
/// after shutdown; if too many are waiting, or `auto_shed` refuses, that request alone fails.
///
/// A service holds a slot only from reporting ready until it is called or dropped. While it waits
/// it has a place in line, and is woken when there is room. If others take that room first twice,
/// it reports ready anyway, and its request waits in that place. Clones start with neither slot nor
/// place. A call without `poll_ready` is an ordinary `submit`.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// use tower::ServiceExt;
///
/// let double = offlane::PoolService::new(offlane::default_pool(), |n: u32| n * 2);
/// assert_eq!(double.oneshot(21).await?, 42);
/// # Ok(()) }
/// ```
pub struct PoolService<F> {
    layer: PoolLayer,
    handler: Arc<F>,
    readiness: Readiness,
}

impl<F> PoolService<F> {
    /// Runs `handler` on `pool`.
    ///
    /// ```
    /// let service = offlane::PoolService::new(offlane::default_pool(), std::fs::read::<std::path::PathBuf>);
    /// ```
    #[track_caller]
    pub fn new(pool: &ThreadPoolExecutor, handler: F) -> Self {
        PoolLayer::new(pool).layer(handler)
    }
}

impl<F, Request, Response> Service<Request> for PoolService<F>
where
    F: Fn(Request) -> Response + Send + Sync + 'static,
    Request: Send + 'static,
    Response: Send + 'static,
{
    type Response = Response;
    type Error = JoinError;
    type Future = AbortOnDrop<Response>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), JoinError>> {
        self.readiness.poll(cx.waker())
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let handler = Arc::clone(&self.handler);
        self.readiness.submit(move || handler(request)).abort_on_drop()
    }
}

impl<F> Clone for PoolService<F> {
    fn clone(&self) -> Self {
        self.layer.service(Arc::clone(&self.handler))
    }
}

impl<F> fmt::Debug for PoolService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolService").field("pool", &self.layer.pool.name()).finish_non_exhaustive()
    }
}
