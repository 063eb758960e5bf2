//! Removing rows from a table and from its storage, for good.

mod branch;
mod contents;
mod report;
mod subject;
mod survey;
mod sweep;

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use sastrugi_catalog::Table;
use sastrugi_reader::Scan;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::internal::now_ms;
use sastrugi_spec::table::{RefKind, Snapshot, TableMetadata};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Error, ErrorKind, FieldId, Result, SnapshotId};
use sastrugi_writer::internal::{DEFAULT_MEMORY_BUDGET, commit_metadata};

use self::contents::Examiner;
pub use self::report::EraseReport;
use self::subject::Subject;
use self::survey::Survey;
use self::sweep::Sweep;
use crate::Progress;
use crate::action::{action, branches, newest};
use crate::clean::DEFAULT_MARGIN_MS;
use crate::expire::commit_expiry;
use crate::expire::retention::Expiry;
use crate::files::{Removal, Roots, ensure_collectable};

/// An erasure takes four. The rest are for other writers' commits.
const MOST_ROUNDS: usize = 24;

type Approval = Box<dyn Fn(&EraseReport) -> bool + Send + Sync>;

/// Removes the rows that match a filter from every branch, from history and from storage, and then proves it. It runs
/// when awaited, and **cannot be undone**.
///
/// 1. It reads the filter's columns of every data and delete file of every snapshot, deleted rows included.
/// 2. On each branch it rewrites the files that hold a match, and then the manifests that have their bounds.
/// 3. It expires every snapshot that has such a file or manifest, and drops their tags.
/// 4. It deletes what only those needed, and the metadata files that name them.
/// 5. It lists the table's storage, and reads each file that the table does not name.
///
/// After a failure or a crash, run it again: it goes on from wherever it was. It cannot reach copies outside the table's
/// folders, such as backups and a bucket's old object versions.
///
/// # Errors
/// [`Conflict`](ErrorKind::Conflict), naming the file, if any is left that holds a match or cannot be read.
/// [`InvalidInput`](ErrorKind::InvalidInput), before anything is changed, if `gc.enabled` is `false`, or a file with a
/// match or a folder that the table writes to lies outside the approved roots.
///
/// ```
/// use sastrugi_maintenance::Erase;
/// use sastrugi_reader::TableScanExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let plan = Erase::new(&table, "id = 2").dry_run().await?;
/// assert_eq!((plan.rows()["main"], plan.snapshots().len()), (1, 1));
///
/// let table = Erase::new(&table, "id = 2").await?.into_table();
/// assert_eq!((table.scan().count().await?, table.metadata().snapshots().len()), (2, 1));
/// # Ok(()) }
/// ```
#[must_use = "an erasure does nothing until it is awaited"]
pub struct Erase {
    table: Table,
    filter: Filter,
    roots: Vec<String>,
    older_than_ms: Option<i64>,
    budget: usize,
    approval: Option<Approval>,
    is_dry_run: bool,
    progress: Progress,
}

action!(Erase, "erase", "erase rows from", EraseReport);

impl Erase {
    /// An erasure of the rows that match SQL text or a built expression: see [`sastrugi_spec::expr`].
    pub fn new(table: &Table, filter: impl Into<Filter>) -> Self {
        Self {
            table: table.clone(),
            filter: filter.into(),
            roots: Vec::new(),
            older_than_ms: None,
            budget: DEFAULT_MEMORY_BUDGET,
            approval: None,
            is_dry_run: false,
            progress: Progress::new(),
        }
    }

    /// Also deletes and checks files under this folder, such as the table's `write.data.path`.
    pub fn approve_root(mut self, folder: impl Into<String>) -> Self {
        self.roots.push(folder.into());
        self
    }

