//! An async SDK for Apache Iceberg tables.
//!
//! [`connect`] gives a [`Lake`], which creates and loads tables. A [`Table`](catalog::Table) is one immutable version:
//! a scan streams it as Arrow batches, and a commit returns the next version.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sastrugi::arrow::array::{ArrayRef, Date32Array, Int64Array};
//! use sastrugi::prelude::*;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! let batch = RecordBatch::try_from_iter([
//!     ("id", Arc::new(Int64Array::from(vec![1, 2])) as ArrayRef),
//!     ("placed_at", Arc::new(Date32Array::from(vec![19_753, 19_800]))),
//!     ("total", Arc::new(Int64Array::from(vec![80, 250]))),
//! ])?;
//!
//! let lake = sastrugi::connect("./warehouse").await?;
//! let table = lake.create_table("shop.orders", batch.schema())
//!     .partition_by("month(placed_at)")
//!     .await?;
//! let table = table.append([batch]).await?;
//!
//! let mut rows = table.scan().select(["id", "total"]).filter("total > 100").stream().await?;
//! while let Some(batch) = rows.try_next().await? {
//!     assert_eq!(batch.num_rows(), 1);
//! }
//! # assert_eq!(table.scan().filter("total > 100").count().await?, 1);
//! # Ok(()) }
//! ```
//!
//! # Where to look
//!
//! The [`prelude`] gives a table the methods below. Each makes a builder, which has the docs.
//!
//! | To | Call | Docs |
//! |---|---|---|
//! | Read rows, now or as they were | `scan()` | [`reader::Scan`] |
//! | Read what commits changed, or the metadata | `changes()`, `inspect(…)` | [`reader::Changes`], [`reader::Inspect`] |
//! | Add or replace rows | `append(…)`, `overwrite(…)` | [`writer::Append`], [`writer::Overwrite`] |
//! | Change rows | `delete(…)`, `update(…)`, `merge(…)` | [`writer::Delete`], [`writer::Update`], [`writer::Merge`] |
//! | Change columns, partitioning, branches and tags | `update_schema()`, `update_spec()`, `update_refs()` | [`writer`] |
//! | Make several changes one commit | `transaction()` | [`writer::Transaction`] |
//! | Look after the files | `compact()`, `expire()`, `clean()`, `erase(…)`, `verify()` | [`maintenance`] |
//!
//! A filter is SQL text for people, or is built with [`col`](spec::expr::col) for a program's values. SQL statements
//! are in the crate `sastrugi-datafusion`. Everything runs on the caller's Tokio runtime, which must have its timers
//! on.
//!
//! # Errors
//!
//! There is one [`Error`]. Its [kind](ErrorKind) is what a caller acts on, and its message reads from the job down to
//! the cause. A commit that fails has changed nothing, unless the kind is [`ErrorKind::CommitStateUnknown`].
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let lake = sastrugi::connect(folder.path()).await?;
//! let error = lake.load_table("shop.missing").await.unwrap_err();
//! assert_eq!(error.kind(), sastrugi::ErrorKind::NotFound);
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! Each module is a crate of its own, for those who need only a part. Four are always there: [`spec`], the format as
//! data; [`arrow`], with the Arrow crates that our signatures use; [`storage`]; and [`catalog`].
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `reader` | yes | [`reader`]: scans, change feeds and metadata tables |
//! | `avro`, `orc` | | Reading data files of those formats. Parquet needs no feature |
//! | `writer` | yes | [`writer`]: data files, operations and commits |
//! | `maintenance` | yes | [`maintenance`]: compaction, expiry, cleaning, erasure, verification, statistics and upgrades |
//! | `import` | | `import`: CSV, JSON Lines and Parquet files as rows for a table |
//! | `sql-catalog` | yes | [`sql_catalog`]: the embedded catalog, on SQLite |
//! | `postgres` | | The same catalog on PostgreSQL |
//! | `rest-client` | yes | [`rest_client`]: REST catalogs |
//! | `snowflake` | yes | [`snowflake`]: its accounts, its Horizon catalog and its dialect |
//! | `snowflake-sql` | | Statements and loads in Snowflake, and its upgrade to format 3 |
//! | `snowflake-check` | | The check that Snowflake can read a table |
//! | `s3`, `gcs`, `azure` | yes | Files in those clouds |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod arguments;
mod connect;
mod create;
mod lake;
mod views;

pub use arguments::{IntoName, IntoSchema};
pub use connect::{Connect, connect};
pub use create::CreateTable;
pub use lake::Lake;
pub use sastrugi_catalog as catalog;
#[cfg(feature = "import")]
pub use sastrugi_import as import;
#[cfg(feature = "maintenance")]
pub use sastrugi_maintenance as maintenance;
#[cfg(feature = "reader")]
pub use sastrugi_reader as reader;
#[cfg(feature = "rest-client")]
pub use sastrugi_rest_client as rest_client;
#[cfg(feature = "snowflake")]
pub use sastrugi_snowflake as snowflake;
pub use sastrugi_spec as spec;
pub use sastrugi_spec::{Error, ErrorKind, Result};
#[cfg(feature = "sql-catalog")]
pub use sastrugi_sql_catalog as sql_catalog;
pub use sastrugi_storage as storage;
#[cfg(feature = "writer")]
pub use sastrugi_writer as writer;
pub use views::DefineView;

/// Iceberg types as Arrow types, and the version of Arrow that Sastrugi's signatures use.
pub mod arrow {
    pub use arrow_array as array;
    pub use arrow_schema as schema;
    pub use sastrugi_arrow::*;
}

/// What most programs need, for `use sastrugi::prelude::*`.
///
/// It has no `Result`, `Error` or `Schema`, which would collide with those of other libraries.
pub mod prelude {
    pub use arrow_array::RecordBatch;
    pub use futures::TryStreamExt as _;
    pub use sastrugi_catalog::Table;
    #[cfg(feature = "maintenance")]
    pub use sastrugi_maintenance::TableMaintenanceExt;
    #[cfg(feature = "reader")]
    pub use sastrugi_reader::TableScanExt;
    pub use sastrugi_spec::FormatVersion;
    pub use sastrugi_spec::expr::col;
    #[cfg(feature = "writer")]
    pub use sastrugi_writer::TableWriteExt;

    pub use crate::Lake;
}
