//! The crate through its public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accounts;
#[cfg(feature = "check")]
mod check;
mod config;
mod ddl;
mod dialect;
#[cfg(feature = "horizon")]
mod horizon;
mod keys;
#[cfg(feature = "loader")]
mod loader;
#[cfg(feature = "sql")]
mod sql;
#[cfg(feature = "upgrade")]
mod upgrade;
