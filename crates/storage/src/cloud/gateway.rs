//! Addressing, authorising and sending each attempt at a request.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use http::Method;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;
use sastrugi_spec::limits::MAX_STORE_REPLY_BYTES;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::address::Address;
use super::endpoint::is_http_without_login;
use super::grants::Grant;
use super::reply::{Refusal, secrets_in};
use super::settings::Settings;
use super::transport::{Failed, Transport};
use super::{Clouds, Route, Service};
use crate::location::Cloud;

/// Where `object_store` believes that every bucket is. Nothing is ever sent there.
pub(super) const ENDPOINT: &str = "https://gateway.invalid";
pub(super) const BUCKET: &str = "bucket";

const MAX_FAILED_CONNECTS: usize = 4;

/// Carries the requests for one location. Every failure leaves it as an [`Error`] of ours, wrapped for the way out
/// through `object_store`.
#[derive(Clone)]
pub(crate) struct Gateway(Arc<Inner>);

struct Inner {
    clouds: Arc<Clouds>,
    service: &'static dyn Service,
    address: Address,
    transport: Transport,
    failed_connects: AtomicUsize,
}

impl Gateway {
    pub(super) fn new(clouds: Arc<Clouds>, service: &'static dyn Service, address: Address) -> Result<Self> {
        let transport = Transport::new(&Settings::new(&clouds, &clouds.grants.current(), &address))?;
        Ok(Self(Arc::new(Inner { clouds, service, address, transport, failed_connects: 0.into() })))
    }

    pub(super) fn retry(&self) -> RetryConfig {
        self.0.transport.retry.clone()
    }

    /// The URL of the bucket, to which the next request and its credential would go.
    pub(crate) fn destination(&self) -> Result<String> {
        Ok(self.0.required_route(&self.0.clouds.grants.current())?.bucket_url)
    }

    /// On Azure, `object_store` deletes by a batch to the container, which a token for one folder does not allow.
    pub(crate) fn deletes_by_itself(&self) -> bool {
        self.0.address.cloud == Cloud::Azure
    }

    /// Deletes the object with a plain request.
    pub(crate) async fn delete(&self) -> Result<()> {
        let unusable = || Error::invalid("the name does not fit in a URL");
        let mut url = Url::parse(ENDPOINT).map_err(|_| unusable())?;
        url.path_segments_mut().map_err(|()| unusable())?.push(BUCKET).extend(self.0.address.key.split('/'));
        let request = http::Request::delete(url.as_str()).header("x-ms-version", "2023-11-03");
        let request = request.body(HttpRequestBody::empty()).map_err(|_| unusable())?;
        let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_jitter();
        let delays = delays.with_max_delay(Duration::from_secs(15)).with_max_times(self.0.transport.retry.max_retries);
        let attempts = (|| self.0.send(&request)).retry(delays).when(|failed| matches!(failed, Failed::ForNow(_)));
        match attempts.await {
            Ok(_) => Ok(()),
            Err(Failed::ForNow(error) | Failed::ToConnect(error) | Failed::Finally(error)) => Err(error),
        }
    }
}

impl Inner {
    /// Sends the request, and again if a new credential or the bucket's true region could change the answer.
    async fn send(&self, request: &HttpRequest) -> Result<HttpResponse, Failed> {
        let mut grant = self.fresh_grant().await.map_err(Failed::Finally)?;
        let (mut has_renewed, mut has_moved) = (false, false);
        loop {
            let route = self.required_route(&grant).map_err(Failed::Finally)?;
            let refusal = match self.attempt(&route, request.clone()).await? {
                Ok(reply) => {
                    grant.note_success();
                    return Ok(reply);
                }
                Err(refusal) => refusal,
            };
            if !has_moved && self.learn_region(&grant, &refusal) {
                has_moved = true;
            } else if !has_renewed
                && route.origin.is_catalog()
                && refusal.may_be_about_credentials()
                && (grant.may_be_stale() || route.has_expired())
                && let Some(renewed) = self.clouds.grants.renew(&grant).await
            {
                (grant, has_renewed) = (renewed, true);
            } else {
                return Err(refusal.explain(request.method(), &route, &grant));
            }
        }
    }

