//! Tests of the crate's public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod by_id;
mod by_name;
mod by_name_nested;
mod filters;
mod schemas;
mod transforms;
mod values;
