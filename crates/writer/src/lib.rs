//! Writes Arrow batches to Apache Iceberg tables of format version 1, 2 or 3.
//!
//! [`Append`] is the whole job in one call. Its two halves are public for engines: a [`DataWriter`] turns batches into
//! Parquet files, and [`AppendFiles`] commits them. All of it runs on the caller's Tokio runtime, with timers enabled.
//!
//! ```
//! # use std::sync::Arc;
//! # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
//! # use sastrugi_spec::{Field, Schema, Type};
//! use sastrugi_writer::TableWriteExt;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let warehouse = sastrugi_testkit::Warehouse::new().await;
//! # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
//! let batch = RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(vec![1, 2, 3])) as ArrayRef)])?;
//! let table = table.append([batch]).await?;
//! assert_eq!(table.last_commit().map(|commit| commit.rows_added()), Some(3));
//! # Ok(())
//! # }
//! ```
//!
//! # Changing rows
//!
//! | Job | Start at |
//! |---|---|
//! | Delete or update by filter; truncate | [`Delete`], [`Update`] |
//! | Upsert, update or delete by key | [`Merge`] |
//! | Replace the table, a filter's rows, or partitions | [`Overwrite`] |
//! | Apply a change stream without reading the table | [`UpsertWriter`] |
//! | Adopt Parquet files where they are | [`AddFiles`] |
//! | Write delete files from an engine | [`PositionDeleteWriter`], [`EqualityDeleteWriter`] |
//!
//! A delete, update or merge first reads only the columns that decide which rows it touches, from the files that can
//! match, and keeps a bitmap for each file. Then it does as `write.delete.mode`, `write.update.mode` or
//! `write.merge.mode` says. In either mode, a file that loses all of its rows is dropped.
//!
//! | Mode | Format | A file with touched rows |
//! |---|---|---|
//! | `copy-on-write` | 1, 2, 3 | is rewritten, under the current schema and partition spec |
//! | `merge-on-read` | 2 | gets a position delete file, which replaces any that was for it alone |
//! | `merge-on-read` | 3 | gets a deletion vector, which takes in its earlier deletes and replaces the old vector |
//!
//! In format 3, rows keep their `_row_id`. A row that is only copied keeps its `_last_updated_sequence_number` too, and
//! an updated row gets the commit's.
//!
//! # Changing the table
//!
//! | Job | Start at |
//! |---|---|
//! | Add, rename, widen or drop columns | [`UpdateSchema`] |
//! | Partition or sort new rows differently | [`UpdateSpec`], [`SetSortOrder`] |
//! | Set properties, or the location | [`UpdateProperties`], [`SetLocation`] |
//! | Manage branches and tags | [`UpdateRefs`], [`FastForward`], [`CherryPick`], [`Rollback`] |
//!
//! # Commits
//!
//! A commit lands at most once. One that loses to another writer is validated and built again on top of it, without
//! writing data. After an error the table is unchanged and the new files are removed, unless the error is
//! [`CommitStateUnknown`](sastrugi_spec::ErrorKind::CommitStateUnknown). A [`Transaction`] makes several operations one
//! commit, and [`ChangeFiles`] is the commit from which new ones are built. `docs/commits.md` in the repository has the
//! rules, and the `commit.retry.*` properties.
//!
//! # Table properties
//!
//! A value that cannot be read is an error that names the property, except that the last three then count as unset.
//! `NAME` is a column's full name.
//!
//! | Property | Default | Meaning |
//! |---|---|---|
//! | `write.data.path`, `write.metadata.path` | `data`, `metadata` | Folders for new files: absolute, or under the table's location |
//! | `write.object-storage.enabled` | `false` | Puts data and delete files under hashed folders, to spread requests over prefixes |
//! | `write.object-storage.partitioned-paths` | `true` | Whether partition folders follow the hashed ones |
//! | `write.delete.mode`, `write.update.mode`, `write.merge.mode` | `copy-on-write` | Also `merge-on-read`, which format 1 refuses |
//! | `write.delete.isolation-level`, and the same for `update` and `merge` | `serializable` | Also `snapshot`: see [`Isolation`] |
//! | `write.delete.granularity` | `file` | Whether a position delete file is for one data `file` or one `partition` |
//! | `write.target-file-size-bytes` | 512 MiB | The encoded size at which a file ends |
//! | `write.parquet.row-group-size-bytes` | 128 MiB | The encoded size at which a row group ends |
//! | `write.parquet.row-group-limit` | 1,048,576 | The most rows in a row group |
//! | `write.parquet.page-size-bytes` | 1 MiB | The size at which a page ends, before compression |
//! | `write.parquet.page-row-limit` | 20,000 | The rows at which a page ends |
//! | `write.parquet.dict-size-bytes` | 2 MiB | The dictionary size at which a column turns to plain encoding |
//! | `write.parquet.compression-codec` | `zstd` | Also `gzip`, `snappy`, `lz4` (written as `LZ4_RAW`), `brotli`, `uncompressed` |
//! | `write.parquet.compression-level` | 3 for zstd | For `zstd`, `gzip` and `brotli` |
//! | `write.parquet.bloom-filter-enabled.column.NAME` | `false` | Writes a bloom filter for the column |
//! | `write.parquet.bloom-filter-fpp.column.NAME` | 0.01 | Its rate of false positives |
//! | `write.parquet.bloom-filter-ndv.column.NAME` | what fits | The most distinct values that it is sized for |
//! | `write.parquet.bloom-filter-max-bytes` | 1 MiB | The largest filter |
//! | `write.metadata.metrics.default` | `truncate(16)` | Metrics in manifests: `none`, `counts`, `truncate(N)` or `full` |
//! | `write.metadata.metrics.column.NAME` | | The same, for one column |
//! | `write.metadata.metrics.max-inferred-column-defaults` | 100 | Without a default, how many fields get metrics |
//! | `write.manifest.compression-codec` | `gzip` | Also `zstd`, `snappy`, `uncompressed` |
//! | `commit.manifest.target-size-bytes` | 8 MiB | The size at which a manifest ends, and up to which small ones are merged |
//! | `commit.manifest-merge.enabled` | `true` | Whether commits merge small manifests |
//! | `commit.manifest.min-count-to-merge` | 100 | How many may gather first |
//! | `write.metadata.previous-versions-max` | 100 | How many earlier metadata files the log keeps; the catalog trims it |
//! | `write.metadata.delete-after-commit.enabled` | `false` | Whether the catalog deletes a metadata file that leaves the log |
//! | `write.metadata.compression-codec` | `none` | Also `gzip`, for the metadata files that the catalog writes |
//!
//! Files are always Parquet, whatever `write.format.default` says. Delete files follow the same properties as data
//! files. Fields inside lists and maps get a size and no other metrics. Variants, which are written unshredded, and
//! geographies get counts and no bounds.

