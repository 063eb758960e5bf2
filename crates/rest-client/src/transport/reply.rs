//! Reading a reply, within limits of size and time.

use std::fmt;

use bytes::Bytes;
use reqwest::header::{ETAG, HeaderValue};
use reqwest::{Response, StatusCode};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::internal::compute;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value as Json;
use serde_json::error::Category;
use tokio::time::{Instant, timeout_at};

use super::{Call, Cause, Effect, Failure, Limits, Redactor, ServerError};

/// Larger replies are parsed off the runtime's threads.
const INLINE_PARSE_BYTES: usize = 64 << 10;
/// Enough of a reply that is not JSON to show what it is.
pub(super) const EXCERPT_BYTES: usize = 64 << 10;

/// A reply of success. A change has then been applied, even if the body cannot be read.
pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) etag: Option<HeaderValue>,
    pub(crate) redactor: Redactor,
    call: String,
    body: Result<Bytes>,
}

impl Reply {
    pub(super) async fn read(
        response: Response,
        call: &Call,
        limits: &Limits,
        deadline: Instant,
        redactor: Redactor,
    ) -> Result<Self, Failure> {
        let (status, etag) = (response.status(), response.headers().get(ETAG).cloned());
        let mut body = Vec::new();
        let ending = read_body(response, &mut body, limits.max_reply_bytes, limits, deadline).await;
        if let Some(mut failure) = contradiction(&body, &redactor) {
            failure.status = Some(status.as_u16());
            return Err(failure.context(status));
        }
        let body = match ending {
            Ok(()) => Ok(body.into()),
            Err(failure) if call.effect == Effect::None => return Err(failure.context(status)),
            Err(failure) => Err(failure.error),
        };
        Ok(Self { status, etag, redactor, call: call.to_string(), body })
    }

    pub(crate) async fn json<T: DeserializeOwned + Send + 'static>(&self) -> Result<T> {
        let body = self.body.clone().map_err(|error| self.locate(error))?;
        match body.trim_ascii_start().first() {
            Some(b'{') => {}
            None => return Err(self.unusable("the reply is empty")),
            // Text is not quoted, since it could be a credential in a form that we do not know.
            Some(_) => return Err(self.unusable("the reply is not a JSON object")),
        }
        let is_small = body.len() <= INLINE_PARSE_BYTES;
        let parse = move || serde_json::from_slice(&body).map_err(malformed);
        let parsed = if is_small { parse() } else { compute(parse).await };
        parsed.map_err(|error| self.locate(error))
    }

    /// An error in what the reply says.
    pub(crate) fn unusable(&self, reason: impl fmt::Display) -> Error {
        self.locate(Error::new(ErrorKind::Unavailable, reason))
    }

    /// Puts the method, the path and the status in front.
    pub(crate) fn locate(&self, error: Error) -> Error {
        error.context(format_args!("{}: {}", self.call, self.status))
    }
}

/// Gateways send sign-in pages and errors with 200. Taken at its status, one would be a commit or an empty list.
fn contradiction(body: &[u8], redactor: &Redactor) -> Option<Failure> {
    let unusable = |reason: String| Some(Failure::new(Cause::Unusable, ErrorKind::Unavailable, reason));
    if body.trim_ascii_start().starts_with(b"<") {
        return unusable(format!("the reply is a page: {}", redactor.quote(body)));
    }
    let _: OnlyAnError = serde_json::from_slice(body).ok()?;
    let json: Json = serde_json::from_slice(body).ok()?;
    let said = match json["Output"]["__type"].as_str() {
        Some(fault) if fault.ends_with("UnknownOperationException") => {
            let reason = "the server does not know this operation (UnknownOperationException)";
            return Some(Failure::new(Cause::Refused, ErrorKind::Unsupported, reason));
        }
        Some(fault) => fault.to_owned(),
        None if json["error"].is_object() || json["error"].is_string() => ServerError::parse(&json)?.to_string(),
        None => return None,
    };
    unusable(format!("the reply is an error: {}", redactor.clean(&said)))
}

/// The fields of the protocol's errors, of OAuth2's, and of the envelope of some gateways. Parsing stops at the first
/// other field, so a large reply is not parsed twice.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "only the names of the fields matter")]
struct OnlyAnError {
    error: Option<IgnoredAny>,
    error_description: Option<IgnoredAny>,
    message: Option<IgnoredAny>,
    #[serde(rename = "Output")]
    output: Option<IgnoredAny>,
    #[serde(rename = "Version")]
    version: Option<IgnoredAny>,
}

/// The parser's own message quotes the value that it did not expect, which may be a secret.
fn malformed(error: serde_json::Error) -> Error {
    let (text, line, column) = (error.to_string(), error.line(), error.column());
    let message = match error.classify() {
        Category::Data if !text.starts_with("missing field") => {
            format!("the reply has an unexpected value at line {line} column {column}")
        }
        _ => format!("the reply is malformed: {text}"),
    };
    Error::new(ErrorKind::Unavailable, message)
}

/// Appends the body to `body`. Of one that is plainly not JSON, the start is enough.
pub(super) async fn read_body(
    mut response: Response,
    body: &mut Vec<u8>,
    most_bytes: usize,
    limits: &Limits,
    deadline: Instant,
) -> Result<(), Failure> {
    let fail = |cause, message: String| Err(Failure::new(cause, ErrorKind::Unavailable, message));
    let mut first = None;
    loop {
        let silence = Instant::now() + limits.socket_timeout;
        let chunk = match timeout_at(deadline.min(silence), response.chunk()).await {
            Ok(Ok(None)) => return Ok(()),
            Ok(Ok(Some(chunk))) if Instant::now() < deadline => chunk,
            Ok(Err(error)) => return Err(Failure::of_connection(error)),
            Err(_) if silence < deadline => return fail(Cause::Stalled, "timed out in the middle of the reply".into()),
            _ => return fail(Cause::Unusable, format!("the reply did not end within {:?}", limits.request_timeout)),
        };
        first = first.or_else(|| chunk.trim_ascii_start().first().copied());
        body.extend_from_slice(&chunk);
        if body.len() > most_bytes {
            return fail(Cause::Unusable, format!("the reply is longer than the limit of {most_bytes} bytes"));
        }
        if body.len() > EXCERPT_BYTES && first.is_some_and(|first| first != b'{') {
            return Ok(());
        }
    }
}
