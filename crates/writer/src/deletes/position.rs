//! Deleting rows by their place in a data file.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::deleted_positions;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{DeleteFile, Error, FormatVersion, Partition, Result, ScanTask, SpecId};

use super::position_file::{Deleted, PositionFiles};
use crate::properties::Properties;
use crate::tasks::{CORES, joined, spawn};
use crate::uncommitted::Uncommitted;

const READS_IN_FLIGHT: usize = 16;
/// Files are small and mostly wait for storage, so this many are written beyond one for each core.
const WAITING_WRITES: usize = 32;

/// Writes position delete files for a table of format version 2, and deletion vectors for one of version 3, without
/// committing them.
///
/// Positions count from the start of the data file, as `_pos` does. They may come in any order and more than once, and
/// are held as compressed bitmaps until [`finish`](Self::finish). Each data file gets one vector or delete file, which
/// also holds what was deleted from it before, so the earlier ones are to be removed in the same commit. On version 2,
/// `write.delete.granularity = partition` makes one file for each partition instead, and replaces nothing.
///
/// A data file may have only one vector, so all of its positions must go to the same writer.
///
/// ```
/// use futures::TryStreamExt;
/// use sastrugi_reader::TableScanExt;
/// use sastrugi_writer::{ChangeFiles, PositionDeleteWriter};
///
/// # #[tokio::main] async fn main() -> sastrugi_spec::Result<()> {
/// # let (_warehouse, table) = sastrugi_testkit::orders().await;
/// let tasks: Vec<_> = table.scan().plan().await?.try_collect().await?;
/// let mut writer = PositionDeleteWriter::new(&table);
/// writer.delete(&tasks[0], [0, 2]);
/// let (added, replaced) = writer.finish().await?.into_parts();
///
/// let after = ChangeFiles::new(&table).add(added).remove(&replaced).await?;
/// assert_eq!(after.scan().count().await?, table.scan().count().await? - 2);
/// # Ok(()) }
/// ```
#[must_use = "nothing is written before `finish`"]
pub struct PositionDeleteWriter {
    table: Table,
    files: Uncommitted,
    /// By path, which is the order of a position delete file.
    targets: BTreeMap<String, Target>,
}

struct Target {
    spec_id: SpecId,
    partition: Partition,
    record_count: u64,
    positions: DeletionVector,
    /// Knows the earlier deletes, if the file is in the table.
    task: Option<ScanTask>,
}

/// What a [`PositionDeleteWriter`] wrote, and what that replaces.
#[derive(Clone, Debug, Default)]
pub struct PositionDeletes {
    added: Vec<DataFile>,
    replaced: Vec<DeleteFile>,
}

impl PositionDeletes {
    /// The new delete files or deletion vectors.
    pub fn added(&self) -> &[DataFile] {
        &self.added
    }

    /// The earlier delete files and vectors whose positions are all in the new ones.
    pub fn replaced(&self) -> &[DeleteFile] {
        &self.replaced
    }

    /// What is [`added`](Self::added), and what is [`replaced`](Self::replaced).
    pub fn into_parts(self) -> (Vec<DataFile>, Vec<DeleteFile>) {
        (self.added, self.replaced)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Vectors,
    ByFile,
    ByPartition,
}

impl PositionDeleteWriter {
    /// A writer for the table's format version and properties.
    pub fn new(table: &Table) -> Self {
        Self::tracking(table, &Uncommitted::new(table.storage()))
    }

    pub(crate) fn tracking(table: &Table, files: &Uncommitted) -> Self {
        Self { table: table.clone(), files: files.clone(), targets: BTreeMap::new() }
    }

    /// Deletes rows of the data file that a scan of the table planned as `task`.
    pub fn delete(&mut self, task: &ScanTask, positions: impl IntoIterator<Item = u64>) {
        self.positions_of(task).extend(positions);
    }

    /// Deletes rows of a data file that has no deletes yet, such as one that the same commit adds.
    pub fn delete_from_new_file(&mut self, file: &DataFile, positions: impl IntoIterator<Item = u64>) {
        self.target(file.path(), file.spec_id(), file.partition(), file.record_count()).positions.extend(positions);
    }

    pub(crate) fn positions_of(&mut self, task: &ScanTask) -> &mut DeletionVector {
        let target = self.target(task.path(), task.spec_id(), task.partition(), task.record_count());
        target.task.get_or_insert_with(|| task.clone());
        &mut target.positions
    }

    fn target(&mut self, path: &str, spec_id: SpecId, partition: &Partition, record_count: u64) -> &mut Target {
        self.targets.entry(path.to_owned()).or_insert_with(|| Target {
            spec_id,
            partition: partition.clone(),
            record_count,
            positions: DeletionVector::new(),
            task: None,
        })
    }

