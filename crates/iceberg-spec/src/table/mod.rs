//! Table metadata: the JSON file that says what a table is, and which snapshots it has.
//!
//! Start at [`TableMetadata`]. It is changed through the [`update`](crate::update) module.

mod apply;
pub(crate) mod counters;
mod create;
pub(crate) mod file;
mod json;
mod keys;
mod log;
mod metadata;
pub mod properties;
mod reference;
mod revision;
mod snapshot;
mod statistics;
mod summary;

pub use create::TableMetadataBuilder;
pub use keys::EncryptionKey;
pub use log::{MetadataLogEntry, SnapshotLogEntry};
pub use metadata::TableMetadata;
pub use reference::{MAIN_BRANCH, RefKind, SnapshotRef};
pub use revision::Revision;
pub use snapshot::{Snapshot, SnapshotBuilder};
pub use statistics::{PartitionStatisticsFile, StatisticsBlob, StatisticsFile};
pub use summary::{Operation, Summary};
