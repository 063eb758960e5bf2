//! Each kind of finding, on a real table that has it.

mod definitions;
mod files;
mod fixture;
mod snapshots;
