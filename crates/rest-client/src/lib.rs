//! A client for Apache Iceberg REST catalogs.
//!
//! [`RestCatalog`] implements [`Catalog`](sastrugi_catalog::Catalog). It takes Iceberg's standard properties, so the
//! settings of a PyIceberg or Spark catalog carry over, and it gives each table a storage with the credentials that
//! the server vends for it. [`auth`] has the ways to sign in.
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
