//! `sastrugi expire`, `clean` and `erase`, which delete files.

use clap::Args;
use sastrugi::maintenance::{self as actions, KeepReason, KeptFile};
use sastrugi::prelude::*;
use sastrugi::spec::SnapshotId;

use super::{DryRun, perform, print};
use crate::arguments::{location, time};
use crate::change::TableToChange;
use crate::failure::{Failure, Outcome};
use crate::target::CatalogArguments;
use crate::terminal::{counted, tell};

#[derive(Args)]
struct Deleting {
    /// Also delete under this folder, such as write.data.path [default: only under the table's location]
    #[arg(long, value_name = "FOLDER", value_parser = location)]
    approve_root: Vec<String>,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Deleting {
    /// A dry run names each file.
    fn conclude(&self, deleted: &[String], kept: &[KeptFile]) -> Outcome {
        deleted.iter().filter(|_| self.dry_run.dry_run).try_for_each(print)?;
        match kept.iter().filter(|file| file.reason() == KeepReason::DeleteFailed).count() {
            0 => Ok(()),
            failed => Err(Failure::Failed(format!("could not delete {}", counted(failed as u64, "file")))),
        }
    }
}

/// Remove old snapshots, and delete the files that only they needed
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Tags, the heads of branches, and what a branch's own retention keeps all stay.

Examples:
  sastrugi expire shop.orders --older-than 7d --keep 10 --dry-run
  sastrugi expire shop.orders --older-than now")]
pub(crate) struct Expire {
    #[command(flatten)]
    table: TableToChange,
    /// An ISO timestamp, an age such as 7d, or now [default: history.expire.max-snapshot-age-ms, or 5d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    older_than: Option<i64>,
    /// Keep this many snapshots of each branch, whatever their age [default: history.expire.min-snapshots-to-keep, or 1]
    #[arg(long, value_name = "N")]
    keep: Option<usize>,
    /// Expire just this snapshot
    #[arg(long, value_name = "ID", allow_negative_numbers = true, conflicts_with_all = ["older_than", "keep"])]
    snapshot: Vec<i64>,
    #[command(flatten)]
    deleting: Deleting,
}

impl Expire {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let mut action = self.table.load(catalog).await?.expire();
        action = self.older_than.into_iter().fold(action, actions::Expire::older_than_ms);
        action = self.keep.into_iter().fold(action, actions::Expire::keep);
        action = self.snapshot.into_iter().map(SnapshotId).fold(action, actions::Expire::snapshot);
        action = self.deleting.approve_root.iter().fold(action, actions::Expire::approve_root);
        let report = perform!(action, self.deleting.dry_run);
        self.deleting.conclude(report.files_deleted(), report.files_kept())
    }
}

/// Delete the files under a table that it does not name, as failed writes leave them
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
A write that began before --older-than and has not committed yet loses its files, which corrupts the table.

Examples:
  sastrugi clean shop.orders --dry-run
  sastrugi clean shop.orders --older-than 7d --approve-root s3://lake/orders-data")]
pub(crate) struct Clean {
    #[command(flatten)]
    table: TableToChange,
    /// An ISO timestamp, an age such as 7d, or now [default: 3d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    older_than: Option<i64>,
    #[command(flatten)]
    deleting: Deleting,
}

impl Clean {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let mut action = self.table.load(catalog).await?.clean();
        action = self.older_than.into_iter().fold(action, actions::Clean::older_than_ms);
        action = self.deleting.approve_root.iter().fold(action, actions::Clean::approve_root);
        let report = perform!(action, self.deleting.dry_run);
        self.deleting.conclude(report.files_deleted(), report.files_kept())
    }
}

/// Remove rows from every branch, from history and from storage, and prove it
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
This cannot be undone: snapshots that hold the rows expire, and their tags are dropped. Without --yes it only says which.
It fails, naming the file, if anything is left. After a failure or a crash, run it again.

Examples:
  sastrugi erase shop.customers --filter 'id = 4711' --dry-run
  sastrugi erase shop.customers --filter 'id = 4711' --yes")]
pub(crate) struct Erase {
    #[command(flatten)]
    table: TableToChange,
    /// The rows for which this SQL condition is true
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    filter: String,
    /// Go ahead
    #[arg(long)]
    yes: bool,
    /// Delete an orphan that holds the rows if it is older than this [default: 3d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    orphans_older_than: Option<i64>,
    #[command(flatten)]
    deleting: Deleting,
}

impl Erase {
    pub(crate) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let mut action = self.table.load(catalog).await?.erase(self.filter);
        action = self.orphans_older_than.into_iter().fold(action, actions::Erase::orphans_older_than_ms);
        action = self.deleting.approve_root.iter().fold(action, actions::Erase::approve_root);
        action = action.only_if(|plan| {
            plan.to_string().lines().for_each(tell);
            true
        });
        let asked = self.deleting.dry_run;
        let report = perform!(action, DryRun { dry_run: asked.dry_run || !self.yes });
        match report.is_dry_run() && !asked.dry_run {
            true => Err(Failure::Usage("nothing was erased; add --yes to go ahead".to_owned())),
            false => self.deleting.conclude(report.files_holding(), report.files_kept()),
        }
    }
}
