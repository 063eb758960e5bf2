//! Gathering settings from code, the environment and files.

use std::path::Path;
use std::{env, fmt};

use sastrugi_spec::Result;

use super::Config;
use super::connections::Environment;
use super::settings::{Layers, Settings};

/// The settings for a [`Config`], which has an example.
///
/// Roles, warehouses, databases and schemas are written as in SQL: they fold to upper case unless in `"quotes"`.
#[derive(Clone, Default)]
#[must_use = "call `build` for the configuration"]
pub struct ConfigBuilder {
    uri: Option<Result<Settings>>,
    settings: Settings,
    environment: Option<Environment>,
}

impl ConfigBuilder {
    /// Sets any setting by its name in `connections.toml`. The name may start with `snowflake.`, and have `-` for `_`.
    pub fn property(mut self, key: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.settings.set(key.as_ref(), value.as_ref());
        self
    }

    /// Takes settings from `snowflake://[USER@]ACCOUNT[/DATABASE[/SCHEMA]][?SETTING=VALUE&…]`. They outrank all others.
    pub fn uri(self, uri: impl AsRef<str>) -> Self {
        Self { uri: Some(super::uri::parse(uri.as_ref())), ..self }
    }

    /// Sets the account, in any form that [`Account`](crate::Account) lists.
    pub fn account(self, account: impl AsRef<str>) -> Self {
        self.property("account", account)
    }

    /// Sets the user's `LOGIN_NAME`.
    pub fn user(self, user: impl AsRef<str>) -> Self {
        self.property("user", user)
    }

    /// Signs in with the key in this file, in any form that [`PrivateKey`](crate::PrivateKey) reads.
    pub fn private_key_file(self, path: impl AsRef<Path>) -> Self {
        self.property("private_key_file", path.as_ref().to_string_lossy())
    }

    /// Signs in with this key, as PEM or base64.
    pub fn private_key(self, key: impl AsRef<str>) -> Self {
        self.property("private_key", key)
    }

    /// Sets the passphrase of an encrypted key.
    pub fn private_key_passphrase(self, passphrase: impl AsRef<str>) -> Self {
        self.property("private_key_passphrase", passphrase)
    }

    /// Signs in with a programmatic access token.
    pub fn access_token(self, token: impl AsRef<str>) -> Self {
        self.property("authenticator", "programmatic_access_token").property("token", token)
    }

    /// Signs in with an OAuth access token.
    pub fn oauth_token(self, token: impl AsRef<str>) -> Self {
        self.property("authenticator", "oauth").property("token", token)
    }

    /// Signs in with a password, which SQL sessions take and Horizon does not.
    pub fn password(self, password: impl AsRef<str>) -> Self {
        self.property("password", password)
    }

    /// Sets the role. Without one, the user's default role applies.
    pub fn role(self, role: impl AsRef<str>) -> Self {
        self.property("role", role)
    }

    /// Sets the virtual warehouse that runs SQL.
    pub fn warehouse(self, warehouse: impl AsRef<str>) -> Self {
        self.property("warehouse", warehouse)
    }

    /// Sets the database.
    pub fn database(self, database: impl AsRef<str>) -> Self {
        self.property("database", database)
    }

    /// Sets the default schema.
    pub fn schema(self, schema: impl AsRef<str>) -> Self {
        self.property("schema", schema)
    }

    /// Sends every request to this base URL in place of the account's host, as for a stand-in or a proxy.
    pub fn url(self, url: impl AsRef<str>) -> Self {
        self.property("url", url)
    }

    /// Chooses a connection of `connections.toml`, and turns on [`environment`](Self::environment).
    pub fn connection(self, name: impl AsRef<str>) -> Self {
        self.property("connection", name)
    }

    /// Fills in what is not set here as Snowflake's own command line does, from the first of these that has it:
    ///
    /// 1. `SNOWFLAKE_CONNECTIONS_<NAME>_<SETTING>`.
    /// 2. The connection's section of `connections.toml`, or else of `config.toml`. They are in `SNOWFLAKE_HOME`,
    ///    `~/.snowflake` or the platform's configuration folder.
    /// 3. `SNOWFLAKE_<SETTING>`, such as `SNOWFLAKE_ACCOUNT`, and `PRIVATE_KEY_PASSPHRASE`.
    ///
    /// The connection is the one [chosen](Self::connection), or else the default one. If the account is set here and
    /// the default connection is for another, it is the only connection to that account, or none.
    pub fn environment(self) -> Self {
        self.variables(env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())))
    }

    /// Like [`environment`](Self::environment), with these variables in place of the process's.
    pub fn variables(self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        Self { environment: Some(Environment(variables.collect())), ..self }
    }

    /// Checks the settings, and reads the files that they name. That blocks for a moment; nothing is sent.
    ///
    /// # Errors
    /// If the account, the credential or the user that it needs is missing, or a setting or a file cannot be used.
    pub fn build(mut self) -> Result<Config> {
        if let Some(uri) = self.uri.take() {
            self.settings = Layers(vec![uri?, self.settings]).merged();
        }
        if self.environment.is_none() && self.settings.get("connection").is_some() {
            return self.environment().build();
        }
        let behind = self.environment.map_or(Ok(Vec::new()), |environment| environment.layers(&self.settings))?;
        Config::resolve(&Layers([self.settings].into_iter().chain(behind).collect()))
    }
}

impl fmt::Debug for ConfigBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ConfigBuilder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
