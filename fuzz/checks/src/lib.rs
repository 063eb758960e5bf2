//! What the fuzz targets assert, and the inputs that they start from. A check panics where it finds a fault.
//!
//! This crate is a member of the main workspace, so that its lints and tests keep the targets working.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

pub mod account;
pub mod avro;
mod container;
pub mod deletion_vector;
pub mod filter;
pub mod manifest;
pub mod metadata;
pub mod puffin;
mod sample_table;
pub mod snowflake_result;

use std::fmt::Debug;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Every target.
pub const TARGETS: [Target; 8] = [
    account::TARGET,
    avro::TARGET,
    deletion_vector::TARGET,
    filter::TARGET,
    manifest::TARGET,
    metadata::TARGET,
    puffin::TARGET,
    snowflake_result::TARGET,
];

/// One parser under test.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The name of its binary.
    pub name: &'static str,
    /// Parses an input, and checks what comes of it. `None` if the parser refuses it.
    pub check: fn(&[u8]) -> Option<()>,
    /// Inputs that the parser takes.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

impl Target {
    /// Checks an input, which the parser is free to refuse.
    pub fn run(&self, input: &[u8]) {
        (self.check)(input);
    }

    /// Writes the seeds to the folder that `SASTRUGI_FUZZ_SEEDS` names, if it is set.
    pub fn plant_seeds(&self) {
        let Some(folder) = std::env::var_os("SASTRUGI_FUZZ_SEEDS").map(PathBuf::from) else { return };
        for (number, seed) in (self.seeds)().iter().enumerate() {
            std::fs::write(folder.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

/// The text before the first line end, and the bytes after it.
fn first_line(input: &[u8]) -> Option<(&str, &[u8])> {
    let mut parts = input.splitn(2, |byte| *byte == b'\n');
    Some((str::from_utf8(parts.next()?).ok()?, parts.next()?))
}

fn assert_survives_json<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: &T) {
    let json = serde_json::to_string(value).unwrap();
    assert_eq!(&serde_json::from_str::<T>(&json).unwrap(), value, "{json}");
}
