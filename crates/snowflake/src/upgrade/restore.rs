//! Going back to format version 2, by way of a clone from before the upgrade.

use futures::FutureExt;
use futures::future::BoxFuture;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::changes::{Column, Comparison, columns};
use super::swap::Swap;
use super::table::{IcebergTable, at, instant, show, version};
use super::{Difference, RestoreReport, history, streams};
use crate::dialect::{Identifier, ObjectName};
use crate::sql::Client;

/// What becomes of the changes that a table has had since its upgrade. The backup always keeps them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LaterChanges {
    /// If there are any, nothing is restored.
    #[default]
    Refuse,
    /// They are made in the restored table too.
    Apply,
    /// The restored table goes without them.
    Discard,
}

/// Puts a clone of a managed table from before its upgrade in the table's place, when awaited, and keeps the table as a
/// backup. The [module](super) has an example.
///
/// Pause the table's writers first: what they write between the comparison and the swap is only in the backup. It works
/// within the table's `DATA_RETENTION_TIME_IN_DAYS`, and needs a warehouse. Changes are found and copied by queries, so
/// the role must be one from which no row access or masking policy hides anything.
///
/// # Errors
/// [`ErrorKind::Conflict`] for later changes that were not to be applied or discarded, or that came while they were applied.
/// After [`ErrorKind::CommitStateUnknown`] the table's name may be free, and the message has the statement that mends
/// that. After any other error the table is as it was.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until this is awaited"]
pub struct Restore {
    client: Client,
    table: ObjectName,
    at_ms: Option<i64>,
    later_changes: LaterChanges,
    backup: Option<Identifier>,
}

impl Restore {
    /// A restore of the table, which is named with its schema.
    pub fn new(client: &Client, table: &ObjectName) -> Self {
        Self {
            client: client.clone(),
            table: table.clone(),
            at_ms: None,
            later_changes: Default::default(),
            backup: None,
        }
    }

    /// Goes back to this time, in milliseconds since 1970. By default, the upgrade is looked up in the query history.
    pub fn as_of_ms(self, ms: i64) -> Self {
        Self { at_ms: Some(ms), ..self }
    }

    /// Says what becomes of the changes since then.
    pub fn later_changes(self, later_changes: LaterChanges) -> Self {
        Self { later_changes, ..self }
    }

    /// Names the backup. By default it is the table's name with `_BACKUP` added.
    pub fn backup(self, name: Identifier) -> Self {
        Self { backup: Some(name), ..self }
    }

