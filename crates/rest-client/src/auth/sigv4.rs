//! AWS Signature Version 4, as services other than S3 check it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use aws_lc_rs::{digest, hmac};
use chrono::{DateTime, Utc};
use futures::FutureExt;
use futures::future::BoxFuture;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use sastrugi_spec::Result;
use secrecy::{ExposeSecret, SecretString};

use super::{Auth, AuthRequest};
use crate::routes::encode;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
/// Proxies and tracers may add to these or change them on the way.
const UNSIGNED_HEADERS: [&str; 14] = [
    "authorization",
    "baggage",
    "connection",
    "expect",
    "keep-alive",
    "proxy-authorization",
    "te",
    "traceparent",
    "tracestate",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "user-agent",
    "x-amzn-trace-id",
];

/// An AWS access key. `Debug` shows no part of it.
#[derive(Clone)]
pub struct AwsCredentials {
    key_id: String,
    secret_key: SecretString,
    session_token: Option<SecretString>,
}

impl AwsCredentials {
    /// A long-lived key.
    pub fn new(key_id: &str, secret_key: &str) -> Self {
        Self { key_id: key_id.trim().to_owned(), secret_key: secret_key.trim().into(), session_token: None }
    }

    /// Adds the token of a temporary key.
    #[must_use]
    pub fn with_session_token(self, token: &str) -> Self {
        Self { session_token: Some(token.trim().into()), ..self }
    }
}

impl fmt::Debug for AwsCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AwsCredentials").finish_non_exhaustive()
    }
}

/// Signs requests for AWS Glue, S3 Tables or API Gateway.
///
/// ```
/// use sastrugi_rest_client::auth::{Auth, AuthRequest, AwsCredentials, SigV4};
///
/// # futures::executor::block_on(async {
/// let auth = SigV4::new("glue", "eu-north-1", AwsCredentials::new("KEY", "secret"));
/// let mut request = AuthRequest::new("GET", "https://glue.eu-north-1.amazonaws.com/iceberg/v1/config", "")?;
/// auth.authorize(&mut request).await?;
/// assert!(request.header("authorization").unwrap().contains("/eu-north-1/glue/aws4_request"));
/// # Ok::<(), sastrugi_spec::Error>(()) }).unwrap();
/// ```
#[derive(Clone)]
pub struct SigV4 {
    service: String,
    region: String,
    credentials: Arc<dyn Fn() -> BoxFuture<'static, Result<AwsCredentials>> + Send + Sync>,
}

impl SigV4 {
    /// Signs with one key for a service, such as `glue` or `s3tables`, in a region.
    pub fn new(service: impl Into<String>, region: impl Into<String>, credentials: AwsCredentials) -> Self {
        Self::from_fn(service, region, move || std::future::ready(Ok(credentials.clone())))
    }

    /// Signs with the key that `credentials` gives before each request, so it should keep one while it is valid.
    pub fn from_fn<F: Future<Output = Result<AwsCredentials>> + Send + 'static>(
        service: impl Into<String>,
        region: impl Into<String>,
        credentials: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        Self { service: service.into(), region: region.into(), credentials: Arc::new(move || credentials().boxed()) }
    }

    /// Signs as of `time`, for comparing with other signers.
    #[doc(hidden)]
    pub async fn sign_at(&self, request: &mut AuthRequest, time: SystemTime) -> Result<()> {
        let key = (self.credentials)().await?;
        let time = DateTime::<Utc>::from(time);
        let (day, moment) = (time.format("%Y%m%d").to_string(), time.format("%Y%m%dT%H%M%SZ").to_string());
        let body_hash = sha256(request.body());
        request.set_header("x-amz-date", &moment)?;
        request.set_header("x-amz-content-sha256", &body_hash)?;
        if let Some(token) = &key.session_token {
            request.set_header("x-amz-security-token", token.expose_secret())?;
        }

        let (url, headers) = (request.parsed_url(), canonical_headers(request));
        let names = headers.keys().copied().collect::<Vec<_>>().join(";");
        let lines: String = headers.iter().map(|(name, values)| format!("{name}:{}\n", values.join(","))).collect();
        let canonical = [request.method(), &canonical_path(url), &canonical_query(url), &lines, &names, &body_hash];

        let scope = [day.as_str(), &self.region, &self.service, "aws4_request"];
        let credential = scope.join("/");
        let to_sign = [ALGORITHM, &moment, &credential, &sha256(canonical.join("\n").as_bytes())].join("\n");
        let secret = format!("AWS4{}", key.secret_key.expose_secret()).into_bytes();
        let signature = hex::encode(scope.into_iter().chain([to_sign.as_str()]).fold(secret, |key, text| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        }));
        let id = &key.key_id;
        let value = format!("{ALGORITHM} Credential={id}/{credential}, SignedHeaders={names}, Signature={signature}");
        request.set_header("authorization", &value)
    }
}

#[async_trait]
impl Auth for SigV4 {
    async fn authorize(&self, request: &mut AuthRequest) -> Result<()> {
        self.sign_at(request, SystemTime::now()).await
    }
}

impl fmt::Debug for SigV4 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigV4").field("service", &self.service).field("region", &self.region).finish_non_exhaustive()
    }
}

/// The path as it is sent, without empty segments, and encoded a second time.
fn canonical_path(url: &Url) -> String {
    let mut path: String =
        url.path().split('/').filter(|part| !part.is_empty()).map(|part| format!("/{}", encode(part))).collect();
    if url.path().ends_with('/') {
        path.push('/');
    }
    path
}

fn canonical_query(url: &Url) -> String {
    let normal = |text| encode(&percent_decode_str(text).decode_utf8_lossy());
    let pairs = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    let pairs = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(key, value)| (normal(key), normal(value))).collect();
    pairs.sort();
    pairs.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&")
}

fn canonical_headers(request: &AuthRequest) -> BTreeMap<&str, Vec<String>> {
    let mut headers = BTreeMap::<&str, Vec<String>>::new();
    for (name, value) in request.headers().filter(|(name, _)| !UNSIGNED_HEADERS.contains(name)) {
        let value = String::from_utf8_lossy(value).split_whitespace().collect::<Vec<_>>().join(" ");
        headers.entry(name).or_default().push(value);
    }
    headers.entry("host").or_insert_with(|| vec![request.parsed_url().authority().to_owned()]);
    headers
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}
