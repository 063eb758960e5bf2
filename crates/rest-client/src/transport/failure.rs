//! Turning what went wrong into an error that has the server's own words and no secret.

use std::fmt;
use std::time::{Duration, SystemTime};

use reqwest::Response;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use sastrugi_spec::{Error, ErrorKind};
use secrecy::ExposeSecret;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::reply::{EXCERPT_BYTES, read_body};
use super::{Call, Cause, Limits, Retries};
use crate::auth::Secrets;
use crate::routes::encode;
use crate::settings::DELEGATION_HEADER;

const QUOTED_CHARS: usize = 1000;
/// A shorter header value, such as a realm's name, is likelier to be a word of the message than a secret.
const SHORTEST_SECRET_HEADER: usize = 8;
/// The status is known by then, and is not held back for a slow explanation.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
const REQUEST_ID_HEADERS: [&str; 3] = ["request_id", "x-request-id", "x-amzn-requestid"];

/// A call that failed, with what it takes to tell a missing table from a missing route.
pub(crate) struct Failure {
    pub(super) cause: Cause,
    pub(crate) error: Error,
    pub(crate) status: Option<u16>,
    /// The `type` of an error in the protocol's own form.
    pub(crate) exception: Option<String>,
}

impl Failure {
    pub(super) fn new(cause: Cause, kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { cause, error: Error::new(kind, message), status: None, exception: None }
    }

    pub(super) fn before_sending(error: Error) -> Self {
        // Whatever kept a credential from being had, it says nothing of the table that was asked for.
        let kind = match error.kind() {
            kind @ (ErrorKind::Unavailable | ErrorKind::InvalidInput) => kind,
            _ => ErrorKind::Unauthorized,
        };
        Self::new(Cause::Refused, kind, error)
    }

    pub(super) fn of_connection(error: reqwest::Error) -> Self {
        let (cause, summary) = match error.is_connect() || error.is_builder() {
            true => (Cause::Unsent, "cannot connect"),
            false => (Cause::Lost, "the connection broke"),
        };
        let error = error.without_url();
        let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let root = chain.last().map(ToString::to_string).unwrap_or_default();
        Self::new(cause, ErrorKind::Unavailable, format_args!("{summary}: {root}"))
    }

    pub(super) async fn of_response(
        response: Response,
        limits: &Limits,
        deadline: Instant,
        redactor: &Redactor,
    ) -> Self {
        let (status, headers) = (response.status(), response.headers());
        let retry_after = retry_after(headers);
        let request_id = REQUEST_ID_HEADERS.iter().find_map(|name| headers.get(*name));
        let request_id = request_id.map(|id| format!(" (request {})", redactor.quote(id.as_bytes())));

        let (mut body, deadline) = (Vec::new(), deadline.min(Instant::now() + ERROR_BODY_TIMEOUT));
        // As much as arrived is worth showing, however it ended.
        let _ = read_body(response, &mut body, EXCERPT_BYTES, limits, deadline).await;
        let said = serde_json::from_slice(&body).ok().and_then(|json| ServerError::parse(&json));
        let words = match &said {
            Some(said) => redactor.clean(&said.to_string()),
            None if body.trim_ascii().is_empty() => "the reply is empty".to_owned(),
            None => redactor.quote(&body),
        };

        let (cause, kind) = match status.as_u16() {
            429 => (Cause::Throttled { retry_after }, ErrorKind::Unavailable),
            503 => (Cause::Overloaded { retry_after }, ErrorKind::Unavailable),
            408 | 502 | 504 => (Cause::Lost, ErrorKind::Unavailable),
            code @ (..=499 | 501) => (Cause::Refused, ServerError::kind_of(code)),
            _ => (Cause::Crashed, ErrorKind::Unavailable),
        };
        let error = Error::new(kind, format_args!("{status}: {words}{}", request_id.unwrap_or_default()));
        Self { cause, error, status: Some(status.as_u16()), exception: said.and_then(|said| said.exception) }
    }

