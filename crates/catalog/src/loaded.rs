//! What a catalog answers with.

use std::sync::Arc;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::view::ViewMetadata;
use sastrugi_storage::Storage;

/// One version of a table's metadata as a catalog gives it, with the storage that reaches the table's files.
#[derive(Debug, Clone)]
pub struct LoadedTable {
    metadata: Arc<TableMetadata>,
    metadata_location: Option<Arc<str>>,
    storage: Storage,
}

impl LoadedTable {
    /// A table with no metadata file yet. The storage carries whatever credentials belong to this table.
    pub fn new(metadata: impl Into<Arc<TableMetadata>>, storage: Storage) -> Self {
        Self { metadata: metadata.into(), metadata_location: None, storage }
    }

    /// Says which file holds the metadata.
    #[must_use]
    pub fn with_metadata_location(mut self, location: impl Into<String>) -> Self {
        self.metadata_location = Some(location.into().into());
        self
    }

    /// The metadata.
    pub fn metadata(&self) -> &Arc<TableMetadata> {
        &self.metadata
    }

    /// The file that holds the metadata. A staged table has none.
    pub fn metadata_location(&self) -> Option<&str> {
        self.metadata_location.as_deref()
    }

    /// The storage that reaches the table's files.
    pub fn storage(&self) -> &Storage {
        &self.storage
    }
}

/// One version of a view's metadata as a catalog gives it.
#[derive(Debug, Clone)]
pub struct LoadedView {
    metadata: Arc<ViewMetadata>,
    metadata_location: String,
}

impl LoadedView {
    /// A view whose metadata is in the given file.
    pub fn new(metadata: impl Into<Arc<ViewMetadata>>, metadata_location: impl Into<String>) -> Self {
        Self { metadata: metadata.into(), metadata_location: metadata_location.into() }
    }

    /// The metadata.
    pub fn metadata(&self) -> &Arc<ViewMetadata> {
        &self.metadata
    }

    /// The file that holds the metadata.
    pub fn metadata_location(&self) -> &str {
        &self.metadata_location
    }
}
