//! For random tables and filters, a pruned scan equals the full scan filtered row by row.

use std::cmp::Ordering;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sastrugi_arrow::StringLayout;
use sastrugi_spec::expr::{Comparison, Expr, col};
use sastrugi_spec::manifest::DataFile;
use sastrugi_spec::{FormatVersion, Schema, Type, Value};
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;

/// A type, the transforms that it takes, and values that sit on the edges of its order and of its partitions.
const KINDS: [(&str, &[&str], &[&str]); 10] = [
    (
        "int",
        &["truncate(10, _)", "bucket(3, _)"],
        &["-2147483648", "-2147483640", "-11", "-10", "-1", "0", "9", "10", "2147483647"],
    ),
    (
        "long",
        &["truncate(7, _)", "bucket(4, _)"],
        &["-9223372036854775808", "-7", "0", "6", "7", "5000000000", "9223372036854775807"],
    ),
    ("float", &[], &["-inf", "-1.5", "-0.0", "0.0", "0.1", "inf", "NaN"]),
    ("double", &[], &["-inf", "-1e300", "-0.0", "0.0", "5e-324", "3", "NaN"]),
    (
        "decimal(20,2)",
        &["truncate(50, _)", "bucket(3, _)"],
        &["-327.69", "-0.51", "-0.50", "0", "0.49", "1.28", "999999999999999999.99"],
    ),
    (
        "date",
        &["year(_)", "month(_)", "day(_)"],
        &["1968-12-31", "1969-12-31", "1970-01-01", "2024-02-29", "2024-03-01", "9999-12-31"],
    ),
    (
        "timestamptz",
        &["month(_)", "day(_)", "hour(_)"],
        &["1969-12-31 23:00", "1969-12-31 23:59:59.999999", "1970-01-01", "2024-02-29 23:59:59.999999", "2024-03-01"],
    ),
    (
        "string",
        &["truncate(2, _)", "bucket(3, _)"],
        &["", "a", "ab", "abc", "abcdefghijklmnopq", "abcdefghijklmnopr", "é", "\u{ffff}", "😀😀😀"],
    ),
    (
        "uuid",
        &["bucket(3, _)"],
        &[
            "00000000-0000-0000-0000-000000000001",
            "00000000-0000-0000-8000-000000000000",
            "7fffffff-0000-4000-8000-000000000001",
            "f79c3e09-677c-4bbd-a479-3f349cb785e7",
        ],
    ),
    ("boolean", &[], &["false", "true"]),
];
const COMPARISONS: [Comparison; 6] =
    [Comparison::Eq, Comparison::NotEq, Comparison::Lt, Comparison::LtEq, Comparison::Gt, Comparison::GtEq];

/// A filter that is judged here, by SQL's rules, with none of the library's evaluators.
#[derive(Debug)]
enum Model {
    IsNull(usize),
    Compare(usize, Comparison, Option<Value>),
    In(usize, Vec<Option<Value>>),
    StartsWith(usize, String),
    Not(Box<Model>),
    And(Box<[Model; 2]>),
    Or(Box<[Model; 2]>),
}

fn order(a: &Value, b: &Value) -> Ordering {
    let floats = |a: f64, b: f64| {
        if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.partial_cmp(&b).unwrap() }
    };
    match (a, b) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Int(a), Value::Int(b)) | (Value::Date(a), Value::Date(b)) => a.cmp(b),
        (Value::Long(a), Value::Long(b)) | (Value::Timestamptz(a), Value::Timestamptz(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => floats((*a).into(), (*b).into()),
        (Value::Double(a), Value::Double(b)) => floats(*a, *b),
        (Value::Decimal { unscaled: a, .. }, Value::Decimal { unscaled: b, .. }) => a.cmp(b),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Uuid(a), Value::Uuid(b)) => a.as_u128().cmp(&b.as_u128()),
        _ => panic!("{a:?} against {b:?}"),
    }
}

/// SQL's `OR`, where `None` is null.
fn any(outcomes: Vec<Option<bool>>) -> Option<bool> {
    if outcomes.contains(&Some(true)) { Some(true) } else { outcomes.iter().all(Option::is_some).then_some(false) }
}

