//! A whole reply of Snowflake or of its storage.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use sastrugi_spec::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;

use super::error::bad_reply;

const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Reply {
    /// The error leaves out serde's text, which can quote a token.
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| match self.status {
            200..300 => bad_reply(format_args!("it is not the JSON expected, at byte {}", error.column())),
            _ => self.status_error(),
        })
    }

    /// The status, and the code that S3, Azure and GCS put in their XML.
    pub(super) fn status_error(&self) -> Error {
        let kind = match self.status {
            401 | 403 => ErrorKind::Unauthorized,
            408 | 429 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::InvalidInput,
        };
        let code = self.storage_code().map(|code| format!(" ({code})")).unwrap_or_default();
        Error::new(kind, format_args!("the server answered with HTTP {}{code}", self.status))
    }

    pub(super) fn storage_code(&self) -> Option<&str> {
        let code = str::from_utf8(&self.body).ok()?.split_once("<Code>")?.1.split_once('<')?.0;
        (code.len() < 100 && code.chars().all(|c| c.is_ascii_alphanumeric() || c == '.')).then_some(code)
    }

    pub(super) fn retry_after(&self) -> Duration {
        let seconds = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
        seconds.map_or(Duration::ZERO, Duration::from_secs).min(MAX_RETRY_AFTER)
    }
}
