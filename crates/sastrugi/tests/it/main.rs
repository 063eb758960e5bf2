//! The facade, as a program uses it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![cfg(all(feature = "reader", feature = "writer", feature = "sql-catalog"))]

mod connect;
mod lake;
mod round_trips;
#[cfg(feature = "rest-client")]
mod transactions;
mod views;
