//! Equality delete files.

use ahash::HashMap;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_row::{RowConverter, Rows, SortField};
use sastrugi_arrow::internal::to_arrow_type;
use sastrugi_arrow::nested_column;
use sastrugi_spec::internal::DeleteGroup;
use sastrugi_spec::{DeleteFile, Error, FieldId, Result, Schema};

use super::Loader;

/// The keys that a group deletes, each with the highest sequence number that deleted it.
pub(super) struct DeletedKeys {
    ids: Vec<FieldId>,
    /// The key columns, as delete files are read.
    columns: Schema,
    /// Encodes a key as bytes that are equal just when the values are, with null equal to null.
    encoder: RowConverter,
    deleted_at: HashMap<Box<[u8]>, i64>,
}

impl DeletedKeys {
    pub(super) async fn load(loader: Loader<'_>, group: &DeleteGroup) -> Result<Self> {
        let (ids, known) = (group.equality_ids().to_vec(), &loader.task.parts().columns);
        let columns = known.tested.select(ids.iter().copied());
        let fields = ids.iter().map(|id| match columns.field(*id) {
            Some(field) => Ok(SortField::new(to_arrow_type(field.ty(), loader.reader.string_layout()))),
            None => Err(Error::corrupt(format_args!(
                "an equality delete has the key {id}, which no schema of the table has"
            ))),
        });
        let encoder = RowConverter::new(fields.collect::<Result<_>>()?).map_err(Error::corrupt)?;
        let empty = Self { ids, columns: columns.clone(), encoder, deleted_at: HashMap::default() };
        loader.fold(&group.files, &columns, known.name_mapping.clone(), empty, Self::add).await
    }

    fn add(&mut self, file: &DeleteFile, batch: &RecordBatch) -> Result<()> {
        for key in &self.encode(&self.columns, batch)? {
            let highest = self.deleted_at.entry(key.data().into()).or_insert(i64::MIN);
            *highest = file.sequence_number().max(*highest);
        }
        Ok(())
    }

    pub(super) fn ids(&self) -> &[FieldId] {
        &self.ids
    }

    /// Clears the bits of the rows whose key was deleted after `sequence_number`.
    pub(super) fn remove_from(
        &self,
        kept: BooleanBuffer,
        schema: &Schema,
        batch: &RecordBatch,
        sequence_number: i64,
    ) -> Result<BooleanBuffer> {
        let keys = self.encode(schema, batch)?;
        let survives =
            |row| self.deleted_at.get(keys.row(row).data()).is_none_or(|deleted_at| *deleted_at <= sequence_number);
        Ok(BooleanBuffer::collect_bool(kept.len(), |row| kept.value(row) && survives(row)))
    }

    fn encode(&self, schema: &Schema, batch: &RecordBatch) -> Result<Rows> {
        let column = |id: &FieldId| nested_column(batch, &schema.positions(*id).ok_or_else(|| not_a_key(*id))?);
        let columns: Vec<ArrayRef> = self.ids.iter().map(column).collect::<Result<_>>()?;
        self.encoder.convert_columns(&columns).map_err(Error::corrupt)
    }

    pub(super) fn memory_size(&self) -> usize {
        self.deleted_at.len() * (48 + self.deleted_at.keys().next().map_or(0, |key| key.len()))
    }
}

fn not_a_key(id: FieldId) -> Error {
    Error::corrupt(format_args!("an equality delete has the key {id}, which is not a field with one value in each row"))
}
