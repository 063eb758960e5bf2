//! The binary, end to end.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod append;
mod changing;
mod checking;
mod config;
mod evolving;
mod formats;
mod maintaining;
mod managing;
mod process;
mod reading;
mod reports;
mod shell;
mod snowflake;
