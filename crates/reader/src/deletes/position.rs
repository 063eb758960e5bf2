//! Position delete files and deletion vectors.

use ahash::HashMap;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use sastrugi_arrow::StringLayout;
use sastrugi_spec::internal::DeleteGroup;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{DeleteFile, Error, NameMapping, Result, ScanTask};

use super::Loader;
use crate::metrics::Counter;
use crate::read::Role;
use crate::stored_rows::position_delete_columns;

/// The positions that a group deletes, by data file, each set with the sequence number of the delete.
#[derive(Default)]
pub(super) struct DeletedPositions(HashMap<String, Vec<(i64, DeletionVector)>>);

impl DeletedPositions {
    pub(super) async fn load(loader: Loader<'_>, group: &DeleteGroup) -> Result<Self> {
        if group.files.iter().any(|file| file.vector_range().is_some()) {
            let mut vectors = Vec::new();
            for file in &group.files {
                let vector = read_vector(loader, file).await.map_err(|error| error.with_file(file.path()))?;
                vectors.push((file.sequence_number(), vector));
            }
            return Ok(Self([(loader.task.path().to_owned(), vectors)].into_iter().collect()));
        }
        let columns = position_delete_columns(&[])?;
        // Long paths repeat row after row, so views save copying them.
        let reader = loader.reader.clone().strings(StringLayout::View);
        let mapping = Some(NameMapping::from_schema(&columns));
        Loader { reader: &reader, ..loader }.fold(&group.files, &columns, mapping, Self::default(), Self::add).await
    }

    fn add(&mut self, file: &DeleteFile, batch: &RecordBatch) -> Result<()> {
        let (paths, positions) =
            (batch.column(0).as_string_view(), batch.column(1).as_primitive::<Int64Type>().values());
        if let Some(negative) = positions.iter().find(|position| **position < 0) {
            return Err(Error::corrupt(format_args!("it deletes the position {negative}")));
        }
        let mut start = 0;
        while start < batch.num_rows() {
            let path = paths.value(start);
            let end = (start..batch.num_rows()).find(|row| paths.value(*row) != path).unwrap_or(batch.num_rows());
            let run = positions[start..end].iter().map(|position| *position as u64);
            let sets = self.0.entry(path.to_owned()).or_default();
            match sets.last_mut() {
                Some((sequence_number, set)) if *sequence_number == file.sequence_number() => set.extend(run),
                _ => sets.push((file.sequence_number(), run.collect())),
            }
            start = end;
        }
        Ok(())
    }

    /// Adds the positions that are deleted from a task's file.
    pub(super) fn add_to(&self, deleted: &mut DeletionVector, task: &ScanTask) {
        for (sequence_number, positions) in self.0.get(task.path()).into_iter().flatten() {
            if *sequence_number >= task.sequence_number() {
                deleted.union_with(positions);
            }
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        let of_sets =
            |sets: &[(i64, DeletionVector)]| sets.iter().map(|(_, set)| 128 + 2 * set.len() as usize).sum::<usize>();
        self.0.iter().map(|(path, sets)| path.len() + of_sets(sets)).sum()
    }
}

async fn read_vector(loader: Loader<'_>, file: &DeleteFile) -> Result<DeletionVector> {
    let range = file.vector_range().unwrap_or_default();
    // Only the vector's own range matters, so a wrong size in the manifest does no harm.
    let blob = loader.reader.file(file.path(), range.end, Role::Deletes).read(range).await?;
    let vector = loader.cpu.run(move || DeletionVector::decode(&blob)).await?;
    if vector.len() != file.record_count() {
        let (found, recorded) = (vector.len(), file.record_count());
        return Err(Error::corrupt(format_args!(
            "a deletion vector has {found} positions, and its manifest records {recorded}"
        )));
    }
    loader.reader.metrics().add(Counter::DeleteFilesRead, 1);
    Ok(vector)
}
