//! Having a catalog sign each request to S3, so that the client holds no storage credential.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use sastrugi_spec::Result;

/// Signs requests to S3 for one table. Implement it with the `async-trait` crate.
#[async_trait]
pub trait RemoteSigner: fmt::Debug + Send + Sync + 'static {
    /// Signs one attempt at a request. An error ends the request, so a signer makes its own retries.
    async fn sign(&self, request: &SignRequest) -> Result<SignedRequest>;
}

/// A request that needs a signature.
#[derive(Clone, PartialEq, Eq)]
pub struct SignRequest {
    region: String,
    method: String,
    uri: String,
    headers: BTreeMap<String, Vec<String>>,
    body: Option<String>,
}

impl SignRequest {
    /// A request with no headers and no body.
    pub fn new(region: impl Into<String>, method: impl Into<String>, uri: impl Into<String>) -> Self {
        Self { region: region.into(), method: method.into(), uri: uri.into(), headers: BTreeMap::new(), body: None }
    }

    /// Adds a value to a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.entry(name.into()).or_default().push(value.into());
        self
    }

    /// Sets the body, for a request that the signer cannot judge without it.
    #[must_use]
    pub fn with_body(mut self, body: impl Into<String>) -> Self {
        self.body = Some(body.into());
        self
    }

    /// The storage provider, named by its scheme: `s3`.
    pub fn provider(&self) -> &str {
        "s3"
    }

    /// The region of the bucket.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// The HTTP method, in capitals.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The URL, percent-encoded as it will be sent.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The headers to sign.
    pub fn headers(&self) -> &BTreeMap<String, Vec<String>> {
        &self.headers
    }

    /// The body, if the signer must see it. The contents of a file are never given.
    pub fn body(&self) -> Option<&str> {
        self.body.as_deref()
    }
}

/// Headers are left out, since one may hold an encryption key.
impl fmt::Debug for SignRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignRequest").field("method", &self.method).field("uri", &self.uri).finish_non_exhaustive()
    }
}

/// A signer's answer: where to send the request, and the headers to set on it.
#[derive(Clone, PartialEq, Eq)]
pub struct SignedRequest {
    uri: String,
    headers: BTreeMap<String, Vec<String>>,
}

impl SignedRequest {
    /// An answer. Its headers replace those of the same names, and the request keeps its others.
    pub fn new(uri: impl Into<String>, headers: impl IntoIterator<Item = (String, Vec<String>)>) -> Self {
        Self { uri: uri.into(), headers: headers.into_iter().collect() }
    }

    /// The URL to send the request to.
    pub fn uri(&self) -> &str {
        &self.uri
    }

    /// The headers to set, the signature among them.
    pub fn headers(&self) -> &BTreeMap<String, Vec<String>> {
        &self.headers
    }
}

/// The signature is in the headers or in the URL, so both are left out.
impl fmt::Debug for SignedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignedRequest").finish_non_exhaustive()
    }
}
