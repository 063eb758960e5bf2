//! `sastrugi verify`.

use clap::Args;
use sastrugi::prelude::*;

use super::{print, watched};
use crate::failure::{Failure, Outcome};
use crate::target::{CatalogArguments, TableArguments};
use crate::terminal::counted;

/// Check a table for damage
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Prints a line for each finding, and exits with 1 if there is any.

Examples:
  sastrugi verify shop.orders
  sastrugi verify ./copies/orders --relocate --deep")]
pub(crate) struct Verify {
    #[command(flatten)]
    table: TableArguments,
    /// Also read every row, and check bounds, counts and partition values against the data
    #[arg(long)]
    deep: bool,
    /// Check only the snapshots that branches and tags are at
    #[arg(long)]
    no_history: bool,
}

impl Verify {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let action = self.table.load(catalog).await?.verify();
        let action = if self.deep { action.deep() } else { action };
        let action = if self.no_history { action.without_history() } else { action };
        let report = watched(action.progress(), action).await?;
        let printed = print(&report);
        match report.findings().len() {
            0 => printed,
            count => Err(Failure::Failed(format!("the table has {}", counted(count as u64, "problem")))),
        }
    }
}
