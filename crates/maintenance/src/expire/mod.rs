//! Expiring snapshots, and deleting the files that only they needed.

pub(crate) mod retention;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use sastrugi_catalog::Table;
use sastrugi_spec::internal::now_ms;
use sastrugi_spec::table::{Snapshot, TableMetadata};
use sastrugi_spec::{Error, Result, SnapshotId};
use sastrugi_writer::internal::commit_metadata;

use self::retention::{Expiry, Retention};
use crate::action::{action, newest, report_basics};
use crate::files::{InUse, Named, Neighbours, Removal, Roots, ensure_collectable, metadata_files, statistics_files};
use crate::text::{counted, listed, verb};
use crate::{KeptFile, Progress};

/// Removes old snapshots from a table, and then deletes the files that no other snapshot reaches. It runs when awaited.
///
/// A tag's snapshot and a branch's head always stay. A branch's ancestors stay while they are young or among the last
/// few, by the branch's own retention, or else the caller's, or else the table's `history.expire.*` properties. A
/// branch or tag that is past its own age is dropped first. A young snapshot that is on no branch stays.
///
/// # Errors
/// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) if the table's `gc.enabled` is `false`. If a manifest of a
/// snapshot that stays cannot be read, no file is deleted. A file that cannot be deleted is no error: the report has it.
///
/// ```
/// use sastrugi_maintenance::Expire;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let table = table.delete("status = 'void'").await?;
/// let report = Expire::new(&table).older_than_ms(i64::MAX).await?;
/// assert_eq!(report.snapshots().len(), 1);
/// assert_eq!(report.files_deleted().len(), 3); // a data file, its manifest and their list
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "an expiry does nothing until it is awaited"]
pub struct Expire {
    table: Table,
    retention: Retention,
    roots: Vec<String>,
    is_dry_run: bool,
    progress: Progress,
}

action!(Expire, "expire", "expire snapshots of", ExpireReport);

impl Expire {
    /// An expiry by the table's properties: unless they say otherwise, of all that is over five days old.
    pub fn new(table: &Table) -> Self {
        let (retention, roots) = Default::default();
        Self { table: table.clone(), retention, roots, is_dry_run: false, progress: Progress::new() }
    }

    /// Expires what was committed before this time, in milliseconds since 1970 UTC.
    pub fn older_than_ms(mut self, timestamp_ms: i64) -> Self {
        self.retention.older_than_ms = Some(timestamp_ms);
        self
    }

    /// Keeps this many snapshots of each branch whatever their age, and its head even if this is 0.
    pub fn keep(mut self, snapshots: usize) -> Self {
        self.retention.keep = Some(snapshots);
        self
    }

    /// Expires this snapshot and the others that are named so, and none by age. No branch or tag may be at it.
    pub fn snapshot(mut self, id: impl Into<SnapshotId>) -> Self {
        self.retention.ids.push(id.into());
        self
    }

    /// Also deletes files under this folder, such as the table's `write.data.path`. By default only files under the
    /// table's location are deleted.
    pub fn approve_root(mut self, folder: impl Into<String>) -> Self {
        self.roots.push(folder.into());
        self
    }

    /// Reports the snapshots and the files that would go, and changes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<ExpireReport> {
        let Self { table, retention, roots, is_dry_run, progress } = self;
        let before = newest(&table, is_dry_run).await?;
        ensure_collectable(&before)?;
        let roots = Roots::new(&before, &roots)?;
        if let Some(id) = retention.ids.iter().find(|id| before.metadata().snapshot(**id).is_none()) {
            return Err(Error::not_found(format_args!("there is no snapshot {id}")));
        }
        let now = now_ms();
        let (table, expiry) = match is_dry_run {
            true => (before.clone(), retention.apply(before.metadata(), now)?),
            false => commit_expiry(&before, &progress, move |metadata| retention.apply(metadata, now)).await?,
        };

        let mut removal = Removal::default();
        if !expiry.snapshots.is_empty() {
            for lot in unneeded(&before, &table, &expiry, &roots, &mut removal, &progress).await? {
                if is_dry_run { removal.deleted.extend(lot) } else { roots.delete(lot, &mut removal, &progress).await }
            }
        }
        let snapshots = expiry.snapshots.iter().map(Snapshot::id).collect();
        Ok(ExpireReport { table, is_dry_run, snapshots, refs: expiry.refs, removal })
    }
}