mod add_files;
mod append;
mod append_files;
mod change_files;
mod commit;
mod data;
mod deletes;
mod evolve;
mod file;
mod footprint;
mod input;
mod keys;
mod lineage;
mod locations;
mod operation;
mod properties;
mod refs;
mod rows;
mod snapshot;
mod table_ext;
mod tasks;
mod transaction;
mod uncommitted;

pub use add_files::AddFiles;
pub use append::Append;
pub use append_files::AppendFiles;
pub use change_files::ChangeFiles;
pub use data::DataWriter;
pub use deletes::{EqualityDeleteWriter, PositionDeleteWriter, PositionDeletes, UpsertWriter};
pub use evolve::{ColumnPosition, NewField, SetLocation, SetSortOrder, UpdateProperties, UpdateSchema, UpdateSpec};
pub use refs::{CherryPick, FastForward, Retention, Rollback, UpdateRefs};
pub use rows::{Delete, Merge, Overwrite, Update, WhenMatched, WhenNotMatched};
pub use snapshot::{FileRef, Isolation};
pub use table_ext::TableWriteExt;
pub use transaction::Transaction;

/// Shared with the other Sastrugi crates. Not covered by any stability promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::change_files::regrouping;
    pub use crate::commit::commit_metadata;
    pub use crate::data::{DEFAULT_MEMORY_BUDGET, Sorter, presorted};
    pub use crate::deletes::set_vector;
    pub use crate::evolve::check_new_table;
    pub use crate::evolve::names::with_table_names;
    pub use crate::file::write_metadata_rows;
    pub use crate::footprint::value_bytes;
    pub use crate::lineage::schema_with_lineage;
    pub use crate::locations::data_folder;
    pub use crate::properties::Properties;
    pub use crate::rows::{ChangedRows, Replaced, commit_computed, discard, replanning};
    pub use crate::snapshot::REGROUPED_BYTES;
    pub use crate::transaction::is_staged;
}
