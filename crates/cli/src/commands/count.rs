//! `sastrugi count`.

use std::io::{self, Write};
use std::time::Instant;

use clap::Args;

use super::scan::{RowArguments, report};
use crate::failure::Outcome;
use crate::progress::{Progress, Status};
use crate::target::CatalogArguments;

/// Print the number of rows
#[derive(Args)]
#[group(skip)]
#[command(after_help = r#"Examples:
  sastrugi count shop.orders
  sastrugi count shop.orders --filter "placed_at >= '2024-01-31'""#)]
pub(crate) struct Arguments {
    #[command(flatten)]
    rows: RowArguments,
    /// Report what had to be read, on standard error
    #[arg(long)]
    metrics: bool,
}

pub(crate) async fn run(arguments: Arguments, catalog: &CatalogArguments) -> Outcome {
    let started = Instant::now();
    let progress = Progress::start("counting", Status::default);
    let (count, metrics) = arguments.rows.scan(catalog).await?.1.count_with_metrics().await?;
    drop(progress);
    writeln!(io::stdout(), "{count}")?;
    if arguments.metrics {
        report(&metrics, started);
    }
    Ok(())
}
