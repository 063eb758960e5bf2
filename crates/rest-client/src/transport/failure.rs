//! Turning what went wrong into an error that has the server's own words and no secret.

use std::fmt;
use std::time::{Duration, SystemTime};

use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use sastrugi_spec::{Error, ErrorKind};
use sastrugi_storage::internal::root_cause;
use tokio::time::Instant;

use super::reply::{EXCERPT_BYTES, read_body};
use super::{Call, Cause, Limits, Redactor, Retries, ServerError};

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
        Self { cause: Cause::Refused, error: error.with_kind(kind), status: None, exception: None }
    }

    pub(super) fn of_connection(error: reqwest::Error) -> Self {
        let (cause, summary) = match error.is_connect() || error.is_builder() {
            true => (Cause::Unsent, "cannot connect"),
            false => (Cause::Lost, "the connection broke"),
        };
        Self::new(cause, ErrorKind::Unavailable, format_args!("{summary}: {}", root_cause(&error.without_url())))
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
        let error =
            Error::new(kind, status).with_source(Answer { status, words: words + &request_id.unwrap_or_default() });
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

/// The source of an error that a server answered with.
#[derive(Debug)]
struct Answer {
    status: StatusCode,
    words: String,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl std::error::Error for Answer {}

/// The HTTP status with which a catalog or its token endpoint refused, if that is the cause of `error`.
pub fn status_of(error: &Error) -> Option<u16> {
    Some(std::error::Error::source(error)?.downcast_ref::<Answer>()?.status.as_u16())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
}
