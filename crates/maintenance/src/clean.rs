//! Deleting the files that no version of a table names.

use std::collections::HashMap;
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_spec::Result;
use sastrugi_spec::internal::now_ms;
use sastrugi_storage::internal::{Found, identity};

use crate::action::{action, newest, report_basics};
use crate::files::{Kind, Removal, Roots, Stock, ensure_collectable, file_name, folders_written_to, lies_under};
use crate::text::{counted, size, verb};
use crate::{KeepReason, KeptFile, Progress};

/// How long a write may take, from its first file to its commit.
pub(crate) const DEFAULT_MARGIN_MS: i64 = 3 * 24 * 3600 * 1000;

/// Deletes orphans: files under a table's location that no snapshot, statistic or metadata log names, as failed writes
/// leave them. It runs when awaited.
///
/// Only files over three days old go, unless the caller says otherwise. Whatever is in doubt stays, and the report
/// gives its [reason](KeepReason).
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if the table's `gc.enabled` is `false`. If any manifest
/// cannot be read, nothing is deleted.
///
/// ```
/// use sastrugi_maintenance::Clean;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let orphan = format!("{}/data/abandoned.parquet", table.metadata().location());
/// table.storage().write(&orphan, "PAR1".into()).await?;
///
/// assert!(Clean::new(&table).await?.files_deleted().is_empty());
/// assert_eq!(Clean::new(&table).older_than_ms(i64::MAX).await?.files_deleted(), [orphan]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a clean-up does nothing until it is awaited"]
pub struct Clean {
    table: Table,
    older_than_ms: Option<i64>,
    roots: Vec<String>,
    is_dry_run: bool,
    progress: Progress,
}

action!(Clean, "clean", "clean", CleanReport);

impl Clean {
    /// A clean-up of the table's location.
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            older_than_ms: None,
            roots: Vec::new(),
            is_dry_run: false,
            progress: Progress::new(),
        }
    }

    /// Deletes orphans that were last written before this time, in milliseconds since 1970 UTC.
    ///
    /// A write that began before then, and has not committed yet, **loses its files and corrupts the table**.
    pub fn older_than_ms(self, timestamp_ms: i64) -> Self {
        Self { older_than_ms: Some(timestamp_ms), ..self }
    }

    /// Also cleans this folder, such as the table's `write.data.path`. It must hold files of this table alone.
    pub fn approve_root(mut self, folder: impl Into<String>) -> Self {
        self.roots.push(folder.into());
        self
    }

    /// Reports the files that would go, and deletes none.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<CleanReport> {
        let older_than = self.older_than_ms.unwrap_or(now_ms() - DEFAULT_MARGIN_MS);
        let table = newest(&self.table, self.is_dry_run).await?;
        ensure_collectable(&table)?;
        let roots = Roots::new(&table, &self.roots)?;
        let stock = Stock::take(&table, &roots, &self.progress).await?;

        let written_to = folders_written_to(stock.table.metadata())?;
        let (mut removal, mut orphans) = (Removal::default(), HashMap::new());
        for file in stock.strays.iter().filter(|file| !serves_the_table(file, &stock)) {
            match reason_to_keep(file, &stock, &written_to) {
                Some((reason, detail)) => removal.keep(&file.location, reason, detail),
                None if file.modified_ms >= older_than => removal.keep(&file.location, KeepReason::TooYoung, ""),
                None => drop(orphans.insert(file.location.clone(), file.size)),
            }
        }
        let mut locations: Vec<_> = orphans.keys().cloned().collect();
        locations.sort_unstable();
        match self.is_dry_run {
            true => removal.deleted = locations,
            false => roots.delete(locations, &mut removal, &self.progress).await,
        }
        let bytes = removal.deleted.iter().filter_map(|file| orphans.get(file)).sum();
        let unlisted = roots.unapproved(stock.table.metadata())?;
        Ok(CleanReport { table: stock.table, is_dry_run: self.is_dry_run, removal, bytes, unlisted })
    }
}

/// The file that a checksum of Hadoop's is for.
fn checked_file(location: &str) -> Option<String> {
    let (folder, name) = location.rsplit_once('/')?;
    Some(format!("{folder}/{}", name.strip_prefix('.')?.strip_suffix(".crc")?))
}

fn serves_the_table(file: &Found, stock: &Stock) -> bool {
    let location = checked_file(&file.location).unwrap_or_else(|| file.location.clone());
    file_name(&location) == "version-hint.text" || stock.in_use.has(&location)
}

/// `written_to` are the folders in which any file that is not hidden is taken to be the table's.
fn reason_to_keep<'a>(file: &Found, stock: &'a Stock, written_to: &[String]) -> Option<(KeepReason, &'a str)> {
    let location = identity(&checked_file(&file.location).unwrap_or_else(|| file.location.clone()));
    let own = identity(stock.table.metadata().location());
    let mut names = location.strip_prefix(&own).unwrap_or(file_name(&location)).split('/');
    let is_hidden = names.any(|name| name.starts_with(['.', '_']) && !name.contains('='));
    let is_foreign = Kind::of(&location) == Kind::Other
        && !written_to.iter().any(|folder| lies_under(folder, &own) && lies_under(&location, folder));
    match (stock.neighbours.owner_of(&location), stock.in_use.lookalike(&location)) {
        (Some(owner), _) => Some((KeepReason::OtherTable, owner)),
        _ if file.stands_for.is_some() || is_hidden || is_foreign => Some((KeepReason::NotATableFile, "")),
        (_, other) => other.map(|other| (KeepReason::MayBeInUse, other)),
    }
}

/// What a [`Clean`] did, or would do after a dry run. `Display` says it in a few lines.
#[derive(Clone, Debug)]
pub struct CleanReport {
    table: Table,
    is_dry_run: bool,
    removal: Removal,
    bytes: u64,
    /// Folders that the table writes to, and that were not approved.
    unlisted: Vec<String>,
}

impl CleanReport {
    report_basics!();

    /// The files that were deleted.
    pub fn files_deleted(&self) -> &[String] {
        &self.removal.deleted
    }

    /// Their size.
    pub fn bytes_deleted(&self) -> u64 {
        self.bytes
    }

    /// The files that the table does not name, and that stay.
    pub fn files_kept(&self) -> &[KeptFile] {
        &self.removal.kept
    }
}

impl fmt::Display for CleanReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (deleted, orphans) =
            (verb(self.is_dry_run, "delete", "deleted"), counted(self.removal.deleted.len(), "orphan"));
        write!(f, "{deleted} {orphans} of {} ({})", self.table, size(self.bytes))?;
        self.unlisted.iter().try_for_each(|it| write!(f, "\n  did not look in {it}, which is not an approved root"))?;
        self.removal.write_kept(f)
    }
}
