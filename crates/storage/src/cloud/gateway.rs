//! Addressing, authorising and sending each attempt at a request.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use http::{Method, StatusCode};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::address::Address;
use super::connections::{Failed, Transport};
use super::grants::{Grant, now_ms};
use super::reply::Refusal;
use super::settings::Settings;
use super::{Clouds, Route, Service};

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

    /// Deletes the object with a plain request. On Azure, `object_store` sends a batch to the container, which a token
    /// for one folder does not allow.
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
            let route = self.route(&grant).and_then(|route| route.ok_or_else(|| self.no_credential(&grant)));
            let route = route.map_err(Failed::Finally)?;
            let reply = self.attempt(&route, request.clone()).await?;
            if reply.status().is_success() {
                grant.note_success();
                return Ok(reply);
            }
            let refusal = Refusal::read(reply).await;
            if !has_moved && self.learn_region(&grant, &refusal) {
                has_moved = true;
            } else if !has_renewed
                && route.origin.is_catalog()
                && refusal.may_be_about_credentials()
                && (grant.may_be_stale() || has_expired(&route))
                && let Some(renewed) = self.clouds.grants.renew(&grant).await
            {
                (grant, has_renewed) = (renewed, true);
            } else {
                return Err(explain(&refusal, request.method(), &route, &grant));
            }
        }
    }

    /// The current grant, renewed first if its credential for the location is missing or near its end.
    async fn fresh_grant(&self) -> Result<Arc<Grant>> {
        let grant = self.clouds.grants.current();
        let is_due = match self.route(&grant)? {
            Some(route) => route.origin.is_catalog() && route.expires_at_ms.is_some_and(|end| grant.is_due(end)),
            None => grant.may_be_incomplete(),
        };
        Ok(if is_due { self.clouds.grants.renew(&grant).await.unwrap_or(grant) } else { grant })
    }

    fn route(&self, grant: &Grant) -> Result<Option<Route>> {
        self.service.route(&Settings::new(&self.clouds, grant, &self.address))
    }

    async fn attempt(&self, route: &Route, mut request: HttpRequest) -> Result<HttpResponse, Failed> {
        readdress(&mut request, &route.bucket_url).map_err(Failed::Finally)?;
        route.authorizer.authorize(&mut request, &self.clouds.connections).await.map_err(Failed::Finally)?;
        match self.transport.send(&self.clouds.connections, request).await {
            Err(Failed::ToConnect(error)) => match self.failed_connects.fetch_add(1, Ordering::Relaxed) + 1 {
                ..MAX_FAILED_CONNECTS => Err(Failed::ForNow(error)),
                _ => Err(Failed::ToConnect(error)),
            },
            other => other.inspect(|_| self.failed_connects.store(0, Ordering::Relaxed)),
        }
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
    let parsed = Url::parse(url).ok().and_then(|url| url.as_str().parse().ok());
    *request.uri_mut() = parsed.ok_or_else(|| Error::invalid("the location does not make a valid URL"))?;
    Ok(())
}

fn has_expired(route: &Route) -> bool {
    route.expires_at_ms.is_some_and(|end| end <= now_ms())
}

fn explain(refusal: &Refusal, method: &Method, route: &Route, grant: &Grant) -> Failed {
    let answer = format!("the store answered {method} with {refusal}");
    if refusal.is_passing() {
        return Failed::ForNow(Error::new(ErrorKind::Unavailable, answer));
    }
    Failed::Finally(match refusal.status {
        _ if refusal.is_about_credentials() => {
            let expired = if has_expired(route) { ", which has expired" } else { "" };
            let message = format!("{answer}; the request carried {} {}{expired}", route.kind, route.origin);
            if refusal.is_about_kms {
                let cause =
                    "the file is under a KMS key, and the credential lacks kms:Decrypt or kms:GenerateDataKey on it";
                return Failed::Finally(Error::new(ErrorKind::Unauthorized, message).with_hint(cause));
            }
            match &grant.failure {
                Some(failure) if route.origin.is_catalog() => {
                    Error::new(ErrorKind::Unauthorized, format!("{message}; it could not be renewed: {failure}"))
                }
                _ => Error::new(ErrorKind::Unauthorized, message),
            }
        }
        StatusCode::NOT_FOUND if refusal.has_code(&["NoSuchBucket", "ContainerNotFound"]) => {
            Error::not_found("no such bucket or container")
        }
        StatusCode::NOT_FOUND if refusal.has_code(&["NoSuchUpload"]) => Error::new(ErrorKind::Unavailable, answer),
        StatusCode::NOT_FOUND => crate::failure::no_such_file(),
        StatusCode::NOT_IMPLEMENTED => Error::new(ErrorKind::Unsupported, answer),
        status if status.is_redirection() => {
            Error::invalid(format_args!("{answer}; redirects are not followed, so check the endpoint and the region"))
        }
        _ => Error::invalid(answer),
    })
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
