//! Random filters, against an evaluator of SQL's three-valued logic that shares no code with binding or pruning.

use std::cmp::Ordering;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use sastrugi_spec::expr::{BoundExpr, Comparison, Expr, FileEvaluator, Filter, col};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile, ManifestWriter};
use sastrugi_spec::{Field, FileFormat, FormatVersion, PartitionSpec, Schema, SnapshotId, SpecId, Type, Value};

/// A type, values of it that lie on the edges of partitions and of its range, and ways to partition by it.
#[derive(Clone, Debug)]
struct Domain {
    ty: Type,
    values: Vec<Value>,
    specs: &'static [&'static str],
}

fn domains() -> Vec<Domain> {
    let around =
        |centres: &[i64]| centres.iter().flat_map(|at| [-1, 0, 1].map(|by| at.saturating_add(by))).collect::<Vec<_>>();
    let domain = |values: Vec<Value>, specs| Domain { ty: values[0].natural_type().unwrap(), values, specs };
    let (lowest_int, hour) = (i64::from(i32::MIN), 3_600_000_000);
    let numbers = &["c", "bucket(3, c)", "truncate(10, c)", "truncate(3, c), bucket(2, c)"];
    let times = &["c", "hour(c)", "day(c)", "month(c)", "year(c), bucket(2, c)"];
    let instants = [i64::MIN, -(hour << 31), -744 * hour, -hour, 0, hour, 24 * hour, 8760 * hour, hour << 31, i64::MAX];
    let texts = ["", "a", "ab", "abc", "abd", "ac", "b", "é", "é🧊", "\u{ffff}", "🧊", "🧊a%"];
    let uuid = |(high, low)| Value::from(uuid::Uuid::from_u64_pair(high, low));
    let halves = [0, 1, 1 << 63, u64::MAX];
    vec![
        domain(
            around(&[lowest_int + 1, lowest_int + 8, -10, 0, 10, i64::from(i32::MAX) - 1])
                .iter()
                .map(|n| Value::Int(*n as i32))
                .collect(),
            numbers,
        ),
        domain(
            around(&[i64::MIN, i64::MIN + 8, lowest_int, -10, 0, 10, i64::MAX]).into_iter().map(Value::Long).collect(),
            numbers,
        ),
        domain(
            around(&[-10, 0, 10, 128]).iter().map(|n| Value::Decimal { unscaled: (*n).into(), scale: 1 }).collect(),
            numbers,
        ),
        domain(
            [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 0.1, f64::MAX, f64::INFINITY, f64::NAN].map(Value::Double).into(),
            &["c", "void(c)"],
        ),
        domain(
            around(&[-365, -31, 0, 31, 365]).iter().map(|n| Value::Date(*n as i32)).collect(),
            &["c", "day(c)", "month(c)", "year(c)"],
        ),
        domain(around(&instants).into_iter().map(Value::Timestamptz).collect(), times),
        domain(
            around(&instants.map(|at| at.saturating_mul(1000))).into_iter().map(Value::TimestampNs).collect(),
            times,
        ),
        domain(texts.map(Value::from).into(), &["c", "truncate(1, c)", "truncate(2, c)", "bucket(3, c)"]),
        domain(texts.map(|text| text.as_bytes().into()).into(), &["c", "truncate(2, c)"]),
        domain(halves.iter().flat_map(|high| halves.map(|low| uuid((*high, low)))).collect(), &["c", "bucket(2, c)"]),
        domain(vec![false.into(), true.into()], &["c"]),
    ]
}

/// A place among a domain's values, or null.
type Pick = Option<Index>;

#[derive(Clone, Debug)]
enum Tree {
    Compare(Comparison, Pick),
    In(Vec<Pick>),
    IsNull,
    /// `isnan` for a double, `LIKE` for a string, and `TRUE` for the rest.
    Special(Index),
    Not(Box<Tree>),
    And(Box<[Tree; 2]>),
    Or(Box<[Tree; 2]>),
}

fn pick() -> impl Strategy<Value = Pick> {
    prop::option::weighted(0.9, any::<Index>())
}

fn trees() -> impl Strategy<Value = Tree> {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let leaves = prop_oneof![
        5 => (select(vec![Eq, NotEq, Lt, LtEq, Gt, GtEq]), pick()).prop_map(|(comparison, pick)| Tree::Compare(comparison, pick)),
        2 => prop::collection::vec(pick(), 1..4).prop_map(Tree::In),
        1 => Just(Tree::IsNull),
        2 => any::<Index>().prop_map(Tree::Special),
    ];
    leaves.prop_recursive(3, 6, 2, |inner| {
        let pair = [inner.clone(), inner.clone()].prop_map(Box::new);
        prop_oneof![
            inner.prop_map(|tree| Tree::Not(tree.into())),
            pair.clone().prop_map(Tree::And),
            pair.prop_map(Tree::Or)
        ]
    })
}

