//! The client against a stand-in server on 127.0.0.1.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod auth;
mod bad_input;
mod commits;
mod conformance;
mod fixture;
mod other_hosts;
mod planning;
mod protocol;
mod reports;
mod retries;
mod secrets;
mod sigv4;
mod storage_access;
