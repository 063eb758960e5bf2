//! Catalog integrations.

use sastrugi_spec::{Error, Result};

use super::{IfExists, Options};
use crate::dialect::{Identifier, string_literal};

/// How Snowflake signs in to a REST catalog. `Debug` shows no values.
#[derive(Clone, Debug)]
pub struct CatalogAuth(Options);

impl CatalogAuth {
    /// With OAuth2 client credentials, at the catalog's own token endpoint.
    pub fn oauth(client_id: &str, client_secret: &str, scope: &str) -> Self {
        let scopes = format!("({})", scope.split_whitespace().map(string_literal).collect::<Vec<_>>().join(", "));
        let mut auth = Self::of("OAUTH", "OAUTH_CLIENT_ID", client_id);
        auth.0.set_text("OAUTH_CLIENT_SECRET", client_secret);
        auth.0.set("OAUTH_ALLOWED_SCOPES", scopes);
        auth
    }

    /// With OAuth2 client credentials, at another token endpoint.
    pub fn oauth_at(token_uri: &str, client_id: &str, client_secret: &str, scope: &str) -> Self {
        let mut auth = Self::oauth(client_id, client_secret, scope);
        auth.0.set_text("OAUTH_TOKEN_URI", token_uri);
        auth
    }

    /// With a bearer token.
    pub fn bearer(token: &str) -> Self {
        Self::of("BEARER", "BEARER_TOKEN", token)
    }

    /// With AWS Signature Version 4, as an IAM role.
    pub fn sigv4(role_arn: &str) -> Self {
        Self::of("SIGV4", "SIGV4_IAM_ROLE", role_arn)
    }

    fn of(kind: &str, key: &str, value: &str) -> Self {
        let mut options = Options::default();
        options.set("TYPE", kind);
        options.set_text(key, value);
        Self(options)
    }
}

/// `CREATE CATALOG INTEGRATION`. The statement holds the secrets of its [`CatalogAuth`], so keep it out of logs.
///
/// ```
/// use sastrugi_snowflake::dialect::ddl::{CatalogAuth, CreateCatalogIntegration};
///
/// let auth = CatalogAuth::oauth("id", "secret", "PRINCIPAL_ROLE:ALL");
/// let create = CreateCatalogIntegration::rest(&"lake".parse()?, "https://catalog.example/api/catalog", auth);
/// assert!(create.catalog_name("prod").vended_credentials().to_sql()?.contains("CATALOG_SOURCE = ICEBERG_REST"));
/// # Ok::<(), sastrugi_spec::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "call `to_sql` for the statement"]
pub struct CreateCatalogIntegration {
    name: Identifier,
    if_exists: IfExists,
    options: Options,
    rest_config: Options,
    auth: Option<CatalogAuth>,
}

impl CreateCatalogIntegration {
    /// For tables that are given by their metadata files.
    pub fn object_store(name: &Identifier) -> Self {
        Self::new(name, "OBJECT_STORE", None)
    }

    /// For the tables of a REST catalog.
    pub fn rest(name: &Identifier, uri: &str, auth: CatalogAuth) -> Self {
        let mut create = Self::new(name, "ICEBERG_REST", Some(auth));
        create.rest_config.set_text("CATALOG_URI", uri);
        create
    }

    fn new(name: &Identifier, source: &str, auth: Option<CatalogAuth>) -> Self {
        let mut options = Options::default();
        options.set("CATALOG_SOURCE", source);
        options.set("TABLE_FORMAT", "ICEBERG");
        Self { name: name.clone(), if_exists: IfExists::Fail, options, rest_config: Options::default(), auth }
    }

    /// Sets the REST catalog's warehouse.
    pub fn catalog_name(mut self, name: &str) -> Self {
        self.rest_config.set_text("CATALOG_NAME", name);
        self
    }

    /// Has Snowflake ask the catalog for storage credentials, so that tables need no external volume.
    pub fn vended_credentials(self) -> Self {
        self.rest_option("ACCESS_DELEGATION_MODE", "VENDED_CREDENTIALS")
    }

    /// Sets another part of `REST_CONFIG`, such as `PREFIX` or `CATALOG_API_TYPE`. A number or one word in capitals is
    /// written without quotes.
    pub fn rest_option(mut self, key: &str, value: &str) -> Self {
        self.rest_config.set_any(key, value);
        self
    }

    /// Sets another option in the same way, such as `CATALOG_NAMESPACE` or `REFRESH_INTERVAL_SECONDS`.
    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.options.set_any(key, value);
        self
    }

    /// Says what happens when the name is taken.
    pub fn if_exists(self, if_exists: IfExists) -> Self {
        Self { if_exists, ..self }
    }

    /// The statement.
    ///
    /// # Errors
    /// If an option's name is not a word, or an integration for object storage has settings of a REST catalog.
    pub fn to_sql(&self) -> Result<String> {
        let mut options = self.options.clone();
        match &self.auth {
            Some(auth) => {
                options.set("REST_CONFIG", format!("({})", self.rest_config.to_sql()?));
                options.set("REST_AUTHENTICATION", format!("({})", auth.0.to_sql()?));
            }
            None if self.rest_config.0.is_empty() => {}
            None => {
                return Err(Error::invalid("an integration for object storage takes no settings of a REST catalog"));
            }
        }
        Ok(format!("{} {} ENABLED = TRUE", self.if_exists.create("CATALOG INTEGRATION", &self.name), options.to_sql()?))
    }
}
