//! Requests and answers, whole and in memory.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::Response;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

/// What a handler gives: an answer either way, so that `?` can refuse.
pub(super) type Handled<T = Answer> = Result<T, Box<Answer>>;

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Received {
    /// The method.
    pub method: String,
    /// The path, still encoded.
    pub path: String,
    /// The query, still encoded.
    pub query: String,
    /// The headers.
    pub headers: HeaderMap,
    /// The body.
    pub body: Bytes,
}

impl Received {
    /// Whether it fits a pattern such as `POST /tables/t`: the method or `*`, and the end of the path.
    pub fn is(&self, pattern: &str) -> bool {
        let (method, end) = pattern.split_once(' ').unwrap_or((pattern, ""));
        (method == "*" || method == self.method) && self.path.ends_with(end)
    }

    /// A header's first value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// The bearer token.
    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    /// A parameter of the query, decoded.
    pub fn parameter(&self, name: &str) -> Option<String> {
        field(&self.query, name)
    }

    /// A field of a form body, decoded.
    pub fn form(&self, name: &str) -> Option<String> {
        field(&String::from_utf8_lossy(&self.body), name)
    }

    /// The body as JSON, or null.
    pub fn json(&self) -> Json {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

fn field(pairs: &str, name: &str) -> Option<String> {
    pairs.split('&').filter_map(|pair| pair.split_once('=')).find(|pair| pair.0 == name).map(|pair| decode(pair.1))
}

/// As Java's servers decode, with `+` for a space.
pub(crate) fn decode(text: &str) -> String {
    percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

pub(super) fn parse<T: DeserializeOwned>(json: &Json) -> Handled<T> {
    T::deserialize(json).map_err(|error| refusal(400, "BadRequestException", error))
}

pub(super) fn refusal(status: u16, exception: &str, message: impl ToString) -> Box<Answer> {
    Box::new(Answer::error(status, exception, &message.to_string()))
}

/// A whole answer.
#[derive(Debug, Clone)]
pub struct Answer {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Answer {
    /// An answer with any body.
    pub fn new(status: u16, body: impl Into<Bytes>) -> Self {
        Self { status, headers: HeaderMap::new(), body: body.into() }
    }

    /// An answer with a JSON body.
    pub fn json(status: u16, body: &Json) -> Self {
        Self::new(status, body.to_string()).with_header("content-type", "application/json")
    }

    /// An error in the protocol's form.
    pub fn error(status: u16, exception: &str, message: &str) -> Self {
        Self::json(status, &json!({ "error": { "message": message, "type": exception, "code": status } }))
    }

    /// Sets a header.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    pub(super) fn into_response(self) -> Response {
        let mut response = Response::new(Body::from(self.body));
        *response.status_mut() = StatusCode::from_u16(self.status).unwrap();
        *response.headers_mut() = self.headers;
        response
    }
}
