//! Coordinators and workers in one process. The command line's tests kill real ones.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod admission;
mod answers;
mod fixture;
mod losses;
mod tokens;
mod versions;
mod writes;
