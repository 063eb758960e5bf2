//! The Apache Iceberg catalog trait, and tables loaded through it.
//!
//! - [`Table`] is one version of a table: its metadata, the storage that reaches its files, and a cache of its
//!   manifests. Load it from a catalog, or [open](Table::open) a metadata file or a folder without one.
//! - [`Catalog`] is the narrow side that implementers see. It maps a [`TableName`] to the table's current metadata,
//!   and changes that atomically.
//!
//! ```
//! use sastrugi_catalog::Table;
//! use sastrugi_spec::table::TableMetadata;
//! use sastrugi_spec::{Field, Schema, Type};
//! use sastrugi_storage::Storage;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> sastrugi_spec::Result<()> {
//! let schema = Schema::new([Field::required(1, "id", Type::Long)])?;
//! let storage = Storage::default();
//! let metadata = TableMetadata::builder("s3://lake/orders", schema).build()?;
//! storage.write("memory://copy/metadata/v1.metadata.json", metadata.to_bytes()?.into()).await?;
//!
//! let table = Table::open("memory://copy").storage(storage).relocate().await?;
//! assert_eq!(table.metadata_location(), Some("memory://copy/metadata/v1.metadata.json"));
//! assert!(table.metadata().current_snapshot().is_none());
//! # Ok(())
//! # }
//! ```
//!
//! Scans and writes are added to a table by the crates `sastrugi-reader` and `sastrugi-writer`.
//!
//! # Implementing a catalog
//!
//! [`Catalog`] requires the methods that list, create, load and drop namespaces and tables, and the one that commits.
//! The others, such as those for views, have defaults. A request such as [`CommitRequest`] says what to do, and a
//! [`LoadedTable`] is the answer. Writers decide what follows a failed commit by the kind of its error, so keep to
//! the [three outcomes](Catalog#errors).

mod catalog;
mod commit_info;
mod folder;
mod load_many;
mod loaded;
mod manifest_cache;
mod manifest_list;
mod metadata_file;
mod name;
mod open;
mod planning;
mod report;
mod request;
mod restriction;
mod table;

pub use catalog::{Catalog, Listing};
pub use commit_info::{CommitInfo, CommitWarning};
pub use load_many::LoadTables;
pub use loaded::{LoadedTable, LoadedView};
pub use name::{Namespace, TableName};
pub use open::OpenTable;
pub use planning::{PlannedFile, PlannedScan, ScanPlanning, ScanRequest};
pub use report::ScanReport;
pub use request::{
    CommitRequest, CommitViewRequest, CreateTableRequest, CreateViewRequest, RegisterRequest, UpdateNamespaceRequest,
};
pub use restriction::WriteFeature;

pub use table::Table;

/// Shared with the other Sastrugi crates. Not covered by any stability promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::commit_info::CommitFacts;
    pub use crate::metadata_file::{is_metadata_file, metadata_file_version, read_metadata_file};
    pub use crate::table::{remember_manifests, with_catalog, with_last_commit, with_loaded, without_cache};
}
