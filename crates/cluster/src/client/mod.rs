//! Sending statements to a coordinator.

mod rows;

use std::error::Error as _;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_flight::error::FlightError;
use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use arrow_flight::{FlightDescriptor, Ticket};
use http::HeaderMap;
use prost_0_14::Message;
use sastrugi_datafusion::internal::is_setting;
use sastrugi_datafusion::{into_error, split_statements};
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::SecretString;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{ConnectError, Extensions, Request};
use url::Url;

use crate::caller::Caller;
use crate::failure::{cause, from_status};
use crate::lock;
use crate::net::{endpoint, parse_url, secret_headers};
pub use rows::Rows;

/// A connection to a [`Coordinator`](crate::Coordinator). Clones share it, and what `USE` and `SET` have done.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use sastrugi::ErrorKind;
/// use sastrugi_cluster::{Client, Coordinator};
///
/// # let folder = tempfile::tempdir()?;
/// # let lake = sastrugi::connect(folder.path());
/// let coordinator = Coordinator::builder().catalog("lake", lake).secret("s3cret").start().await?;
/// let stranger = Client::builder(coordinator.url()).connect().await;
/// assert_eq!(stranger.unwrap_err().kind(), ErrorKind::Unauthorized);
///
/// let client = Client::builder(coordinator.url()).secret("s3cret").connect().await?;
/// client.sql("CREATE SCHEMA shop").await?;
/// client.sql("USE shop").await?;
/// client.sql("CREATE TABLE orders (id BIGINT)").await?;
/// assert_eq!(client.sql("SELECT * FROM shop.orders").await?.schema().fields().len(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    url: Url,
    flight: FlightServiceClient<Channel>,
    headers: HeaderMap,
    /// The coordinator keeps no sessions, so these go before each statement.
    settings: Arc<Mutex<Vec<String>>>,
}

impl Client {
    /// Starts to set one up, for the coordinator at `http://HOST:PORT` or `https://HOST:PORT`.
    pub fn builder(url: impl AsRef<str>) -> ClientBuilder {
        ClientBuilder {
            url: parse_url("coordinator", url.as_ref()),
            caller: Caller::default(),
            secret: None,
            ca_certificate: None,
            timeout: Duration::from_secs(60),
        }
    }

    /// Runs one statement. One that writes has committed when this returns, and gives a row with its `count`.
    ///
    /// # Errors
    /// The statement's own, with its kind. If the connection breaks, [`ErrorKind::Unavailable`]; or
    /// [`ErrorKind::CommitStateUnknown`], if the statement may have changed something.
    pub fn sql(&self, statement: &str) -> impl Future<Output = Result<Rows>> + Send + use<> {
        self.clone().run(statement.to_owned())
    }

    async fn run(self, text: String) -> Result<Rows> {
        let [statement] = split_statements(&text).map_err(into_error)?[..] else {
            return Err(Error::invalid("give exactly one statement"));
        };
        // A statement may end in a comment.
        let request = lock(&self.settings).iter().map(|it| format!("{it}\n;\n")).collect::<String>() + statement;
        let ticket = self.ticket(request).await?;

        let url = self.url.clone();
        let if_cut = if may_write(statement) { ErrorKind::CommitStateUnknown } else { ErrorKind::Unavailable };
        let explain = move |error| explain(error, &url, if_cut);
        let messages = self.flight.clone().do_get(self.request(ticket)).await.map_err(|it| explain(it.into()))?;
        let rows = Rows::read(messages.into_inner(), explain).await?;
        if is_setting(statement) {
            lock(&self.settings).push(statement.to_owned());
        }
        Ok(rows)
    }

