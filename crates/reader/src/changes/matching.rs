//! Finding, among the rows that a commit removed and added, those that it only copied and those that it updated.

use std::sync::Arc;

use ahash::{AHashMap, RandomState};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_row::{RowConverter, SortField};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use sastrugi_arrow::nested_column;
use sastrugi_spec::puffin::DeletionVector;
use sastrugi_spec::{Error, FieldId, Result, Schema};
use sastrugi_storage::internal::{CORES, compute};

use super::files::Difference;
use crate::TaskReader;
use crate::rewriting::{TaskRows, read_numbered};

/// Rows count as equal when 128 bits of randomly keyed hashes are, so that none need be kept.
type Fingerprint = [u64; 2];

pub(super) struct Matcher {
    /// The columns that make two rows the same, followed by `_pos`.
    columns: Schema,
    /// The columns by which an update is known. Empty if none are looked for.
    key: Vec<FieldId>,
    hashers: [RandomState; 2],
}

#[derive(Clone, Copy)]
struct Place {
    task: usize,
    position: u64,
}

struct Seen {
    place: Place,
    row: Fingerprint,
    key: Option<Fingerprint>,
}

/// Removed rows that nothing has matched yet, sorted by a fingerprint.
struct Unmatched {
    rows: Vec<Seen>,
    /// For each fingerprint, its rows that are left.
    left: AHashMap<Fingerprint, std::ops::Range<usize>>,
}

impl Unmatched {
    fn new(mut rows: Vec<Seen>, by: fn(&Seen) -> Option<Fingerprint>) -> Self {
        rows.sort_unstable_by_key(by);
        let mut left = AHashMap::new();
        for (at, fingerprint) in rows.iter().enumerate().filter_map(|(at, row)| Some((at, by(row)?))) {
            left.entry(fingerprint).or_insert(at..at).end = at + 1;
        }
        Self { rows, left }
    }

    fn take(&mut self, fingerprint: Option<Fingerprint>) -> Option<Place> {
        Some(self.rows[self.left.get_mut(&fingerprint?)?.next()?].place)
    }

    fn rest(self, by: fn(&Seen) -> Option<Fingerprint>) -> Vec<Seen> {
        let is_left = |at: usize, row: &Seen| by(row).is_none_or(|it| self.left[&it].contains(&at));
        self.rows.into_iter().enumerate().filter(|(at, row)| is_left(*at, row)).map(|(_, row)| row).collect()
    }
}

impl Matcher {
    pub(super) fn new(columns: Schema, key: Vec<FieldId>) -> Self {
        Self { columns, key, hashers: [RandomState::new(), RandomState::new()] }
    }

    /// The rows that were deleted, those before updates, those after, and those that were inserted.
    pub(super) async fn sort_out(
        self: &Arc<Self>,
        reader: &TaskReader,
        Difference { removed, added }: Difference,
    ) -> Result<[Vec<TaskRows>; 4]> {
        if removed.is_empty() || added.is_empty() {
            return Ok([removed, Vec::new(), Vec::new(), added]);
        }
        let old = self.fingerprints(reader, &removed).try_concat().await?;
        let mut old = compute(move || Ok(Unmatched::new(old, |seen| Some(seen.row)))).await?;
        let (mut new, mut batches) = (Vec::new(), self.fingerprints(reader, &added));
        let mut inserted = vec![DeletionVector::new(); added.len()];
        while let Some(rows) = batches.try_next().await? {
            for seen in rows.into_iter().filter(|seen| old.take(Some(seen.row)).is_none()) {
                match seen.key {
                    Some(_) => new.push(seen),
                    None => mark(&mut inserted, seen.place),
                }
            }
        }
        compute(move || {
            let mut old = Unmatched::new(old.rest(|seen| Some(seen.row)), |seen| seen.key);
            let [mut deleted, mut before, mut after] =
                [removed.len(), removed.len(), added.len()].map(|tasks| vec![DeletionVector::new(); tasks]);
            for seen in new {
                let earlier = old.take(seen.key).inspect(|place| mark(&mut before, *place));
                mark(if earlier.is_some() { &mut after } else { &mut inserted }, seen.place);
            }
            old.rest(|seen| seen.key).into_iter().for_each(|seen| mark(&mut deleted, seen.place));
            Ok([only(&removed, deleted), only(&removed, before), only(&added, after), only(&added, inserted)])
        })
        .await
    }

    fn fingerprints(
        self: &Arc<Self>,
        reader: &TaskReader,
        tasks: &[TaskRows],
    ) -> BoxStream<'static, Result<Vec<Seen>>> {
        let reshaped = |(task, rows): &TaskRows| (task.reshaped(&self.columns, task.residual().clone()), rows.clone());
        let (tasks, matcher): (Vec<_>, _) = (tasks.iter().map(reshaped).collect(), self.clone());
        let hashing = read_numbered(reader, tasks.into_iter(), *CORES).map_ok(move |(task, rows)| {
            let matcher = matcher.clone();
            compute(move || matcher.see(task, &rows))
        });
        hashing.try_buffered(*CORES).boxed()
    }

    fn see(&self, task: usize, rows: &RecordBatch) -> Result<Vec<Seen>> {
        let Some((positions, values)) = rows.columns().split_last() else { return Ok(Vec::new()) };
        let key = self.key.iter().map(|id| nested_column(rows, &self.columns.positions(*id).unwrap_or_default()));
        let key = key.collect::<Result<Vec<_>>>()?;
        let keys = if key.is_empty() { Vec::new() } else { self.hash(&key)? };
        let positions = positions.as_primitive::<Int64Type>().values().iter();
        let seen = positions.zip(self.hash(values)?).enumerate().map(|(at, (position, row))| Seen {
            place: Place { task, position: position.cast_unsigned() },
            row,
            key: keys.get(at).copied().filter(|_| key.iter().any(|column| column.is_valid(at))),
        });
        Ok(seen.collect())
    }

    fn hash(&self, columns: &[ArrayRef]) -> Result<Vec<Fingerprint>> {
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows = RowConverter::new(fields).and_then(|encoder| encoder.convert_columns(columns));
        let hash = |row: arrow_row::Row<'_>| self.hashers.each_ref().map(|hasher| hasher.hash_one(row.data()));
        Ok(rows.map_err(Error::corrupt)?.iter().map(hash).collect())
    }
}

fn mark(marks: &mut [DeletionVector], place: Place) {
    marks[place.task].insert(place.position);
}

fn only(tasks: &[TaskRows], marks: Vec<DeletionVector>) -> Vec<TaskRows> {
    let marked = tasks.iter().zip(marks).filter(|(_, marks)| !marks.is_empty());
    marked.map(|((task, _), marks)| (task.clone(), Some(marks.runs().collect()))).collect()
}
