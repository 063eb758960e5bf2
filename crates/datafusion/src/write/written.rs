//! What writers report to the commit, as rows that can cross a network.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BinaryArray, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use sastrugi_spec::Error;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;

use crate::error::{Result, invalid};

const ROWS_IN_A_BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Written {
    pub(super) files: Vec<DataFile>,
    /// The rows that go for good, by data file.
    pub(super) deleted: HashMap<String, DeletionVector>,
    /// Those that have a new version in the files.
    pub(super) updated: HashMap<String, DeletionVector>,
}

pub(super) fn changed_twice<T>() -> Result<T> {
    invalid("more than one source row matches a row of the table, which would change twice")
}

impl Written {
    /// With a `changed_file`, the contents are its positions. Otherwise they describe a new file.
    pub(super) fn schema() -> SchemaRef {
        Arc::new(Schema::new(vec![
            Field::new("changed_file", DataType::Utf8, true),
            Field::new("contents", DataType::Binary, false),
            Field::new("is_update", DataType::Boolean, false),
        ]))
    }

    pub(super) fn rows_in_files(&self) -> u64 {
        self.files.iter().map(DataFile::record_count).sum()
    }

    pub(super) fn rows_deleted(&self) -> u64 {
        self.deleted.values().map(DeletionVector::len).sum()
    }

    /// The rows that are deleted or updated.
    pub(super) fn take_positions(&mut self) -> Result<HashMap<String, DeletionVector>> {
        let mut all = std::mem::take(&mut self.deleted);
        self.updated.drain().try_for_each(|(file, rows)| add_once(all.entry(file).or_default(), &rows)).map(|()| all)
    }

    pub(super) fn to_batches(&self) -> Result<Vec<RecordBatch>> {
        let mut rows = Vec::new();
        for file in &self.files {
            rows.push((None, serde_json::to_vec(file).map_err(Error::invalid)?, false));
        }
        for (is_update, changed) in [(false, &self.deleted), (true, &self.updated)] {
            for (file, positions) in changed {
                rows.push((Some(file), positions.encode()?, is_update));
            }
        }
        let batch = |rows: &[(Option<&String>, Vec<u8>, bool)]| {
            let columns: Vec<ArrayRef> = vec![
                Arc::new(rows.iter().map(|(file, ..)| *file).collect::<StringArray>()),
                Arc::new(BinaryArray::from_iter_values(rows.iter().map(|(_, contents, _)| contents))),
                Arc::new(rows.iter().map(|(.., is_update)| Some(*is_update)).collect::<BooleanArray>()),
            ];
            Ok(RecordBatch::try_new(Self::schema(), columns)?)
        };
        rows.chunks(ROWS_IN_A_BATCH).map(batch).collect()
    }

    /// Takes in another writer's report.
    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let typed = match batch.columns() {
            [files, contents, kinds] => {
                files.as_string_opt::<i32>().zip(contents.as_binary_opt::<i32>()).zip(kinds.as_boolean_opt())
            }
            _ => None,
        };
        let Some(((files, contents), is_update)) = typed else { return invalid("a writer's report is malformed") };
        for (row, file) in files.iter().enumerate() {
            let positions = || DeletionVector::decode(contents.value(row));
            match file.map(str::to_owned) {
                None => self.files.push(serde_json::from_slice(contents.value(row)).map_err(Error::invalid)?),
                Some(file) if is_update.value(row) => add_once(self.updated.entry(file).or_default(), &positions()?)?,
                // Deleting a row twice is the same as deleting it once.
                Some(file) => self.deleted.entry(file).or_default().union_with(&positions()?),
            }
        }
        Ok(())
    }
}

fn add_once(rows: &mut DeletionVector, more: &DeletionVector) -> Result<()> {
    let separately = rows.len() + more.len();
    rows.union_with(more);
    if rows.len() < separately { changed_twice() } else { Ok(()) }
}