    /// Nothing runs until the ticket is handed in.
    async fn ticket(&self, query: String) -> Result<Ticket> {
        let explain = |error| explain(error, &self.url, ErrorKind::Unavailable);
        let command = CommandStatementQuery { query, transaction_id: None }.as_any().encode_to_vec();
        let info = self.flight.clone().get_flight_info(self.request(FlightDescriptor::new_cmd(command))).await;
        let mut endpoints = info.map_err(|status| explain(status.into()))?.into_inner().endpoint;
        let ticket = endpoints.pop().and_then(|endpoint| endpoint.ticket).filter(|_| endpoints.is_empty());
        ticket.ok_or_else(|| explain(FlightError::protocol("the answer does not have one ticket")))
    }

    fn request<T>(&self, message: T) -> Request<T> {
        Request::from_parts(MetadataMap::from_headers(self.headers.clone()), Extensions::default(), message)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("url", &self.url.as_str()).finish_non_exhaustive()
    }
}

/// It errs on the side of yes.
fn may_write(statement: &str) -> bool {
    const VERBS: [&str; 9] = ["insert", "update", "delete", "merge", "truncate", "create", "alter", "drop", "call"];
    statement
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| word.eq_ignore_ascii_case("into") || VERBS.iter().any(|verb| word.eq_ignore_ascii_case(verb)))
}

fn explain(error: FlightError, url: &Url, if_cut: ErrorKind) -> Error {
    let (cause, was_sent) = match error {
        FlightError::Tonic(status) => {
            if let Some(error) = from_status(&status) {
                return error;
            }
            let mut sources = std::iter::successors(status.source(), |error| (*error).source());
            (cause(&status), !sources.any(|error| error.is::<ConnectError>()))
        }
        other => (other.to_string(), true),
    };
    let error = Error::new(ErrorKind::Unavailable, format_args!("no answer from the coordinator {url}: {cause}"));
    match if_cut {
        ErrorKind::CommitStateUnknown if was_sent => {
            error.with_kind(if_cut).with_hint("the statement may have committed")
        }
        _ => error,
    }
}

/// The settings for a [`Client`].
#[derive(Debug)]
#[must_use = "nothing happens until `connect` is awaited"]
pub struct ClientBuilder {
    url: Result<Url>,
    caller: Caller,
    secret: Option<SecretString>,
    ca_certificate: Option<Vec<u8>>,
    timeout: Duration,
}

impl ClientBuilder {
    /// Presents the coordinator's shared secret.
    pub fn secret(self, secret: impl Into<String>) -> Self {
        Self { secret: Some(secret.into().into()), ..self }
    }

    /// Trusts these authorities, as PEM, in place of the system's.
    pub fn ca_certificate(self, pem: impl Into<Vec<u8>>) -> Self {
        Self { ca_certificate: Some(pem.into()), ..self }
    }

    /// Runs statements under this bearer token. The coordinator and the workers present it, and no credential of their
    /// own, to each catalog that a statement uses. A SQL catalog refuses it.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.caller.token = Some(token.into().into());
        self
    }

    /// Marks this client's statements in the logs of the coordinator and the workers. Any text of up to 1,024 bytes.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.caller.label = label.into();
        self
    }

    /// Sets how long the coordinator may leave keep-alives unanswered. The default is a minute. It does not limit how
    /// long a statement runs.
    pub fn peer_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Connects, and checks that the coordinator admits this client.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`] if it cannot be reached, [`ErrorKind::Unauthorized`] for a wrong secret or a missing
    /// token, and [`ErrorKind::InvalidInput`] for a setting that cannot be used.
    pub async fn connect(self) -> Result<Client> {
        let Self { url, caller, secret, ca_certificate, timeout } = self;
        let (url, mut headers) = (url?, caller.headers()?);
        headers.extend(secret_headers(secret.as_ref())?);
        let channel = endpoint(url.clone(), ca_certificate, timeout).await?.connect_lazy();
        // One row may be of any size.
        let flight = FlightServiceClient::new(channel).max_decoding_message_size(usize::MAX);
        let client = Client { url, flight, headers, settings: Arc::default() };
        client.ticket(String::new()).await?;
        Ok(client)
    }
}
