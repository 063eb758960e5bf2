//! Maintenance actions on real tables.
#![allow(clippy::unwrap_used)]

mod clean;
mod compact;
mod compact_races;
mod damage;
mod erase;
mod expire;
mod fixture;
mod health;
mod people;
mod rewrite;
mod statistics;
mod upgrade;
mod upgrade_races;
mod verify;
