//! A table with a column of every kind and a partition field of every transform, and rows and files for it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use sastrugi_spec::expr::BoundExpr;
use sastrugi_spec::manifest::{ColumnMetrics, DataFile, DataFileBuilder};
use sastrugi_spec::{Field, FieldId, FileFormat, Partition, PartitionSpec, Schema, Type, Value};

/// The name, the type and a value of each column that has an order.
const COLUMNS: [(&str, &str, &str); 14] = [
    ("ok", "boolean", "true"),
    ("i", "int", "-7"),
    ("l", "long", "5000000000"),
    ("f", "float", "-0.0"),
    ("d", "double", "NaN"),
    ("n", "decimal(9, 2)", "-14.20"),
    ("day", "date", "1969-12-31"),
    ("t", "time", "22:31:08"),
    ("ts", "timestamp", "2024-02-29T10:00"),
    ("tz", "timestamptz_ns", "1960-01-01T00:00:00.000000001"),
    ("s", "string", "größe"),
    ("u", "uuid", "0d7f1c52-6b0e-4a53-9a41-3c1f6f0e8b27"),
    ("b", "binary", "00ff10"),
    ("x y", "fixed[2]", "8001"),
];

pub(crate) static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let ordered = COLUMNS.map(|(name, ty, _)| (name, ty));
    let others = [("v", "variant"), ("o", "unknown"), ("p", "struct<q: int, r: list<string>>")];
    let columns = ordered.into_iter().chain(others).zip(100..);
    let columns = columns.map(|((name, ty), id)| Field::optional(id, name, Type::parse_nested(ty).unwrap()));
    Schema::new(columns).unwrap().with_fresh_ids()
});

pub(crate) static SPEC: LazyLock<PartitionSpec> = LazyLock::new(|| {
    let terms = r#"ok, truncate(10, i), bucket(4, l), truncate(7, l), f, d, truncate(50, n), month(day), t, hour(ts),
        day(ts), year(tz), tz, truncate(2, s), u, truncate(1, b), "x y", void(s)"#;
    PartitionSpec::parse(terms, &SCHEMA).unwrap()
});

/// The values that are not null, by column.
pub(crate) type Row = BTreeMap<FieldId, Value>;

pub(crate) static ROW: LazyLock<Row> = LazyLock::new(|| {
    let values = SCHEMA.fields().iter().zip(COLUMNS);
    values.map(|(field, (.., text))| (field.id(), Value::parse(text, field.ty()).unwrap())).collect()
});

pub(crate) fn keeps(filter: &BoundExpr, row: &Row) -> bool {
    filter.evaluate(&mut |predicate| predicate.matches(row.get(&predicate.field_id())))
}

pub(crate) fn partition(row: &Row) -> Partition {
    SPEC.fields().iter().map(|field| field.transform().apply(row.get(&field.source_id()?)?).unwrap()).collect()
}

/// A data file with the true metrics of `rows`, and no partition.
pub(crate) fn file_of(rows: &[&Row]) -> DataFileBuilder {
    let metrics = ROW.keys().map(|id| {
        let values = rows.iter().filter_map(|row| row.get(id));
        let (nans, mut ordinary): (Vec<_>, Vec<_>) = values.partition(|value| value.is_nan());
        ordinary.sort_by(|a, b| a.compare(b).unwrap());
        let metrics = ColumnMetrics::new()
            .with_value_count(rows.len() as u64)
            .with_null_count((rows.len() - nans.len() - ordinary.len()) as u64)
            .with_nan_count(nans.len() as u64)
            .with_lower_bound(ordinary.first().map(|value| value.to_bytes().unwrap()))
            .with_upper_bound(ordinary.last().map(|value| value.to_bytes().unwrap()));
        (*id, metrics)
    });
    let file = DataFile::builder("a.parquet", FileFormat::Parquet);
    file.record_count(rows.len() as u64).file_size(900).column_metrics(metrics)
}
