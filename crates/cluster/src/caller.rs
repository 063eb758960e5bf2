//! Who a statement runs for, and the headers that say so.

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use sastrugi_spec::{Error, ErrorKind, Result};
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

use crate::net::secret_value;

const LABEL: &str = "sastrugi-label";
const QUERY: &str = "sastrugi-query";
const MAX_LABEL_BYTES: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct Caller {
    pub(crate) token: Option<SecretString>,
    /// Any text, so it is logged with `Debug`, which escapes it.
    pub(crate) label: String,
    /// Joins the lines that several processes log for one statement.
    pub(crate) query: Uuid,
}

impl Caller {
    pub(crate) fn read(headers: &HeaderMap) -> Result<Self> {
        let label = headers.get(LABEL).map(|label| percent_decode(label.as_bytes()).decode_utf8_lossy().into_owned());
        let query = headers.get(QUERY).and_then(|id| Uuid::try_parse_ascii(id.as_bytes()).ok());
        let token = headers.get(AUTHORIZATION).map(bearer_token).transpose()?;
        let caller = Self { token, label: label.unwrap_or_default(), query: query.unwrap_or_default() };
        caller.check_label().map(|()| caller)
    }

    pub(crate) fn headers(&self) -> Result<HeaderMap> {
        self.check_label()?;
        let text = |text: String| HeaderValue::try_from(text).map_err(Error::invalid);
        let mut headers = HeaderMap::new();
        headers.insert(LABEL, text(utf8_percent_encode(&self.label, NON_ALPHANUMERIC).to_string())?);
        headers.insert(QUERY, text(self.query.to_string())?);
        if let Some(token) = &self.token {
            headers.insert(AUTHORIZATION, secret_value("token", "Bearer ", token.expose_secret())?);
        }
        Ok(headers)
    }

    fn check_label(&self) -> Result<()> {
        match self.label.len() {
            ..=MAX_LABEL_BYTES => Ok(()),
            _ => Err(Error::invalid(format_args!("the label is longer than {MAX_LABEL_BYTES} bytes"))),
        }
    }
}

/// A credential that cannot be read is refused: taken for none, it would run under the cluster's own.
fn bearer_token(header: &HeaderValue) -> Result<SecretString> {
    match header.to_str().ok().and_then(|header| header.trim().split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim().into()),
        _ => Err(Error::new(ErrorKind::Unauthorized, "the authorization header must be Bearer and a token")),
    }
}
