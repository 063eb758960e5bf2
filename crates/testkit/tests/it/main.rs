//! The simulation of faults, which docs/testing.md describes.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

mod seeds;
mod simulation;