    /// The current grant, renewed first if its credential for the location is missing or near its end.
    async fn fresh_grant(&self) -> Result<Arc<Grant>> {
        let grant = self.clouds.grants.current();
        let is_due = match self.route(&grant) {
            Ok(Some(route)) => route.origin.is_catalog() && route.expires_at_ms.is_some_and(|end| grant.is_due(end)),
            Err(error) if error.kind() != ErrorKind::Unauthorized => return Err(error),
            Ok(None) | Err(_) => grant.may_be_incomplete(),
        };
        Ok(if is_due { self.clouds.grants.renew(&grant).await.unwrap_or(grant) } else { grant })
    }

    fn route(&self, grant: &Grant) -> Result<Option<Route>> {
        self.service.route(&Settings::new(&self.clouds, grant, &self.address))
    }

    fn required_route(&self, grant: &Grant) -> Result<Route> {
        self.route(grant)?.ok_or_else(|| self.no_credential(grant))
    }

    async fn attempt(&self, route: &Route, mut request: HttpRequest) -> Result<Result<HttpResponse, Refusal>, Failed> {
        // The reader of a file knows how long that should be.
        let is_for_contents = request.method() == Method::GET && request.uri().query().is_none();
        let most_bytes = if is_for_contents { u64::MAX } else { MAX_STORE_REPLY_BYTES as u64 };
        readdress(&mut request, &route.bucket_url).map_err(Failed::Finally)?;
        route.authorizer.authorize(&mut request, &self.transport).await.map_err(Failed::Finally)?;
        let secrets = secrets_in(&request);
        let reply = match self.transport.send(request, most_bytes).await {
            Err(Failed::ToConnect(error)) => match self.failed_connects.fetch_add(1, Ordering::Relaxed) + 1 {
                ..MAX_FAILED_CONNECTS => Err(Failed::ForNow(error)),
                _ => Err(Failed::ToConnect(error)),
            },
            other => other.inspect(|_| self.failed_connects.store(0, Ordering::Relaxed)),
        }?;
        Ok(if reply.status().is_success() { Ok(reply) } else { Err(Refusal::read(reply, &secrets).await) })
    }

    fn learn_region(&self, grant: &Grant, refusal: &Refusal) -> bool {
        self.service.learn(&Settings::new(&self.clouds, grant, &self.address), refusal)
    }

    fn no_credential(&self, grant: &Grant) -> Error {
        let prefixes: Vec<_> = grant.credentials.iter().take(4).map(|vended| vended.prefix()).collect();
        let message = match &grant.failure {
            _ if !prefixes.is_empty() => {
                format!("the catalog vended no credential for this location, only for {}", prefixes.join(", "))
            }
            Some(failure) => format!("no storage credential was found, and the catalog vended none ({failure})"),
            None => "no storage credential was found".to_owned(),
        };
        Error::new(ErrorKind::Unauthorized, format_args!("{message}: {}", self.service.advice()))
    }
}

fn readdress(request: &mut HttpRequest, bucket_url: &str) -> Result<()> {
    let unusable = || Error::invalid("the location does not make a valid URL");
    let path = request.uri().path().trim_start_matches('/').strip_prefix(BUCKET).ok_or_else(unusable)?;
    // A plus in a query stands for a space, which not every store or signer knows.
    let query = request.uri().query().map(|query| format!("?{}", query.replace('+', "%20"))).unwrap_or_default();
    set_url(request, &format!("{bucket_url}{path}{query}"))
}

/// The signers and the client each parse the URL again, and panic if they cannot.
pub(super) fn set_url(request: &mut HttpRequest, url: &str) -> Result<()> {
    let parsed = Url::parse(url).ok().filter(is_http_without_login).and_then(|url| url.as_str().parse().ok());
    *request.uri_mut() = parsed.ok_or_else(|| Error::invalid("the location does not make a valid URL"))?;
    Ok(())
}

#[async_trait]
impl HttpService for Gateway {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Every request of ours can be repeated. `object_store` always retries the first kind, and never the second.
        self.0.send(&request).await.map_err(|failed| match failed {
            Failed::ForNow(error) => HttpError::new(HttpErrorKind::Request, error),
            Failed::ToConnect(error) | Failed::Finally(error) => HttpError::new(HttpErrorKind::Unknown, error),
        })
    }
}

impl HttpConnector for Gateway {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gateway").field(&self.0.address).finish()
    }
}
