//! Fixtures and faulty stand-ins for Sastrugi's own tests. Everything here panics when it cannot do its job.
//!
//! - [`Warehouse`]: a temporary folder with a catalog and a namespace.
//! - [`CountingStore`] records the requests that reach storage, and [`FaultyStore`] makes chosen ones go wrong.
//! - [`FaultyCatalog`] refuses commits, or loses them or their replies.
//! - `rest`, a feature, has a stand-in for REST catalogs and a proxy that spoils requests.
//! - [`catalog_suite!`] runs the same conformance tests on any catalog.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod assertions;
mod faulty_catalog;
mod orders;
#[cfg(feature = "rest")]
pub mod rest;
mod store;
pub mod suite;
mod warehouse;

pub use assertions::assert_error;
pub use faulty_catalog::{CommitFault, FaultyCatalog};
pub use orders::orders;
pub use store::{CountingStore, Effect, Fault, FaultyStore, Request, Verb};
pub use warehouse::Warehouse;
