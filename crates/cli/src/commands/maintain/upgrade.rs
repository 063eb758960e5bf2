//! `sastrugi upgrade`.

use clap::Args;
use sastrugi::prelude::*;

use super::{DryRun, perform};
use crate::change::TableToChange;
use crate::failure::Outcome;
use crate::target::CatalogArguments;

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
pub(crate) struct Upgrade {
    #[command(flatten)]
    table: TableToChange,
    /// 2 or 3
    #[arg(long, value_name = "N")]
    to: FormatVersion,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Upgrade {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let action = self.table.load(catalog).await?.upgrade(self.to);
        perform!(action, self.dry_run);
        Ok(())
    }
}