    /// Deletes an orphan that holds a match if it was last written before this time, in milliseconds since 1970 UTC.
    /// The default is three days ago, for the reason that [`Clean`](crate::Clean::older_than_ms) gives.
    pub fn orphans_older_than_ms(self, timestamp_ms: i64) -> Self {
        Self { older_than_ms: Some(timestamp_ms), ..self }
    }

    /// Sets how much memory writing may take: 512 MiB by default.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { budget: bytes, ..self }
    }

    /// Shows `approve` what a dry run would report, and goes on only if it returns `true`. Otherwise that is the result.
    pub fn only_if(self, approve: impl Fn(&EraseReport) -> bool + Send + Sync + 'static) -> Self {
        Self { approval: Some(Box::new(approve)), ..self }
    }

    /// Reports the rows, files, snapshots and tags that would go, and changes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<EraseReport> {
        let (started_ms, start) = (now_ms(), newest(&self.table, self.is_dry_run).await?);
        ensure_collectable(&start)?;
        let roots = Roots::new(&start, &self.roots)?;
        if let Some(folder) = roots.unapproved(start.metadata())?.first() {
            let error =
                Error::invalid("the table writes to it, and it lies outside the table's location").with_file(folder);
            return Err(error.with_hint("approve it as a root, if its files are this table's alone"));
        }
        let mut survey = Survey::new(Examiner::new(&start, Subject::new(&self.filter, start.metadata())?)?);
        let mut report = self.plan(&start, &mut survey, &roots).await?;
        if self.is_dry_run || self.approval.as_ref().is_some_and(|approve| !approve(&report)) {
            return Ok(report);
        }

        (report.is_dry_run, report.snapshots, report.tags) = (false, Vec::new(), Vec::new());
        let before_expiry = self.clear_table(&mut report, &mut survey).await?;
        let earlier: Vec<_> = before_expiry.iter().chain([&start]).map(|table| &**table.metadata()).collect();
        let older_than_ms = self.older_than_ms.unwrap_or(started_ms - DEFAULT_MARGIN_MS);
        let (dead, removal) = (HashSet::new(), Removal::default());
        let mut sweep = Sweep {
            survey: &survey,
            roots: &roots,
            progress: &self.progress,
            older_than_ms,
            started_ms,
            dead,
            removal,
        };
        sweep.run(&report.table, &earlier).await?;
        report.removal = sweep.removal;

        // Another writer may have brought a match in meanwhile.
        report.table = report.table.refresh().await?;
        let known: HashSet<_> = survey.holding().map(str::to_owned).collect();
        if let Some(snapshot) = survey.of(&report.table, &self.progress).await?.first() {
            let error =
                Error::new(ErrorKind::Conflict, format_args!("snapshot {snapshot} has brought a match in again"));
            return Err(survey.holding().find(|file| !known.contains(*file)).into_iter().fold(error, Error::with_file));
        }
        Ok(report)
    }

    async fn plan(&self, table: &Table, survey: &mut Survey, roots: &Roots) -> Result<EraseReport> {
        let (snapshots, mut rows) = (survey.of(table, &self.progress).await?, BTreeMap::new());
        let mut files_holding: Vec<_> = survey.holding().map(str::to_owned).collect();
        files_holding.sort_unstable();
        if let Some(file) = files_holding.iter().find(|file| !roots.hold(file)) {
            let error = Error::invalid("it holds a match, and lies outside the table's location").with_file(file);
            return Err(error.with_hint("approve its folder as a root, if its files are this table's alone"));
        }
        for branch in branches(table.metadata()) {
            let count = Scan::new(table).reference(&branch).filter(self.filter.clone()).count().await?;
            rows.insert(branch, count);
        }
        let tags = expiry_of(table.metadata(), &snapshots.iter().copied().collect()).refs;
        Ok(EraseReport {
            table: table.clone(),
            is_dry_run: true,
            rows,
            snapshots,
            tags,
            files_holding,
            removal: Removal::default(),
        })
    }

    /// Commits until no snapshot is tainted. Returns the versions from just before each expiry.
    async fn clear_table(&self, report: &mut EraseReport, survey: &mut Survey) -> Result<Vec<Table>> {
        let mut before_expiry = Vec::new();
        for _ in 0..MOST_ROUNDS {
            let table = report.table.refresh().await?;
            let tainted: HashSet<_> = survey.of(&table, &self.progress).await?.into_iter().collect();
            if tainted.is_empty() {
                let columns = survey.examiner.subject.filter.field_ids();
                let forget = move |now: &TableMetadata| Ok((Vec::new(), outdated_statistics(now, &columns)));
                report.table = commit_metadata(&table, forget).await?;
                before_expiry.push(table);
                return Ok(before_expiry);
            }
            match self.round(&table, tainted, survey).await {
                Err(error) if error.kind() == ErrorKind::Conflict => tracing::debug!(%error, "looking again"),
                Err(error) => return Err(error),
                Ok(None) => {}
                Ok(Some(expiry)) => {
                    report.snapshots.extend(expiry.snapshots.iter().map(Snapshot::id));
                    report.tags.extend(expiry.refs);
                    before_expiry.push(table);
                }
            }
        }
        Err(Error::new(ErrorKind::RetriesExhausted, "other writers kept adding or changing the matching rows"))
    }

    /// Takes each branch a step on, or if none needs one, expires the tainted snapshots.
    async fn round(&self, table: &Table, tainted: HashSet<SnapshotId>, survey: &Survey) -> Result<Option<Expiry>> {
        let mut latest = None;
        for branch in branches(table.metadata()) {
            latest = self.step(latest.as_ref().unwrap_or(table), &branch, survey).await?.or(latest);
        }
        if latest.is_some() {
            return Ok(None);
        }
        let decide = move |metadata: &TableMetadata| {
            let mut heads = metadata.refs().iter().filter(|(_, reference)| reference.kind() == RefKind::Branch);
            match heads.find(|(_, reference)| tainted.contains(&reference.snapshot_id())) {
                Some((name, _)) => Err(Error::new(ErrorKind::Conflict, format_args!("{name:?} has been moved back"))),
                None => Ok(expiry_of(metadata, &tainted)),
            }
        };
        Ok(Some(commit_expiry(table, &self.progress, decide).await?.1))
    }
}