    /// The dry run: it finds the time, the later changes and the streams, and changes nothing.
    pub fn plan(self) -> BoxFuture<'static, Result<RestoreReport>> {
        let failed = self.failed();
        let plan = async move {
            let (table, mut report) = self.look().await?;
            let columns = columns(&self.client, &table.name).await?;
            report.masked_columns = names(columns.iter().filter(|column| column.is_masked));
            let columns = names(&columns);
            let before = format!("{} {}", table.name, at(report.point_ms)?);
            let comparison = Comparison { client: &self.client, columns, now: table.name.to_string(), before };
            (report.added, report.removed) = comparison.both_ways().await?;
            report.columns = comparison.columns;
            Ok(report)
        };
        plan.map(|outcome| outcome.map_err(failed)).boxed()
    }

    fn failed(&self) -> impl FnOnce(Error) -> Error + use<> {
        let table = self.table.clone();
        move |error| error.with_table("restore", table)
    }

    async fn look(&self) -> Result<(IcebergTable, RestoreReport)> {
        let table = IcebergTable::find(&self.client, &self.table).await?;
        if table.integration().is_some() {
            return Err(Error::unsupported("cloning an externally managed table"));
        }
        if table.version < 3 {
            return Err(Error::invalid(format_args!("it is of format version {} already", table.version)));
        }
        let backup =
            self.backup.clone().map_or_else(|| table.sibling("_BACKUP"), |name| Ok(table.name.with_name(name)))?;
        if show(&self.client, "TABLES", &backup).await?.is_some() {
            return Err(Error::new(
                ErrorKind::AlreadyExists,
                format_args!("{backup} exists: give the backup another name"),
            ));
        }
        let point_ms = match self.at_ms {
            Some(ms) => ms,
            None => history::before_upgrade(&table).await?,
        };
        let streams = streams::of(&table).await?.map(|all| all.into_iter().map(|stream| stream.recreate).collect());
        let report = RestoreReport {
            table: table.name.clone(),
            backup,
            point_ms,
            streams,
            columns: Vec::new(),
            changed_columns: Vec::new(),
            masked_columns: Vec::new(),
            added: Difference::default(),
            removed: Difference::default(),
            done: None,
        };
        Ok((table, report))
    }

    async fn run(self) -> Result<RestoreReport> {
        let (table, mut report) = self.look().await?;
        let clone = table.sibling("_V2")?;
        let create = format!("{} {} COPY GRANTS COPY TAGS", table.clone_statement(&clone).await?, at(report.point_ms)?);
        let work = async {
            self.prepare(&clone, &mut report).await?;
            let (client, table, backup) = (self.client.clone(), table.name.clone(), report.backup.clone());
            Swap { client, table, replacement: clone.clone(), backup }.run().await
        };
        table.with_clone(&clone, create, work).await?;
        Ok(RestoreReport { done: Some(self.later_changes), ..report })
    }

    /// Checks the clone, and gives it the later changes if they are wanted.
    async fn prepare(&self, clone: &ObjectName, report: &mut RestoreReport) -> Result<()> {
        if version(&self.client, clone).await? != 2 {
            let message =
                format!("at {} it was not of format version 2: give an earlier time", instant(report.point_ms));
            return Err(Error::invalid(message));
        }
        let (now, before) = (columns(&self.client, &report.table).await?, columns(&self.client, clone).await?);
        let new = now.iter().filter(|column| !column.is_among(&before));
        let gone = before.iter().filter(|column| now.iter().all(|other| other.name != column.name));
        report.changed_columns = names(new.chain(gone));
        report.masked_columns = names(now.iter().filter(|column| column.is_masked));
        report.columns = names(before.iter().filter(|column| column.is_among(&now)));
        let obstacles = [
            (&report.changed_columns, "have changed since, which can only be discarded"),
            // A query gives what the policy shows this role, and applying would store that.
            (&report.masked_columns, "have a masking policy, so later changes can only be discarded"),
        ];
        if let Some((columns, why)) = obstacles.into_iter().find(|(columns, _)| !columns.is_empty())
            && self.later_changes != LaterChanges::Discard
        {
            let columns = columns.iter().map(Identifier::to_string).collect::<Vec<_>>().join(", ");
            return Err(Error::new(ErrorKind::Conflict, format_args!("these columns {why}: {columns}")));
        }

        let (columns, now, before) = (report.columns.clone(), report.table.to_string(), clone.to_string());
        let comparison = Comparison { client: &self.client, columns, now, before };
        (report.added, report.removed) = comparison.both_ways().await?;
        let conflict = match (self.later_changes, report.added.rows(), report.removed.rows()) {
            (LaterChanges::Discard, ..) | (_, 0, 0) => return Ok(()),
            (LaterChanges::Refuse, added, removed) => {
                format!("{added} rows were added and {removed} removed since: choose to apply or to discard them")
            }
            (LaterChanges::Apply, _, removed) => {
                comparison.apply(removed > 0).await?;
                match comparison.both_ways().await? {
                    (added, removed) if added.rows() == 0 && removed.rows() == 0 => return Ok(()),
                    _ => "the table changed while it was being restored: pause its writers".to_owned(),
                }
            }
        };
        Err(Error::new(ErrorKind::Conflict, conflict))
    }
}

fn names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Vec<Identifier> {
    columns.into_iter().map(|column| column.name.clone()).collect()
}

impl IntoFuture for Restore {
    type Output = Result<RestoreReport>;
    type IntoFuture = BoxFuture<'static, Result<RestoreReport>>;

    fn into_future(self) -> Self::IntoFuture {
        let failed = self.failed();
        self.run().map(|outcome| outcome.map_err(failed)).boxed()
    }
}
