//! Tests that need a peer, a module per subject. A pytest test starts the peer and calls `driver.test("module::")`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod conformance;
mod postgres_faults;
mod sas_tokens;
mod snowflake_loads;
