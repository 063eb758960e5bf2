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
//! # Layers
//!
//! Each module is a crate of its own, for those who need only a part.
//!
//! | Module | Job | Feature |
//! |---|---|---|
//! | [`spec`] | The format as data: schemas, metadata, manifests, filters | |
//! | [`arrow`] | Iceberg types as Arrow types, and the Arrow crates that our signatures use | |
//! | [`storage`] | Files by location | `s3`, `gcs` and `azure` (default) add those clouds |
//! | [`catalog`] | Tables, and the trait that catalogs implement | |
//! | `sql_catalog` | The embedded catalog | `sql-catalog` (default); `postgres` adds PostgreSQL |
//! | `rest_client` | REST catalogs | `rest-client` (default) |
//! | `reader` | Scans: planning tasks, and reading them | `reader` (default); `avro` and `orc` add those data files |
//! | `writer` | Data files and commits | `writer` (default) |
//! | `maintenance` | Upgrading a table's format | `maintenance` (default) |
//! | `snowflake` | Snowflake's accounts, catalog and dialect | `snowflake` (default); `snowflake-sql` adds SQL, loads and the v3 upgrade, and `snowflake-check` the check of a table |
//! | `import` | CSV, JSON Lines and Parquet files as rows for a table | `import` |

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
