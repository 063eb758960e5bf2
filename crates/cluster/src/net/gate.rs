//! The checks that a request passes before its body is read.

use std::sync::LazyLock;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::SHA256;
use datafusion::DATAFUSION_VERSION;
use http::{HeaderMap, HeaderValue};
use sastrugi_datafusion::internal::PLAN_VERSION;
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::{ExposeSecret, SecretString};
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::failure::to_status;

const SECRET_HEADER: &str = "sastrugi-secret";
pub(super) const VERSION_HEADER: &str = "sastrugi-version";
/// Rises with any change to what a coordinator and its workers send each other, the engine's own messages included.
const PROTOCOL_VERSION: u32 = 1;

/// What a cluster's processes must agree on. DataFusion's encoding of plans and its hashes change with its version.
pub(crate) static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("protocol {PROTOCOL_VERSION}, plan {PLAN_VERSION}, DataFusion {DATAFUSION_VERSION}"));

pub(crate) type Digest = Vec<u8>;

pub(crate) fn digest(secret: &[u8]) -> Digest {
    aws_lc_rs::digest::digest(&SHA256, secret).as_ref().to_vec()
}

/// A header's value that no `Debug` shows.
pub(crate) fn secret_value(name: &str, prefix: &str, secret: &str) -> Result<HeaderValue> {
    let is_sendable = !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_graphic());
    let value = HeaderValue::try_from(format!("{prefix}{secret}")).ok().filter(|_| is_sendable);
    let unfit = || Error::invalid(format_args!("the {name} must be ASCII text without spaces, and not empty"));
    let mut value = value.ok_or_else(unfit)?;
    value.set_sensitive(true);
    Ok(value)
}

pub(crate) fn secret_headers(secret: Option<&SecretString>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    if let Some(secret) = secret {
        headers.insert(SECRET_HEADER, secret_value("secret", "", secret.expose_secret())?);
    }
    Ok(headers)
}

#[derive(Clone)]
pub(crate) struct Gate {
    /// Digests are compared, so that the time taken does not tell the secret's length either.
    secret: Option<Digest>,
    checks_version: bool,
}

impl Gate {
    pub(crate) fn new(secret: Option<&SecretString>) -> Result<Self> {
        let secret = secret_headers(secret)?.get(SECRET_HEADER).map(|secret| digest(secret.as_bytes()));
        Ok(Self { secret, checks_version: false })
    }

    /// Every request is checked, so a process that takes another's place is found out before it sees a plan.
    pub(crate) fn for_same_version(self) -> Self {
        Self { checks_version: true, ..self }
    }

    fn admit(&self, request: &Request<()>) -> Result<()> {
        let header = |name| request.metadata().get(name).map_or(&[][..], |value| value.as_bytes());
        if self.secret.as_ref().is_some_and(|own| verify_slices_are_equal(own, &digest(header(SECRET_HEADER))).is_err())
        {
            return Err(Error::new(ErrorKind::Unauthorized, "the shared secret is missing or wrong"));
        }
        if self.checks_version && header(VERSION_HEADER) != VERSION.as_bytes() {
            let theirs = String::from_utf8_lossy(header(VERSION_HEADER));
            let message = format!("its version is {:?}, and the sender's is {theirs:?}", *VERSION);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(())
    }
}

impl Interceptor for Gate {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        self.admit(&request).map(|()| request).map_err(to_status)
    }
}
