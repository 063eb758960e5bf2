//! Setting up the HTTP client: proxy, certificates and headers.

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Proxy};
use sastrugi_spec::{Error, Result};

use super::{header_name, header_value};
use crate::properties::Properties;
use crate::settings::DELEGATION_HEADER;

/// This reads certificates from disk, so it blocks.
pub(crate) fn http_client(mut builder: ClientBuilder, settings: &Properties) -> Result<Client> {
    match settings.get("rest.client.proxy") {
        None => {}
        Some("none") => builder = builder.no_proxy(),
        Some(url) => {
            let proxy = Proxy::all(url).map_err(|_| Error::invalid("the setting rest.client.proxy is not a URL"))?;
            builder = builder.proxy(proxy);
        }
    }
    if let Some(path) = settings.get("ssl.cabundle") {
        builder = builder.tls_certs_merge(certificates(path).map_err(|error| error.with_file(path))?);
    }
    builder
        .connect_timeout(settings.millis("rest.client.connection-timeout-ms", 10_000)?)
        .redirect(Policy::none())
        .build()
        .map_err(|error| Error::invalid("cannot set up the HTTP client").with_source(error))
}

fn certificates(path: &str) -> Result<Vec<Certificate>> {
    let pem = std::fs::read(path).map_err(|error| Error::invalid("cannot read ssl.cabundle").with_source(error))?;
    let found = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| Error::invalid("ssl.cabundle holds no certificate in PEM form"))
}

/// The `header.*` settings, but for the one that goes with only some operations.
pub(crate) fn custom_headers(settings: &Properties) -> Result<HeaderMap> {
    let named = settings.0.iter().filter_map(|(key, value)| Some((key.strip_prefix("header.")?, value)));
    named
        .filter(|(name, _)| !name.eq_ignore_ascii_case(DELEGATION_HEADER))
        .map(|(name, value)| Ok((header_name(name)?, header_value(name, value.trim())?)))
        .collect()
}
