//! Putting rows into the table's sort order.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::SortOptions;
use sastrugi_arrow::StringLayout;
use sastrugi_arrow::internal::to_arrow_type;
use sastrugi_spec::{Error, NullOrder, Result, Schema, SortDirection, SortOrder, SortOrderId};

use super::split::Key;
use crate::footprint::{array_bytes, value_bytes};

/// What sorting takes for each row beyond its key: the key's offset and markers, and the entry that is sorted.
const BYTES_PER_ROW: usize = 40;
/// Sorted rows are copied out this much at a time, so that a run is never held twice.
const CHUNK_BYTES: usize = 4 << 20;

/// A sort order, bound to the columns of a schema.
#[derive(Debug)]
pub struct Sorter {
    pub(super) id: SortOrderId,
    keys: Vec<Key>,
    encoder: RowConverter,
}

/// Rows, and the order in which to take them.
pub(super) struct SortedRun {
    batches: Vec<RecordBatch>,
    /// The batch and the row within it.
    order: Vec<(u32, u32)>,
    taken: usize,
    chunk_rows: usize,
    pub(super) first_key: Vec<u8>,
    pub(super) last_key: Vec<u8>,
    pub(super) bytes: usize,
}

impl Sorter {
    /// `None` if there is no order, or one that cannot be computed: sorting is advice, so writing goes on without it.
    pub fn new(order: &SortOrder, schema: &Schema) -> Option<Self> {
        let (mut keys, mut fields) = (Vec::new(), Vec::new());
        for field in order.fields() {
            let key = Key::new(field.transform(), field.source_id()?, schema)?;
            let options = SortOptions {
                descending: field.direction() == SortDirection::Descending,
                nulls_first: field.null_order() == NullOrder::First,
            };
            fields.push(SortField::new_with_options(to_arrow_type(&key.result_type(), StringLayout::Plain), options));
            keys.push(key);
        }
        let encoder = RowConverter::new(fields).ok()?;
        (!keys.is_empty()).then_some(Self { id: order.id(), keys, encoder })
    }

    /// The memory that sorting these rows will take, beyond the rows themselves.
    pub(super) fn working_bytes(&self, batch: &RecordBatch) -> usize {
        let key_bytes = self.keys.iter().filter_map(|key| key.source(batch).ok()).map(|source| array_bytes(&source));
        key_bytes.sum::<usize>() + batch.num_rows() * BYTES_PER_ROW
    }

    /// Bytes for each row that compare as the rows do.
    pub fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        let columns: Vec<ArrayRef> = self.keys.iter().map(|key| key.values(batch)).collect::<Result<_>>()?;
        self.encoder.convert_columns(&columns).map_err(Error::invalid)
    }

    /// Rows with equal keys keep their order.
    pub(super) fn sort(&self, batches: Vec<RecordBatch>) -> Result<SortedRun> {
        let keys = batches.iter().map(|batch| self.encode(batch)).collect::<Result<Vec<_>>>()?;
        let mut entries = Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum());
        for (batch, keys) in (0_u32..).zip(&keys) {
            entries.extend((0_u32..).zip(keys).map(|(row, key)| (key.data(), (batch, row))));
        }
        entries.sort_unstable();
        let key_of = |entry: Option<&(&[u8], _)>| entry.map(|(key, _)| key.to_vec()).unwrap_or_default();
        let bytes: usize = batches.iter().map(value_bytes).sum();
        Ok(SortedRun {
            first_key: key_of(entries.first()),
            last_key: key_of(entries.last()),
            chunk_rows: (CHUNK_BYTES / bytes.div_ceil(entries.len().max(1)).max(1)).max(1),
            order: entries.iter().map(|(_, place)| *place).collect(),
            taken: 0,
            bytes,
            batches,
        })
    }
}

impl SortedRun {
    pub(super) fn is_used_up(&self) -> bool {
        self.taken == self.order.len()
    }

    /// The next rows in order. The run must not be used up.
    pub(super) fn next_chunk(&mut self) -> Result<RecordBatch> {
        let places = self.order.iter().skip(self.taken).take(self.chunk_rows);
        let places: Vec<_> = places.map(|(batch, row)| (*batch as usize, *row as usize)).collect();
        self.taken += places.len();
        let batches: Vec<_> = self.batches.iter().collect();
        let chunk = arrow_select::interleave::interleave_record_batch(&batches, &places).map_err(Error::invalid)?;
        if self.is_used_up() {
            self.batches.clear();
        }
        Ok(chunk)
    }
}
