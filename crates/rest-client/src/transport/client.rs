//! Setting up the HTTP client: proxy, certificates and headers.

use std::fmt;

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, ClientBuilder, Proxy};
use sastrugi_spec::{Error, Result};
use sastrugi_storage::internal::{compute, read_settings_file, root_cause};

use super::{header_name, header_value};
use crate::properties::Properties;
use crate::settings::DELEGATION_HEADER;

/// The settings that are part of a client.
const CLIENT_SETTINGS: [&str; 3] = ["rest.client.proxy", "ssl.cabundle", "rest.client.connection-timeout-ms"];

/// A `reqwest::Client` or `ClientBuilder`, for [`reqwest_0_13`](crate::RestCatalogBuilder::reqwest_0_13).
pub struct HttpClient(Source);

enum Source {
    Built(Client),
    Builder(Box<ClientBuilder>),
}

impl From<Client> for HttpClient {
    fn from(client: Client) -> Self {
        Self(Source::Built(client))
    }
}

impl From<ClientBuilder> for HttpClient {
    fn from(builder: ClientBuilder) -> Self {
        // A retry that the transport does not see could have a commit that landed reported as refused.
        Self(Source::Builder(Box::new(builder.retry(reqwest::retry::never()))))
    }
}

/// A client's own `Debug` shows its default headers.
impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HttpClient(..)")
    }
}

#[derive(Clone)]
pub(crate) struct Http {
    pub(super) client: Client,
    pub(super) is_users: bool,
}

pub(crate) async fn http_client(own: Option<HttpClient>, settings: &Properties) -> Result<Http> {
    let (is_users, settings) = (own.is_some(), settings.clone());
    // Building reads certificates from disk.
    let client = compute(move || match own.map(|own| own.0) {
        None => build(ClientBuilder::new(), &settings),
        Some(Source::Builder(builder)) => build(*builder, &settings),
        Some(Source::Built(client)) => check(client, &settings),
    });
    Ok(Http { client: client.await?, is_users })
}

fn check(client: Client, settings: &Properties) -> Result<Client> {
    // A client shows its policy nowhere else. Should the text change, every client is refused, and a test fails.
    if !format!("{client:?}").contains(r#"redirect_policy: "Policy(None)""#) {
        return Err(Error::invalid(
            "the HTTP client must be built with `redirect(Policy::none())`, or credentials could reach another origin",
        ));
    }
    match CLIENT_SETTINGS.iter().find(|key| settings.get(key).is_some()) {
        Some(key) => {
            Err(Error::invalid(format_args!("the setting {key} cannot change a client that is already built")))
        }
        None => Ok(client),
    }
}

fn build(mut builder: ClientBuilder, settings: &Properties) -> Result<Client> {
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
        .map_err(|error| Error::invalid("cannot set up the HTTP client").with_source(root_cause(&error)))
}

fn certificates(path: &str) -> Result<Vec<Certificate>> {
    let pem =
        read_settings_file(path).map_err(|error| Error::invalid("cannot read ssl.cabundle").with_source(error))?;
    let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| Error::invalid("ssl.cabundle holds no certificate in PEM form"))
}

/// The `header.*` settings, but for the one that goes with only some operations.
pub(crate) fn custom_headers(settings: &Properties) -> Result<HeaderMap> {
    let named = settings.0.iter().filter_map(|(key, value)| Some((key.strip_prefix("header.")?, value)));
    named
        .filter(|(name, _)| *name != DELEGATION_HEADER)
        .map(|(name, value)| Ok((header_name(name)?, header_value(name, value.trim())?)))
        .collect()
}
