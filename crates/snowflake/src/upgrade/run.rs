//! The upgrade itself: plan, rehearse, note the time, upgrade, verify.

use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use sastrugi_catalog::Table;
use sastrugi_spec::{Error, ErrorKind, Result};

use super::table::{IcebergTable, harmless, instant, may_have_run, may_remain, number, version};
use super::{UpgradePlan, UpgradeReport, blockers, consequences};
use crate::dialect::ObjectName;
use crate::sql::Client;

/// Upgrades a table to format version 3, when awaited. The [module](super) has an example.
///
/// It stops at any blocker. A managed table's clone is upgraded first and dropped again; only then is the time noted,
/// the table upgraded, and its version read back. The role needs `OWNERSHIP`.
///
/// # Errors
/// [`ErrorKind::Unsupported`] for a blocker. After [`ErrorKind::CommitStateUnknown`] the table may have been upgraded,
/// and the message has the time to restore it to. After any other error it was not.
#[derive(Clone, Debug)]
#[must_use = "nothing happens until this is awaited"]
pub struct Upgrade {
    client: Client,
    table: ObjectName,
    files: Option<Table>,
    rehearses: bool,
}

impl Upgrade {
    /// An upgrade of the table, which is named with its schema.
    pub fn new(client: &Client, table: &ObjectName) -> Self {
        Self { client: client.clone(), table: table.clone(), files: None, rehearses: true }
    }

    /// Gives the same table as its catalog serves it. No SQL shows position delete files, so only this finds them.
    pub fn iceberg_table(self, table: &Table) -> Self {
        Self { files: Some(table.clone()), ..self }
    }

    /// Leaves out the rehearsal.
    pub fn without_rehearsal(self) -> Self {
        Self { rehearses: false, ..self }
    }

    /// The dry run, which changes nothing.
    pub fn plan(self) -> BoxFuture<'static, Result<UpgradePlan>> {
        async move { self.look().await.map(|(_, plan)| plan).map_err(|error| self.failed(error)) }.boxed()
    }

    /// Upgrades only a clone, and gives its name. It stays, for trying queries and other engines on; drop it after.
    pub fn rehearse(self) -> BoxFuture<'static, Result<ObjectName>> {
        async move {
            let rehearsal = self.look().and_then(|(table, plan)| async move {
                ensure_unblocked(&plan)?;
                match (plan.version, plan.is_managed) {
                    (3.., _) => Err(Error::invalid("it is of format version 3 already")),
                    (_, false) => Err(Error::unsupported("cloning an externally managed table")),
                    _ => rehearse(&table, "_V3_REHEARSAL").await,
                }
            });
            rehearsal.await.map_err(|error| self.failed(error))
        }
        .boxed()
    }

    fn failed(&self, error: Error) -> Error {
        error.with_table("upgrade", &self.table)
    }

    async fn look(&self) -> Result<(IcebergTable, UpgradePlan)> {
        let table = IcebergTable::find(&self.client, &self.table).await?;
        let mut plan = UpgradePlan {
            table: table.name.clone(),
            version: table.version,
            is_managed: table.integration().is_none(),
            blockers: Vec::new(),
            consequences: Vec::new(),
            unchecked: Vec::new(),
        };
        if table.version < 3 {
            blockers::find(&table, self.files.as_ref(), &mut plan).await?;
            consequences::find(&table, &mut plan).await?;
        }
        Ok((table, plan))
    }

    async fn run(&self) -> Result<UpgradeReport> {
        let (table, plan) = self.look().await?;
        let mut report = UpgradeReport { plan, was_rehearsed: false, restore_point_ms: None, rows: None };
        if table.version >= 3 {
            return Ok(report);
        }
        ensure_unblocked(&report.plan)?;
        if self.rehearses && report.plan.is_managed {
            // Not the name that `rehearse` gives, since that clone may still be in use.
            let clone = rehearse(&table, "_V3_TRIAL").await?;
            table.drop_clone(&clone).await.map_err(|error| harmless(error).with_hint(may_remain(&clone)))?;
            report.was_rehearsed = true;
        }

        let before = count(&table.client, &table.name).await?;
        let now = number(&table.client, "SELECT DATE_PART(EPOCH_MILLISECOND, CURRENT_TIMESTAMP())".to_owned()).await?;
        upgrade(&table.client, &table.name).await.map_err(|error| match error.kind() {
            ErrorKind::CommitStateUnknown => error.with_hint(format_args!("it was of version 2 at {}", instant(now))),
            _ => error,
        })?;
        report.restore_point_ms = Some(now);
        // The upgrade has happened, so nothing that fails from here on may look as if it had not.
        report.rows = count(&table.client, &table.name).await.ok().map(|after| (before, after));
        Ok(report)
    }
}

fn ensure_unblocked(plan: &UpgradePlan) -> Result<()> {
    let each = plan.blockers.iter().map(|blocker| format!("{} (fix: {})", blocker.message(), blocker.fix()));
    match each.collect::<Vec<_>>() {
        all if all.is_empty() => Ok(()),
        all => Err(Error::new(ErrorKind::Unsupported, all.join("; "))),
    }
}

async fn rehearse(table: &IcebergTable, suffix: &str) -> Result<ObjectName> {
    let clone = table.sibling(suffix)?;
    let trial = async {
        let before = count(&table.client, &clone).await?;
        upgrade(&table.client, &clone).await?;
        match count(&table.client, &clone).await? {
            after if after == before => Ok(()),
            after => Err(Error::corrupt(format_args!("the clone had {before} rows before, and {after} after"))),
        }
    };
    let rehearsal = table.with_clone(&clone, table.clone_statement(&clone).await?, trial.map_err(harmless));
    rehearsal.await.map_err(|error| error.context("the rehearsal failed, and the table is as it was"))?;
    Ok(clone)
}

/// The version that is read back settles an outcome that was lost on the way.
async fn upgrade(client: &Client, table: &ObjectName) -> Result<()> {
    let outcome = match client.execute(format!("ALTER ICEBERG TABLE {table} UPGRADE TO ICEBERG VERSION 3")).await {
        Err(error) if !may_have_run(&error) => return Err(error),
        outcome => outcome,
    };
    let doubt = match (version(client, table).await, outcome) {
        (Ok(3), _) => return Ok(()),
        (Ok(_), Err(ended)) if ended.kind() != ErrorKind::CommitStateUnknown => return Err(ended),
        (_, Err(unknown)) => unknown,
        (Ok(version), Ok(_)) => {
            Error::invalid(format_args!("Snowflake reported success, but the version is {version}"))
        }
        (Err(error), Ok(_)) => error.context("Snowflake reported success, but the version cannot be read back"),
    };
    Err(doubt.with_kind(ErrorKind::CommitStateUnknown))
}

async fn count(client: &Client, table: &ObjectName) -> Result<u64> {
    number(client, format!("SELECT COUNT(*) FROM {table}")).await.map(i64::unsigned_abs)
}

impl IntoFuture for Upgrade {
    type Output = Result<UpgradeReport>;
    type IntoFuture = BoxFuture<'static, Result<UpgradeReport>>;

    fn into_future(self) -> Self::IntoFuture {
        async move { self.run().await.map_err(|error| self.failed(error)) }.boxed()
    }
}
