//! Files in, rows out.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod csv_layout;
mod fixture;
mod inference;
mod json;
mod parquet_files;
mod sources;
mod spellings;
mod typed;
