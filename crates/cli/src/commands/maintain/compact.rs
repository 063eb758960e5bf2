//! `sastrugi compact`, `rewrite-manifests` and `rewrite-deletes`.

use std::path::PathBuf;

use clap::Args;
use sastrugi::maintenance::Compact as Action;
use sastrugi::prelude::*;
use sastrugi::spec::table::MAIN_BRANCH;

use super::{DryRun, perform};
use crate::arguments::{ColumnList, column_list, size};
use crate::change::TableToChange;
use crate::failure::Outcome;
use crate::target::CatalogArguments;

/// Rewrite small data files and those with deletes, or sort all of them
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
No row changes, and other writers need not stop. The old files stay until `sastrugi expire` deletes them.

Examples:
  sastrugi compact shop.orders
  sastrugi compact shop.orders --filter \"placed_at < '2024-01-01'\" --sort-by 'customer, placed_at DESC'
  sastrugi compact shop.visits --z-order lat,lon --target-file-size 128MiB")]
pub(crate) struct Compact {
    #[command(flatten)]
    table: TableToChange,
    /// Only the files that may have a row for which this is true
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: Option<String>,
    /// Rewrite every file in this order, or with no fields in the table's
    #[arg(long, value_name = "FIELDS", num_args = 0..=1, group = "order")]
    sort_by: Option<Option<String>>,
    /// Rewrite every file along a z-order curve over these columns
    #[arg(long, value_name = "A,B", value_parser = column_list, group = "order")]
    z_order: Option<ColumnList>,
    /// Rewrite every file, whatever its size
    #[arg(long)]
    all: bool,
    /// The size of the new files [default: the table's write.target-file-size-bytes]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    target_file_size: Option<u64>,
    /// Leave a partition's small files alone until there are this many [default: 2]
    #[arg(long, value_name = "N")]
    min_files: Option<usize>,
    /// Let position deletes be a reason to rewrite a file only from this share of its rows on [default: 0]
    #[arg(long, value_name = "0..1")]
    min_deleted_fraction: Option<f64>,
    /// Commit after this much input at most [default: 8GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    group_size: Option<u64>,
    /// The memory for sorting and writing [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory_budget: Option<u64>,
    /// Where rows that outgrow it are sorted [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER")]
    spill_folder: Option<PathBuf>,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    dry_run: DryRun,
}

#[derive(Args)]
pub(super) struct Branch {
    /// Work on this branch
    #[arg(long = "branch", id = "branch", value_name = "NAME", default_value = MAIN_BRANCH)]
    pub(super) name: String,
}

impl Compact {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let mut action = self.table.load(catalog).await?.compact().branch(self.branch.name);
        action = self.filter.into_iter().fold(action, Action::filter);
        action = match (self.sort_by, self.z_order) {
            (Some(None), _) => action.sort(),
            (Some(Some(keys)), _) => action.sort_by(keys),
            (_, Some(columns)) => action.z_order(columns.0),
            _ if self.all => action.rewrite_all(),
            _ => action,
        };
        action = self.target_file_size.into_iter().fold(action, Action::target_file_size);
        action = self.min_files.into_iter().fold(action, Action::min_files);
        action = self.min_deleted_fraction.into_iter().fold(action, Action::min_deleted_fraction);
        action = self.group_size.into_iter().fold(action, Action::group_size);
        action = self
            .memory_budget
            .map(|it| it.try_into().unwrap_or(usize::MAX))
            .into_iter()
            .fold(action, Action::memory_budget);
        action = self.spill_folder.into_iter().fold(action, Action::spill_folder);
        perform!(action, self.dry_run);
        Ok(())
    }
}

/// Merge a table's manifests, and sort their entries by partition
#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  sastrugi rewrite-manifests shop.orders")]
pub(crate) struct RewriteManifests {
    #[command(flatten)]
    table: TableToChange,
    /// Rewrite every manifest, whatever its size
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    dry_run: DryRun,
}

impl RewriteManifests {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let action = self.table.load(catalog).await?.rewrite_manifests().branch(self.branch.name);
        let action = if self.all { action.rewrite_all() } else { action };
        perform!(action, self.dry_run);
        Ok(())
    }
}

/// Merge position delete files, and drop delete files that nothing needs
#[derive(Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  sastrugi rewrite-deletes shop.orders")]
pub(crate) struct RewriteDeletes {
    #[command(flatten)]
    table: TableToChange,
    #[command(flatten)]
    branch: Branch,
    #[command(flatten)]
    dry_run: DryRun,
}

impl RewriteDeletes {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let action = self.table.load(catalog).await?.rewrite_deletes().branch(self.branch.name);
        perform!(action, self.dry_run);
        Ok(())
    }
}
