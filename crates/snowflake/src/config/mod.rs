//! Who signs in to which account, and with what.

mod builder;
mod connections;
mod credential;
mod settings;
mod uri;
mod url;

use std::fmt;
use std::sync::Arc;

pub use builder::ConfigBuilder;
pub(crate) use credential::Credential;
use sastrugi_spec::{Error, Result};
use secrecy::SecretString;
use settings::{Layers, Settings};

use crate::Account;
use crate::dialect::Identifier;

/// An account, a user with a credential, and the role and objects to work with. Cheap to clone.
///
/// ```
/// use sastrugi_snowflake::Config;
///
/// let config = Config::builder().account("myorg-myaccount").user("etl").access_token("…").role("loader").build()?;
/// assert_eq!(config.url(), "https://myorg-myaccount.snowflakecomputing.com");
/// assert_eq!(config.role().map(|role| role.as_str()), Some("LOADER"));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone)]
pub struct Config {
    identity: Arc<Identity>,
    role: Option<Identifier>,
    warehouse: Option<Identifier>,
    database: Option<Identifier>,
    schema: Option<Identifier>,
}

struct Identity {
    account: Account,
    url: String,
    credential: Credential,
    settings: Settings,
}

impl Config {
    /// Starts with no settings.
    pub fn builder() -> ConfigBuilder {
        ConfigBuilder::default()
    }

    /// Takes every setting from the environment and Snowflake's files, as [`ConfigBuilder::environment`] describes.
    ///
    /// # Errors
    /// As [`ConfigBuilder::build`].
    pub fn from_environment() -> Result<Self> {
        Self::builder().environment().build()
    }

    fn resolve(layers: &Layers) -> Result<Self> {
        let account = layers.account()?.ok_or_else(|| missing("account"))?;
        let url = url::base_url(layers, &account)?;
        let credential = Credential::choose(layers, &account)?;
        let settings = layers.merged();
        if matches!(credential, Credential::KeyPair(_) | Credential::Password(_)) && settings.get("user").is_none() {
            return Err(missing("user"));
        }
        let name = |key: &str| {
            let parsed = settings.get(key).map(Identifier::parse).transpose();
            parsed.map_err(|error| error.context(format_args!("the Snowflake setting {key}")))
        };
        Ok(Self {
            role: name("role")?,
            warehouse: name("warehouse")?,
            database: name("database")?,
            schema: name("schema")?,
            identity: Arc::new(Identity { url, account, credential, settings }),
        })
    }

    /// The account.
    pub fn account(&self) -> &Account {
        &self.identity.account
    }

    /// Where requests go, with no slash at the end: the account's host, unless `url` or `host` is set.
    pub fn url(&self) -> &str {
        &self.identity.url
    }

    /// The user's login name. A token needs none.
    pub fn user(&self) -> Option<&str> {
        self.setting("user")
    }

    /// The role, or `None` for the user's default.
    pub fn role(&self) -> Option<&Identifier> {
        self.role.as_ref()
    }

    /// The virtual warehouse that runs SQL. Iceberg reads and writes need none.
    pub fn warehouse(&self) -> Option<&Identifier> {
        self.warehouse.as_ref()
    }

    /// The database.
    pub fn database(&self) -> Option<&Identifier> {
        self.database.as_ref()
    }

    /// The default schema.
    pub fn schema(&self) -> Option<&Identifier> {
        self.schema.as_ref()
    }

    /// The same in another role.
    #[must_use]
    pub fn with_role(self, role: Identifier) -> Self {
        Self { role: Some(role), ..self }
    }

    /// The same with another virtual warehouse.
    #[must_use]
    pub fn with_warehouse(self, warehouse: Identifier) -> Self {
        Self { warehouse: Some(warehouse), ..self }
    }

    /// The same in another database.
    #[must_use]
    pub fn with_database(self, database: Identifier) -> Self {
        Self { database: Some(database), ..self }
    }

    /// The same with another default schema.
    #[must_use]
    pub fn with_schema(self, schema: Identifier) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Any setting, by its name in `snake_case`.
    pub(crate) fn setting(&self, key: &str) -> Option<&str> {
        self.identity.settings.get(key)
    }

    pub(crate) fn credential(&self) -> &Credential {
        &self.identity.credential
    }

    /// Signs a fresh token with the private key.
    #[cfg_attr(not(any(feature = "horizon", feature = "sql")), allow(dead_code))]
    pub(crate) fn jwt(&self) -> Result<SecretString> {
        match (self.credential(), self.user()) {
            (Credential::KeyPair(key), Some(user)) => key.sign_jwt(self.account(), user).map(Into::into),
            _ => Err(missing("private_key_file")),
        }
    }

    /// The bearer token for one request to the SQL API, and its [type](TOKEN_TYPE_HEADER). A JWT is never too old.
    #[cfg(any(feature = "horizon", feature = "sql"))]
    pub(crate) fn api_token(&self) -> Result<(SecretString, &'static str)> {
        Ok(match self.credential() {
            Credential::KeyPair(_) => (self.jwt()?, "KEYPAIR_JWT"),
            Credential::AccessToken(token) => (token.clone(), "PROGRAMMATIC_ACCESS_TOKEN"),
            Credential::OAuth(token) => (token.clone(), "OAUTH"),
            Credential::Password(_) => return Err(Error::unsupported("a password on the SQL API")),
        })
    }
}

#[cfg(any(feature = "horizon", feature = "sql"))]
pub(crate) const TOKEN_TYPE_HEADER: &str = "x-snowflake-authorization-token-type";

/// An error that says where a setting can be given.
pub(crate) fn missing(key: &str) -> Error {
    let variable = key.to_ascii_uppercase();
    Error::invalid(format_args!(
        "the Snowflake setting {key} is missing: give snowflake.{key}, SNOWFLAKE_{variable}, or {key} in connections.toml"
    ))
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("url", &self.url())
            .field("user", &self.user())
            .field("credential", self.credential())
            .field("role", &self.role)
            .field("warehouse", &self.warehouse)
            .field("database", &self.database)
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
