//! The rows that position delete files take from data files.

use futures::{StreamExt, TryStreamExt, future, stream};
use sastrugi_catalog::Table;
use sastrugi_reader::TaskReader;
use sastrugi_reader::internal::deleted_positions;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Result, ScanTask};
use sastrugi_storage::internal::compute;

use crate::Progress;

const READS_IN_FLIGHT: usize = 16;

/// The deleted positions of each task that has any.
pub(crate) async fn vectors(
    table: &Table,
    tasks: Vec<ScanTask>,
    progress: &Progress,
) -> Result<Vec<(ScanTask, DeletionVector)>> {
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
