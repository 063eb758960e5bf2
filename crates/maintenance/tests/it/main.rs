//! Maintenance actions on real tables.
#![allow(clippy::unwrap_used)]

mod fixture;
mod upgrade;
mod upgrade_races;
