//! `sastrugi scan`, and the choice of rows that `count` and `plan` share with it.

use std::time::Instant;

use clap::Args;
use indicatif::HumanBytes;
use sastrugi::prelude::*;
use sastrugi::reader::{Scan, ScanMetrics};
use sastrugi::spec::SnapshotId;

use crate::arguments::{ColumnList, column_list, time};
use crate::failure::Outcome;
use crate::output::{Output, OutputArguments};
use crate::progress::{Progress, Status};
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::{counted, tell};

/// Print the rows of a table, or write them to a file
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi scan shop.orders --limit 10
  sastrugi scan shop.orders --columns 'id,"Order Total",address.city' --filter "status IN ('new', 'paid')"
  sastrugi scan shop.orders --as-of 7d --output last-week.parquet
  sastrugi scan ./orders/metadata/v3.metadata.json --format jsonl"#)]
pub(crate) struct Arguments {
    #[command(flatten)]
    rows: RowArguments,
    /// The columns, with a.b for nested fields; also _file, _pos, _row_id and the other metadata columns
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Stop after this many rows
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    #[command(flatten)]
    output: OutputArguments,
    /// Report the files, row groups and bytes that were read or skipped, on standard error
    #[arg(long)]
    metrics: bool,
}

#[derive(Args)]
pub(crate) struct RowArguments {
    #[command(flatten)]
    table: TableArguments,
    /// Only rows for which this SQL condition is true
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    #[command(flatten)]
    version: VersionArguments,
}

#[derive(Args)]
pub(super) struct VersionArguments {
    /// Read this snapshot
    #[arg(long, value_name = "ID", group = "version", allow_negative_numbers = true)]
    pub(super) snapshot: Option<i64>,
    /// Read the table as it was at an ISO timestamp, or an age such as 7d
    #[arg(long, value_name = "TIME", group = "version", value_parser = time)]
    pub(super) as_of: Option<i64>,
    /// Read this branch or tag
    #[arg(long = "ref", value_name = "NAME", group = "version")]
    pub(super) reference: Option<String>,
}

impl RowArguments {
    pub(crate) async fn scan(&self, catalog: &CatalogArguments) -> Outcome<(Table, Scan)> {
        let table = self.table.load(catalog).await?;
        let mut scan = table.scan();
        scan = self.filter.as_deref().into_iter().fold(scan, Scan::filter);
        scan = self.version.snapshot.map(SnapshotId).into_iter().fold(scan, Scan::snapshot);
        scan = self.version.as_of.into_iter().fold(scan, Scan::as_of_ms);
        scan = self.version.reference.as_deref().into_iter().fold(scan, Scan::reference);
        Ok((table, scan))
    }
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    arguments.output.unless_interrupted(scan(&arguments, catalog)).await
}

async fn scan(arguments: &Arguments, catalog: &CatalogArguments) -> Outcome {
    let started = Instant::now();
    let format = arguments.output.format()?;
    let (_, mut scan) = arguments.rows.scan(catalog).await?;
    scan = arguments.columns.iter().fold(scan, |scan, columns| scan.select(&columns.0));
    scan = arguments.limit.into_iter().fold(scan, Scan::limit);
    if format.is_text() {
        scan = scan.in_order();
    }

    let mut batches = scan.stream().await?;
    let metrics = batches.metrics();
    let mut output = Output::new(format, arguments.output.destination()?, batches.schema())?;
    let live = metrics.clone();
    let returns_all = arguments.rows.filter.is_none() && arguments.limit.is_none();
    let mut progress = Some(Progress::start("scanning:", move || status(&live, returns_all)));
    while let Some(batch) = batches.try_next().await? {
        progress.take_if(|_| output.shows_rows());
        output.write(&batch)?;
    }
    drop(progress);
    output.finish()?;
    if arguments.metrics {
        report(&metrics, started);
    }
    Ok(())
}

fn status(metrics: &ScanMetrics, returns_all: bool) -> Status {
    let (done, total) = match metrics.files_planned() {
        _ if returns_all => (metrics.rows_returned(), metrics.rows_planned()),
        // A file counts from when it is opened, so with few of them the bar would be full at once.
        files if files < 20 => (0, 0),
        files => (metrics.files_read(), files),
    };
    let detail = format!("{}, {}", counted(metrics.rows_returned(), "row"), HumanBytes(metrics.bytes_read()));
    Status { done, total, detail }
}

pub(crate) fn report(metrics: &ScanMetrics, started: Instant) {
    metrics.iter().for_each(|(name, figure)| tell(format_args!("{name:<28}{figure}")));
    tell(format_args!("{:<28}{:.3}", "seconds", started.elapsed().as_secs_f64()));
}
