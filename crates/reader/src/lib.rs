//! Reads Apache Iceberg tables as Arrow batches, exactly and on every core.
//!
//! [`Scan`] does the whole job. Its two halves are public for those who build engines: [`Scan::plan`] turns a snapshot
//! into [`ScanTask`](sastrugi_spec::ScanTask)s, and a [`TaskReader`], here or in another process, turns each into
//! batches.
//!
//! ```
//! use futures::TryStreamExt;
//! use sastrugi_reader::{TableScanExt, TaskReader};
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let (_warehouse, table) = sastrugi_testkit::orders().await;
//! let scan = table.scan().select(["id"]).filter("total > 100");
//! assert_eq!(scan.clone().count().await?, 2);
//!
//! let reader = TaskReader::new(table.storage().clone());
//! let mut rows = 0;
//! let mut tasks = scan.plan().await?;
//! while let Some(task) = tasks.try_next().await? {
//!     rows += reader.read(task).try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await?;
//! }
//! assert_eq!(rows, 2);
//! # Ok(()) }
//! ```
//!
//! [`Changes`] reads what commits did to the rows, and [`Inspect`] reads a table's metadata as rows.
//!
//! # What a scan promises
//!
//! - It returns exactly the rows for which the filter is true, with SQL's rules for null. Pruning only saves work.
//! - Deletes of every kind are applied, and columns are found by field id, whatever the schema was when a file was
//!   written.
//! - A column always has the same Arrow type: [`sastrugi_arrow`] has the table.
//! - Batches arrive while planning goes on, and dropping the stream stops the work. [`ScanMetrics`] tells what was
//!   skipped.
//!
//! # Features
//!
//! Parquet is always read.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `avro` | | Data and delete files in Avro |
//! | `orc` | | Data and delete files in ORC |

#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "avro")]
mod avro;
mod changes;
mod deletes;
mod engine;
mod entries;
mod inspect;
mod metrics;
#[cfg(feature = "orc")]
mod orc;
mod parallel;
mod parquet;
mod pipeline;
mod plan;
mod read;
mod rewriting;
mod scan;
mod stored_rows;
mod table_ext;

pub use changes::{ChangeEvent, ChangeStream, Changes};
pub use inspect::{Inspect, MetadataTable};
pub use metrics::ScanMetrics;
pub use pipeline::BatchStream;
pub use plan::TaskStream;
pub use read::TaskReader;
pub use scan::Scan;
pub use table_ext::TableScanExt;

/// What Sastrugi's crates share with each other. No promise of stability covers it.
#[doc(hidden)]
pub mod internal {
    pub use crate::engine::{plan_with_ranges, read_ahead, scan_version};
    pub use crate::entries::{decode_manifests, live_entries, manifest_lists};
    pub use crate::inspect::partitions::{FileTotals, PartitionTotals, UnifiedPartition, totals as partition_totals};
    pub use crate::inspect::{Layout, Row, int, long};
    pub use crate::parquet::{chunk_range, parquet_footer, parquet_pages};
    pub use crate::plan::{ColumnRange, ColumnRanges};
    pub use crate::rewriting::{TaskRows, deleted_positions, plan_with_all_deletes, read_numbered};
    pub use crate::stored_rows::{StoredRows, position_delete_columns, stored_vector};
}
