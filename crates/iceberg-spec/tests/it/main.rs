//! Tests of the format crate.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod decompression;
mod expr;
mod manifest;
mod partitioning;
mod puffin;
mod schemas;
mod table;
mod tasks;
mod transforms;
mod values;
mod view;
