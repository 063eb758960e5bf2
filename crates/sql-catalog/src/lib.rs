//! An Apache Iceberg catalog in a SQL database: embedded on SQLite, or on PostgreSQL.
//!
//! A warehouse is a folder that holds `catalog.db` and the tables. Any number of processes may use it at once. The
//! database has the layout of Iceberg's JDBC catalog, so Spark and PyIceberg open it as a SQL catalog named `default`.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sastrugi_catalog::{Catalog, CreateTableRequest, Table, TableName};
//! use sastrugi_spec::{Field, Schema, Type};
//! use sastrugi_sql_catalog::SqlCatalog;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> sastrugi_spec::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let folder = scratch.path().join("warehouse");
//! let catalog = Arc::new(SqlCatalog::open(&folder).await?);
//! let name: TableName = "shop.orders".parse()?;
//! catalog.create_namespace(name.namespace(), Default::default()).await?;
//!
//! let schema = Schema::new([Field::required(1, "id", Type::Long)])?;
//! let table = Table::create(catalog, CreateTableRequest::new(name, schema)).await?;
//! assert!(table.metadata().location().ends_with("/warehouse/shop/orders"));
//! # Ok(())
//! # }
//! ```
//!
//! [`SqlCatalog::builder`] takes another place for the tables, such as a bucket, or another catalog's name.
//!
//! # Features
//!
//! SQLite is always there, and is compiled into the program.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `postgres` | | `SqlCatalog::postgres`: the same catalog in a PostgreSQL database, for several machines |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod catalog;
mod database;
mod entries;
mod in_use;
mod layout;
mod locations;
mod namespaces;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod tables;
mod views;

pub use catalog::SqlCatalog;
pub use open::SqlCatalogBuilder;
