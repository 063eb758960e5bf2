//! What a storage was told about reaching the clouds.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{CredentialSource, RemoteSigner, Storage, StorageCredential};

#[derive(Clone, Default)]
pub(crate) struct Access {
    pub(crate) own: Arc<BTreeMap<String, String>>,
    pub(crate) table: Arc<BTreeMap<String, String>>,
    pub(crate) vended: Vec<StorageCredential>,
    pub(crate) source: Option<Arc<dyn CredentialSource>>,
    pub(crate) signer: Option<Arc<dyn RemoteSigner>>,
    pub(crate) environment: Arc<BTreeMap<String, String>>,
}

impl Access {
    pub(crate) fn from_process() -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { environment: Arc::new(variables.collect()), ..Self::default() }
    }
}

impl Storage {
    /// A storage that also serves the clouds, set up by Iceberg's standard properties and then by the usual
    /// environment variables. Properties that it does not know are ignored, and a bad value fails the first request
    /// that needs it. `docs/storage.md` lists them all.
    ///
    /// ```
    /// let storage = sastrugi_storage::Storage::from_properties([
    ///     ("s3.endpoint", "http://127.0.0.1:9000"),
    ///     ("s3.access-key-id", "analyst"),
    ///     ("s3.secret-access-key", "hunter2"),
    /// ]);
    /// assert!(!format!("{storage:?}").contains("hunter2"));
    /// ```
    pub fn from_properties<K: Into<String>, V: Into<String>>(properties: impl IntoIterator<Item = (K, V)>) -> Self {
        Self::default().with_properties(properties)
    }

    /// Adds the user's own properties, replacing those of the same names.
    #[must_use]
    pub fn with_properties<K: Into<String>, V: Into<String>>(
        self,
        properties: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.with_access(|access| Arc::make_mut(&mut access.own).extend(owned(properties)))
    }

    /// Reads these variables in place of the environment of the process. With none, the storage uses no credential
    /// of this machine or of its user, which suits a service that acts for others.
    #[must_use]
    pub fn with_environment<K: Into<String>, V: Into<String>>(
        self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.with_access(|access| access.environment = Arc::new(owned(variables).collect()))
    }

    /// Adds the properties that a catalog gave with a table. They come before the user's own.
    ///
    /// Call it on a clone of one storage for each table: clones share their connections, and nothing else of this.
    /// Never pass the properties in a table's metadata, which any writer of the table can set.
    #[must_use]
    pub fn with_table_config<K: Into<String>, V: Into<String>>(self, config: impl IntoIterator<Item = (K, V)>) -> Self {
        self.with_access(|access| Arc::make_mut(&mut access.table).extend(owned(config)))
    }

    /// Sets the credentials that a catalog vended for a table. For each location, the one with the longest prefix
    /// comes before the table's config and the user's own properties.
    #[must_use]
    pub fn with_vended_credentials(self, credentials: impl IntoIterator<Item = StorageCredential>) -> Self {
        self.with_access(|access| access.vended = credentials.into_iter().collect())
    }

    /// Sets where credentials come from once the vended ones, or those in the table's config, expire or are refused.
    /// Scans and uploads that are under way go on with the new ones.
    #[must_use]
    pub fn with_credential_source(self, source: Arc<dyn CredentialSource>) -> Self {
        self.with_access(|access| access.source = Some(source))
    }

    /// Has `signer` sign every request to S3, in place of any credential.
    #[must_use]
    pub fn with_remote_signer(self, signer: Arc<dyn RemoteSigner>) -> Self {
        self.with_access(|access| access.signer = Some(signer))
    }
}

/// The storage with its credentials in force again, if a signer had taken their place.
pub fn without_remote_signer(storage: Storage) -> Storage {
    storage.with_access(|access| access.signer = None)
}

fn owned<K: Into<String>, V: Into<String>>(
    properties: impl IntoIterator<Item = (K, V)>,
) -> impl Iterator<Item = (String, String)> {
    properties.into_iter().map(|(key, value)| (key.into(), value.into()))
}
