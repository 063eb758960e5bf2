//! `sastrugi changes`.

use std::time::Duration;

use clap::Args;
use sastrugi::prelude::*;
use sastrugi::reader::{ChangeEvent, Changes};
use sastrugi::spec::SnapshotId;

use crate::arguments::{ColumnList, age, column_list};
use crate::failure::{Failure, Outcome};
use crate::output::{Format, Output, OutputArguments};
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::tell;

/// Print the rows that commits inserted and deleted
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Each row ends with _change_type, _change_ordinal and _commit_snapshot_id. A compaction shows no change.

Examples:
  sastrugi changes shop.orders --from 4518337402391177810
  sastrugi changes shop.orders --from 4518337402391177810 --on id --follow 10s --format jsonl")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableArguments,
    /// Start after this snapshot [default: with the rows of the oldest]
    #[arg(long, value_name = "SNAPSHOT", allow_negative_numbers = true)]
    from: Option<i64>,
    /// End with this snapshot [default: the current one]
    #[arg(long, value_name = "SNAPSHOT", allow_negative_numbers = true, conflicts_with_all = ["reference", "follow"])]
    to: Option<i64>,
    /// End with this branch or tag
    #[arg(long = "ref", value_name = "NAME")]
    reference: Option<String>,
    /// The columns of the table to print
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Only rows for which this SQL condition is true
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Show updates as UPDATE_BEFORE and UPDATE_AFTER, by the table's identifier fields or else by row lineage
    #[arg(long, group = "mode")]
    updates: bool,
    /// The same, by these key columns
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    on: Option<ColumnList>,
    /// Only the rows of appends
    #[arg(long, group = "mode", conflicts_with = "on")]
    appends_only: bool,
    /// Keep looking for commits this often, and tell each position reached on standard error
    #[arg(long, value_name = "AGE", value_parser = age, num_args = 0..=1, default_missing_value = "5s", conflicts_with = "output")]
    follow: Option<Duration>,
    #[command(flatten)]
    output: OutputArguments,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let (output, format) = (&arguments.output, arguments.output.format()?);
    if arguments.follow.is_some() && !matches!(format, Format::Csv | Format::Jsonl) {
        return Err(Failure::Usage("--follow needs --format csv or jsonl".to_owned()));
    }
    let mut changes = arguments.table.load(catalog).await?.changes();
    changes = arguments.from.map(SnapshotId).into_iter().fold(changes, Changes::after);
    changes = arguments.to.map(SnapshotId).into_iter().fold(changes, Changes::to);
    changes = arguments.reference.into_iter().fold(changes, Changes::reference);
    changes = arguments.columns.into_iter().fold(changes, |changes, columns| changes.select(columns.0));
    changes = arguments.filter.into_iter().fold(changes, Changes::filter);
    changes = match arguments.on {
        Some(key) => changes.with_updates_by(key.0),
        None if arguments.updates => changes.with_updates(),
        None if arguments.appends_only => changes.appends_only(),
        None => changes,
    };
    let Some(interval) = arguments.follow else { return output.write_all(changes.stream().await?).await };

    let schema = changes.schema()?;
    let mut out = Output::new(format, output.destination()?, schema.clone())?;
    let mut events = changes.follow(interval);
    while let Some(event) = events.try_next().await? {
        match event {
            ChangeEvent::Rows(rows) if rows.schema() == schema => out.write(&rows)?,
            ChangeEvent::Position(id) => tell(format_args!("position {id}")),
            _ => {
                return Err(Failure::Failed(
                    "the table's columns have changed; start again from the last position".to_owned(),
                ));
            }
        }
    }
    out.finish()
}
