//! Maintenance actions on real tables.
#![allow(clippy::unwrap_used)]

mod clean;
mod compact;
mod compact_races;
mod damage;
mod erase;
mod expire;
mod expire_races;
#[cfg(unix)]
mod file_size_limit;
mod fixture;
mod full_disk;
mod health;
mod people;
mod rewrite;
mod statistics;
mod upgrade;
mod upgrade_races;
mod verify;
