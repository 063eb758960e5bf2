//! The SQL client, on the stand-in.

mod arrow_results;
mod chunks;
pub(crate) mod fixture;
mod json_results;
mod retries;
mod sessions;
mod stages;
mod statements;
