//! From a URI to a catalog.

#[cfg(feature = "snowflake")]
mod snowflake;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use futures::future::BoxFuture;
use sastrugi_spec::{Error, ErrorKind, Result};
use sastrugi_storage::Storage;

use crate::Lake;

/// Connects to a catalog, when awaited.
///
/// | `uri` | Catalog | Feature |
/// |---|---|---|
/// | A folder, as a path or a `file:` URL | The embedded one: `catalog.db`, with the tables beside it. Both are made if missing | `sql-catalog` |
/// | `postgres://user@host/database` | The same in PostgreSQL. Its tables are made if missing | `postgres` |
/// | `https://host/path`, `http://…` | A REST catalog. The URL ends before `/v1` | `rest-client` |
/// | `snowflake://account/DATABASE` | Snowflake's Horizon catalog | `snowflake` |
///
/// Snowflake's settings are the properties `snowflake.user`, `snowflake.private-key-file`, `snowflake.role` and so on,
/// or else `SNOWFLAKE_USER` and its kin, or `connections.toml`.
///
/// Properties have Iceberg's standard names. Those of storage, such as `s3.endpoint`, apply to every catalog. A REST
/// catalog takes `credential`, `token` and the others of its own crate. The two SQL catalogs take these, and leave
/// the rest unused with a warning in the log, so that a configuration can be shared with other engines:
///
/// | Property | Meaning | Default |
/// |---|---|---|
/// | `warehouse` | Where new tables go | the folder; none on PostgreSQL |
/// | `name` | Which catalog in the database, as other engines name it | `default` |
/// | `jdbc.user`, `jdbc.password` | The login to PostgreSQL | the URL's |
///
/// # Errors
/// [`ErrorKind::Unsupported`] for any other kind of URI, or one whose feature is off.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let lake = sastrugi::connect(folder.path()).property("name", "staging").await?;
/// assert!(lake.list_namespaces().await?.is_empty());
/// # Ok(()) }
/// ```
pub fn connect(uri: impl AsRef<OsStr>) -> Connect {
    Connect {
        uri: uri.as_ref().to_owned(),
        properties: BTreeMap::new(),
        storage: Storage::default(),
        must_exist: false,
        bearer_token: None,
    }
}

/// A connection to make, from [`connect`]. Await it.
#[derive(Clone)]
#[must_use = "a connection is made only when this is awaited"]
pub struct Connect {
    uri: OsString,
    properties: BTreeMap<String, String>,
    #[cfg_attr(not(any(feature = "sql-catalog", feature = "rest-client", feature = "snowflake")), allow(dead_code))]
    storage: Storage,
    must_exist: bool,
    #[cfg_attr(not(any(feature = "sql-catalog", feature = "rest-client", feature = "snowflake")), allow(dead_code))]
    bearer_token: Option<String>,
}

impl Connect {
    /// Sets the `warehouse` property.
    pub fn warehouse(self, warehouse: impl Into<String>) -> Self {
        self.property("warehouse", warehouse)
    }

    /// Sets a catalog property.
    pub fn property(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties([(key, value)])
    }

