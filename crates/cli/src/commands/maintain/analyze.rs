//! `sastrugi analyze`.

use clap::Args;
use sastrugi::prelude::*;

use super::compact::Branch;
use super::{DryRun, perform};
use crate::arguments::{ColumnList, column_list};
use crate::change::TableToChange;
use crate::failure::Outcome;
use crate::target::CatalogArguments;

/// Record counts of distinct values and partition statistics, for query planners
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Examples:
  sastrugi analyze shop.orders
  sastrugi analyze shop.orders --columns customer,address.city")]
pub(crate) struct Analyze {
    #[command(flatten)]
    table: TableToChange,
    /// Count only these [default: every top-level column of a plain type]
    #[arg(long, value_name = "A,B", value_parser = column_list)]
    columns: Option<ColumnList>,
    /// Count none, and so read no data
    #[arg(long, conflicts_with = "columns")]
    partitions_only: bool,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Analyze {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let action = self.table.load(catalog).await?.analyze().branch(self.branch.name);
        let columns = self.columns.map(|columns| columns.0).or(self.partitions_only.then(Vec::new));
        let action = columns.into_iter().fold(action, |action, columns| action.columns(columns));
        perform!(action, self.dry_run);
        Ok(())
    }
}
