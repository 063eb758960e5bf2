//! The facade, as a program uses it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![cfg(all(feature = "reader", feature = "writer", feature = "sql-catalog"))]

mod connect;
mod lake;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(feature = "maintenance")]
mod releases;
mod round_trips;
#[cfg(feature = "maintenance")]
mod spawning;
#[cfg(feature = "rest-client")]
mod transactions;
mod views;
