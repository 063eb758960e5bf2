//! The reader's tests, on tables that are built here file by file.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "avro")]
mod avro;
mod changes;
mod claims;
mod damage;
mod deletes;
mod evolution;
mod fixture;
mod flat_columns;
mod inspect;
mod metadata_columns;
#[cfg(feature = "orc")]
mod orc;
mod pages;
mod parquet_files;
mod pruning;
mod random_tables;
mod scanning;
mod snowflake;
mod tasks;
