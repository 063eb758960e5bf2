//! The SQL client, on the stand-in.

mod arrow_results;
mod chunks;
mod damaged_results;
pub(crate) mod fixture;
mod json_results;
mod other_hosts;
mod retries;
mod sessions;
mod stages;
mod statements;
