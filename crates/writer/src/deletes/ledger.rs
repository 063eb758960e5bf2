//! Keeping track of the keys that one commit of upserts has seen.

use ahash::AHashMap;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use sastrugi_arrow::ConformByName;
use sastrugi_catalog::Table;
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{ColumnPath, Error, Partition, Result};

use super::PositionDeleteWriter;
use super::equality::delete_keys;
use crate::data::Splitter;
use crate::keys::Keys;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Insert,
    Upsert,
    Delete,
}

/// Where the rows of this commit are. A partition's rows are written in order, so their count gives each one's place.
pub(super) struct Ledger {
    pub(super) keys: Keys,
    conform: ConformByName,
    splitter: Splitter,
    seen: AHashMap<Box<[u8]>, Seen>,
    numbers: AHashMap<Partition, usize>,
    partitions: Vec<Written>,
    rows_taken: u64,
}

#[derive(Default)]
struct Seen {
    /// The key's live row: the number of its partition, and its place among that partition's rows.
    row: Option<(usize, u64)>,
    has_equality_delete: bool,
}

#[derive(Default)]
struct Written {
    rows: u64,
    superseded: DeletionVector,
}

impl Ledger {
    pub(super) fn new(table: &Table, keys: &[ColumnPath]) -> Result<Self> {
        table.ensure_writable()?;
        let metadata = table.metadata();
        Ok(Self {
            keys: delete_keys(table, keys)?,
            conform: ConformByName::new(metadata.current_schema()),
            splitter: Splitter::new(metadata.default_spec(), metadata.current_schema())?,
            seen: AHashMap::new(),
            numbers: AHashMap::new(),
            partitions: Vec::new(),
            rows_taken: 0,
        })
    }

    /// Notes a batch of changes. Returns the rows to write, and the keys that still need an equality delete.
    pub(super) fn enter(&mut self, change: Change, batch: &RecordBatch) -> Result<(Option<RecordBatch>, RecordBatch)> {
        let keys = self.keys.take_from(batch, self.rows_taken)?;
        let rows = (change != Change::Delete).then(|| self.conform.conform(batch, self.rows_taken)).transpose()?;
        self.rows_taken += batch.num_rows() as u64;
        let mut places = vec![None; batch.num_rows()];
        if let Some(rows) = &rows {
            for (partition, members) in self.splitter.group(rows)? {
                let number = *self.numbers.entry(partition).or_insert_with(|| {
                    self.partitions.push(Written::default());
                    self.partitions.len() - 1
                });
                let written = &mut self.partitions[number];
                for member in members.values() {
                    places[*member as usize] = Some((number, written.rows));
                    written.rows += 1;
                }
            }
        }
        let encoded = self.keys.encode(&self.keys.columns(self.keys.schema(), &keys)?)?;
        let needs_delete = encoded.iter().zip(places).map(|(key, place)| {
            let seen = self.seen.entry(key.data().into()).or_default();
            if let Some((partition, row)) = std::mem::replace(&mut seen.row, place) {
                self.partitions[partition].superseded.insert(row);
            }
            change != Change::Insert && !std::mem::replace(&mut seen.has_equality_delete, true)
        });
        let needs_delete = BooleanArray::from(needs_delete.collect::<Vec<_>>());
        Ok((rows, filter_record_batch(&keys, &needs_delete).map_err(Error::invalid)?))
    }

    pub(super) fn live_rows(&self) -> u64 {
        self.partitions.iter().map(|written| written.rows - written.superseded.len()).sum()
    }

    /// Deletes the rows that were changed again. Each partition's `files` are in the order in which they were written.
    pub(super) fn locate_superseded(&self, files: &[DataFile], deletes: &mut PositionDeleteWriter) {
        let mut rows_before = vec![0; self.partitions.len()];
        for file in files {
            let Some(&number) = self.numbers.get(file.partition()) else { continue };
            let first = rows_before[number];
            rows_before[number] += file.record_count();
            let rows = self.partitions[number].superseded.runs_in(first..rows_before[number]).flatten();
            deletes.delete_from_new_file(file, rows.map(|row| row - first));
        }
    }
}
