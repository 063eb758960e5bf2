//! Fixtures and faulty stand-ins for Sastrugi's own tests. Everything here panics when it cannot do its job.
//!
//! - [`Warehouse`]: a temporary folder with a catalog and a namespace.
//! - [`CountingStore`] records the requests that reach storage, and [`FaultyStore`] makes chosen ones go wrong.
//! - [`FaultyCatalog`] refuses commits, or loses them or their replies.
//! - `rest`, a feature, has a stand-in for REST catalogs and a proxy that spoils requests.
//! - `horizon`, a feature, has a stand-in for Snowflake's catalog, and `keys` for its user.
//! - `snowflake_sql`, a feature, has a stand-in for Snowflake's two SQL protocols and its stages, and
//!   `snowflake_tables` an account behind it.
//! - [`catalog_suite!`] runs the same conformance tests on any catalog.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod assertions;
pub mod columns;
mod faulty_catalog;
#[cfg(feature = "horizon")]
pub mod horizon;
#[cfg(feature = "horizon")]
pub mod keys;
mod orders;
#[cfg(feature = "rest")]
pub mod rest;
pub mod saved;
#[cfg(feature = "snowflake-sql")]
pub mod snowflake_sql;
#[cfg(feature = "snowflake-sql")]
pub mod snowflake_tables;
mod store;
pub mod suite;
mod warehouse;

pub use assertions::assert_error;
pub use faulty_catalog::{CommitFault, FaultyCatalog};
pub use orders::orders;
pub use store::{CountingStore, Effect, Fault, FaultyStore, Request, Verb};
pub use warehouse::Warehouse;
