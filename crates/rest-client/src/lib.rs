//! A client for Apache Iceberg REST catalogs.
//!
//! [`RestCatalog`] implements [`Catalog`](sastrugi_catalog::Catalog). It takes Iceberg's standard properties, so the
//! settings of a PyIceberg or Spark catalog carry over, and it gives each table a storage with the credentials that
//! the server vends for it. [`auth`] has the ways to sign in.
//!
//! ```
//! use std::sync::Arc;
//!
//! use sastrugi_catalog::{CreateTableRequest, Table};
//! use sastrugi_rest_client::RestCatalog;
//! use sastrugi_spec::{Field, Schema, Type};
//! # use sastrugi_testkit::rest::StandIn;
//!
//! # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
//! # let server = StandIn::builder().client("etl", "hunter2").start().await;
//! # let uri = server.uri();
//! let catalog = Arc::new(RestCatalog::builder(uri).property("credential", "etl:hunter2").connect().await?);
//!
//! let schema = Schema::new([Field::required(1, "id", Type::Long)])?;
//! let created = Table::create(catalog.clone(), CreateTableRequest::new("db.orders".parse()?, schema)).await?;
//! let loaded = Table::load(catalog, &"db.orders".parse()?).await?;
//! assert_eq!(loaded.metadata(), created.metadata());
//! # Ok(()) }
//! ```
//!
//! # Failures
//!
//! Reads are retried with backoff, and throttling is waited out. A change is sent again only when that cannot apply
//! it twice, and otherwise fails with [`CommitStateUnknown`](sastrugi_spec::ErrorKind::CommitStateUnknown). Every
//! error has the method, the path, the status and the server's own message, and no secret.

mod access;
pub mod auth;
mod builder;
mod catalog;
mod commit;
mod listing;
mod metrics;
mod neighbour;
mod operation;
mod pacing;
mod plan;
mod properties;
mod routes;
mod server;
mod session;
mod settings;
mod signer;
mod tables;
mod transport;
mod views;

pub use builder::RestCatalogBuilder;
pub use catalog::RestCatalog;
/// The version of `reqwest` that [`RestCatalogBuilder::reqwest_0_13`] takes.
pub use reqwest as reqwest_0_13;
pub use transport::HttpClient;

/// Shared with the other Sastrugi crates. Not covered by any stability promise.
#[doc(hidden)]
pub mod internal {
    pub use crate::neighbour::post_json;
    pub use crate::transport::status_of;
}