impl Model {
    fn judge(&self, row: &Row) -> Option<bool> {
        let against = |column: usize, value: &Option<Value>| Some(order(row[column].as_ref()?, value.as_ref()?));
        match self {
            Self::IsNull(column) => Some(row[*column].is_none()),
            Self::Compare(column, comparison, value) => against(*column, value).map(|order| match comparison {
                Comparison::Eq => order.is_eq(),
                Comparison::NotEq => order.is_ne(),
                Comparison::Lt => order.is_lt(),
                Comparison::LtEq => order.is_le(),
                Comparison::Gt => order.is_gt(),
                Comparison::GtEq => order.is_ge(),
            }),
            Self::In(column, values) => {
                any(values.iter().map(|value| against(*column, value).map(Ordering::is_eq)).collect())
            }
            Self::StartsWith(column, prefix) => row[*column].as_ref().map(|text| text.to_string().starts_with(prefix)),
            Self::Not(inner) => inner.judge(row).map(|holds| !holds),
            Self::Or(parts) => any(parts.iter().map(|part| part.judge(row)).collect()),
            Self::And(parts) => {
                any(parts.iter().map(|part| part.judge(row).map(|holds| !holds)).collect()).map(|fails| !fails)
            }
        }
    }

    fn to_expr(&self) -> Expr {
        let named = |column: &usize| col(format!("c{column}"));
        match self {
            Self::IsNull(column) => named(column).is_null(),
            Self::Compare(column, comparison, value) => named(column).compare(*comparison, value.clone()),
            Self::In(column, values) => named(column).is_in(values.clone()),
            Self::StartsWith(column, prefix) => named(column).starts_with(prefix),
            Self::Not(inner) => !inner.to_expr(),
            Self::And(parts) => Expr::all(parts.iter().map(Self::to_expr)),
            Self::Or(parts) => Expr::any(parts.iter().map(Self::to_expr)),
        }
    }
}

/// Column 0 is a unique, rising `long`. Each other column is of one of the [`KINDS`].
struct Generator {
    random: StdRng,
    kinds: Vec<usize>,
    next_id: i64,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let kinds = vec![
            1,
            seed as usize % KINDS.len(),
            random.random_range(0..KINDS.len()),
            random.random_range(0..KINDS.len()),
        ];
        Self { random, kinds, next_id: 0 }
    }

    fn schema(&self) -> Schema {
        schema(
            &self
                .kinds
                .iter()
                .enumerate()
                .map(|(column, kind)| format!("c{column} {}", KINDS[*kind].0))
                .collect::<Vec<_>>()
                .join(", "),
        )
    }

    fn partition_by(&mut self) -> String {
        let terms = (1..=self.random.random_range(0..=2)).map(|column| {
            let transforms = KINDS[self.kinds[column]].1;
            transforms
                .get(self.random.random_range(0..=transforms.len()))
                .unwrap_or(&"_")
                .replace('_', &format!("c{column}"))
        });
        terms.collect::<Vec<_>>().join(", ")
    }

    fn value(&mut self, column: usize) -> Option<Value> {
        let (ty, _, values) = KINDS[self.kinds[column]];
        match column {
            0 => Some(self.random.random_range(0..=self.next_id).into()),
            _ if self.random.random_ratio(1, 8) => None,
            _ => Some(Value::parse(values.choose(&mut self.random).unwrap(), &ty.parse::<Type>().unwrap()).unwrap()),
        }
    }

    /// Values come in runs, so that files, row groups and pages differ in their statistics.
    fn rows(&mut self) -> Vec<Row> {
        let run_length = *[2, 30, 200].choose(&mut self.random).unwrap();
        let mut row: Row = (0..self.kinds.len()).map(|column| self.value(column)).collect();
        let rows = (0..self.random.random_range(1..=run_length * 6)).map(|_| {
            for (column, value) in row.iter_mut().enumerate() {
                if self.random.random_ratio(1, run_length) {
                    *value = self.value(column);
                }
            }
            row[0] = Some(self.next_id.into());
            self.next_id += 1;
            row.clone()
        });
        rows.collect()
    }

    fn filter(&mut self, depth: u32) -> Model {
        let column = self.random.random_range(0..self.kinds.len());
        match (self.random.random_range(0..if depth == 0 { 7 } else { 13 }), self.value(column)) {
            (0, _) => Model::IsNull(column),
            (1, value) => Model::In(column, vec![value, self.value(column), self.value(column)]),
            (2 | 3, Some(Value::String(text))) => {
                Model::StartsWith(column, text.chars().take(self.random.random_range(0..20)).collect())
            }
            (2..=6, value) => Model::Compare(column, *COMPARISONS.choose(&mut self.random).unwrap(), value),
            (7 | 8, _) => Model::Not(Box::new(self.filter(depth - 1))),
            (9 | 10, _) => Model::And(Box::new([self.filter(depth - 1), self.filter(depth - 1)])),
            _ => Model::Or(Box::new([self.filter(depth - 1), self.filter(depth - 1)])),
        }
    }
}

