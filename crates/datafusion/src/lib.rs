//! SQL on Apache Iceberg tables, with [DataFusion](datafusion).
//!
//! A [`Session`] runs queries, writes, definitions and maintenance on any Sastrugi catalog.
//!
//! ```
//! use sastrugi_datafusion::Session;
//! use sastrugi_datafusion::datafusion::assert_batches_eq;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let session = Session::new();
//! session.attach("lake", sastrugi::connect(folder.path()).await?);
//! session.sql("CREATE TABLE shop.orders (id BIGINT, day DATE, total DECIMAL(9, 2)) PARTITIONED BY (month(day))").await?;
//! session.sql("INSERT INTO shop.orders VALUES (1, '2024-01-31', 80), (2, '2024-02-01', 249.5)").await?;
//!
//! let rows = session.sql("SELECT sum(total) AS sold FROM shop.orders WHERE day >= '2024-02-01'").await?;
//! assert_batches_eq!(["+--------+", "| sold   |", "+--------+", "| 249.50 |", "+--------+"], &rows.collect().await?);
//! # Ok(()) }
//! ```
//!
//! # In an engine of your own
//!
//! [`Session::from_context`] takes a context with your functions and analyzer rules. Names are folded before any rule
//! runs, and each scan has its table's full and exact name: this crate's example `governed` builds a row filter and a
//! column mask on that. Without a `Session`, [`IcebergCatalog`] and [`IcebergTable`] are plain providers.
//! Their scans take dynamic filters only in a context that has been through `from_context`.
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `default` | yes | The default catalogs and clouds of the `sastrugi` crate. Without it, choose them on that crate |
//!
//! DataFusion 55 is part of the signatures, and is re-exported.

mod codec;
mod error;
mod functions;
mod meaning;
mod origin;
mod provider;
mod scan;
mod settings;
mod sql;
mod write;

pub use datafusion;
pub use error::into_error;
pub use provider::{IcebergCatalog, IcebergTable};
pub use sql::{Session, is_complete, split_statements};

/// What Sastrugi's crates share with each other. No promise of stability covers it.
#[doc(hidden)]
pub mod internal {
    pub use crate::codec::{PLAN_VERSION, decode, encode};
    pub use crate::functions::functions;
    pub use crate::origin::Catalogs;
    pub use crate::scan::ScanExec;
    pub use crate::sql::is_setting;
    pub use crate::write::{CommitFence, WriteExec};
}
