//! Credentials that a catalog hands out for a table's files.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use sastrugi_spec::Result;

/// Storage properties, such as `s3.session-token`, that apply to the locations under a prefix.
///
/// `Debug` prints the names of the properties and not their values.
#[derive(Clone, PartialEq, Eq)]
pub struct StorageCredential {
    prefix: String,
    properties: BTreeMap<String, String>,
}

impl StorageCredential {
    /// A credential for the locations that start with `prefix`. That may be a bare scheme (`s3`), or empty for all.
    pub fn new<K: Into<String>, V: Into<String>>(
        prefix: impl Into<String>,
        properties: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let properties = properties.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self { prefix: prefix.into(), properties }
    }

    /// What a location must start with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The properties, secrets included.
    pub fn properties(&self) -> &BTreeMap<String, String> {
        &self.properties
    }
}

impl fmt::Debug for StorageCredential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.properties.keys().collect();
        f.debug_struct("StorageCredential").field("prefix", &self.prefix).field("properties", &names).finish()
    }
}

/// Supplies fresh credentials for one table. Implement it with the `async-trait` crate.
///
/// A [`Storage`](crate::Storage) asks shortly before a credential expires, and when a store refuses one. It asks once
/// for all the requests that are waiting, so a source needs no cache of its own.
#[async_trait]
pub trait CredentialSource: fmt::Debug + Send + Sync + 'static {
    /// Fetches the table's credentials. They replace the earlier ones.
    async fn credentials(&self) -> Result<Vec<StorageCredential>>;
}