/// Appends rows and deletes some by position and by key. Returns those that are left, by id.
async fn fill(fixture: &mut Fixture, generator: &mut Generator) -> Vec<Row> {
    let mut live = Vec::new();
    for _ in 0..3 {
        let rows = generator.rows();
        fixture.table = fixture.table.append([batch(&fixture.schema(), &rows)]).await.unwrap();
        live.extend(rows);
    }
    let located = rows(fixture.scan().select(["c0", "_file", "_pos"])).await;
    let table = &fixture.table;
    let mut files = Vec::<DataFile>::new();
    for manifest in table.manifests(table.metadata().current_snapshot().unwrap()).await.unwrap().iter() {
        let (bytes, types) = (
            table.manifest_bytes(manifest).await.unwrap(),
            table.metadata().partition_type(table.metadata().default_spec()),
        );
        let entries =
            sastrugi_spec::manifest::ManifestReader::new(manifest, &types, &bytes).unwrap().entries().unwrap();
        files.extend(entries.into_iter().map(|entry| entry.into_data_file()));
    }
    let mut deletes = Vec::new();
    for (file, by_key) in files.choose_multiple(&mut generator.random, 2).zip([false, true]) {
        let start = generator.random.random_range(0..file.record_count() as i64);
        let span = start..start + generator.random.random_range(1..400);
        let in_span = |row: &&Row| {
            row[1] == Some(file.path().into()) && matches!(row[2], Some(Value::Long(at)) if span.contains(&at))
        };
        let doomed: Vec<Row> = located.iter().filter(in_span).map(|row| row[..1].to_vec()).collect();
        let deleting = match by_key {
            true => fixture.equality_deletes(&[1], &[1], &doomed).await,
            false => fixture.position_deletes(&span.clone().map(|at| (file, at)).collect::<Vec<_>>()).await,
        };
        deletes.push(deleting.partition(file.spec_id(), file.partition().clone()).build().unwrap());
        live.retain(|row| !doomed.iter().any(|id| id[0] == row[0]));
    }
    fixture.commit(&deletes).await;
    live
}

async fn sorted_rows(scan: sastrugi_reader::Scan, schema: &Schema) -> (Vec<Row>, sastrugi_reader::ScanMetrics) {
    use futures::TryStreamExt;
    let stream = scan.stream().await.unwrap();
    let metrics = stream.metrics();
    let mut rows = rows_of(&stream.try_collect::<Vec<_>>().await.unwrap(), schema);
    rows.sort_by(|a, b| order(a[0].as_ref().unwrap(), b[0].as_ref().unwrap()));
    (rows, metrics)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pruned_scan_equals_filtering_the_full_scan() {
    let tables = std::env::var("SASTRUGI_RANDOM_TABLES").map_or(20, |count| count.parse().unwrap());
    let mut pruned = [0; 4];
    for seed in 0..tables {
        let mut generator = Generator::new(seed);
        let (columns, partition_by) = (generator.schema(), generator.partition_by());
        let mut fixture = Fixture::with(columns.clone(), FormatVersion::V2, &partition_by).await;
        let metrics_mode =
            *["full", "truncate(2)", "truncate(16)", "counts", "none"].choose(&mut generator.random).unwrap();
        fixture.set_property("write.metadata.metrics.default", metrics_mode).await;
        fixture
            .set_property("write.parquet.row-group-limit", ["150", "2000"].choose(&mut generator.random).unwrap())
            .await;
        fixture.set_property("write.parquet.page-row-limit", "20").await;
        fixture.set_property("write.parquet.bloom-filter-enabled.column.c3", "true").await;
        fixture.set_property("write.parquet.bloom-filter-max-bytes", "128").await;
        let expected = fill(&mut fixture, &mut generator).await;
        let (all, _) = sorted_rows(fixture.scan(), &columns).await;
        assert!(all == expected, "seed {seed}: the full scan differs from what was written");

        for _ in 0..20 {
            let model = generator.filter(2);
            let strings = *[StringLayout::Plain, StringLayout::View, StringLayout::Dictionary]
                .choose(&mut generator.random)
                .unwrap();
            let scan = fixture
                .scan()
                .filter(model.to_expr())
                .strings(strings)
                .batch_size(generator.random.random_range(50..500));
            let expected: Vec<Row> = all.iter().filter(|row| model.judge(row) == Some(true)).cloned().collect();
            let (found, metrics) = sorted_rows(scan.clone(), &columns).await;
            let case = format!("seed {seed}, partitioned by `{partition_by}`, where {}", model.to_expr());
            assert!(found == expected, "{case}: {} rows, expected {}", found.len(), expected.len());
            assert_eq!(scan.count().await.unwrap(), expected.len() as u64, "{case}");
            let counts = [
                metrics.manifests_skipped(),
                metrics.files_skipped(),
                metrics.row_groups_skipped(),
                metrics.rows_skipped_by_page_index(),
            ];
            pruned.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    }
    assert!(pruned.iter().all(|count| *count > 0), "some level never pruned: {pruned:?}");
}