    /// Sets several catalog properties.
    pub fn properties(mut self, entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.properties.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// Reaches the tables' files through this storage, once the properties are added to it.
    pub fn storage(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    /// Creates nothing: a folder or a database without a catalog gives [`ErrorKind::NotFound`].
    pub fn existing(self) -> Self {
        Self { must_exist: true, ..self }
    }

    /// Signs in with this token and nothing else, whatever credentials the properties or the environment hold.
    ///
    /// It is for servers that act for a caller. A SQL catalog cannot check a token, and gives
    /// [`ErrorKind::Unauthorized`].
    pub fn bearer_token(self, token: impl Into<String>) -> Self {
        Self { bearer_token: Some(token.into()), ..self }
    }

    async fn run(self) -> Result<Lake> {
        let text = self.uri.to_str().unwrap_or_default();
        let is_scheme = |scheme: &&str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-:_".contains(c));
        let local = ["file://localhost", "file://", "file:"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match (local, text.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme)) {
            (Some(path), _) if path.starts_with('/') => self.embedded(Path::new(path)).await,
            (Some(_), _) => Err(Error::invalid("a file: URL needs an absolute path, as in file:///data/lake")),
            (None, Some(scheme)) => self.remote(scheme, text).await,
            // Taken for a folder, a mistyped URL would become a new catalog, with any password in its name.
            (None, None) => match text.split_once(':').filter(|(scheme, _)| is_remote(scheme)) {
                Some((scheme, _)) => Err(Error::invalid(format_args!("the catalog's URL needs :// after {scheme}"))),
                None => self.embedded(Path::new(&self.uri)).await,
            },
        }
    }

    /// Errors name only the scheme, since the rest of the URI may hold a password.
    #[cfg_attr(not(any(feature = "rest-client", feature = "postgres")), allow(unused_variables))]
    async fn remote(&self, scheme: &str, uri: &str) -> Result<Lake> {
        // JDBC and SQLAlchemy write `jdbc:postgresql` and `postgresql+psycopg2`.
        let kind = scheme.trim_start_matches("jdbc:").split('+').next().unwrap_or(scheme).to_ascii_lowercase();
        let remedy = match kind.as_str() {
            #[cfg(feature = "rest-client")]
            "http" | "https" => {
                let mut builder = sastrugi_rest_client::RestCatalog::from_properties(self.properties.clone());
                if let Some(token) = &self.bearer_token {
                    builder = builder.auth(sastrugi_rest_client::auth::Bearer::new(token.as_str()));
                }
                let catalog = builder.property("uri", uri).storage(self.storage.clone()).connect().await?;
                return Ok(Lake::new(std::sync::Arc::new(catalog)));
            }
            #[cfg(not(feature = "rest-client"))]
            "http" | "https" => "it needs the rest-client feature",
            #[cfg(feature = "postgres")]
            "postgres" | "postgresql" => return self.sql(sastrugi_sql_catalog::SqlCatalog::postgres(uri)).await,
            #[cfg(not(feature = "postgres"))]
            "postgres" | "postgresql" => "it needs the postgres feature",
            #[cfg(feature = "snowflake")]
            "snowflake" => return self.horizon().await,
            #[cfg(not(feature = "snowflake"))]
            "snowflake" => "it needs the snowflake feature",
            _ => {
                "give a folder, or an http(s)://, postgres:// or snowflake:// URL; a bucket goes in the `warehouse` property"
            }
        };
        Err(Error::new(ErrorKind::Unsupported, format_args!("a catalog at {scheme}:// is not supported; {remedy}")))
    }

    #[cfg(feature = "sql-catalog")]
    async fn embedded(&self, folder: &Path) -> Result<Lake> {
        self.sql(sastrugi_sql_catalog::SqlCatalog::builder(folder)).await
    }

    #[cfg(not(feature = "sql-catalog"))]
    async fn embedded(&self, folder: &Path) -> Result<Lake> {
        let message = "the embedded catalog needs the sql-catalog feature";
        Err(Error::new(ErrorKind::Unsupported, message).with_file(folder.display()))
    }

    #[cfg(feature = "sql-catalog")]
    async fn sql(&self, builder: sastrugi_sql_catalog::SqlCatalogBuilder) -> Result<Lake> {
        const STORAGE: [&str; 6] = ["storage", "s3", "gcs", "adls", "client", "http-client"];
        if self.bearer_token.is_some() {
            return Err(Error::new(ErrorKind::Unauthorized, "a SQL catalog cannot check a bearer token"));
        }
        let mut builder = builder.storage(self.storage.clone().with_properties(self.properties.clone()));
        for (key, value) in &self.properties {
            match key.as_str() {
                "warehouse" => builder = builder.warehouse(value),
                "name" => builder = builder.name(value),
                #[cfg(feature = "postgres")]
                "jdbc.user" => builder = builder.user(value),
                #[cfg(feature = "postgres")]
                "jdbc.password" => builder = builder.password(value),
                _ if key.split_once('.').is_some_and(|(group, _)| STORAGE.contains(&group)) => {}
                _ => tracing::warn!(key, "a SQL catalog does not use this property"),
            }
        }
        let catalog = if self.must_exist { builder.open_existing().await? } else { builder.open().await? };
        Ok(Lake::new(std::sync::Arc::new(catalog)))
    }
}

fn is_remote(scheme: &str) -> bool {
    ["http", "https", "postgres", "postgresql", "jdbc", "snowflake"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
}

impl IntoFuture for Connect {
    type Output = Result<Lake>;
    type IntoFuture = BoxFuture<'static, Result<Lake>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}

/// Without the URI and the properties' values, which may be secrets.
impl fmt::Debug for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.properties.keys();
        f.debug_struct("Connect")
            .field("properties", &keys)
            .field("must_exist", &self.must_exist)
            .finish_non_exhaustive()
    }
}