impl Domain {
    fn get(&self, pick: &Pick) -> Option<Value> {
        pick.map(|index| index.get(&self.values).clone())
    }

    fn expr(&self, tree: &Tree) -> Expr {
        match tree {
            Tree::Compare(comparison, pick) => col("c").compare(*comparison, self.get(pick)),
            Tree::In(picks) => col("c").is_in(picks.iter().map(|pick| self.get(pick))),
            Tree::IsNull => col("c").is_null(),
            Tree::Special(index) => match index.get(&self.values) {
                Value::Double(_) => col("c").is_nan(),
                Value::String(prefix) => col("c").starts_with(prefix),
                _ => true.into(),
            },
            Tree::Not(inner) => !self.expr(inner),
            Tree::And(pair) => self.expr(&pair[0]).and(self.expr(&pair[1])),
            Tree::Or(pair) => self.expr(&pair[0]).or(self.expr(&pair[1])),
        }
    }

    /// `None` is SQL's unknown.
    fn truth(&self, tree: &Tree, row: &Option<Value>) -> Option<bool> {
        let order = |pick: &Pick| row.as_ref()?.compare(&self.get(pick)?);
        let or =
            |a: Option<bool>, b: Option<bool>| if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) };
        let not = |a: Option<bool>| a.map(|a| !a);
        match tree {
            Tree::Compare(comparison, pick) => order(pick).map(|order| comparison.holds(order)),
            Tree::In(picks) => picks.iter().map(|pick| order(pick).map(Ordering::is_eq)).fold(Some(false), or),
            Tree::IsNull => Some(row.is_none()),
            Tree::Special(index) => match index.get(&self.values) {
                Value::Double(_) => row.as_ref().map(Value::is_nan),
                Value::String(prefix) => row.as_ref().map(|text| text.to_string().starts_with(prefix)),
                _ => Some(true),
            },
            Tree::Not(inner) => not(self.truth(inner, row)),
            Tree::And(pair) => not(or(not(self.truth(&pair[0], row)), not(self.truth(&pair[1], row)))),
            Tree::Or(pair) => or(self.truth(&pair[0], row), self.truth(&pair[1], row)),
        }
    }

    fn schema(&self) -> Schema {
        Schema::new([Field::optional(1, "c", self.ty.clone())]).unwrap()
    }

    fn rows(&self) -> impl Iterator<Item = Option<Value>> {
        self.values.iter().cloned().map(Some).chain([None])
    }
}

fn keeps(filter: &BoundExpr, row: &Option<Value>) -> bool {
    filter.evaluate(&mut |predicate| predicate.matches(row.as_ref()))
}

fn partition_of(spec: &PartitionSpec, row: &Option<Value>) -> Vec<Option<Value>> {
    spec.fields().iter().map(|field| field.transform().apply(row.as_ref()?).unwrap()).collect()
}

/// True metrics, less those whose bit in `omitted` is set. Its next bit orders UUIDs as two signed longs, as Java has.
fn metrics(rows: &[Option<Value>], omitted: u8) -> ColumnMetrics {
    let kept = |bit: u8| omitted >> bit & 1 == 0;
    let signed = |uuid: &uuid::Uuid| (uuid.as_u64_pair().0.cast_signed(), uuid.as_u64_pair().1.cast_signed());
    let mut ordinary: Vec<&Value> = rows.iter().flatten().filter(|value| !value.is_nan()).collect();
    ordinary.sort_by(|a, b| match (a, b) {
        (Value::Uuid(a), Value::Uuid(b)) if kept(5) => signed(a).cmp(&signed(b)),
        _ => a.compare(b).unwrap(),
    });
    let (nulls, bytes) = (rows.iter().filter(|row| row.is_none()).count(), |value: &&Value| value.to_bytes().unwrap());
    ColumnMetrics::new()
        .with_value_count(kept(0).then_some(rows.len() as u64))
        .with_null_count(kept(1).then_some(nulls as u64))
        .with_nan_count(kept(2).then_some((rows.len() - nulls - ordinary.len()) as u64))
        .with_lower_bound(ordinary.first().filter(|_| kept(3)).map(bytes))
        .with_upper_bound(ordinary.last().filter(|_| kept(4)).map(bytes))
}