/// Commits what `decide` makes of the version that the commit lands on. The table returned has all its snapshots.
pub(crate) async fn commit_expiry(
    table: &Table,
    progress: &Progress,
    decide: impl Fn(&TableMetadata) -> Result<Expiry> + Send + 'static,
) -> Result<(Table, Expiry)> {
    progress.begin("committing", 0);
    let decided = Arc::new(Mutex::new(Expiry::default()));
    let last = decided.clone();
    let committed = commit_metadata(table, move |metadata| {
        let expiry = decide(metadata)?;
        let request = expiry.commit(metadata);
        *last.lock().unwrap_or_else(PoisonError::into_inner) = expiry;
        Ok(request)
    });
    let table = committed.await?;
    let table = table.with_history().await?;
    let mut expiry = std::mem::take(&mut *decided.lock().unwrap_or_else(PoisonError::into_inner));
    // Only what the catalog shows to be gone is.
    expiry.snapshots.retain(|snapshot| table.metadata().snapshot(snapshot.id()).is_none());
    Ok((table, expiry))
}

/// The files that the expired snapshots alone reach, in lots to delete one after another.
async fn unneeded(
    before: &Table,
    table: &Table,
    expiry: &Expiry,
    roots: &Roots,
    removal: &mut Removal,
    progress: &Progress,
) -> Result<[Vec<String>; 3]> {
    let expired: HashSet<_> = expiry.snapshots.iter().map(Snapshot::id).collect();
    let retained = table.metadata().snapshots().iter().filter(|it| !expired.contains(&it.id())).cloned().collect();
    let retained = Named::by_retained(table, retained, progress).await?;
    let mut gone = Named::by_expired(table, expiry.snapshots.clone(), &retained, progress).await?;

    let (old, new) = (before.metadata(), table.metadata());
    gone.contents.extend(statistics_files(old, |id| expired.contains(&id)).map(str::to_owned));
    let others = statistics_files(new, |id| !expired.contains(&id)).chain(metadata_files(table));
    let in_use = InUse::new(retained.all().chain(others), |location| roots.hold(location));
    let doomed: Vec<_> = gone.all().filter(|file| roots.hold(file) && !in_use.has(file)).collect();
    let neighbours = Neighbours::around(table, doomed.into_iter()).await?;
    Ok(gone.into_lots().map(|lot| roots.deletable(lot, &in_use, &neighbours, removal)))
}

/// What an [`Expire`] did, or would do after a dry run. `Display` says it in a few lines.
#[derive(Clone, Debug)]
pub struct ExpireReport {
    table: Table,
    is_dry_run: bool,
    snapshots: Vec<SnapshotId>,
    refs: Vec<String>,
    removal: Removal,
}

impl ExpireReport {
    report_basics!();

    /// The snapshots that expired.
    pub fn snapshots(&self) -> &[SnapshotId] {
        &self.snapshots
    }

    /// The branches and tags that were past their age.
    pub fn refs(&self) -> &[String] {
        &self.refs
    }

    /// The files that were deleted.
    pub fn files_deleted(&self) -> &[String] {
        &self.removal.deleted
    }

    /// The files that no snapshot needs any more, and that stay.
    pub fn files_kept(&self) -> &[KeptFile] {
        &self.removal.kept
    }
}

impl fmt::Display for ExpireReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.snapshots.is_empty() && self.refs.is_empty() {
            return write!(f, "nothing to expire in {}", self.table);
        }
        let (snapshots, files) =
            (counted(self.snapshots.len(), "snapshot"), counted(self.removal.deleted.len(), "file"));
        let (expired, deleted) =
            (verb(self.is_dry_run, "expire", "expired"), if self.is_dry_run { "delete" } else { "deleted" });
        write!(f, "{expired} {snapshots} of {}, and {deleted} {files}", self.table)?;
        if !self.refs.is_empty() {
            write!(f, "\n  branches and tags past their age: {}", listed(&self.refs))?;
        }
        self.removal.write_kept(f)
    }
}
