//! The REST client's configuration for Horizon.

use std::collections::BTreeMap;
use std::fmt;
use std::future::ready;
use std::sync::Arc;

use sastrugi_rest_client::RestCatalog;
use sastrugi_rest_client::auth::{Auth, Bearer, OAuth2, Secret};
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;
use secrecy::ExposeSecret;

use super::{Horizon, default_role, hints};
use crate::config::{Config, Credential, missing};

const DEFAULTS: [(&str, &str); 3] = [
    ("identifier-case", "upper"),
    ("header.X-Iceberg-Access-Delegation", "vended-credentials"),
    // Horizon refuses a commit that comes within about half a second of the last.
    ("commit.min-interval-ms", "600"),
];

/// The settings for a [`Horizon`] catalog.
#[must_use = "nothing happens until `connect` is awaited"]
pub struct HorizonBuilder {
    config: Config,
    properties: BTreeMap<String, String>,
    storage: Storage,
}

impl HorizonBuilder {
    pub(super) fn new(config: Config) -> Self {
        Self { config, properties: BTreeMap::new(), storage: Storage::default() }
    }

    /// Sets a property of the REST client or of storage, such as `commit.min-interval-ms` or `ssl.cabundle`. The
    /// endpoint, the database and the credentials come from the [`Config`] alone.
    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(key.into(), value.into());
        self
    }

    /// Starts each table's storage from this one, before the properties and the vended credentials are added.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Signs in, and fetches the catalog's configuration.
    ///
    /// A token is for one role. If none is set, the user's default role is first asked of the SQL API.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] without a database or with only a password, [`ErrorKind::Unauthorized`] if the
    /// credential or the role is refused, and [`ErrorKind::NotFound`] if the role cannot see the database.
    pub async fn connect(self) -> Result<Horizon> {
        let Self { config, mut properties, storage } = self;
        let database = config.database().ok_or_else(|| missing("database"))?;
        for (key, value) in DEFAULTS {
            if !properties.keys().any(|own| own.eq_ignore_ascii_case(key)) {
                properties.insert(key.to_owned(), value.to_owned());
            }
        }
        properties.remove("table-base-location");
        let auth = sign_in(&config, &properties).await?;
        let rest = RestCatalog::from_properties(properties)
            .property("uri", format!("{}/polaris/api/catalog", config.url()))
            .warehouse(database.as_str())
            .storage(storage);
        let rest = rest.auth(auth).connect().await;
        Ok(Horizon { rest: rest.map_err(|error| hints::explain_connect(error, &config))? })
    }
}

async fn sign_in(config: &Config, properties: &BTreeMap<String, String>) -> Result<Arc<dyn Auth>> {
    let secret = match config.credential() {
        Credential::KeyPair(_) => {
            let config = config.clone();
            Secret::from_fn(move || ready(config.jwt().map(|jwt| jwt.expose_secret().to_owned())))
        }
        Credential::AccessToken(token) => token.expose_secret().into(),
        Credential::OAuth(token) => return Ok(Arc::new(Bearer::new(token.expose_secret()))),
        Credential::Password(_) => {
            let message =
                "Horizon takes no password: give the setting private_key_file, or a programmatic access token as token";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
    };
    let role = match config.role() {
        Some(role) => role.clone(),
        None => default_role::ask(config, properties.clone()).await?,
    };
    // A space separates one scope from the next.
    if role.as_str().contains(char::is_whitespace) {
        return Err(Error::invalid(format_args!(
            "the role {role} has a space, which the scope of a token cannot hold"
        )));
    }
    Ok(Arc::new(OAuth2::client_secret(secret).scope(format!("session:role:{}", role.as_str()))))
}

impl fmt::Debug for HorizonBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let properties = self.properties.keys();
        f.debug_struct("HorizonBuilder").field("config", &self.config).field("properties", &properties).finish()
    }
}
