//! SQL on temporary warehouses.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod changes;
mod codec;
mod definitions;
mod filters;
mod governance;
mod lab;
mod meaning;
mod names;
mod procedures;
mod rest;
mod scans;
mod sessions;
mod types;
mod views;
