//! Sending one attempt over HTTP.

use std::sync::Arc;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::client::{HttpClient, HttpErrorKind, HttpRequest, HttpResponse};
use sastrugi_spec::{Error, ErrorKind, Result};

use super::body::Watched;
use super::connections::Connections;
use super::settings::Settings;
use crate::failure::root_cause;
use crate::settings_file::read_settings_file;

/// An upload may take a second longer than the timeout for each this many bytes.
const SLOWEST_UPLOAD_BYTES_PER_SECOND: usize = 64 << 10;

/// How requests travel.
pub(super) struct Transport {
    pub(super) connections: Arc<Connections>,
    pub(super) network: Network,
    /// The longest silence to wait out.
    timeout: Duration,
    pub(super) retry: RetryConfig,
}

/// The settings that are part of an HTTP client.
#[derive(Clone)]
pub(super) struct Network {
    connect_timeout: Duration,
    proxy: Option<String>,
    ca_file: Option<String>,
}

/// A failed attempt, by whether another could do better.
pub(super) enum Failed {
    ForNow(Error),
    /// More often a wrong address than an outage, so it gets few attempts.
    ToConnect(Error),
    Finally(Error),
}

impl Transport {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self> {
        let connect = ["storage.connect-timeout", "s3.connect-timeout"];
        let request = ["storage.request-timeout", "s3.request-timeout"];
        let connect_timeout = settings.duration(&connect, "http-client.apache.connection-timeout-ms")?;
        let timeout = settings.duration(&request, "http-client.apache.socket-timeout-ms")?;
        let retries = settings.parsed(&["storage.max-retries", "s3.retry.num-retries"], "a whole number")?;
        Ok(Self {
            connections: Arc::clone(&settings.clouds.connections),
            network: Network {
                connect_timeout: connect_timeout.unwrap_or(Duration::from_secs(5)),
                proxy: settings.own(&["storage.proxy-uri", "s3.proxy-uri"]).map(str::to_owned),
                ca_file: settings.own(&["storage.ca-file"]).map(str::to_owned),
            },
            timeout: timeout.unwrap_or(Duration::from_secs(30)),
            retry: RetryConfig { max_retries: retries.unwrap_or(10), ..RetryConfig::default() },
        })
    }

    /// Makes one attempt. Neither the wait for the reply nor any pause in its body can outlast the timeout.
    pub(super) async fn send(&self, request: HttpRequest, most_reply_bytes: u64) -> Result<HttpResponse, Failed> {
        let network = self.network.clone();
        let client = self.connections.shared(network.key(), move || network.client(|builder| builder));
        let client = client.await.map_err(Failed::Finally)?;
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let allowance = request.body().content_length() / SLOWEST_UPLOAD_BYTES_PER_SECOND;
        let limit = self.timeout + Duration::from_secs(allowance as u64);
        let unanswered = |why| Error::new(ErrorKind::Unavailable, format_args!("no reply from {host}{why}"));
        match tokio::time::timeout(limit, client.execute(request)).await {
            Ok(Ok(reply)) => Ok(reply.map(|body| Watched::wrap(body, self.timeout, most_reply_bytes))),
            Ok(Err(error)) => {
                let failed = if error.kind() == HttpErrorKind::Connect { Failed::ToConnect } else { Failed::ForNow };
                Err(failed(unanswered(format!(": {}", root_cause(&error)))))
            }
            Err(_) => Err(Failed::ForNow(unanswered(format!(" within {limit:?}")))),
        }
    }
}

impl Network {
    /// What tells its clients from those of other settings.
    pub(super) fn key(&self) -> Vec<String> {
        vec![format!("{:?}", (self.connect_timeout, &self.proxy, &self.ca_file))]
    }

    /// This blocks. Redirects are never followed: secrets travel in headers, queries and forms that would be passed on.
    pub(super) fn client(&self, adjust: fn(reqwest::ClientBuilder) -> reqwest::ClientBuilder) -> Result<HttpClient> {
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
            let pem = read_settings_file(path).map_err(|error| unusable().with_source(error))?;
            let certificates = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).ok();
            builder = builder.tls_certs_merge(certificates.filter(|found| !found.is_empty()).ok_or_else(unusable)?);
        }
        let broken = |error| Error::invalid("cannot set up an HTTP client").with_source(root_cause(&error));
        adjust(builder).build().map(HttpClient::new).map_err(broken)
    }
}
