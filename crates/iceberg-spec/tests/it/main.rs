//! Tests of the format crate.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod manifest;
mod puffin;
mod table;
mod view;
