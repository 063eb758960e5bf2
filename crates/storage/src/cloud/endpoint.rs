//! Which server a request goes to. A secret of the user's goes only where the user said, or to the cloud itself.

use reqwest::Url;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::settings::{Layer, Origin, Settings};

/// Whose credential a request carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Catalog,
    User,
    /// The user asked for anonymous access.
    Nobody,
}

impl Holder {
    pub(super) fn of(origin: Origin, is_anonymous: bool) -> Self {
        match (origin.is_catalog(), is_anonymous) {
            (true, _) => Self::Catalog,
            (false, true) => Self::Nobody,
            (false, false) => Self::User,
        }
    }
}

/// How one cloud's endpoint is given.
pub(super) struct Endpoint<'a> {
    pub(super) property: &'static str,
    pub(super) given_in: &'a dyn Fn(Layer<'_>) -> Option<String>,
    /// Whether the cloud's own storage service has this host name.
    pub(super) is_clouds_host: &'a dyn Fn(&str) -> bool,
}

impl Endpoint<'_> {
    /// The endpoint for a request, or `None` for the cloud's usual one.
    pub(super) fn choose(&self, settings: &Settings<'_>, holder: Holder) -> Result<Option<Url>> {
        let own = settings.own_layers().find_map(self.given_in);
        let served = settings.layers().filter(|layer| layer.origin.is_catalog()).find_map(self.given_in);
        let is_unapproved = holder == Holder::User && own.is_none();
        let given = if holder == Holder::Catalog { served.or(own) } else { own.or(served) };
        match given.map(|text| self.parse(&text)).transpose()? {
            // The cloud's bucket of that name is no way out: it may be a stranger's.
            Some(url) if is_unapproved && !self.is_clouds_own(&url) => Err(Error::new(
                ErrorKind::Unauthorized,
                format_args!(
                    "the catalog names the store at {} but vended no credential for this location, and yours goes \
                     there only if you set `{}` yourself",
                    url.origin().ascii_serialization(),
                    self.property
                ),
            )),
            url => Ok(url),
        }
    }

    pub(super) fn is_clouds_own(&self, url: &Url) -> bool {
        (url.scheme(), url.port(), url.path()) == ("https", None, "/") && url.domain().is_some_and(self.is_clouds_host)
    }

    /// One with no scheme means HTTPS. The text is not echoed, as it may hold a secret.
    pub(super) fn parse(&self, text: &str) -> Result<Url> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
        let is_plain = |url: &Url| is_http_without_login(url) && (url.query(), url.fragment()) == (None, None);
        url.ok().filter(is_plain).ok_or_else(|| {
            Error::invalid(format_args!("`{}` must be an HTTP or HTTPS URL with no user and no query", self.property))
        })
    }
}

pub(super) fn is_http_without_login(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
}

/// The URL of a bucket that is named in the path.
pub(super) fn in_path(endpoint: &Url, bucket: &str) -> String {
    format!("{}/{bucket}", endpoint.as_str().trim_end_matches('/'))
}