fn file_of(partition: Vec<Option<Value>>, metrics: ColumnMetrics) -> DataFile {
    let file = DataFile::builder("a.parquet", FileFormat::Parquet).record_count(1).file_size(1);
    file.partition(SpecId(0), partition.into_iter().collect()).column_metrics([(1.into(), metrics)]).build().unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_bound_filter_keeps_the_rows_that_sql_keeps_also_through_text_and_json(tree in trees()) {
        for domain in domains() {
            let (expr, schema) = (domain.expr(&tree), domain.schema());
            let bound = expr.bind(&schema).unwrap();
            let copies = [expr.to_string(), bound.to_string()].map(|text| Filter::from(text).bind(&schema).unwrap());
            prop_assert_eq!(&serde_json::from_value::<BoundExpr>(serde_json::json!(bound)).unwrap(), &bound);
            for (row, filter) in domain.rows().flat_map(|row| copies.iter().chain([&bound]).map(move |filter| (row.clone(), filter))) {
                prop_assert_eq!(keeps(filter, &row), domain.truth(&tree, &row) == Some(true), "{} of {:?}", expr, row);
            }
        }
    }

    #[test]
    fn a_partition_never_contradicts_a_row_in_it(tree in trees()) {
        for domain in domains() {
            let bound = domain.expr(&tree).bind(&domain.schema()).unwrap();
            for spec in domain.specs.iter().map(|text| PartitionSpec::parse(text, &domain.schema()).unwrap()) {
                let projections = [bound.project_inclusive(&spec), bound.project_strict(&spec)];
                let evaluator = FileEvaluator::new(&bound, &spec);
                for row in domain.rows() {
                    let (matches, partition) = (domain.truth(&tree, &row) == Some(true), partition_of(&spec, &row));
                    let [might, must] = projections.each_ref().map(|projection| {
                        projection.evaluate(&mut |on| on.matches(partition[on.field_id().0 as usize - 1000].as_ref()))
                    });
                    prop_assert!(if matches { might } else { !must }, "{} of {:?} in {:?}", bound, row, partition);
                    prop_assert_eq!(keeps(&evaluator.partition_residual(&partition), &row), matches, "{} of {:?}", bound, row);
                }
            }
        }
    }

    #[test]
    fn metrics_never_contradict_a_row_of_their_file(
        tree in trees(),
        files in prop::collection::vec((prop::collection::vec(pick(), 1..4), any::<[u8; 2]>()), 8),
    ) {
        for domain in domains() {
            let bound = domain.expr(&tree).bind(&domain.schema()).unwrap();
            let evaluator = FileEvaluator::new(&bound, &PartitionSpec::default());
            for (picks, [a, b]) in &files {
                let rows: Vec<_> = picks.iter().map(|pick| domain.get(pick)).collect();
                let residual = evaluator.residual(&file_of(Vec::new(), metrics(&rows, a & b)));
                for row in &rows {
                    prop_assert_eq!(keeps(&residual, row), domain.truth(&tree, row) == Some(true), "{} of {:?}", bound, rows);
                }
            }
        }
    }

    #[test]
    fn a_manifest_with_a_matching_row_is_never_ruled_out(
        tree in trees(),
        picks in prop::collection::vec(pick(), 1..4),
        (domain, spec) in (select(domains()), any::<Index>()),
    ) {
        let (schema, rows) = (domain.schema(), picks.iter().map(|pick| domain.get(pick)));
        let spec = PartitionSpec::parse(domain.specs[spec.index(domain.specs.len())], &schema).unwrap();
        let mut writer = ManifestWriter::builder(FormatVersion::V3, &schema, &spec).build("m.avro", SnapshotId(1)).unwrap();
        rows.clone().for_each(|row| writer.add(&file_of(partition_of(&spec, &row), ColumnMetrics::new())).unwrap());
        let evaluator = FileEvaluator::new(&domain.expr(&tree).bind(&schema).unwrap(), &spec);
        let matches = rows.clone().any(|row| domain.truth(&tree, &row) == Some(true));
        prop_assert!(evaluator.manifest_might_match(&writer.finish().unwrap().1) || !matches);
    }

    #[test]
    fn no_text_causes_a_panic(words in prop::collection::vec(select(WORDS.split(' ').collect::<Vec<_>>()), 0..7), glue in " ?") {
        if let Err(error) = Filter::from(words.join(&glue)).bind(&super::schema()) {
            prop_assert_eq!(error.kind(), sastrugi_spec::ErrorKind::InvalidInput);
        }
    }
}

const WORDS: &str =
    "i s ts m = < ( ) , . - ' \" '' 'é%' 1 1e .5 1e400 and or not in is null like escape between date x isnan é 🧊";
