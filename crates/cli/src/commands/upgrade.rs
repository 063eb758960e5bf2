//! `sastrugi upgrade`.

use std::io::{self, Write};

use clap::Args;
use sastrugi::prelude::*;

use crate::change::TableToChange;
use crate::failure::Outcome;
use crate::progress::{Progress, Status};
use crate::target::CatalogArguments;
use crate::terminal::{escape, tell};

/// Move a table to a later format version, for good
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Going to 3 also gives the rows of every branch their ids, and turns position delete files into deletion vectors, all in
one commit. Every engine that uses the table must support the new version.
For a table that Snowflake manages, use `sastrugi snowflake upgrade`.

Examples:
  sastrugi upgrade shop.orders --to 3 --dry-run
  sastrugi upgrade shop.orders --to 3")]
pub(crate) struct Arguments {
    #[command(flatten)]
    table: TableToChange,
    /// 2 or 3
    #[arg(long, value_name = "N")]
    to: FormatVersion,
    /// Print what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(Arguments { table, to, dry_run }: Arguments, catalog: &CatalogArguments) -> Outcome {
    let upgrade = table.load(catalog).await?.upgrade(to);
    let upgrade = if dry_run { upgrade.dry_run() } else { upgrade };
    let steps = upgrade.progress();
    let status = move || Status { done: steps.done(), total: steps.total(), detail: steps.step().to_owned() };
    let progress = Progress::start("upgrading:", status);
    let report = upgrade.await?.to_string();
    drop(progress);
    for line in report.lines() {
        if dry_run { writeln!(io::stdout(), "{}", escape(line))? } else { tell(line) }
    }
    Ok(())
}
