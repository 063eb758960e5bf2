//! Connecting to a catalog.

use std::fmt;
use std::sync::Arc;

use reqwest::Method;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;

use crate::RestCatalog;
use crate::auth::{self, Auth};
use crate::properties::{Properties, fold_header};
use crate::routes::{below, encode, parse_url};
use crate::server::{Config, Server};
use crate::settings::Settings;
use crate::transport::{Call, Effect, HttpClient, Transport, http_client};

/// The settings for a [`RestCatalog`], under Iceberg's standard names. The [crate's front page](crate) has an example.
///
/// The server's `defaults` fill in what is not set here, and its `overrides` replace what is. Credentials, the token
/// endpoint, the proxy and certificates are only ever taken from here.
#[must_use = "nothing happens until `connect` is awaited"]
pub struct RestCatalogBuilder {
    properties: Properties,
    auth: Option<Arc<dyn Auth>>,
    storage: Storage,
    http: Option<HttpClient>,
}

impl RestCatalogBuilder {
    pub(crate) fn new() -> Self {
        Self { properties: Properties::default(), auth: None, storage: Storage::default(), http: None }
    }

    /// Sets a property of the catalog or of its storage, such as `credential` or `s3.endpoint`.
    pub fn property(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties([(key, value)])
    }

    /// Sets several properties.
    pub fn properties(mut self, entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.properties.0.extend(entries.into_iter().map(|(key, value)| (fold_header(key.into()), value.into())));
        self
    }

    /// Chooses one of the server's warehouses. The same as the property `warehouse`.
    pub fn warehouse(self, warehouse: impl Into<String>) -> Self {
        self.property("warehouse", warehouse)
    }

    /// Sends a header with every request to the catalog. The same as the property `header.<name>`.
    pub fn header(self, name: &str, value: impl Into<String>) -> Self {
        self.property(format!("header.{name}"), value)
    }

    /// Authorises requests with `auth`, whatever the properties say.
    pub fn auth(self, auth: impl Auth) -> Self {
        Self { auth: Some(Arc::new(auth)), ..self }
    }

    /// Starts each table's storage from this one, before the properties and the catalog's credentials are added.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Talks to the catalog through the caller's `Client` or `ClientBuilder`, with its TLS identity, proxies and so on.
    ///
    /// A builder has its redirects and retries turned off, and the settings for the proxy, certificates and connect
    /// timeout applied. A client cannot be changed, so [`connect`](Self::connect) refuses those settings with it, and
    /// refuses a client that follows redirects. Give it no retry policy, which cannot be checked: a commit that it
    /// sends twice may be reported as refused.
    ///
    /// Its default headers and cookies go with the requests of every session, and to the token endpoint. So a
    /// signer at another origin is refused, unless that is in `rest.trusted-origins`.
    pub fn reqwest_0_13(self, client: impl Into<HttpClient>) -> Self {
        Self { http: Some(client.into()), ..self }
    }

    /// Fetches the server's configuration.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] for a bad setting or a server that is no catalog, [`ErrorKind::NotFound`] for a
    /// wrong path or warehouse, [`ErrorKind::Unauthorized`] for refused credentials, and [`ErrorKind::Unavailable`]
    /// if the server cannot be reached.
    pub async fn connect(self) -> Result<RestCatalog> {
        let Self { properties: own, auth, storage, http } = self;
        let uri = own.get("uri").ok_or_else(|| Error::invalid("a REST catalog needs the setting uri"))?;
        let base = parse_url("uri", uri)?;
        if base.query().is_some() || base.fragment().is_some() {
            return Err(Error::invalid("the setting uri must have no query or fragment: `warehouse` is a setting"));
        }
        // A mistake of the user's is reported before any request is made.
        Settings::new(&own)?;
        let auth = auth.map_or_else(|| auth::from_settings(&own, &base), |auth| Ok(Some(auth)))?;
        let http = http_client(http, &own).await?;

        let first = Transport::new(http.clone(), base.clone(), &own, &own)?;
        let config = fetch_config(&first, &own, auth.as_deref()).await;
        let mut config = config.map_err(|error| error.context("cannot connect to the catalog"))?;
        (config.defaults, config.overrides) =
            (config.defaults.with_headers_folded(), config.overrides.with_headers_folded());

        let merged = config.defaults.overlaid(&own).overlaid(&config.overrides);
        let moved = merged.get("uri").and_then(|uri| parse_url("uri", uri).ok()).filter(|uri| first.trusts(uri));
        let transport = Transport::new(http, moved.unwrap_or(base), &own, &merged)?;
        Ok(RestCatalog::connected(Server::new(transport, config, own, merged, storage)?, auth))
    }
}

async fn fetch_config(transport: &Arc<Transport>, settings: &Properties, auth: Option<&dyn Auth>) -> Result<Config> {
    let mut call = Call::new(Method::GET, below(transport.base(), "v1/config"), Effect::None);
    let mut advice = "check the setting uri, which ends before /v1".to_owned();
    if let Some(warehouse) = settings.get("warehouse") {
        call = call.with_query("warehouse", &encode(warehouse));
        advice = format!("{advice}, and the warehouse {warehouse:?}");
    }
    let advise = |error: Error, kind| error.with_kind(kind).with_hint(&advice);
    let reply = transport.send(&call, auth).await.map_err(|failure| match failure.status {
        Some(400 | 404) => advise(failure.error.clone(), failure.error.kind()),
        Some(200..300) => advise(failure.error, ErrorKind::InvalidInput),
        _ => failure.error,
    })?;
    reply.json().await.map_err(|error| advise(error, ErrorKind::InvalidInput))
}

impl fmt::Debug for RestCatalogBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestCatalogBuilder").field("properties", &self.properties).finish_non_exhaustive()
    }
}
