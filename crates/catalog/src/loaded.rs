//! What a catalog answers with.

use std::any::Any;
use std::sync::Arc;

use sastrugi_spec::table::TableMetadata;
use sastrugi_spec::view::ViewMetadata;
use sastrugi_spec::{IdentifierCase, Schema};
use sastrugi_storage::Storage;

use crate::ScanPlanning;

/// One version of a table's metadata as a catalog gives it, with the storage that reaches the table's files.
#[derive(Debug, Clone)]
pub struct LoadedTable {
    metadata: Arc<TableMetadata>,
    metadata_location: Option<Arc<str>>,
    storage: Storage,
    scan_planning: Option<ScanPlanning>,
    has_history: bool,
    attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl LoadedTable {
    /// A table with no metadata file yet. The storage carries whatever credentials belong to this table.
    pub fn new(metadata: impl Into<Arc<TableMetadata>>, storage: Storage) -> Self {
        Self {
            metadata: metadata.into(),
            metadata_location: None,
            storage,
            scan_planning: None,
            has_history: true,
            attachment: None,
        }
    }

    /// Says which file holds the metadata.
    #[must_use]
    pub fn with_metadata_location(mut self, location: impl Into<String>) -> Self {
        self.metadata_location = Some(location.into().into());
        self
    }

    /// Says who must plan the table's scans.
    #[must_use]
    pub fn with_scan_planning(self, planning: impl Into<Option<ScanPlanning>>) -> Self {
        Self { scan_planning: planning.into(), ..self }
    }

    /// Says that the metadata may hold only the snapshots that branches and tags point at.
    #[must_use]
    pub fn without_history(self) -> Self {
        Self { has_history: false, ..self }
    }

    /// Attaches the catalog's own state for this table, which comes back to it with each commit and scan.
    #[must_use]
    pub fn with_attachment(self, attachment: Arc<dyn Any + Send + Sync>) -> Self {
        Self { attachment: Some(attachment), ..self }
    }

    /// Has the schemas resolve names as the table's catalog does.
    pub(crate) fn folding(self, case: IdentifierCase) -> Self {
        let schemas = self.metadata.schemas().iter().chain([self.metadata.current_schema()]);
        if schemas.map(Schema::identifier_case).all(|own| own == case) {
            return self;
        }
        Self { metadata: Arc::unwrap_or_clone(self.metadata).with_identifier_case(case).into(), ..self }
    }

    /// The attachment, if there is one of this type.
    pub fn attachment<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.attachment.clone()?.downcast().ok()
    }

    /// Who must plan the table's scans, or `None` if each scan may choose.
    pub fn scan_planning(&self) -> Option<ScanPlanning> {
        self.scan_planning
    }

    /// Whether the metadata holds every snapshot of the table.
    pub fn has_history(&self) -> bool {
        self.has_history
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
