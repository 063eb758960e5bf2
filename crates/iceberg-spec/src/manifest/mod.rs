//! Manifest lists and manifests, which lead from a snapshot to its files.
//!
//! ```
//! use sastrugi_spec::manifest::{DataFile, ManifestListWriter, ManifestReader, ManifestWriter, read_manifest_list};
//! use sastrugi_spec::{Field, FileFormat, FormatVersion, PartitionSpec, Schema, SnapshotId, StructType, Type};
//!
//! let schema = Schema::new([Field::required(1, "id", Type::Long)])?;
//! let file = DataFile::builder("data/a.parquet", FileFormat::Parquet).record_count(10).file_size(512).build()?;
//!
//! let mut writer = ManifestWriter::builder(FormatVersion::V3, &schema, &PartitionSpec::default())
//!     .build("metadata/m0.avro", SnapshotId(42))?;
//! writer.add(&file)?;
//! let (manifest_bytes, manifest) = writer.finish()?;
//!
//! // Only the list knows the commit's numbers, so a retry writes a new list and keeps the manifest.
//! let list = ManifestListWriter::new(FormatVersion::V3, SnapshotId(42))
//!     .sequence_number(7)
//!     .first_row_id(100)
//!     .write([&manifest])?;
//! assert_eq!(list.next_row_id(), Some(110));
//!
//! let manifests = read_manifest_list("metadata/snap-42.avro", list.bytes())?;
//! let entries = ManifestReader::new(&manifests[0], &StructType::new([]), &manifest_bytes)?.entries()?;
//! assert_eq!((entries[0].sequence_number(), entries[0].data_file().first_row_id()), (7, Some(100)));
//! # Ok::<(), sastrugi_spec::Error>(())
//! ```
//!
//! Each file is read by the schema in its own header, whatever the table's format version. To plan a scan, use
//! [`ManifestReader::for_each_live`], which decodes only what a filter needs.

pub(crate) mod avro;
mod data_file;
mod data_file_builder;
mod entry;
mod fields;
mod manifest_file;
mod metrics;
mod read;
mod write;

pub use avro::ManifestCodec;
pub use data_file::{DataFile, FileContent};
pub use data_file_builder::DataFileBuilder;
pub use entry::{EntryStatus, ManifestEntry};
pub use manifest_file::{FieldSummary, ManifestContent, ManifestFile};
pub use metrics::{ColumnMetrics, MetricsView};
pub use read::{EntryView, ManifestReader, read_manifest_list};
pub use write::{ManifestList, ManifestListWriter, ManifestWriter, ManifestWriterBuilder};

/// Stands for the sequence number of a commit that has not happened yet.
const UNASSIGNED: i64 = -1;
