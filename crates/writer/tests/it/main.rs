//! Tests of the crate's public API. Files are read back with the parquet crate and the manifest reader.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bad_input;
mod change_files;
mod commit_keys;
mod commits;
mod conflicts;
mod file_adoption;
mod file_kinds;
mod file_layout;
mod fixture;
mod flat_columns;
mod layout_changes;
mod manifests;
mod metrics;
mod model;
mod parquet_files;
mod partitions;
mod refs;
mod rows;
mod schema_changes;
mod snapshots;
mod transactions;
mod unknown_outcomes;
mod wide;
