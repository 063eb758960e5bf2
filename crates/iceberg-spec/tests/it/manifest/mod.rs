//! Manifest lists and manifests.

mod damage;
mod fixtures;
mod foreign;
mod inheritance;
mod partitions;
mod round_trip;
mod writing;