    /// Writes the files and describes them. From here on they are the caller's to commit or to delete.
    ///
    /// No positions make no files. If this fails or is dropped, it removes the files that it made.
    ///
    /// # Errors
    /// [`InvalidInput`](sastrugi_spec::ErrorKind::InvalidInput) for a position past the end of its file, and
    /// [`Unsupported`](sastrugi_spec::ErrorKind::Unsupported) for a table of format version 1.
    pub async fn finish(self) -> Result<PositionDeletes> {
        let (table, files) = (self.table.clone(), self.files.clone());
        let outcome = self.finish_files().await;
        match &outcome {
            Ok(deletes) => drop(files.spare(deletes.added.iter().map(DataFile::path))),
            Err(_) => files.remove().await,
        }
        outcome.map_err(|error| error.with_table("write deletes for", table))
    }

    /// Like [`finish`](Self::finish), but the files stay among the uncommitted ones.
    pub(crate) async fn finish_files(mut self) -> Result<PositionDeletes> {
        self.targets.retain(|_, target| !target.positions.is_empty());
        if self.targets.is_empty() {
            return Ok(PositionDeletes::default());
        }
        let (style, reader) = (self.style()?, TaskReader::new(self.table.storage().clone()));
        let merging: Vec<_> = (self.targets.into_iter())
            .map(|(path, target)| target.merge_earlier(path, self.table.clone(), reader.clone(), style))
            .collect();
        let merged: Vec<_> = stream::iter(merging).buffered(READS_IN_FLIGHT).boxed().try_collect().await?;
        let (all, replaced): (Vec<_>, Vec<_>) = merged.into_iter().unzip();
        let output = Arc::new(PositionFiles::new(self.table.metadata(), &self.files)?);
        let added = match style {
            Style::Vectors => output.write_vectors(all).await?,
            Style::ByFile => write_all(output, all.into_iter().map(|deleted| vec![deleted]).collect()).await?,
            Style::ByPartition => write_all(output, by_partition(all)).await?,
        };
        Ok(PositionDeletes { added, replaced: replaced.into_iter().flatten().collect() })
    }

    fn style(&self) -> Result<Style> {
        let metadata = self.table.metadata();
        metadata.ensure_not_encrypted()?;
        match metadata.format_version() {
            FormatVersion::V1 => Err(Error::unsupported("a position delete in format version 1")),
            FormatVersion::V2 if Properties::of(metadata).deletes_by_partition()? => Ok(Style::ByPartition),
            FormatVersion::V2 => Ok(Style::ByFile),
            _ => Ok(Style::Vectors),
        }
    }
}

/// Makes `positions` all that is deleted from a task's file, for a caller that has read its earlier deletes already.
pub fn set_vector(writer: &mut PositionDeleteWriter, task: &ScanTask, positions: DeletionVector) {
    writer.target(task.path(), task.spec_id(), task.partition(), task.record_count()).positions = positions;
}

impl Target {
    async fn merge_earlier(
        mut self,
        path: String,
        table: Table,
        reader: TaskReader,
        style: Style,
    ) -> Result<(Deleted, Vec<DeleteFile>)> {
        if let Some(last) = self.positions.last().filter(|last| *last >= self.record_count) {
            let rows = self.record_count;
            return Err(Error::invalid(format_args!("position {last} is past its {rows} rows")).with_file(path));
        }
        let Some(spec) = table.metadata().spec(self.spec_id).cloned() else {
            return Err(
                Error::invalid(format_args!("the table has no partition spec {}", self.spec_id)).with_file(path)
            );
        };
        let mut replaced = Vec::new();
        if let Some(task) = self.task.filter(|_| style != Style::ByPartition) {
            let mut parts = task.parts().clone();
            // A vector hides the delete files that other data files share, so it must take over their positions too.
            parts.deletes.retain(|group| style == Style::Vectors || group.shared_as.is_none());
            for own in parts.deletes.iter().filter(|group| group.shared_as.is_none() && group.equality_ids().is_empty())
            {
                replaced.extend_from_slice(own.applying_to(parts.sequence_number));
            }
            self.positions.union_with(&deleted_positions(&reader, &ScanTask::from_parts(parts)).await?);
        }
        Ok((Deleted { path, spec, partition: self.partition, positions: self.positions }, replaced))
    }
}

fn by_partition(all: Vec<Deleted>) -> Vec<Vec<Deleted>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for deleted in all {
        groups.entry((deleted.spec.id(), deleted.partition.clone())).or_default().push(deleted);
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_cached_key(|group| group.first().map(|deleted| deleted.path.clone()));
    groups
}

/// Each file is a task that runs to its end, and a failure waits for the others, so that clean-up overtakes none.
async fn write_all(output: Arc<PositionFiles>, groups: Vec<Vec<Deleted>>) -> Result<Vec<DataFile>> {
    let mut waiting = groups.into_iter();
    let mut running = stream::FuturesOrdered::new();
    let mut written = Ok(Vec::new());
    loop {
        while written.is_ok()
            && running.len() < *CORES + WAITING_WRITES
            && let Some(group) = waiting.next()
        {
            running.push_back(spawn(output.clone().write_parquet(group))?);
        }
        let Some(ended) = running.next().await else { return written };
        written = written.and_then(|mut files| {
            files.extend(joined(ended)?);
            Ok(files)
        });
    }
}

impl fmt::Debug for PositionDeleteWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PositionDeleteWriter").field("table", &self.table).finish_non_exhaustive()
    }
}
