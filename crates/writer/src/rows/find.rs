//! The first pass: which rows of which files an edit touches.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_buffer::BooleanBuffer;
use futures::{StreamExt, TryStreamExt, stream};
use sastrugi_reader::internal::{deleted_positions, plan_with_all_deletes, read_numbered};
use sastrugi_reader::{Scan, TaskReader};
use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{DeleteFile, FieldId, Result, ScanTask, Schema};
use sastrugi_storage::internal::Workers;

use super::edit::{Edit, Fate};
use crate::lineage::with_metadata_column;
use crate::tasks::CORES;

const READS_IN_FLIGHT: usize = 16;

/// A data file, and what becomes of its live rows.
pub(super) struct Touched {
    pub(super) task: ScanTask,
    /// The fate that all of them share, if the metadata told. The bitmaps are then of no account.
    pub(super) whole: Option<Fate>,
    pub(super) deleted: DeletionVector,
    pub(super) replaced: DeletionVector,
    pub(super) rows_deleted: u64,
    /// Whether no row stays as it is.
    pub(super) emptied: bool,
}

impl Touched {
    fn new(task: ScanTask, whole: Option<Fate>, deleted: DeletionVector) -> Self {
        Self { task, whole, deleted, replaced: DeletionVector::new(), rows_deleted: 0, emptied: false }
    }

    pub(super) fn fate_at(&self, position: u64) -> Fate {
        match self.whole {
            Some(fate) => fate,
            None if self.deleted.contains(position) => Fate::Delete,
            None if self.replaced.contains(position) => Fate::Replace,
            None => Fate::Keep,
        }
    }

    /// Only reading the keys tells how many rows equality deletes have left.
    fn needs_reading(&self) -> bool {
        let by_key = |file: &DeleteFile| file.content() == FileContent::EqualityDeletes;
        self.whole.is_none_or(|fate| fate == Fate::Delete && self.task.deletes().any(by_key))
    }

    async fn settle(mut self, reader: TaskReader) -> Result<Self> {
        let rows = self.task.record_count();
        let touched = self.deleted.len() + self.replaced.len();
        self.rows_deleted = self.deleted.len();
        self.emptied = true;
        match self.whole {
            Some(Fate::Delete) if !self.needs_reading() => {
                self.rows_deleted = rows.saturating_sub(rows_deleted_by_position(&reader, &self.task).await?);
            }
            Some(_) => {}
            None => {
                let at_most = self.task.deletes().map(DeleteFile::record_count).fold(touched, u64::saturating_add);
                self.emptied =
                    at_most >= rows && touched + rows_deleted_by_position(&reader, &self.task).await? == rows;
            }
        }
        Ok(self)
    }
}

async fn rows_deleted_by_position(reader: &TaskReader, task: &ScanTask) -> Result<u64> {
    let vector = task.deletes().find(|file| file.vector_range().is_some()).map(DeleteFile::record_count);
    match vector {
        Some(rows) => Ok(rows),
        None => Ok(deleted_positions(reader, task).await?.len_in(0..task.record_count())),
    }
}

/// The files in which `edit` touches a row of `scan`, in the order of the manifests.
pub(super) async fn touched_files(
    scan: Scan,
    schema: &Schema,
    edit: &Arc<dyn Edit>,
    reader: &TaskReader,
) -> Result<Vec<Touched>> {
    let mut files = Vec::new();
    let mut tasks = plan_with_all_deletes(scan).await?;
    while let Some(task) = tasks.try_next().await? {
        let whole = edit.fate_of_file(&task);
        if whole != Some(Fate::Keep) {
            files.push(Touched::new(task, whole, DeletionVector::new()));
        }
    }
    mark_rows(&mut files, schema, edit, reader).await?;
    files.retain(|file| file.whole.is_some() || !file.deleted.is_empty() || !file.replaced.is_empty());
    settled(files, reader).await
}

/// The files of `tasks`, whose live rows at `positions` are deleted.
pub(super) async fn touched_at(
    tasks: Vec<ScanTask>,
    positions: &HashMap<String, DeletionVector>,
    reader: &TaskReader,
) -> Result<Vec<Touched>> {
    let touched = |task: ScanTask| positions.get(task.path()).map(|deleted| Touched::new(task, None, deleted.clone()));
    settled(tasks.into_iter().filter_map(touched).collect(), reader).await
}

async fn settled(files: Vec<Touched>, reader: &TaskReader) -> Result<Vec<Touched>> {
    let settling: Vec<_> = files.into_iter().map(|file| file.settle(reader.clone())).collect();
    stream::iter(settling).buffered(READS_IN_FLIGHT).boxed().try_collect().await
}

async fn mark_rows(files: &mut [Touched], schema: &Schema, edit: &Arc<dyn Edit>, reader: &TaskReader) -> Result<()> {
    let deciding = schema.select(edit.deciding_fields());
    let projection = with_metadata_column(&deciding, FieldId::POS, "_pos")?;
    let mut files: Vec<&mut Touched> = files.iter_mut().filter(|file| file.needs_reading()).collect();
    let tasks: Vec<_> = (files.iter())
        .map(|file| {
            let residual = if file.whole.is_some() { BoundExpr::True } else { file.task.residual().clone() };
            (file.task.reshaped(&projection, residual), None)
        })
        .collect();
    let (edit, workers) = (edit.clone(), Workers::default());
    let deciding = read_numbered(reader, tasks.into_iter(), *CORES).map_ok(move |(number, mut rows)| {
        let (edit, deciding, workers) = (edit.clone(), deciding.clone(), workers.clone());
        let decide = move || {
            let positions = rows.remove_column(deciding.fields().len());
            let fates = edit.fates(&deciding, &rows)?;
            let with = |wanted: Fate| -> DeletionVector {
                let positions = positions.as_primitive::<Int64Type>().values();
                let chosen = BooleanBuffer::collect_bool(fates.len(), |row| fates[row] == wanted);
                chosen.set_indices().map(|row| positions[row].cast_unsigned()).collect()
            };
            Ok((number, with(Fate::Delete), with(Fate::Replace)))
        };
        async move { workers.run(decide).await }
    });
    let mut decided = deciding.try_buffer_unordered(4 * *CORES).boxed();
    while let Some((number, deleted, replaced)) = decided.try_next().await? {
        files[number].deleted.union_with(&deleted);
        files[number].replaced.union_with(&replaced);
    }
    Ok(())
}
