//! Merging position delete files without touching the data.

use sastrugi_catalog::Table;
use sastrugi_spec::expr::Filter;
use sastrugi_spec::table::{MAIN_BRANCH, Snapshot, TableMetadata};
use sastrugi_spec::{FormatVersion, Result, ScanTask};
use sastrugi_writer::internal::{Properties, replanning, set_vector};
use sastrugi_writer::{FileRef, PositionDeleteWriter};

use crate::action::{action, head, newest};
use crate::compact::plan::by_partition;
use crate::positions::vectors;
use crate::whole_files::{dangling, data_files, deletes_of, is_position_file, replacement};
use crate::{Progress, RewriteReport};

/// Merges a branch's position delete files, and drops the delete files of any kind that no data file needs. It runs
/// when awaited, reads no data file, and commits a `replace` snapshot.
///
/// In format 2, each data file or each partition is left with one, as `write.delete.granularity` says. In format 3
/// they become deletion vectors. It is planned again if another writer changes the same files.
///
/// ```
/// use sastrugi_maintenance::RewriteDeletes;
/// use sastrugi_writer::TableWriteExt;
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let settings = table.update_properties().set("write.delete.mode", "merge-on-read");
/// let table = settings.set("write.delete.granularity", "partition").await?;
/// let table = table.delete("id = 1").await?.delete("id = 2").await?;
///
/// let report = RewriteDeletes::new(&table).await?;
/// assert_eq!((report.files_removed(), report.files_added()), (2, 1));
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a rewrite does nothing until it is awaited"]
pub struct RewriteDeletes {
    table: Table,
    branch: String,
    is_dry_run: bool,
    progress: Progress,
}

action!(RewriteDeletes, "rewrite_deletes", "rewrite the deletes of", RewriteReport);

impl RewriteDeletes {
    /// A rewrite of the main branch's delete files.
    pub fn new(table: &Table) -> Self {
        Self { table: table.clone(), branch: MAIN_BRANCH.to_owned(), is_dry_run: false, progress: Progress::new() }
    }

    /// Rewrites those of this branch instead.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: name.into(), ..self }
    }

    /// Reports how many would go, and changes nothing.
    pub fn dry_run(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    async fn run(self) -> Result<RewriteReport> {
        let basis =
            |it: &Table| Ok((it.metadata().format_version(), head(it.metadata(), &self.branch)?.map(Snapshot::id)));
        replanning(newest(&self.table, self.is_dry_run).await?, basis, |table| self.attempt(table)).await
    }

    async fn attempt(&self, table: Table) -> Result<RewriteReport> {
        let report = |removed| RewriteReport::new(table.clone(), self.is_dry_run, "delete file", removed);
        let Some(snapshot) = head(table.metadata(), &self.branch)? else { return Ok(report(0)) };
        self.progress.begin("planning", 0);
        let tasks = data_files(&table, &self.branch, &Filter::default()).await?;
        let mut old = dangling(&table, snapshot, &tasks).await?;
        let tasks = untidy(tasks, table.metadata())?;
        old.extend(deletes_of(&tasks).into_iter().map(|(file, _)| file).filter(|file| is_position_file(file)).cloned());
        old.sort_by(|a, b| a.key().cmp(&b.key()));
        old.dedup();
        if old.is_empty() || self.is_dry_run {
            return Ok(report(old.len()));
        }

        let mut writer = PositionDeleteWriter::new(&table);
        let merged = vectors(&table, tasks, &self.progress).await?;
        let referenced: Vec<_> = merged.iter().map(|(task, _)| FileRef::from(task)).collect();
        merged.into_iter().for_each(|(task, positions)| set_vector(&mut writer, &task, positions));
        self.progress.begin("writing deletes", 0);
        let (new, _) = writer.finish().await?.into_parts();
        let mut report = report(old.len());
        report.added = new.len() as u64;
        let change = replacement(&table, &self.branch).add(new).with_fresh_files().referenced_files(referenced);
        report.table = change.remove(&old).await?;
        Ok(report)
    }
}

/// The data files whose position delete files are to be merged. With one, all that share a delete file with it are.
fn untidy(mut tasks: Vec<ScanTask>, metadata: &TableMetadata) -> Result<Vec<ScanTask>> {
    let position_files = |tasks: &[ScanTask]| -> Vec<bool> {
        deletes_of(tasks)
            .into_iter()
            .filter(|(file, _)| is_position_file(file))
            .map(|(_, is_shared)| is_shared)
            .collect()
    };
    tasks.retain(|task| task.deletes().any(is_position_file));
    if metadata.format_version() >= FormatVersion::V3 {
        return Ok(tasks);
    }
    if !Properties::of(metadata).deletes_by_partition()? {
        tasks.retain(|task| position_files(std::slice::from_ref(task)) != [false]);
        return Ok(tasks);
    }
    Ok(by_partition(tasks).into_iter().filter(|tasks| position_files(tasks).len() > 1).flatten().collect())
}
