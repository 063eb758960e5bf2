//! The rows that are in only one of two snapshots, going by their files and positions.

use std::collections::{HashMap, HashSet};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::{FileContent, ManifestContent, ManifestFile};
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::table::Snapshot;
use sastrugi_spec::{Field, FieldId, Result, ScanTask, Schema, Type};
use sastrugi_storage::internal::{CORES, compute};

use crate::plan::BoundScan;
use crate::rewriting::{TaskRows, deleted_positions, read_numbered};
use crate::{ScanMetrics, TaskReader};

const FILES_IN_FLIGHT: usize = 8;

#[derive(Default)]
pub(super) struct Difference {
    pub(super) removed: Vec<TaskRows>,
    pub(super) added: Vec<TaskRows>,
}

pub(super) async fn difference(
    table: &Table,
    scan: &BoundScan,
    reader: &TaskReader,
    parent: Option<Snapshot>,
    snapshot: Snapshot,
) -> Result<Difference> {
    let (mut before, mut unchanged) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    let key = |task: &ScanTask| (task.path().to_owned(), task.sequence_number());
    let plan = |snapshot, skipped| scan.clone().of_snapshot(snapshot, skipped).plan(*CORES, ScanMetrics::default());
    if let Some(parent) = parent {
        unchanged = unchanged_manifests(&table.manifests(&parent).await?, &table.manifests(&snapshot).await?);
        let mut tasks = plan(parent, unchanged.clone()).await?;
        while let Some(task) = tasks.try_next().await? {
            before.entry(key(&task)).or_default().push(task);
        }
    }

    let (mut difference, mut comparisons) = (Difference::default(), Vec::new());
    let mut tasks = plan(snapshot, unchanged).await?;
    while let Some(task) = tasks.try_next().await? {
        match before.get_mut(&key(&task)).and_then(Vec::pop) {
            None => difference.added.push((task, None)),
            Some(old) if delete_files(&old, None) == delete_files(&task, None) => {}
            Some(old) => comparisons.push(compare(reader.clone(), old, task)),
        }
    }
    difference.removed.extend(before.into_values().flatten().map(|task| (task, None)));
    difference.removed.sort_by(|(a, _), (b, _)| a.path().cmp(b.path()));
    let mut compared = stream::iter(comparisons).buffered(FILES_IN_FLIGHT);
    while let Some([removed, added]) = compared.try_next().await? {
        difference.removed.extend(removed);
        difference.added.extend(added);
    }
    Ok(difference)
}

/// The data manifests whose rows are the same in both. A change to the deletes may concern any of them.
fn unchanged_manifests(before: &[ManifestFile], after: &[ManifestFile]) -> HashSet<String> {
    // A manifest that is listed twice gives its rows twice.
    let listings = |list: &[ManifestFile], content| {
        let mut counts = HashMap::<String, usize>::new();
        for manifest in list.iter().filter(|manifest| manifest.content() == content && manifest.may_have_live_files()) {
            *counts.entry(manifest.path().to_owned()).or_default() += 1;
        }
        counts
    };
    if listings(before, ManifestContent::Deletes) != listings(after, ManifestContent::Deletes) {
        return HashSet::new();
    }
    let (before, after) = (listings(before, ManifestContent::Data), listings(after, ManifestContent::Data));
    before.into_iter().filter(|(path, count)| after.get(path) == Some(count)).map(|(path, _)| path).collect()
}

fn delete_files(task: &ScanTask, only: Option<FileContent>) -> HashSet<(&str, Option<u64>)> {
    let files = task.deletes().filter(|file| only.is_none_or(|content| file.content() == content));
    files.map(|file| file.key()).collect()
}

/// The rows of one data file that its new deletes take away, and those that they bring back.
async fn compare(reader: TaskReader, old: ScanTask, new: ScanTask) -> Result<[Option<TaskRows>; 2]> {
    let by_key = Some(FileContent::EqualityDeletes);
    let (first, second) = if delete_files(&old, by_key) == delete_files(&new, by_key) {
        futures::try_join!(deleted_positions(&reader, &new), deleted_positions(&reader, &old))?
    } else {
        futures::try_join!(live_positions(&reader, &old), live_positions(&reader, &new))?
    };
    compute(move || {
        let rows = |task, only: DeletionVector| (!only.is_empty()).then(|| (task, Some(only.runs().collect())));
        Ok([rows(old, first.without(&second)), rows(new, second.without(&first))])
    })
    .await
}

async fn live_positions(reader: &TaskReader, task: &ScanTask) -> Result<DeletionVector> {
    let position = Schema::new([Field::required(FieldId::POS, "_pos", Type::Long)])?;
    let task = task.reshaped(&position, task.residual().clone());
    let (mut batches, mut live) = (read_numbered(reader, [(task, None)].into_iter(), 1), DeletionVector::new());
    while let Some((_, batch)) = batches.try_next().await? {
        live.extend(batch.column(0).as_primitive::<Int64Type>().values().iter().map(|it| it.cast_unsigned()));
    }
    Ok(live)
}
