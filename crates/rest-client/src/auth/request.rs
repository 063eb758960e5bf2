//! A request as an [`Auth`](super::Auth) sees it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use reqwest::header::HeaderMap;
use reqwest::{Method, Url};
use sastrugi_spec::{Error, Result};

use crate::routes::parse_url;
use crate::transport::{Call, Transport, header_name, header_value};

/// A request that is about to be sent. Only its headers can change.
pub struct AuthRequest {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Bytes,
    transport: Option<Arc<Transport>>,
}

impl AuthRequest {
    /// A request with no headers that belongs to no catalog, for testing an [`Auth`](super::Auth).
    pub fn new(method: &str, url: &str, body: impl Into<Bytes>) -> Result<Self> {
        let method = method.parse().map_err(|_| Error::invalid(format_args!("{method:?} is not an HTTP method")))?;
        Ok(Self { method, url: parse_url("url", url)?, headers: HeaderMap::new(), body: body.into(), transport: None })
    }

    pub(crate) fn of(call: &Call, url: Url, headers: HeaderMap, transport: &Arc<Transport>) -> Self {
        Self { method: call.method.clone(), url, headers, body: call.body.clone(), transport: Some(transport.clone()) }
    }

    /// The method, in capitals.
    pub fn method(&self) -> &str {
        self.method.as_str()
    }

    /// The URL, percent-encoded as it will be sent.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The body, which may be empty.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok())
    }

    /// Every header, with its name in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))
    }

    /// Sets a header, in place of any of that name. Its value is treated as a secret.
    ///
    /// # Errors
    /// If the name or the value cannot be sent, as when it holds a line break.
    pub fn set_header(&mut self, name: &str, value: &str) -> Result<()> {
        self.headers.insert(header_name(name)?, header_value(name, value)?);
        Ok(())
    }

    pub(super) fn set_bearer(&mut self, token: &str) -> Result<()> {
        self.set_header("authorization", &format!("Bearer {token}"))
    }

    pub(super) fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub(super) fn transport(&self) -> Result<&Arc<Transport>> {
        self.transport.as_ref().ok_or_else(|| Error::invalid("a token can only be fetched for a catalog's request"))
    }

    pub(crate) fn parsed_url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn header_map(&self) -> &HeaderMap {
        &self.headers
    }

    pub(crate) fn to_http(&self) -> reqwest::Request {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        *request.body_mut() = (!self.body.is_empty()).then(|| self.body.clone().into());
        request
    }
}

impl fmt::Debug for AuthRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AuthRequest")
            .field("method", &self.method)
            .field("path", &self.url.path())
            .finish_non_exhaustive()
    }
}
