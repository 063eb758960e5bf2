//! The errors that servers send.

use std::fmt;

use sastrugi_spec::ErrorKind;
use serde_json::Value as Json;

/// An error body in one of the forms that servers and their gateways use.
pub(crate) struct ServerError {
    pub(super) exception: Option<String>,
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
