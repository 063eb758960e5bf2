//! A few connections, made as they are needed and kept for the next caller.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sastrugi_spec::Result;
use sastrugi_storage::internal::compute;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::Failure;
use super::url::Server;

const MAX_CONNECTIONS: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Pool {
    name: String,
    config: Config,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
}

struct Connection {
    client: Client,
    driver: JoinHandle<()>,
}

/// A connection that one caller has. Unless it is given back, it is closed.
pub(super) struct Lease<'a> {
    pool: &'a Pool,
    connection: Connection,
    was_idle: bool,
    _turn: Option<SemaphorePermit<'a>>,
}

impl Pool {
    pub(super) async fn new(Server { name, mut config, tls }: Server) -> Result<Self> {
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        let tls = MakeRustlsConnect::new(compute(move || tls.client_config()).await?);
        Ok(Self { name, config, tls, idle: Mutex::default(), turns: Semaphore::new(MAX_CONNECTIONS) })
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) async fn lease(&self) -> Result<Lease<'_>, Failure> {
        let turn = self.turns.acquire().await.ok();
        let idle = self.idle().pop();
        let was_idle = idle.is_some();
        let connection = match idle {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        Ok(Lease { pool: self, connection, was_idle, _turn: turn })
    }

    /// The driver's own timeout ends with the TCP handshake, and a server can fall silent after it.
    async fn connect(&self) -> Result<Connection, Failure> {
        let hosts = u32::try_from(self.config.get_hosts().len()).unwrap_or(1).max(1);
        let limit = self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT).saturating_mul(hosts);
        let connecting = tokio::time::timeout(limit, self.config.connect(self.tls.clone()));
        let (client, connection) = connecting.await.map_err(|_| Failure::timed_out(limit))??;
        // Its failure reaches the client as the failure of a query.
        Ok(Connection { client, driver: tokio::spawn(async { _ = connection.await }) })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease<'_> {
    pub(super) fn client(&self) -> &Client {
        &self.connection.client
    }

    pub(super) fn give_back(self) {
        self.pool.idle().push(self.connection);
    }

    /// A restart or a firewall ends idle connections, which is no reason to fail while a new one can be made.
    pub(super) fn blame(&self, failure: Failure) -> Failure {
        match failure {
            Failure::Lost(error) if self.was_idle => Failure::Stale(error),
            other => other,
        }
    }
}

/// Left alone, the driver would wait for the answer to a query that nobody wants any more.
impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.name).finish()
    }
}
