//! Has `cargo test` compile the code in the README.
#![doc = include_str!("../README.md")]
