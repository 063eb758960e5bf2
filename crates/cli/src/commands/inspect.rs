//! `sastrugi inspect`.

use clap::Args;
use sastrugi::prelude::*;
use sastrugi::reader::{Inspect, MetadataTable};
use sastrugi::spec::SnapshotId;

use super::scan::VersionArguments;
use crate::failure::Outcome;
use crate::output::OutputArguments;
use crate::target::{CatalogArguments, TableArguments};

/// Print one of a table's metadata tables, with Spark's columns
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi inspect shop.orders snapshots
  sastrugi inspect shop.orders files --ref audit --format jsonl")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableArguments,
    /// snapshots, history, refs, metadata_log_entries, manifests, entries, partitions, files, data_files, delete_files,
    /// position_deletes, all_manifests, all_entries, all_files, all_data_files or all_delete_files
    #[arg(value_name = "WHAT")]
    kind: MetadataTable,
    #[command(flatten)]
    version: VersionArguments,
    #[command(flatten)]
    output: OutputArguments,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let Arguments { table, kind, version, output } = arguments;
    output.format()?;
    let mut inspect = table.load(catalog).await?.inspect(kind);
    inspect = version.snapshot.map(SnapshotId).into_iter().fold(inspect, Inspect::snapshot);
    inspect = version.as_of.into_iter().fold(inspect, Inspect::as_of_ms);
    inspect = version.reference.into_iter().fold(inspect, Inspect::reference);
    output.write_all(inspect.stream().await?).await
}
