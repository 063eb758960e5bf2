//! What a store says when it does not do as asked.

use std::fmt;

use futures::StreamExt;
use http::{Method, StatusCode};
use object_store::client::{HttpRequest, HttpResponse};
use sastrugi_spec::{Error, ErrorKind};

use super::Route;
use super::grants::Grant;
use super::transport::Failed;
use crate::failure::no_such_file;

const MAX_BODY_BYTES: usize = 16 << 10;
const MAX_TEXT_CHARS: usize = 200;
const SECRET_HEADERS: [&str; 3] =
    ["authorization", "x-amz-security-token", "x-amz-server-side-encryption-customer-key"];
/// Anything shorter is likelier to be a word of the message.
const SHORTEST_SECRET: usize = 8;

/// Only the code and the message are kept: the rest of the body can echo the request, token and all.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    code: Option<String>,
    message: Option<String>,
    /// Whether what is missing is a right to the object's KMS key, which S3 says late in a long message.
    is_about_kms: bool,
    /// Where S3 says that the bucket is.
    #[cfg_attr(not(feature = "s3"), allow(dead_code))]
    pub(super) region: Option<String>,
}

impl Refusal {
    pub(super) async fn read(reply: HttpResponse, secrets: &[String]) -> Self {
        let (head, body) = reply.into_parts();
        let (mut pieces, mut body) = (body.bytes_stream(), Vec::new());
        while body.len() < MAX_BODY_BYTES
            && let Some(Ok(piece)) = pieces.next().await
        {
            body.extend_from_slice(&piece);
        }
        let body = String::from_utf8_lossy(&body).into_owned();
        let body = secrets.iter().fold(body, |body, secret| body.replace(secret, "[redacted]"));
        let header = |name: &str| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        Self {
            status: head.status,
            code: element(&body, "Code").or_else(|| header("x-ms-error-code")),
            message: element(&body, "Message"),
            is_about_kms: body.contains("kms:Decrypt") || body.contains("kms:GenerateDataKey"),
            region: header("x-amz-bucket-region").or_else(|| element(&body, "Region")),
        }
    }

    /// S3 answers an expired token with 400, and with no body to say so if the request was a HEAD.
    pub(super) fn is_about_credentials(&self) -> bool {
        matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
            || self.has_code(&["ExpiredToken", "InvalidToken", "TokenRefreshRequired"])
    }

    pub(super) fn may_be_about_credentials(&self) -> bool {
        self.is_about_credentials() || (self.status == StatusCode::BAD_REQUEST && self.code.is_none())
    }

    /// The error for a refusal that no other credential or region would change.
    pub(super) fn explain(&self, method: &Method, route: &Route, grant: &Grant) -> Failed {
        let answer = format!("the store answered {method} with {self}");
        if self.is_passing() {
            return Failed::ForNow(Error::new(ErrorKind::Unavailable, answer));
        }
        Failed::Finally(match self.status {
            _ if self.is_about_credentials() => {
                let expired = if route.has_expired() { ", which has expired" } else { "" };
                let message = format!("{answer}; the request carried {} {}{expired}", route.kind, route.origin);
                if self.is_about_kms {
                    let cause = "the file is under a KMS key, and the credential lacks kms:Decrypt or kms:GenerateDataKey on it";
                    return Failed::Finally(Error::new(ErrorKind::Unauthorized, message).with_hint(cause));
                }
                match &grant.failure {
                    Some(failure) if route.origin.is_catalog() => {
                        Error::new(ErrorKind::Unauthorized, format!("{message}; it could not be renewed: {failure}"))
                    }
                    _ => Error::new(ErrorKind::Unauthorized, message),
                }
            }
            StatusCode::NOT_FOUND if self.has_code(&["NoSuchBucket", "ContainerNotFound"]) => {
                Error::not_found("no such bucket or container")
            }
            StatusCode::NOT_FOUND if self.has_code(&["NoSuchUpload"]) => Error::new(ErrorKind::Unavailable, answer),
            StatusCode::NOT_FOUND => no_such_file(),
            StatusCode::NOT_IMPLEMENTED => Error::new(ErrorKind::Unsupported, answer),
            status if status.is_redirection() => Error::invalid(format_args!(
                "{answer}; redirects are not followed, so check the endpoint and the region"
            )),
            _ => Error::invalid(answer),
        })
    }

    fn is_passing(&self) -> bool {
        (self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED)
            || matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
            || self.has_code(&["RequestTimeout"])
    }

    fn has_code(&self, codes: &[&str]) -> bool {
        self.code.as_deref().is_some_and(|code| codes.contains(&code))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        [&self.code, &self.message].into_iter().flatten().try_for_each(|text| write!(f, ": {text}"))
    }
}

/// What a refusal of `request` must not be let to repeat.
pub(super) fn secrets_in(request: &HttpRequest) -> Vec<String> {
    let in_headers = SECRET_HEADERS.iter().filter_map(|name| request.headers().get(*name)?.to_str().ok());
    let in_query = request.uri().query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix("sig="));
    let secrets = in_headers.filter_map(|value| value.rsplit(' ').next()).chain(in_query);
    secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).map(str::to_owned).collect()
}

/// The first line of an XML element's text.
fn element(body: &str, name: &str) -> Option<String> {
    let (_, rest) = body.split_once(&format!("<{name}>"))?;
    let line = rest.split(['<', '\n']).next()?.trim().trim_end_matches('.');
    let text: String = line.chars().filter(|c| !c.is_control()).take(MAX_TEXT_CHARS).collect();
    Some(text).filter(|text| !text.is_empty())
}
