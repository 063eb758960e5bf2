//! Sending one call over HTTP: authorisation, redirects, timeouts and retries.

mod client;
mod failure;
mod redactor;
mod reply;
mod retry;
mod server_error;

use std::fmt;
use std::sync::Arc;

use backon::Retryable;
use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::time::{Instant, timeout_at};

pub use self::client::HttpClient;
pub(crate) use self::client::{Http, custom_headers, http_client};
pub(crate) use self::failure::Failure;
pub use self::failure::status_of;
pub(crate) use self::redactor::Redactor;
pub(crate) use self::reply::Reply;
use self::retry::{Cause, Retries};
pub(crate) use self::retry::{Effect, Limits};
pub(crate) use self::server_error::ServerError;
use crate::auth::{Auth, AuthRequest, Refusal, Secrets};
use crate::properties::Properties;
use crate::routes::parse_url;

const MAX_REDIRECTS: usize = 5;

/// A request, before it is authorised.
pub(crate) struct Call {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) effect: Effect,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// Until when the server will answer a copy of this request with the outcome of the first.
    pub(crate) replayable_until: Option<Instant>,
    /// Secrets in the body, which an error must not repeat.
    pub(crate) secrets: Secrets,
}

impl Call {
    pub(crate) fn new(method: Method, url: Url, effect: Effect) -> Self {
        let (headers, body, secrets) = Default::default();
        Self { method, url, effect, headers, body, replayable_until: None, secrets }
    }

    pub(crate) fn with_body(mut self, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        self.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { body: body.into(), ..self }
    }

    /// `value` must be encoded already.
    pub(crate) fn with_query(mut self, key: &str, value: &str) -> Self {
        let earlier = self.url.query().map(|query| format!("{query}&")).unwrap_or_default();
        self.url.set_query(Some(&format!("{earlier}{key}={value}")));
        self
    }
}

/// The method and the URL without its query, which may hold a token.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.method, self.url.origin().ascii_serialization(), self.url.path())
    }
}

/// The connections to one catalog, which all its sessions share.
pub(crate) struct Transport {
    http: Http,
    base: Url,
    /// Other origins that the user lets the catalog's credentials go to.
    trusted: Vec<Url>,
    headers: HeaderMap,
    limits: Limits,
}

impl Transport {
    pub(crate) fn new(http: Http, base: Url, own: &Properties, merged: &Properties) -> Result<Arc<Self>> {
        let setting = "rest.trusted-origins";
        let trusted = own.list(setting).map(|origin| parse_url(setting, origin)).collect::<Result<_>>()?;
        Ok(Arc::new(Self { http, base, trusted, headers: custom_headers(merged)?, limits: Limits::new(own, merged)? }))
    }

    pub(crate) fn base(&self) -> &Url {
        &self.base
    }

    /// Whether the catalog's credentials and headers may be sent there.
    pub(crate) fn trusts(&self, url: &Url) -> bool {
        self.trusted.iter().chain([&self.base]).any(|trusted| trusted.origin() == url.origin())
    }

    /// Whether the client is the user's, and so may add default headers, cookies or a certificate to any request.
    pub(crate) fn has_users_client(&self) -> bool {
        self.http.is_users
    }

    /// Sends the call until it succeeds, is refused for good, or may not be sent again.
    pub(crate) async fn send(self: &Arc<Self>, call: &Call, auth: Option<&dyn Auth>) -> Result<Reply, Failure> {
        let start = Instant::now();
        let window = call.replayable_until.map(|until| until.saturating_duration_since(start));
        let mut retries = Retries::new(&self.limits, call.effect, window);
        let outcome = (|| self.attempt(call, auth))
            .retry(self.limits.backoff())
            .adjust(|failure: &Failure, backoff| retries.after(failure.cause, backoff?, start.elapsed()))
            .notify(|failure, wait| tracing::debug!(%call, error = %failure.error, ?wait, "retrying"))
            .await;
        outcome.map_err(|failure| failure.concluded(call, &retries))
    }

