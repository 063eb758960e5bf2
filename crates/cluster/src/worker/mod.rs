//! The process that reads and writes data files.

mod guard;

use std::net::SocketAddr;
use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::execution::SessionState;
use datafusion_distributed::{
    DistributedConfig, DistributedExt, WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerQueryContext,
};
use futures::future;
use sastrugi_spec::Result;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;

use crate::caller::Caller;
use crate::catalogs::Connections;
use crate::failure::to_task_error;
use crate::net::{Dialer, Gate, Links, Losses, Server, Serving, VERSION, serving_steps};
use crate::plan::{Wire, settings, worker_state};

/// A server that runs the stages that coordinators send it. It keeps nothing between them, and never commits.
///
/// Dropping it breaks its connections, and coordinators count it as lost. The [crate's front page](crate) shows one at
/// work.
///
/// ```
/// # #[tokio::main] async fn main() -> sastrugi::Result<()> {
/// use sastrugi_cluster::Worker;
///
/// let worker = Worker::builder().catalog("lake", sastrugi::connect("./warehouse")).secret("s3cret").start().await?;
/// assert!(worker.url().starts_with("http://127.0.0.1:"));
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a worker stops when it is dropped"]
pub struct Worker(Server);

impl Worker {
    /// Starts to set one up.
    pub fn builder() -> WorkerBuilder {
        WorkerBuilder { serving: Serving::default() }
    }

    /// Where it listens, with the port that it got.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// The same as a URL, such as `http://127.0.0.1:4711`.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Breaks its connections, and waits until its port is free.
    pub async fn stop(self) {
        self.0.cut().await;
    }
}

/// The settings for a [`Worker`].
#[derive(Debug)]
#[must_use = "nothing happens until `start` is awaited"]
pub struct WorkerBuilder {
    serving: Serving,
}

impl WorkerBuilder {
    serving_steps!();

    /// Listens, and serves on the current Tokio runtime.
    ///
    /// # Errors
    /// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for an address beyond the loopback interface with
    /// neither a secret nor TLS, or any other setting that cannot be used.
    /// [`Unavailable`](sastrugi_spec::ErrorKind::Unavailable) if the port is taken.
    pub async fn start(self) -> Result<Worker> {
        let Self { serving } = self;
        let gate = Gate::new(serving.secret.as_ref())?.for_same_version();
        let dialer = Arc::new(Dialer::new(&serving, serving.secret.as_ref())?);
        let connections = Connections::new(serving.catalogs.clone());
        let sessions = move |task: WorkerQueryContext| future::ready(session(task, &connections, &dialer));
        let engine = datafusion_distributed::Worker::from_session_builder(sessions).with_version(VERSION.as_str());
        let routes = Routes::new(InterceptedService::new(engine.into_worker_server(), gate));
        serving.start(routes).await.map(Worker)
    }
}

/// The state that one task is decoded and run in.
fn session(
    WorkerQueryContext { mut builder, headers }: WorkerQueryContext,
    connections: &Connections,
    dialer: &Arc<Dialer>,
) -> datafusion::error::Result<SessionState> {
    let caller = Caller::read(&headers).map_err(|error| to_task_error(&error, None))?;
    let losses = Arc::<Losses>::default();

    let config = builder.config().get_or_insert_default();
    let engine = DistributedConfig::from_session_config(config)?.clone();
    let options: &mut ConfigOptions = config.options_mut();
    *options = settings::read(&headers)?;
    options.extensions.insert(engine);

    config.set_distributed_user_codec(Wire::Receiving(connections.of(caller.token.as_ref())));
    config.set_distributed_channel_resolver(Links::new(Arc::clone(dialer), Arc::clone(&losses)));
    config.set_distributed_worker_plan_rewrite_handler(move |event: WorkerPlanRewriteEvent<'_>| {
        guard::guarded(event.plan, &caller, Arc::clone(&losses)).map(WorkerPlanRewriteEventResponse::new)
    });
    worker_state(builder)
}
