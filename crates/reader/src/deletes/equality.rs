//! Equality delete files.

use ahash::HashMap;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_row::{RowConverter, SortField};
use arrow_select::take::take_arrays;
use sastrugi_arrow::internal::{Sieve, key_hashes, to_arrow_type};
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
    /// Spares most rows the encoding and the look-up.
    sieve: Sieve,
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
        let empty =
            Self { ids, columns: columns.clone(), encoder, deleted_at: HashMap::default(), sieve: Sieve::default() };
        let loading = loader.fold(&group.files, &columns, known.name_mapping.clone(), (empty, Vec::new()), Self::add);
        let (keys, hashes) = loading.await?;
        loader.cpu.run(move || Ok(Self { sieve: Sieve::new(&hashes), ..keys })).await
    }

    fn add((keys, all_hashes): &mut (Self, Vec<u64>), file: &DeleteFile, batch: &RecordBatch) -> Result<()> {
        let columns = keys.key_columns(&keys.columns, batch)?;
        let encoded = keys.encoder.convert_columns(&columns).map_err(Error::corrupt)?;
        for (key, hash) in encoded.iter().zip(key_hashes(&columns, batch.num_rows())) {
            let highest = keys.deleted_at.entry(key.data().into()).or_insert_with(|| {
                all_hashes.push(hash);
                i64::MIN
            });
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
        let columns = self.key_columns(schema, batch)?;
        let suspects = &self.sieve.suspects(&key_hashes(&columns, kept.len())) & &kept;
        let rows = UInt64Array::from(suspects.set_indices().map(|row| row as u64).collect::<Vec<_>>());
        let keys = take_arrays(&columns, &rows, None).and_then(|columns| self.encoder.convert_columns(&columns));
        let mut survivors = BooleanBufferBuilder::new(kept.len());
        survivors.append_buffer(&kept);
        for (key, row) in keys.map_err(Error::corrupt)?.iter().zip(rows.values()) {
            if self.deleted_at.get(key.data()).is_some_and(|deleted_at| *deleted_at > sequence_number) {
                survivors.set_bit(*row as usize, false);
            }
        }
        Ok(survivors.finish())
    }

    fn key_columns(&self, schema: &Schema, batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let column = |id: &FieldId| nested_column(batch, &schema.positions(*id).ok_or_else(|| not_a_key(*id))?);
        self.ids.iter().map(column).collect()
    }

    pub(super) fn memory_size(&self) -> usize {
        self.deleted_at.len() * (48 + self.deleted_at.keys().next().map_or(0, |key| key.len()))
            + self.sieve.memory_size()
    }
}

fn not_a_key(id: FieldId) -> Error {
    Error::corrupt(format_args!("an equality delete has the key {id}, which is not a field with one value in each row"))
}
