//! Moving a table to a later format version.

mod plan;
mod report;
mod stage;

use sastrugi_catalog::Table;
use sastrugi_spec::{FormatVersion, Result};
use sastrugi_writer::Transaction;
use sastrugi_writer::internal::{is_staged, replanning};

use self::plan::Plan;
pub use self::report::{BranchUpgrade, UpgradeReport};
use crate::Progress;
use crate::action::action;

/// Moves a table to a later format version, for good, in one commit. It runs when awaited.
///
/// Going to format 3 also adds a snapshot to each branch. It gives the rows their ids, without which Snowflake cannot
/// refresh the table, and puts deletion vectors in the place of all position delete files. No data file is rewritten.
/// A table that has format 3 already gets such a snapshot on each branch that still needs one. Tags stay as they are.
///
/// If another writer gets in first, the upgrade is built again on top of that commit. It is planned again if that
/// changed which rows are deleted, or which branches there are.
///
/// On the table of a [`Transaction`] the upgrade is staged in several steps, so drop the transaction if it fails.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a version below the table's, and those of
/// [`Transaction::commit`].
///
/// ```
/// use sastrugi_maintenance::Upgrade;
/// use sastrugi_spec::FormatVersion;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = table.update_properties().set("write.delete.mode", "merge-on-read").await?;
/// let table = table.delete("status = 'void'").await?;
///
/// let report = Upgrade::new(&table, FormatVersion::V3).await?;
/// let main = &report.branches()[0];
/// assert_eq!((main.delete_files_removed(), main.vectors_added()), (1, 1));
/// assert_eq!(report.table().metadata().next_row_id(), Some(3));
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "an upgrade does nothing until it is awaited"]
pub struct Upgrade {
    table: Table,
    version: FormatVersion,
    is_dry_run: bool,
    progress: Progress,
}

action!(Upgrade, "upgrade", "upgrade", UpgradeReport);

impl Upgrade {
    /// An upgrade to this version.
    pub fn new(table: &Table, version: FormatVersion) -> Self {
        Self { table: table.clone(), version, is_dry_run: false, progress: Progress::new() }
    }

    /// Reads all that the upgrade would, delete files included, and reports without writing anything.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<UpgradeReport> {
        // Only the newest version can show that there is nothing to do.
        let table = self.table.refresh().await?;
        if table.metadata().format_version() < self.version {
            table.ensure_allowed(sastrugi_catalog::WriteFeature::FormatUpgrade)?;
        }
        if self.is_dry_run {
            let plan = Plan::new(&table, self.version, &self.progress).await?;
            return Ok(UpgradeReport::new(&table, &plan, None));
        }
        table.ensure_writable()?;
        let basis = |table: &Table| Ok((table.metadata().format_version(), table.metadata().refs().clone()));
        replanning(table, basis, |table| self.attempt(table)).await
    }

    async fn attempt(&self, table: Table) -> Result<UpgradeReport> {
        let plan = Plan::new(&table, self.version, &self.progress).await?;
        let upgraded = if is_staged(&table) {
            stage::apply(&plan, table.clone(), &self.progress).await?
        } else {
            let transaction = Transaction::begin(&table).await?;
            drop(stage::apply(&plan, transaction.table(), &self.progress).await?);
            self.progress.begin("committing", 1);
            transaction.commit().await.inspect(|_| self.progress.advance())?
        };
        Ok(UpgradeReport::new(&table, &plan, Some(upgraded)))
    }
}
