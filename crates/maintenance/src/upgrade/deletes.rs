//! A snapshot's position delete files, and the vectors that can stand for them.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, future, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::internal::{deleted_positions, plan_with_all_deletes};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::manifest::{FileContent, ManifestContent, ManifestFile, ManifestReader};
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{ColumnPath, DeleteFile, Result, ScanTask, StructType};
use sastrugi_storage::internal::compute;

use crate::Progress;

const READS_IN_FLIGHT: usize = 16;

/// The live delete files of a snapshot, other than vectors.
#[derive(Default)]
pub(super) struct DeleteFiles {
    /// By path. Those whose data files are gone are here too, though no scan would name them.
    pub(super) by_position: BTreeMap<String, DeleteFile>,
    pub(super) by_equality: u64,
}

impl DeleteFiles {
    pub(super) async fn of(table: &Table, snapshot: Option<&Snapshot>) -> Result<Self> {
        let mut found = Self::default();
        let Some(snapshot) = snapshot else { return Ok(found) };
        let mut manifests = table.manifests(snapshot).await?.to_vec();
        manifests.retain(|manifest| manifest.content() == ManifestContent::Deletes && manifest.may_have_live_files());
        let reads: Vec<_> = manifests.into_iter().map(|manifest| listed_in(table.clone(), manifest)).collect();
        let mut lists = stream::iter(reads).buffer_unordered(READS_IN_FLIGHT);
        while let Some(files) = lists.try_next().await? {
            found.by_equality += files.iter().filter(|it| it.content() == FileContent::EqualityDeletes).count() as u64;
            found.by_position.extend(files.into_iter().filter(is_position_file).map(|it| (it.path().to_owned(), it)));
        }
        Ok(found)
    }
}

async fn listed_in(table: Table, manifest: ManifestFile) -> Result<Vec<DeleteFile>> {
    let bytes = table.manifest_bytes(&manifest).await?;
    compute(move || {
        let mut files = Vec::new();
        ManifestReader::new(&manifest, &StructType::default(), &bytes)?
            .for_each_live(&[], |entry| DeleteFile::from_entry(entry).map(|file| files.push(file)))?;
        Ok(files)
    })
    .await
}

fn is_position_file(file: &DeleteFile) -> bool {
    file.content() == FileContent::PositionDeletes && file.vector_range().is_none()
}

/// The rows that position delete files take from each data file of a branch. A data file that has a vector is left
/// out, since readers ignore its delete files.
pub(super) async fn vectors(
    table: &Table,
    branch: &str,
    progress: &Progress,
) -> Result<Vec<(ScanTask, DeletionVector)>> {
    let tasks = plan_with_all_deletes(Scan::new(table).reference(branch).select(Vec::<ColumnPath>::new())).await?;
    let tasks: Vec<_> =
        tasks.try_filter(|task| future::ready(task.deletes().any(is_position_file))).try_collect().await?;
    progress.begin("reading deletes", tasks.len());
    let reader = TaskReader::new(table.storage().clone());
    let reads: Vec<_> = tasks.into_iter().map(|task| vector(reader.clone(), task, progress.clone())).collect();
    let all = stream::iter(reads).buffered(READS_IN_FLIGHT);
    all.try_filter(|(_, positions)| future::ready(!positions.is_empty())).try_collect().await
}

async fn vector(reader: TaskReader, task: ScanTask, progress: Progress) -> Result<(ScanTask, DeletionVector)> {
    let (mut positions, rows) = (deleted_positions(&reader, &task).await?, task.record_count());
    // A position past the end deletes nothing, but in a vector it would count as a deleted row.
    if positions.last().is_some_and(|last| last >= rows) {
        positions = compute(move || Ok(positions.runs_in(0..rows).flatten().collect())).await?;
    }
    progress.advance();
    Ok((task, positions))
}
