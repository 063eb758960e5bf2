//! Listening, as a coordinator and a worker both do.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures::TryStreamExt;
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, ServerTlsConfig};

use super::sever::Severable;
use super::{CONNECTION_WINDOW, STREAM_WINDOW};
use crate::catalogs::Named;

/// Room for a large token, and for the settings of a session.
const MAX_HEADER_BYTES: u32 = 256 << 10;
/// A query that ends early cancels all its streams at once, which HTTP/2's default would take for an attack.
const MAX_CANCELLED_STREAMS: usize = 4096;

#[derive(Debug)]
pub(crate) struct Serving {
    pub(crate) catalogs: Named,
    pub(crate) address: SocketAddr,
    pub(crate) secret: Option<SecretString>,
    /// The certificate chain and its key.
    pub(crate) tls: Option<(Vec<u8>, SecretSlice<u8>)>,
    pub(crate) ca_certificate: Option<Vec<u8>>,
    pub(crate) timeout: Duration,
}

impl Default for Serving {
    fn default() -> Self {
        Self {
            catalogs: Named::default(),
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            secret: None,
            tls: None,
            ca_certificate: None,
            timeout: Duration::from_secs(30),
        }
    }
}

/// The steps of a builder that has a [`Serving`] in its field `serving`.
macro_rules! serving_steps {
    () => {
        /// Adds a catalog, which is connected to on first use. The coordinator and its workers need the same ones,
        /// under the same names. The coordinator's first is the default one.
        pub fn catalog(mut self, name: impl Into<String>, connect: sastrugi::Connect) -> Self {
            self.serving.catalogs.set(name.into(), connect);
            self
        }

        /// Sets where to listen. The default is a free port of 127.0.0.1. Any address but a loopback one needs a
        /// [`secret`](Self::secret) or [`tls`](Self::tls).
        pub fn listen(mut self, address: std::net::SocketAddr) -> Self {
            self.serving.address = address;
            self
        }

        /// Admits only requests that carry this secret, and presents it to workers. It is ASCII text without spaces.
        pub fn secret(mut self, secret: impl Into<String>) -> Self {
            self.serving.secret = Some(secret.into().into());
            self
        }

        /// Serves over TLS, with a certificate chain and its private key as PEM. That alone keeps nobody out.
        pub fn tls(mut self, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
            self.serving.tls = Some((certificate.into(), key.into().into()));
            self
        }

        /// Trusts these authorities, as PEM, in place of the system's, when connecting to an `https` worker.
        pub fn ca_certificate(mut self, pem: impl Into<Vec<u8>>) -> Self {
            self.serving.ca_certificate = Some(pem.into());
            self
        }

        /// Sets how long another process may leave keep-alives unanswered before it counts as lost. The default is 30
        /// seconds. It does not limit how long a statement runs.
        pub fn peer_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.serving.timeout = timeout;
            self
        }
    };
}
pub(crate) use serving_steps;

impl Serving {
    fn check(&self) -> Result<()> {
        let Self { address, secret, tls, .. } = self;
        let is_exposed = !address.ip().to_canonical().is_loopback();
        match (is_exposed, secret, tls) {
            (true, None, None) => {
                return Err(Error::invalid(format_args!("listening on {address} needs a shared secret or TLS")));
            }
            (true, Some(_), None) => tracing::warn!("without TLS, secrets, tokens and rows cross the network in clear"),
            (true, None, Some(_)) => tracing::warn!("without a shared secret, anyone who reaches {address} is served"),
            _ => {}
        }
        if self.catalogs.is_empty() {
            return Err(Error::invalid("a coordinator or a worker needs at least one catalog"));
        }
        if self.timeout.is_zero() {
            return Err(Error::invalid("the peer timeout must be more than zero"));
        }
        Ok(())
    }

    pub(crate) async fn start(&self, routes: Routes) -> Result<Server> {
        self.check()?;
        let mut server = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(self.timeout / 4))
            .http2_keepalive_timeout(Some(self.timeout - self.timeout / 4))
            .http2_max_header_list_size(MAX_HEADER_BYTES)
            .http2_max_pending_accept_reset_streams(Some(MAX_CANCELLED_STREAMS))
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_stream_window_size(STREAM_WINDOW);
        if let Some((certificate, key)) = &self.tls {
            let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key.expose_secret()));
            server = server.tls_config(tls.timeout(self.timeout)).map_err(|error| {
                let cause = std::error::Error::source(&error).unwrap_or(&error);
                Error::invalid(format_args!("cannot use the TLS certificate and key: {cause}"))
            })?;
        }

        let unbound = |error| Error::new(ErrorKind::Unavailable, format!("cannot listen on {}: {error}", self.address));
        let listener = TcpListener::bind(self.address).await.map_err(unbound)?;
        let address = listener.local_addr().map_err(unbound)?;
        let url = format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" });

        let severed = CancellationToken::new();
        let closed = severed.child_token();
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true)).map_ok({
            let severed = severed.clone();
            move |stream| Severable::new(stream, &severed)
        });
        let serving =
            server.add_routes(routes).serve_with_incoming_shutdown(incoming, closed.clone().cancelled_owned());
        let task = tokio::spawn(async move {
            if let Err(error) = serving.await {
                tracing::error!(%error, "the server has stopped");
            }
        });
        Ok(Server { address, url, closed, severed, task })
    }
}

/// Dropping it breaks every connection.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    pub(crate) url: String,
    closed: CancellationToken,
    severed: CancellationToken,
    task: JoinHandle<()>,
}

impl Server {
    /// Takes no more requests, and waits for those that are running.
    pub(crate) async fn drain(mut self) {
        self.closed.cancel();
        let _ = (&mut self.task).await;
    }

    /// Returns once the port is free.
    pub(crate) async fn cut(self) {
        self.severed.cancel();
        self.drain().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.severed.cancel();
    }
}
