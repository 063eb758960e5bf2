//! Rows and filters as the model has them. Nothing here uses the library under test.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};

/// Those that every table starts with. Ids may repeat.
pub(super) const COLUMNS: [&str; 3] = ["id", "part", "value"];
/// So few that writers often meet.
pub(super) const IDS: i64 = 12;

/// The values that are not null, by column.
pub(super) type Row = BTreeMap<String, i64>;

pub(super) fn row<'a>(id: i64, value: i64, columns: impl IntoIterator<Item = &'a str>) -> Row {
    let value_of = |column| match column {
        "id" => id,
        "part" => id % 2,
        _ => value,
    };
    columns.into_iter().map(|column| (column.to_owned(), value_of(column))).collect()
}

pub(super) fn first_rows() -> Vec<Row> {
    (0..IDS).map(|id| row(id, -1, COLUMNS)).collect()
}

/// The rows must have the same columns.
pub(super) fn to_batch(rows: &[Row]) -> RecordBatch {
    let column = |name: &String| Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row[name]))) as ArrayRef;
    RecordBatch::try_from_iter(rows[0].keys().map(|name| (name, column(name)))).unwrap()
}

/// Sorted.
pub(super) fn from_batches(batches: &[RecordBatch]) -> Vec<Row> {
    let row_at = |batch: &RecordBatch, at| {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).filter(|(_, it)| it.is_valid(at));
        columns.map(|(field, values)| (field.name().clone(), values.as_primitive::<Int64Type>().value(at))).collect()
    };
    let mut rows: Vec<Row> =
        batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |at| row_at(batch, at))).collect();
    rows.sort();
    rows
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Filter {
    All,
    Part(i64),
    /// The first and the last.
    Ids(i64, i64),
}

impl Filter {
    pub(super) fn keeps(self, row: &Row) -> bool {
        match self {
            Self::All => true,
            Self::Part(part) => row["part"] == part,
            Self::Ids(first, last) => (first..=last).contains(&row["id"]),
        }
    }
}

/// As SQL.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("TRUE"),
            Self::Part(part) => write!(f, "part = {part}"),
            Self::Ids(first, last) => write!(f, "id BETWEEN {first} AND {last}"),
        }
    }
}