    /// One try, with its redirects and one renewal of the credential. Neither can apply a change twice.
    async fn attempt(self: &Arc<Self>, call: &Call, auth: Option<&dyn Auth>) -> Result<Reply, Failure> {
        let (mut url, mut renewed, mut redirects) = (call.url.clone(), false, 0);
        loop {
            let mut request = AuthRequest::of(call, url.clone(), self.headers_for(call), self);
            if let Some(auth) = auth {
                auth.authorize(&mut request).await.map_err(Failure::before_sending)?;
            }
            let redactor = Redactor::new(request.header_map(), &call.secrets);
            let deadline = Instant::now() + self.limits.request_timeout;
            let response = self.exchange(&request, deadline).await?;
            let status = response.status();
            tracing::trace!(%call, status = status.as_u16(), "answered");
            if status.is_success() || (status == StatusCode::NOT_MODIFIED && call.effect == Effect::None) {
                return Reply::read(response, call, &self.limits, deadline, redactor).await;
            }
            if status.is_redirection() {
                redirects += 1;
                url = redirect(&request, &response, redirects)?;
                continue;
            }
            let expired = matches!(status.as_u16(), 401 | 419) && !renewed;
            if expired && auth.is_some_and(|auth| auth.refused(&request) == Refusal::Renewable) {
                renewed = true;
                continue;
            }
            return Err(Failure::of_response(response, &self.limits, deadline, &redactor).await);
        }
    }

    fn headers_for(&self, call: &Call) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("sastrugi/", env!("CARGO_PKG_VERSION"))));
        if self.trusts(&call.url) {
            headers.extend(self.headers.clone());
        }
        headers.extend(call.headers.clone());
        headers
    }

    async fn exchange(&self, request: &AuthRequest, deadline: Instant) -> Result<reqwest::Response, Failure> {
        let answer_by = deadline.min(Instant::now() + self.limits.socket_timeout);
        match timeout_at(answer_by, self.http.client.execute(request.to_http())).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(Failure::of_connection(error)),
            Err(_) => Err(Failure::new(Cause::Stalled, ErrorKind::Unavailable, "timed out waiting for a reply")),
        }
    }
}

/// Only a redirect within the origin is followed: the credentials may be in any header, or in the body.
fn redirect(request: &AuthRequest, response: &reqwest::Response, count: usize) -> Result<Url, Failure> {
    let (from, status) = (request.parsed_url(), response.status());
    let target = response.headers().get(header::LOCATION).and_then(|to| from.join(to.to_str().ok()?).ok());
    let keeps_method = matches!(status.as_u16(), 307 | 308) || matches!(request.method(), "GET" | "HEAD");
    let reason = match target {
        None => "the redirect names no target".to_owned(),
        Some(to) if to.origin() != from.origin() => format!(
            "the redirect to {} is not followed, since credentials stay with their origin",
            to.origin().ascii_serialization()
        ),
        Some(_) if count > MAX_REDIRECTS => format!("there were more than {MAX_REDIRECTS} redirects"),
        Some(_) if !keeps_method => "the redirect would change the method".to_owned(),
        Some(to) => return Ok(to),
    };
    // Only these say that the request belongs elsewhere. With 302 or 303, a server may point at what it has done.
    let cause = if matches!(status.as_u16(), 301 | 307 | 308) { Cause::Refused } else { Cause::Unusable };
    Err(Failure::new(cause, ErrorKind::InvalidInput, format_args!("{status}: {reason}")))
}

pub(crate) fn header_name(name: &str) -> Result<HeaderName> {
    name.parse().map_err(|_| Error::invalid(format_args!("{name:?} is not a valid name for a header")))
}

/// The value is marked as sensitive, which keeps it out of the HTTP stack's own logs.
pub(crate) fn header_value(name: &str, value: &str) -> Result<HeaderValue> {
    let wrong = |_| Error::invalid(format_args!("the value of the header {name} holds a control character"));
    let mut value = HeaderValue::from_str(value).map_err(wrong)?;
    value.set_sensitive(true);
    Ok(value)
}
