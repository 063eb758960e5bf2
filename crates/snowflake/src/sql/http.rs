//! Requests, sent again while they fail in ways that pass.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::BytesMut;
use reqwest::header::HeaderValue;
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, Url};
use sastrugi_spec::limits::MAX_SNOWFLAKE_REPLY_BYTES;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::{compute, root_cause};

use super::error::bad_reply;
use super::reply::Reply;
use super::settings::Settings;

/// A transfer gets extra time as if it went this slowly.
const SLOWEST_BYTES_PER_SECOND: u64 = 50_000;

/// The way to one account, and to the storage that its replies name.
#[derive(Clone, Debug)]
pub(super) struct Http {
    client: reqwest::Client,
    base: String,
    timeout: Duration,
    retries: ExponentialBuilder,
    polls: ExponentialBuilder,
}

/// What has become of the copies of one request so far.
#[derive(Debug, Default)]
pub(super) struct Attempts {
    pub(super) sent: u32,
    /// The status of the last one, or 0 if none came.
    pub(super) last_status: u16,
    /// Whether one may have been carried out with no answer to say so.
    pub(super) in_doubt: bool,
    /// Whether the server would take a copy for a new request.
    pub(super) unrepeatable: bool,
}

impl Http {
    pub(super) async fn new(base: &str, settings: &Settings) -> Result<Self> {
        // A redirect could take a token to another host, and a retry that is not seen here could run a statement twice.
        let builder = reqwest::Client::builder()
            .redirect(Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(10))
            .user_agent(format!("{}/{}", settings.app_id, settings.app_version));
        // Building reads certificates from disk.
        let client =
            compute(|| builder.build().map_err(|e| Error::invalid("cannot set up HTTP").with_source(e))).await?;
        let waits = ExponentialBuilder::new().with_min_delay(settings.retry_wait).with_jitter();
        Ok(Self {
            client,
            base: base.to_owned(),
            timeout: settings.request_timeout,
            retries: waits.with_max_delay(settings.retry_wait.saturating_mul(32)).with_max_times(settings.max_retries),
            polls: waits.with_max_delay(settings.retry_wait.saturating_mul(8)).without_max_times(),
        })
    }

    /// A request to Snowflake. Whatever `path` holds, it cannot name another host.
    pub(super) fn service(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/{}", self.base, path.trim_start_matches('/'))).timeout(self.timeout)
    }

    /// A request to storage, for a transfer of about `bytes`.
    pub(super) fn storage(&self, method: Method, url: Url, bytes: u64) -> RequestBuilder {
        let extra = Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        self.client.request(method, url).timeout(self.timeout.saturating_add(extra))
    }

    /// Parses a URL from a reply. It may be plain HTTP only if Snowflake's own is.
    pub(super) fn storage_url(&self, url: &str) -> Result<Url> {
        match Url::parse(url) {
            Ok(url) if url.scheme() == "https" || (url.scheme() == "http" && self.base.starts_with("http:")) => Ok(url),
            _ => Err(bad_reply("it names storage by something other than an HTTPS URL")),
        }
    }

    /// The pauses between looks at a running query, without end.
    pub(super) fn poll_waits(&self) -> impl Iterator<Item = Duration> + Send + use<> {
        self.polls.build()
    }

    /// Sends what `request` builds until the answer is neither a lost connection, 408, 429 nor 5xx, or until the retries
    /// run out. `is_final` picks out answers that count although they have such a status.
    pub(super) async fn send(
        &self,
        attempts: &mut Attempts,
        is_final: fn(&Reply) -> bool,
        request: impl Fn(&Attempts) -> Result<RequestBuilder>,
    ) -> Result<Reply> {
        let mut waits = self.retries.build();
        loop {
            let outcome = exchange(request(attempts)?).await;
            attempts.sent = attempts.sent.saturating_add(1);
            attempts.last_status = outcome.as_ref().map_or(0, |reply| reply.status);
            let (error, asked_wait) = match outcome {
                Ok(reply) if is_final(&reply) || !matches!(reply.status, 408 | 429 | 500..) => return Ok(reply),
                Ok(reply) => {
                    attempts.in_doubt |= reply.status != 429;
                    (reply.status_error(), reply.retry_after())
                }
                Err(Failure::Unsent(error)) => (error, Duration::ZERO),
                Err(Failure::Lost(error)) => {
                    attempts.in_doubt = true;
                    (error, Duration::ZERO)
                }
            };
            let is_safe = !(attempts.in_doubt && attempts.unrepeatable);
            match waits.next().filter(|_| is_safe && error.kind() == ErrorKind::Unavailable) {
                Some(wait) => {
                    tracing::debug!(%error, attempt = attempts.sent, "sending the request again");
                    tokio::time::sleep(wait.max(asked_wait)).await;
                }
                None => return Err(error),
            }
        }
    }

    /// [`send`](Self::send), for a request of which a second copy does no harm.
    pub(super) async fn send_harmless(&self, request: impl Fn() -> Result<RequestBuilder>) -> Result<Reply> {
        self.send(&mut Attempts::default(), |_| false, |_| request()).await
    }
}

enum Failure {
    Unsent(Error),
    Lost(Error),
}

async fn exchange(request: RequestBuilder) -> Result<Reply, Failure> {
    let mut response = request.send().await.map_err(failure)?;
    let (mut body, promised) = (BytesMut::new(), response.content_length().unwrap_or(0));
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if promised.max((body.len() + chunk.len()) as u64) > MAX_SNOWFLAKE_REPLY_BYTES as u64 {
            let message = format!("the reply is longer than the limit of {MAX_SNOWFLAKE_REPLY_BYTES} bytes");
            return Err(Failure::Lost(Error::corrupt(message)));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Reply {
        status: response.status().as_u16(),
        headers: std::mem::take(response.headers_mut()),
        body: body.freeze(),
    })
}

/// Names the host and never the URL, since a link to storage is a credential.
fn failure(error: reqwest::Error) -> Failure {
    let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
    let error = error.without_url();
    let cause = root_cause(&error);
    let unavailable = |what| Error::new(ErrorKind::Unavailable, format_args!("{what} {host}: {cause}"));
    if error.is_builder() {
        Failure::Unsent(Error::invalid(format_args!("cannot make a request to {host}: {cause}")))
    } else if error.is_connect() {
        Failure::Unsent(unavailable("cannot connect to"))
    } else {
        Failure::Lost(unavailable("no answer from"))
    }
}

/// A header value that `Debug` and HTTP/2's compression both leave out.
pub(super) fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value =
        HeaderValue::from_str(text).map_err(|_| Error::invalid("a token holds characters that HTTP does not allow"))?;
    value.set_sensitive(true);
    Ok(value)
}