fn expiry_of(metadata: &TableMetadata, snapshots: &HashSet<SnapshotId>) -> Expiry {
    let tags =
        metadata.refs().iter().filter(|(_, it)| it.kind() != RefKind::Branch && snapshots.contains(&it.snapshot_id()));
    Expiry {
        snapshots: metadata.snapshots().iter().filter(|snapshot| snapshots.contains(&snapshot.id())).cloned().collect(),
        refs: tags.map(|(name, _)| name.clone()).collect(),
    }
}

/// A sketch may come from an expired snapshot, and partition statistics may go on listing a partition that is empty.
fn outdated_statistics(metadata: &TableMetadata, columns: &[FieldId]) -> Vec<TableUpdate> {
    let mut sources = metadata.specs().iter().flat_map(|spec| spec.fields()).flat_map(|field| field.source_ids());
    let names_partitions = sources.any(|id| columns.contains(id));
    let sketches = metadata.statistics().iter();
    let sketches =
        sketches.filter(|file| file.blobs().iter().any(|blob| metadata.snapshot(blob.snapshot_id()).is_none()));
    let partitions = metadata.partition_statistics().iter().filter(|_| names_partitions);
    (sketches.map(|file| TableUpdate::RemoveStatistics { snapshot_id: file.snapshot_id() }))
        .chain(partitions.map(|file| TableUpdate::RemovePartitionStatistics { snapshot_id: file.snapshot_id() }))
        .collect()
}

/// Leaves out the filter, which is what must not be kept anywhere.
impl fmt::Debug for Erase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Erase").field("table", &self.table).finish_non_exhaustive()
    }
}
