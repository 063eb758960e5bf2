//! `sastrugi plan`.

use std::io::{self, Write};
use std::time::Instant;

use clap::{Args, ValueEnum};
use indicatif::HumanBytes;
use sastrugi::prelude::*;
use sastrugi::spec::ScanTask;

use super::scan::{RowArguments, report};
use crate::failure::Outcome;
use crate::output::{Align, Destination, Grid};
use crate::progress::{Progress, Status};
use crate::target::CatalogArguments;
use crate::terminal::counted;

/// List the files that a scan would read, without reading them
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi plan shop.orders --filter 'id = 42' --metrics
  sastrugi plan shop.orders --format jsonl > tasks.jsonl")]
pub(crate) struct Arguments {
    #[command(flatten)]
    rows: RowArguments,
    /// jsonl has one serialised task on each line; null prints only the number of files
    #[arg(long, default_value = "table")]
    format: Format,
    /// Report what was skipped, on standard error
    #[arg(long)]
    metrics: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Jsonl,
    Null,
}

const COLUMNS: [(&str, Align); 6] = [
    ("partition", Align::Left),
    ("rows", Align::Right),
    ("size", Align::Right),
    ("deletes", Align::Right),
    ("filter", Align::Left),
    ("file", Align::Whole),
];

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let started = Instant::now();
    let (table, scan) = arguments.rows.scan(catalog).await?;
    let mut tasks = if arguments.format == Format::Null { scan } else { scan.in_order() }.plan().await?;
    let metrics = tasks.metrics();
    let live = metrics.clone();
    let status = move || Status { detail: counted(live.files_planned(), "file"), ..Status::default() };
    let mut progress = Some(Progress::start("planning:", status));

    let mut out = Destination::stdout();
    let mut grid = Grid::new(COLUMNS, "file", &out);
    let mut files = 0u64;
    while let Some(task) = tasks.try_next().await? {
        files += 1;
        progress.take_if(|_| out.is_terminal() && arguments.format != Format::Null);
        match arguments.format {
            Format::Table => grid.push(row(&table, &task), &mut out)?,
            Format::Jsonl => out.write_json_line(&serde_json::to_string(&task).map_err(io::Error::from)?)?,
            Format::Null => {}
        }
    }
    drop(progress);
    match arguments.format {
        Format::Table => grid.finish(&mut out)?,
        Format::Jsonl => {}
        Format::Null => writeln!(out, "{files}")?,
    }
    out.finish()?;
    if arguments.metrics {
        report(&metrics, started);
    }
    Ok(())
}

fn row(table: &Table, task: &ScanTask) -> Vec<Option<String>> {
    let metadata = table.metadata();
    let partition = task.spec().fields().iter().zip(task.partition().values());
    let partition =
        partition.map(|(field, value)| format!("{}={}", field.name(), field.transform().describe(value.as_ref())));
    let within_table = task.path().strip_prefix(metadata.location()).and_then(|path| path.strip_prefix('/'));
    let cells = [
        partition.collect::<Vec<_>>().join(", "),
        task.record_count().to_string(),
        HumanBytes(task.file_size()).to_string(),
        task.deletes().count().to_string(),
        task.residual().to_string(),
        within_table.unwrap_or(task.path()).to_owned(),
    ];
    cells.map(Some).into()
}
