//! Scans that the catalog plans, in place of the reader.

use std::fmt;
use std::sync::Arc;

use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{FieldId, Schema, SnapshotId};
use sastrugi_storage::Storage;

use crate::{Listing, LoadedTable, TableName};

/// Who turns a snapshot into a list of files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScanPlanning {
    /// The reader, from the manifests.
    Client,
    /// The catalog, through [`Catalog::plan_scan`](crate::Catalog::plan_scan).
    Server,
}

/// A scan of one snapshot, as a catalog is asked to plan it or told that it was planned.
#[derive(Debug, Clone)]
pub struct ScanRequest {
    name: TableName,
    table: LoadedTable,
    snapshot_id: SnapshotId,
    schema: Schema,
    columns: Vec<FieldId>,
    filter: BoundExpr,
    limit: Option<u64>,
}

impl ScanRequest {
    /// A scan of all rows and columns. `schema` is the table's current one or, in time travel, the snapshot's.
    pub fn new(name: TableName, table: LoadedTable, snapshot_id: SnapshotId, schema: Schema) -> Self {
        let columns = schema.fields().iter().map(|field| field.id()).collect();
        Self { name, table, snapshot_id, schema, columns, filter: BoundExpr::True, limit: None }
    }

    /// Asks for only these columns.
    #[must_use]
    pub fn with_columns(self, columns: impl IntoIterator<Item = FieldId>) -> Self {
        Self { columns: columns.into_iter().collect(), ..self }
    }

    /// Lets the catalog leave out files in which no row matches.
    #[must_use]
    pub fn with_filter(self, filter: BoundExpr) -> Self {
        Self { filter, ..self }
    }

    /// Lets the catalog stop once its files hold this many matching rows.
    #[must_use]
    pub fn with_limit(self, rows: impl Into<Option<u64>>) -> Self {
        Self { limit: rows.into(), ..self }
    }

    /// The table's name.
    pub fn name(&self) -> &TableName {
        &self.name
    }

    /// The version of the table that is scanned.
    pub fn table(&self) -> &LoadedTable {
        &self.table
    }

    /// The snapshot that is scanned.
    pub fn snapshot_id(&self) -> SnapshotId {
        self.snapshot_id
    }

    /// The schema that the columns and the filter refer to. Ids outside it are metadata columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The columns that are returned.
    pub fn columns(&self) -> &[FieldId] {
        &self.columns
    }

    /// The rows that are returned.
    pub fn filter(&self) -> &BoundExpr {
        &self.filter
    }

    /// The most rows that are returned.
    pub fn limit(&self) -> Option<u64> {
        self.limit
    }
}

/// A data file of a planned scan, with the deletes that apply to it.
#[derive(Debug, Clone)]
pub struct PlannedFile {
    data: DataFile,
    deletes: Vec<Arc<DataFile>>,
    restriction: BoundExpr,
}

impl PlannedFile {
    /// A data file, and the delete files that apply to it whatever their sequence numbers.
    pub fn new(data: DataFile, deletes: Vec<Arc<DataFile>>) -> Self {
        Self { data, deletes, restriction: BoundExpr::True }
    }

    /// Keeps only the rows that match `restriction`, besides the scan's own filter.
    #[must_use]
    pub fn with_restriction(self, restriction: BoundExpr) -> Self {
        Self { restriction, ..self }
    }

    /// The data file.
    pub fn data(&self) -> &DataFile {
        &self.data
    }

    /// Its delete files.
    pub fn deletes(&self) -> &[Arc<DataFile>] {
        &self.deletes
    }

    /// What the catalog requires of the file's rows, besides the scan's own filter.
    pub fn restriction(&self) -> &BoundExpr {
        &self.restriction
    }
}

/// A catalog's plan for a scan. Dropping its files before their end tells the catalog to stop.
pub struct PlannedScan {
    storage: Storage,
    files: Listing<PlannedFile>,
}

impl PlannedScan {
    /// Files, and the storage that reaches them, which may have other credentials than the table's.
    pub fn new(storage: Storage, files: Listing<PlannedFile>) -> Self {
        Self { storage, files }
    }

    /// The storage and the files.
    pub fn into_parts(self) -> (Storage, Listing<PlannedFile>) {
        (self.storage, self.files)
    }
}

impl fmt::Debug for PlannedScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannedScan").finish_non_exhaustive()
    }
}
