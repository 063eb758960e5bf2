//! What the clones of a storage share, whichever table they serve: connections, and the user's own identities.

use std::any::Any;
use std::collections::HashMap;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use object_store::RetryConfig;
use object_store::client::{HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody};
use sastrugi_spec::{Error, ErrorKind, Result};
use tokio::sync::Mutex;
use tokio::time::{Instant, Sleep};

use super::settings::Settings;
use crate::blocking::compute;

/// An upload may take a second longer than the timeout for each this many bytes.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Connections {
    made: Mutex<HashMap<Vec<String>, Box<dyn Any + Send>>>,
    /// The regions that buckets turned out to be in.
    #[cfg(feature = "s3")]
    pub(super) regions: std::sync::Mutex<HashMap<String, String>>,
}

impl Connections {
    /// Makes a client or a source of tokens once for each `key`, off the async threads, since that reads files.
    pub(super) async fn shared<T: Clone + Send + 'static>(
        &self,
        key: Vec<String>,
        make: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut made = self.made.lock().await;
        if let Some(found) = made.get(&key).and_then(|found| found.downcast_ref::<T>()) {
            return Ok(found.clone());
        }
        let new = compute(make).await?;
        made.insert(key, Box::new(new.clone()));
        Ok(new)
    }
}

/// How requests travel.
#[derive(Clone)]
pub(super) struct Transport {
    connect_timeout: Duration,
    /// The longest silence to wait out.
    timeout: Duration,
    proxy: Option<String>,
    ca_file: Option<String>,
    pub(super) retry: RetryConfig,
}

impl Transport {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self> {
        let connect = ["storage.connect-timeout", "s3.connect-timeout"];
        let request = ["storage.request-timeout", "s3.request-timeout"];
        let connect_timeout = settings.duration(&connect, "http-client.apache.connection-timeout-ms")?;
        let timeout = settings.duration(&request, "http-client.apache.socket-timeout-ms")?;
        let retries = settings.parsed(&["storage.max-retries", "s3.retry.num-retries"], "a whole number")?;
        Ok(Self {
            connect_timeout: connect_timeout.unwrap_or(Duration::from_secs(5)),
            timeout: timeout.unwrap_or(Duration::from_secs(30)),
            proxy: settings.own(&["storage.proxy-uri", "s3.proxy-uri"]).map(str::to_owned),
            ca_file: settings.own(&["storage.ca-file"]).map(str::to_owned),
            retry: RetryConfig { max_retries: retries.unwrap_or(10), ..RetryConfig::default() },
        })
    }

    /// Makes one attempt. Neither the wait for the reply nor any pause in its body can outlast the timeout.
    pub(super) async fn send(&self, connections: &Connections, request: HttpRequest) -> Result<HttpResponse, Failed> {
        let key = vec![format!("{:?}", (self.connect_timeout, &self.proxy, &self.ca_file))];
        let transport = self.clone();
        let client = connections.shared(key, move || transport.client()).await.map_err(Failed::Finally)?;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let allowance = request.body().content_length() / SLOWEST_UPLOAD_BYTES_PER_SECOND;
        let limit = self.timeout + Duration::from_secs(allowance as u64);
        let unavailable = |what| Failed::ForNow(Error::new(ErrorKind::Unavailable, what));
        match tokio::time::timeout(limit, client.execute(request)).await {
            Ok(Ok(reply)) => Ok(reply.map(|body| Watched::wrap(body, self.timeout))),
            Ok(Err(error)) => {
                let cause = crate::failure::causes(&error).last().map(ToString::to_string).unwrap_or_default();
                match unavailable(format!("no reply from {host}: {cause}")) {
                    Failed::ForNow(failure) if error.kind() == HttpErrorKind::Connect => {
                        Err(Failed::ToConnect(failure))
                    }
                    failed => Err(failed),
                }
            }
            Err(_) => Err(unavailable(format!("no reply from {host} within {limit:?}"))),
        }
    }

    /// Redirects are never followed: tokens travel in headers and queries that would be passed on.
    fn client(&self) -> Result<HttpClient> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("sastrugi/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(self.connect_timeout)
            // S3 closes a connection that has been idle for 20 seconds.
            .pool_idle_timeout(Duration::from_secs(15))
            // Many connections carry more than one shared connection does.
            .http1_only()
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        if let Some(proxy) = &self.proxy {
            let proxy = reqwest::Proxy::all(proxy).map_err(|_| Error::invalid("`storage.proxy-uri` is not a URL"))?;
            builder = builder.proxy(proxy);
        }
        if let Some(path) = &self.ca_file {
            let unusable =
                || Error::invalid(format_args!("`storage.ca-file`: no certificates can be read from {path}"));
            let pem = std::fs::read(path).map_err(|error| unusable().with_source(error))?;
            let certificates = reqwest::Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            builder = builder.tls_certs_merge(certificates.ok_or_else(unusable)?);
        }
        let broken = |error| Error::new(ErrorKind::Unavailable, "cannot set up an HTTP client").with_source(error);
        builder.build().map(HttpClient::new).map_err(broken)
    }
}

/// A failed attempt, by whether another could do better.
pub(super) enum Failed {
    ForNow(Error),
    /// More often a wrong address than an outage, so it gets few attempts.
    ToConnect(Error),
    Finally(Error),
}

/// A body that fails when it stalls. `object_store` then asks for the rest.
struct Watched {
    body: HttpResponseBody,
    timeout: Duration,
    deadline: Pin<Box<Sleep>>,
    is_waiting: bool,
}

impl Watched {
    fn wrap(body: HttpResponseBody, timeout: Duration) -> HttpResponseBody {
        HttpResponseBody::new(Self {
            body,
            timeout,
            deadline: Box::pin(tokio::time::sleep(timeout)),
            is_waiting: false,
        })
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.is_waiting = false;
            return Poll::Ready(frame);
        }
        // Time that the reader spends elsewhere is not the store's silence.
        if !std::mem::replace(&mut self.is_waiting, true) {
            let deadline = Instant::now() + self.timeout;
            self.deadline.as_mut().reset(deadline);
        }
        ready!(self.deadline.as_mut().poll(cx));
        let stalled = Error::new(ErrorKind::Unavailable, format_args!("the reply stalled for {:?}", self.timeout));
        Poll::Ready(Some(Err(HttpError::new(HttpErrorKind::Timeout, stalled))))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// Retries for a source of tokens, where a missing service should fail soon.
pub(super) fn token_retries() -> RetryConfig {
    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(20), ..RetryConfig::default() }
}

pub(super) fn no_token(error: object_store::Error) -> Error {
    Error::new(ErrorKind::Unauthorized, format_args!("cannot get a storage credential: {error}"))
}
