//! Connecting to another process.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use datafusion_distributed::WorkerChannel;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use http::{HeaderMap, HeaderValue};
use sastrugi::storage::internal::compute;
use sastrugi_spec::{Error, Result};
use secrecy::SecretString;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tower::ServiceExt;
use url::Url;

use super::gate::VERSION_HEADER;
use super::{CONNECTION_WINDOW, STREAM_WINDOW, Serving, VERSION, secret_headers};
use crate::lock;

/// No error repeats the text, which may hold a password.
pub(crate) fn parse_url(role: &str, text: &str) -> Result<Url> {
    let is_bare = |url: &Url| {
        let has_more = !url.username().is_empty() || url.password().is_some() || url.query().is_some();
        matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.fragment().is_none() && !has_more
    };
    let malformed = || Error::invalid(format_args!("write a {role}'s URL as http://HOST:PORT or https://HOST:PORT"));
    Url::parse(text).ok().filter(is_bare).ok_or_else(malformed)
}

/// A peer that hangs is found out by keep-alives, within `timeout`.
pub(crate) async fn endpoint(url: Url, ca_certificate: Option<Vec<u8>>, timeout: Duration) -> Result<Endpoint> {
    // The system's authorities are read from disk.
    compute(move || {
        let unusable = |error: tonic::transport::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::invalid(format_args!("cannot set up a connection to {url}: {cause}"))
        };
        let endpoint = (Endpoint::from_shared(url.to_string()).map_err(unusable)?)
            .connect_timeout(timeout)
            .http2_keep_alive_interval(timeout / 4)
            .keep_alive_timeout(timeout - timeout / 4)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .initial_stream_window_size(STREAM_WINDOW);
        let tls = ClientTlsConfig::new().timeout(timeout);
        match (url.scheme(), ca_certificate) {
            ("https", Some(pem)) => endpoint.tls_config(tls.ca_certificate(Certificate::from_pem(pem))),
            ("https", None) => endpoint.tls_config(tls.with_native_roots()),
            _ => Ok(endpoint),
        }
        .map_err(unusable)
    })
    .await
}

/// This process's connections to workers. One that breaks is made again by the next request.
#[derive(Debug)]
pub(crate) struct Dialer {
    pub(crate) timeout: Duration,
    ca_certificate: Option<Vec<u8>>,
    headers: HeaderMap,
    channels: Mutex<HashMap<Url, Channel>>,
}

impl Dialer {
    pub(crate) fn new(serving: &Serving, secret: Option<&SecretString>) -> Result<Self> {
        let mut headers = secret_headers(secret)?;
        headers.insert(VERSION_HEADER, HeaderValue::from_static(&VERSION));
        let (timeout, ca_certificate) = (serving.timeout, serving.ca_certificate.clone());
        Ok(Self { timeout, ca_certificate, headers, channels: Mutex::default() })
    }

    pub(crate) async fn worker(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let known = lock(&self.channels).get(url).cloned();
        let channel = match known {
            Some(channel) => channel,
            None => {
                let endpoint = endpoint(url.clone(), self.ca_certificate.clone(), self.timeout).await?;
                lock(&self.channels).entry(url.clone()).or_insert_with(|| endpoint.connect_lazy()).clone()
            }
        };
        let headers = self.headers.clone();
        let signed = channel.map_request(move |mut request: http::Request<tonic::body::Body>| {
            request.headers_mut().extend(headers.clone());
            request
        });
        Ok(create_worker_client(BoxCloneSyncChannel::new(signed)))
    }
}