    pub(super) fn context(self, context: impl fmt::Display) -> Self {
        Self { error: self.error.context(context), ..self }
    }

    /// The last failure of a call, as the failure of the whole call.
    pub(super) fn concluded(self, call: &Call, retries: &Retries<'_>) -> Self {
        let is_unknown = retries.is_unknown(self.cause, self.status);
        let mut failure = self.context(call);
        if retries.attempts() > 1 {
            failure = failure.context(format_args!("after {} attempts", retries.attempts()));
        }
        if is_unknown {
            failure.error = failure.error.with_kind(ErrorKind::CommitStateUnknown);
            failure = failure.context("the change may or may not have been applied");
        }
        failure
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
}

/// An error body in one of the forms that servers and their gateways use.
pub(crate) struct ServerError {
    exception: Option<String>,
    message: String,
}

impl ServerError {
    pub(crate) fn parse(body: &Json) -> Option<Self> {
        let model = body.get("error").filter(|error| error.is_object()).unwrap_or(body);
        let text = |key: &&str| model.get(key)?.as_str().filter(|text| !text.is_empty());
        let words: Vec<&str> = ["error", "error_description", "message", "Message"].iter().filter_map(text).collect();
        let exception = text(&"type").map(str::to_owned);
        (exception.is_some() || !words.is_empty()).then(|| Self { exception, message: words.join(": ") })
    }

    /// What a refusal with this status means, before the operation is considered.
    pub(crate) fn kind_of(status: u16) -> ErrorKind {
        match status {
            401 | 403 | 407 | 419 => ErrorKind::Unauthorized,
            404 => ErrorKind::NotFound,
            405 | 406 | 501 => ErrorKind::Unsupported,
            409 | 412 => ErrorKind::Conflict,
            408 | 429 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::InvalidInput,
        }
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.exception {
            Some(exception) => write!(f, "{exception}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// Removes the secrets of a request from its reply, where servers like to repeat them.
pub(crate) struct Redactor(Secrets);

impl Redactor {
    pub(super) fn new(headers: &HeaderMap, in_body: &Secrets) -> Self {
        let mut secrets = in_body.clone();
        for (name, value) in headers.iter().filter(|(name, value)| value.is_sensitive() && *name != DELEGATION_HEADER) {
            let value = String::from_utf8_lossy(value.as_bytes());
            if name == "authorization" {
                secrets.extend(value.rsplit(' ').next().map(Into::into));
            } else if value.len() >= SHORTEST_SECRET_HEADER {
                secrets.push(value.as_ref().into());
            }
        }
        secrets.retain(|secret| !secret.expose_secret().is_empty());
        // The longest first, or one that holds another would be left in pieces.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose_secret().len()));
        Self(secrets)
    }

    /// The text on one short line, without secrets.
    pub(crate) fn clean(&self, text: &str) -> String {
        let text = self.redact(text.to_owned());
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut line = words.collect::<Vec<_>>().join(" ");
        if let Some((end, _)) = line.char_indices().nth(QUOTED_CHARS) {
            line.truncate(end);
            line.push('…');
        }
        line
    }

    /// Like [`clean`](Self::clean), for a body of any kind. A page loses its tags.
    pub(super) fn quote(&self, body: &[u8]) -> String {
        let text = self.redact(String::from_utf8_lossy(body).into_owned());
        if !text.trim_start().starts_with('<') {
            return self.clean(&text);
        }
        let is_code = |tag: &str| ["script", "style"].iter().any(|name| tag.starts_with(name));
        let pieces = text.split('<').filter_map(|piece| piece.split_once('>')).filter(|(tag, _)| !is_code(tag));
        self.clean(&pieces.map(|(_, words)| words).collect::<Vec<_>>().join(" "))
    }

    fn redact(&self, text: String) -> String {
        self.0
            .iter()
            .map(ExposeSecret::expose_secret)
            .fold(text, |text, secret| text.replace(secret, "[redacted]").replace(&encode(secret), "[redacted]"))
    }
}
