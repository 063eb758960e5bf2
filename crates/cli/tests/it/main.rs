//! The binary, end to end.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod append;
mod changing;
mod checking;
#[cfg(feature = "sql")]
mod cluster;
mod config;
mod crashes;
mod evolving;
mod formats;
mod guides;
mod help;
mod maintaining;
mod managing;
mod process;
mod reading;
mod reports;
mod shell;
mod snowflake;
#[cfg(feature = "sql")]
mod sql;
#[cfg(unix)]
mod terminal;
