//! Moving a table to a later format version.

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_catalog::internal::with_loaded;
use sastrugi_catalog::{LoadedTable, Table};
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{FormatVersion, Result};

use crate::ChangeFiles;
use crate::commit::{Change, Proposal, commit};
use crate::operation::in_span;
use crate::snapshot::SnapshotProducer;
use crate::uncommitted::Uncommitted;

/// Moves a table to a later format version, for good. It runs when awaited, and gives the next [`Table`].
///
/// No data or delete file is rewritten. Going to format 3 adds an empty snapshot to `main` in the same commit, which
/// gives its rows their ids; Snowflake cannot refresh an upgraded table without one. A table of format 3 whose current
/// snapshot is from before its upgrade gets just that snapshot. Other branches get ids with their next commit.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a version below the table's.
///
/// ```
/// # use sastrugi_spec::{Field, Schema, Type};
/// use sastrugi_spec::FormatVersion;
/// use sastrugi_writer::UpgradeFormat;
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let warehouse = sastrugi_testkit::Warehouse::new().await;
/// # let table = warehouse.create(warehouse.request("ids", Schema::new([Field::required(1, "id", Type::Long)])?)).await;
/// let table = UpgradeFormat::new(&table, FormatVersion::V3).await?;
/// assert_eq!(table.metadata().current_snapshot().and_then(|snapshot| snapshot.first_row_id()), Some(0));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use = "an upgrade does nothing until it is awaited"]
pub struct UpgradeFormat {
    table: Table,
    version: FormatVersion,
}

impl UpgradeFormat {
    /// An upgrade to this version.
    pub fn new(table: &Table, version: FormatVersion) -> Self {
        Self { table: table.clone(), version }
    }
}

impl IntoFuture for UpgradeFormat {
    type Output = Result<Table>;
    type IntoFuture = BoxFuture<'static, Result<Table>>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { table, version } = self;
        let span = tracing::info_span!("upgrade", %table);
        let change = Upgrading { version, snapshot: None, files: Uncommitted::new(table.storage()) };
        in_span(span, "upgrade", table.clone(), async move { commit(&table, change).await })
    }
}

struct Upgrading {
    version: FormatVersion,
    snapshot: Option<SnapshotProducer>,
    files: Uncommitted,
}

impl Upgrading {
    async fn build(&mut self, table: &Table) -> Result<Proposal> {
        let before = table.metadata();
        let upgrade = TableUpdate::UpgradeFormatVersion { format_version: self.version };
        let mut updates = Vec::from_iter((before.format_version() != self.version).then_some(upgrade));
        let after = before.apply(&updates)?;
        let lacks_ids = before.current_snapshot().map_or(!updates.is_empty(), |head| head.first_row_id().is_none());
        let mut proposal = Proposal::default();
        if self.version >= FormatVersion::V3 && lacks_ids {
            let upgraded = with_loaded(table, LoadedTable::new(after, table.storage().clone()));
            let snapshot = match &mut self.snapshot {
                Some(snapshot) => snapshot,
                none => none.insert(ChangeFiles::new(&upgraded).prepare(&self.files)?),
            };
            proposal = snapshot.propose(&upgraded).await?;
            updates.append(&mut proposal.updates);
        }
        Ok(Proposal { requirements: TableRequirement::for_updates(before, &updates), updates, ..proposal })
    }
}

impl Change for Upgrading {
    fn propose<'a>(&'a mut self, table: &'a Table) -> BoxFuture<'a, Result<Proposal>> {
        self.build(table).boxed()
    }

    fn files(&self) -> &Uncommitted {
        &self.files
    }
}
