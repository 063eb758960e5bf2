//! What a store says when it does not do as asked.

use std::fmt;

use futures::StreamExt;
use http::StatusCode;
use object_store::client::HttpResponse;

const MAX_BODY_BYTES: usize = 16 << 10;
const MAX_TEXT_CHARS: usize = 200;

/// Only the code and the message are kept: the rest of the body can echo the request, token and all.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    code: Option<String>,
    message: Option<String>,
    /// Whether what is missing is a right to the object's KMS key, which S3 says late in a long message.
    pub(super) is_about_kms: bool,
    /// Where S3 says that the bucket is.
    #[cfg_attr(not(feature = "s3"), allow(dead_code))]
    pub(super) region: Option<String>,
}

impl Refusal {
    pub(super) async fn read(reply: HttpResponse) -> Self {
        let (head, body) = reply.into_parts();
        let (mut pieces, mut body) = (body.bytes_stream(), Vec::new());
        while body.len() < MAX_BODY_BYTES
            && let Some(Ok(piece)) = pieces.next().await
        {
            body.extend_from_slice(&piece);
        }
        let body = String::from_utf8_lossy(&body);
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

    pub(super) fn is_passing(&self) -> bool {
        (self.status.is_server_error() && self.status != StatusCode::NOT_IMPLEMENTED)
            || matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
            || self.has_code(&["RequestTimeout"])
    }

    pub(super) fn has_code(&self, codes: &[&str]) -> bool {
        self.code.as_deref().is_some_and(|code| codes.contains(&code))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.status)?;
        [&self.code, &self.message].into_iter().flatten().try_for_each(|text| write!(f, ": {text}"))
    }
}

/// The first line of an XML element's text.
fn element(body: &str, name: &str) -> Option<String> {
    let (_, rest) = body.split_once(&format!("<{name}>"))?;
    let line = rest.split(['<', '\n']).next()?.trim().trim_end_matches('.');
    let text: String = line.chars().filter(|c| !c.is_control()).take(MAX_TEXT_CHARS).collect();
    Some(text).filter(|text| !text.is_empty())
}
