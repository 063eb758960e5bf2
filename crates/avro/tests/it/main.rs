//! Tests of the Avro codec, with `apache-avro` as the oracle.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod container;
mod encoding;
mod fixtures;
mod oracle;
mod schema;
