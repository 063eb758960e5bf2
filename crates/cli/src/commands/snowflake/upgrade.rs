//! `sastrugi snowflake upgrade` and `sastrugi snowflake restore`.

use std::sync::Arc;

use clap::Args;
use sastrugi::catalog::{Namespace, Table, TableName};
use sastrugi::snowflake::Config;
use sastrugi::snowflake::dialect::{Identifier, ObjectName};
use sastrugi::snowflake::horizon::Horizon;
use sastrugi::snowflake::sql::Client;
use sastrugi::snowflake::upgrade::{LaterChanges, Restore, Upgrade};

use super::{print_report, until_interrupted, with_client};
use crate::arguments::time;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;
use crate::target::CatalogArguments;
use crate::terminal::tell;

/// Upgrade an Iceberg table in Snowflake to format version 3, after a rehearsal on a clone
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
There is no downgrade, but `sastrugi snowflake restore` brings version 2 back within the table's retention time.
For a table of another catalog, use `sastrugi upgrade`.

Examples:
  sastrugi snowflake upgrade shop.orders --dry-run
  sastrugi snowflake upgrade shop.orders")]
pub(super) struct UpgradeArguments {
    /// [database.]schema.table
    table: ObjectName,
    /// Name what stands in the way and what will follow, and change nothing; exits with 1 on a blocker
    #[arg(long, group = "mode")]
    dry_run: bool,
    /// Upgrade only a clone, and keep it to try things on
    #[arg(long, group = "mode")]
    rehearse: bool,
    /// Upgrade the table without trying a clone first
    #[arg(long, group = "mode")]
    no_rehearsal: bool,
    /// The path or URL of the table's metadata.json, to look for position deletes in [default: ask Horizon]
    #[arg(long, value_name = "FILE")]
    metadata: Option<String>,
}

impl UpgradeArguments {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let config = catalog.settings().snowflake_config().await?;
        let name = qualified(&self.table, &config)?;
        let files = match &self.metadata {
            Some(location) => Some(Table::open(location).storage(catalog.storage()).await?),
            None => {
                let unseen = |error: &_| tell(format_args!("note: Horizon does not show the table's files: {error}"));
                from_horizon(&name, &config, catalog).await.inspect_err(unseen).ok()
            }
        };
        let aftermath = match self.dry_run {
            true => "",
            false => ". --dry-run tells the table's version, and a clone named _V3_TRIAL or _V3_REHEARSAL may remain",
        };
        until_interrupted(&config, aftermath, async |client: &Client| {
            let upgrade = files.iter().fold(Upgrade::new(client, &name), Upgrade::iceberg_table);
            if self.dry_run {
                let plan = upgrade.plan().await?;
                // A closed pipe counts as success, so the verdict comes first.
                let printed = print_report(&plan);
                return if plan.blockers().is_empty() {
                    printed
                } else {
                    Err(Failure::Failed(format!("{name} has blockers")))
                };
            }
            if self.rehearse {
                let clone = upgrade.rehearse().await?;
                return print_report(format_args!("upgraded the clone {clone}; when done, DROP ICEBERG TABLE {clone}"));
            }
            print_report(if self.no_rehearsal { upgrade.without_rehearsal() } else { upgrade }.await?)
        })
        .await
    }
}

async fn from_horizon(name: &ObjectName, config: &Config, catalog: &CatalogArguments) -> sastrugi::Result<Table> {
    let config = name.database().cloned().into_iter().fold(config.clone(), Config::with_database);
    let horizon = catalog.set.iter().filter(|(key, _)| !key.starts_with("snowflake."));
    let horizon = horizon.fold(Horizon::builder(config), |it, (key, value)| it.property(key, value)).connect().await?;
    let name = TableName::new(Namespace::new(name.schema().map(Identifier::as_str))?, name.name().as_str())?;
    Table::load(Arc::new(horizon), &name).await
}

/// With the default schema and database where it has none.
fn qualified(name: &ObjectName, config: &Config) -> Outcome<ObjectName> {
    let schema = name.schema().or(config.schema());
    let schema = schema.ok_or_else(|| Failure::Usage(format!("name {name} with its schema, as schema.table")))?;
    Ok(ObjectName::new(name.database().or(config.database()).into_iter().chain([schema, name.name()]).cloned())?)
}

/// Put a clone from before the upgrade in a table's place, and keep the table as a backup
#[derive(Args)]
#[group(skip)]
#[command(after_help = "\
Pause the table's writers first. If it has changed since the upgrade, say what becomes of the changes.

Examples:
  sastrugi snowflake restore shop.orders --dry-run
  sastrugi snowflake restore shop.orders --apply-changes")]
pub(super) struct RestoreArguments {
    /// [database.]schema.table
    table: ObjectName,
    /// Show the time, the later changes and the streams, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// An ISO timestamp from before the upgrade, or an age such as 2h [default: from the query history]
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<i64>,
    /// Make the later changes in the restored table too
    #[arg(long)]
    apply_changes: bool,
    /// Leave the later changes in the backup only
    #[arg(long, conflicts_with = "apply_changes")]
    discard_changes: bool,
    /// The name for the table of version 3 [default: TABLE_BACKUP]
    #[arg(long, value_name = "NAME")]
    backup: Option<Identifier>,
}

impl RestoreArguments {
    pub(super) async fn run(self, catalog: &CatalogArguments) -> Outcome {
        let config = catalog.settings().snowflake_config().await?;
        let name = qualified(&self.table, &config)?;
        with_client(&config, async |client: &Client| {
            let restore = self.as_of.into_iter().fold(Restore::new(client, &name), Restore::as_of_ms);
            let restore = self.backup.into_iter().fold(restore, Restore::backup);
            if self.dry_run {
                return print_report(restore.plan().await?);
            }
            let signalled = Interrupt::watch()?.signalled();
            tokio::spawn(async {
                signalled.await;
                tell("note: the restore goes on, lest it stop between its two renames; a second Ctrl-C ends it");
            });
            let later_changes = match (self.apply_changes, self.discard_changes) {
                (true, _) => LaterChanges::Apply,
                (_, true) => LaterChanges::Discard,
                _ => LaterChanges::Refuse,
            };
            print_report(restore.later_changes(later_changes).await?)
        })
        .await
    }
}
