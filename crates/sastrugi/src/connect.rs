//! From a URI to a catalog.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::Path;

use futures::future::BoxFuture;
use sastrugi_spec::{Error, ErrorKind, Result};

use crate::Lake;

/// Connects to a catalog, when awaited.
///
/// `uri` is a folder, as a path or a `file:` URL. It holds the embedded catalog: `catalog.db`, with the tables beside
/// it. Both are made if they are missing.
///
/// | Property | Meaning | Default |
/// |---|---|---|
/// | `warehouse` | Where new tables go | the folder |
/// | `name` | Which catalog in the database, as other engines name it | `default` |
///
/// Other properties are left unused, with a warning in the log, so a configuration can be shared with other engines.
///
/// # Errors
/// [`ErrorKind::Unsupported`] for any other kind of URI.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let lake = sastrugi::connect(folder.path()).property("name", "staging").await?;
/// assert!(lake.list_namespaces().await?.is_empty());
/// # Ok(()) }
/// ```
pub fn connect(uri: impl AsRef<OsStr>) -> Connect {
    Connect { uri: uri.as_ref().to_owned(), properties: BTreeMap::new(), must_exist: false }
}

/// A connection to make, from [`connect`]. Await it.
#[derive(Clone)]
#[must_use = "a connection is made only when this is awaited"]
pub struct Connect {
    uri: OsString,
    properties: BTreeMap<String, String>,
    must_exist: bool,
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

    /// Creates nothing: a folder without a catalog gives [`ErrorKind::NotFound`].
    pub fn existing(self) -> Self {
        Self { must_exist: true, ..self }
    }

    async fn run(self) -> Result<Lake> {
        let text = self.uri.to_str().unwrap_or_default();
        let is_scheme = |scheme: &&str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-:".contains(c));
        let local = ["file://localhost", "file://", "file:"].iter().find_map(|prefix| text.strip_prefix(prefix));
        match (local, text.split_once("://").map(|(scheme, _)| scheme).filter(is_scheme)) {
            (Some(path), _) if path.starts_with('/') => self.embedded(Path::new(path)).await,
            (Some(_), _) => Err(Error::invalid("a file: URL needs an absolute path, as in file:///data/lake")),
            // The rest of the URI may hold a password.
            (None, Some(scheme)) => Err(Error::new(
                ErrorKind::Unsupported,
                format_args!("a catalog at {scheme}:// is not supported; give the folder of an embedded catalog"),
            )),
            (None, None) => self.embedded(Path::new(&self.uri)).await,
        }
    }

    #[cfg(feature = "sql-catalog")]
    async fn embedded(&self, folder: &Path) -> Result<Lake> {
        let mut builder = sastrugi_sql_catalog::SqlCatalog::builder(folder);
        for (key, value) in &self.properties {
            match key.as_str() {
                "warehouse" => builder = builder.warehouse(value),
                "name" => builder = builder.name(value),
                _ => tracing::warn!(key, "the embedded catalog does not use this property"),
            }
        }
        let catalog = if self.must_exist { builder.open_existing().await? } else { builder.open().await? };
        Ok(Lake::new(std::sync::Arc::new(catalog)))
    }

    #[cfg(not(feature = "sql-catalog"))]
    async fn embedded(&self, folder: &Path) -> Result<Lake> {
        let message = "the embedded catalog needs the sql-catalog feature";
        Err(Error::new(ErrorKind::Unsupported, message).with_file(folder.display()))
    }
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
