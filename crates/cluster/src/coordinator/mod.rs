//! The process that takes statements, plans them and commits.

mod flight;
mod pieces;
mod roster;
mod statement;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use sastrugi_datafusion::Session;
use sastrugi_spec::Result;
use sastrugi_spec::limits::MAX_STATEMENT_BYTES;
use secrecy::SecretString;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use url::Url;

use crate::caller::Caller;
use crate::net::{Dialer, Gate, Server, Serving, parse_url, serving_steps};
use flight::Flight;
use roster::Roster;
pub(crate) use statement::Attempt;
use statement::{Runner, catalogs};

/// A server that runs SQL for [`Client`](crate::Client)s, and for other clients of Arrow Flight SQL.
///
/// Each statement runs in a fresh [confined](Session::confined) session. With workers, they read and write the data
/// files. With none, the coordinator does it all.
///
/// After the loss of a worker, a statement that has neither returned a row nor begun to commit is run again on the
/// others. Any other fails. A worker of another version is given no task.
///
/// Dropping it breaks its connections; [`stop`](Self::stop) lets statements finish.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use sastrugi_cluster::{Client, Coordinator};
///
/// # let folder = tempfile::tempdir()?;
/// let coordinator = Coordinator::builder().catalog("lake", sastrugi::connect(folder.path())).start().await?;
/// let rows = Client::builder(coordinator.url()).connect().await?.sql("SELECT 6 * 7 AS answer").await?;
/// assert_eq!(rows.schema().field(0).name(), "answer");
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a coordinator stops when it is dropped"]
pub struct Coordinator(Server);

impl Coordinator {
    /// Starts to set one up.
    pub fn builder() -> CoordinatorBuilder {
        CoordinatorBuilder {
            serving: Serving::default(),
            workers: Ok(Vec::new()),
            worker_secret: None,
            requires_token: false,
            partitions: None,
        }
    }

    /// Where it listens, with the port that it got.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// The same as a URL, such as `http://127.0.0.1:4711`.
    pub fn url(&self) -> &str {
        &self.0.url
    }

    /// Takes no more statements, and waits for those that are running.
    pub async fn stop(self) {
        self.0.drain().await;
    }
}

/// The settings for a [`Coordinator`].
#[derive(Debug)]
#[must_use = "nothing happens until `start` is awaited"]
pub struct CoordinatorBuilder {
    serving: Serving,
    workers: Result<Vec<Url>>,
    worker_secret: Option<SecretString>,
    requires_token: bool,
    partitions: Option<NonZeroUsize>,
}

impl CoordinatorBuilder {
    serving_steps!();

    /// Adds a worker, as `http://HOST:PORT` or `https://HOST:PORT`. The other workers must reach it by the same URL.
    /// It need not be running yet.
    pub fn worker(self, url: impl AsRef<str>) -> Self {
        let workers = self.workers.and_then(|mut workers| {
            let url = parse_url("worker", url.as_ref())?;
            if !workers.contains(&url) {
                workers.push(url);
            }
            Ok(workers)
        });
        Self { workers, ..self }
    }

    /// Presents this secret to workers in place of [the clients'](Self::secret), so that clients cannot reach workers.
    pub fn worker_secret(self, secret: impl Into<String>) -> Self {
        Self { worker_secret: Some(secret.into().into()), ..self }
    }

    /// Refuses callers without a [token](crate::ClientBuilder::token). They otherwise run with whatever credentials the
    /// catalogs were given.
    pub fn require_token(self) -> Self {
        Self { requires_token: true, ..self }
    }

    /// Sets how many partitions a statement has on each worker, which is how many cores it can use there. The default
    /// is this machine's number of cores, and at least two. With one, a stage runs on one worker.
    pub fn partitions(self, partitions: NonZeroUsize) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// Listens, and serves on the current Tokio runtime.
    ///
    /// # Errors
    /// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for an address beyond the loopback interface with
    /// neither a secret nor TLS, or any other setting that cannot be used.
    /// [`Unavailable`](sastrugi_spec::ErrorKind::Unavailable) if the port is taken.
    pub async fn start(self) -> Result<Coordinator> {
        let Self { serving, workers, worker_secret, requires_token, partitions } = self;
        let gate = Gate::new(serving.secret.as_ref())?;
        let dialer = Dialer::new(&serving, worker_secret.as_ref().or(serving.secret.as_ref()))?;
        let runner = Runner {
            named: serving.catalogs.clone(),
            own: catalogs(&serving.catalogs, &Caller::default()),
            requires_token,
            partitions: partitions.map_or_else(|| Session::default_config().target_partitions().max(2), usize::from),
            roster: Arc::new(Roster::new(workers?, dialer)),
        };
        let service = FlightServiceServer::new(Flight(runner)).max_decoding_message_size(MAX_STATEMENT_BYTES);
        serving.start(Routes::new(InterceptedService::new(service, gate))).await.map(Coordinator)
    }
}
