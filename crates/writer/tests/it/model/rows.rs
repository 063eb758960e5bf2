//! Columns, rows and filters as plain values, and their way to and from Arrow.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;
use rand::prelude::*;
use sastrugi_arrow::internal::{to_arrow_type, values_to_array};
use sastrugi_arrow::{StringLayout, value_at};
use sastrugi_reader::Scan;
use sastrugi_spec::{Type, Value};

/// The slots of the columns that are never dropped. The first holds each row's unique key.
pub(super) const KEY: usize = 0;
pub(super) const REGION: usize = 1;
pub(super) const DAY: usize = 2;

#[derive(Clone, Debug)]
pub(super) struct Column {
    /// The model's own identity for it, which no other column ever has.
    pub(super) slot: usize,
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) initial_default: Option<Value>,
    pub(super) write_default: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Row {
    /// By slot. A column that was added later is missing.
    pub(super) values: BTreeMap<usize, Option<Value>>,
    /// `None` until a commit in format 3 gives it one.
    pub(super) row_id: Option<i64>,
    /// The sequence number of its last change. `None` until that is committed.
    pub(super) changed_at: Option<i64>,
}

pub(super) type Rows = BTreeMap<i64, Row>;

impl Column {
    pub(super) fn new(slot: usize, name: &str, ty: Type) -> Self {
        Self { slot, name: name.to_owned(), ty, initial_default: None, write_default: None }
    }

    pub(super) fn of(&self, row: &Row) -> Option<Value> {
        let value = row.values.get(&self.slot).unwrap_or(&self.initial_default).clone();
        value.map(|value| value.promote(&self.ty).unwrap())
    }

    /// One of few values, so that filters and partitions meet the same ones again.
    pub(super) fn any_value(&self, random: &mut StdRng) -> Value {
        let number = random.random_range(-2..4);
        match &self.ty {
            Type::String => ["", "a/b", "north", "nörth"].choose(random).copied().unwrap().into(),
            Type::Date => Value::Date(number * 15),
            Type::Timestamp => Value::Timestamp(i64::from(number) * 15 * 86_400_000_000 + random.random_range(0..2)),
            Type::List(_) => Value::List((0..number).map(|it| (it != 1).then_some(Value::Int(it))).collect()),
            ty => Value::parse(&number.to_string(), ty).unwrap(),
        }
    }
}

pub(super) fn to_batch(columns: &[Column], rows: &[Row]) -> RecordBatch {
    let arrays = columns.iter().map(|column| {
        let values: Vec<_> = rows.iter().map(|row| column.of(row)).collect();
        let values: Vec<_> = values.iter().map(Option::as_ref).collect();
        (&column.name, values_to_array(&values, &to_arrow_type(&column.ty, StringLayout::Plain)).unwrap())
    });
    RecordBatch::try_from_iter(arrays).unwrap()
}

/// Every row of `scan` under these names, with its lineage if that is asked for.
pub(super) async fn read(scan: Scan, columns: &[Column], with_lineage: bool) -> Rows {
    let lineage = ["_row_id", "_last_updated_sequence_number"].into_iter().filter(|_| with_lineage);
    let names = columns.iter().map(|column| column.name.as_str()).chain(lineage);
    let mut rows = Rows::new();
    for batch in scan.select(names).collect().await.unwrap() {
        for at in 0..batch.num_rows() {
            let value = |index: usize, ty: &Type| value_at(batch.columns().get(index)?, at, ty).unwrap();
            let values = columns.iter().enumerate().map(|(index, column)| (column.slot, value(index, &column.ty)));
            let [row_id, changed_at] = [0, 1].map(|extra| value(columns.len() + extra, &Type::Long).map(as_long));
            let row = Row { values: values.collect(), row_id, changed_at };
            assert_eq!(rows.insert(row.key(), row), None, "a row was read twice");
        }
    }
    rows
}

fn as_long(value: Value) -> i64 {
    let Value::Long(long) = value else { panic!("{value} is no long") };
    long
}

impl Row {
    pub(super) fn key(&self) -> i64 {
        as_long(self.values[&KEY].clone().unwrap())
    }
}

#[derive(Clone, Debug)]
pub(super) enum Filter {
    Compare(Column, &'static str, Value),
    IsNull(Column),
    Not(Box<Filter>),
    And(Box<Filter>, Box<Filter>),
    Or(Box<Filter>, Box<Filter>),
}

impl Filter {
    pub(super) fn any(random: &mut StdRng, columns: &[Column], last_key: i64) -> Self {
        let part = |random: &mut StdRng| Box::new(Self::any(random, columns, last_key));
        let column = columns.iter().filter(|column| column.ty.is_ordered()).choose(random).unwrap().clone();
        match random.random_range(0..10) {
            0 => Self::Not(part(random)),
            1 | 2 => Self::And(part(random), part(random)),
            3 => Self::Or(part(random), part(random)),
            4 => Self::IsNull(column),
            _ => {
                let value = if column.slot == KEY {
                    random.random_range(0..=last_key).into()
                } else {
                    column.any_value(random)
                };
                Self::Compare(column, ["=", "=", "<", ">="].choose(random).unwrap(), value)
            }
        }
    }

    pub(super) fn sql(&self) -> String {
        match self {
            Self::Compare(column, operator, value) => format!("{} {operator} {}", column.name, literal(value)),
            Self::IsNull(column) => format!("{} IS NULL", column.name),
            Self::Not(inner) => format!("NOT ({})", inner.sql()),
            Self::And(left, right) => format!("({}) AND ({})", left.sql(), right.sql()),
            Self::Or(left, right) => format!("({}) OR ({})", left.sql(), right.sql()),
        }
    }

    pub(super) fn keeps(&self, row: &Row) -> bool {
        self.truth(row) == 1
    }

    /// SQL's logic, with false as -1 and null as 0.
    fn truth(&self, row: &Row) -> i8 {
        let known = |holds| if holds { 1 } else { -1 };
        match self {
            Self::Compare(column, operator, value) => column.of(row).map_or(0, |own| {
                let order = own.compare(value).unwrap();
                known(match *operator {
                    "=" => order.is_eq(),
                    "<" => order.is_lt(),
                    _ => order.is_ge(),
                })
            }),
            Self::IsNull(column) => known(column.of(row).is_none()),
            Self::Not(inner) => -inner.truth(row),
            Self::And(left, right) => left.truth(row).min(right.truth(row)),
            Self::Or(left, right) => left.truth(row).max(right.truth(row)),
        }
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("'{text}'"),
        Value::Date(_) | Value::Timestamp(_) => format!("'{value}'"),
        number => number.to_string(),
    }
}
