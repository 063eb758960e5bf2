//! What partitions and metrics prove of a filter.

use sastrugi_spec::expr::{BoundExpr, FileEvaluator};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile, DataFileBuilder, FileContent};
use sastrugi_spec::{FileFormat, PartitionField, PartitionSpec, SpecId, Transform, Value};

use super::{bind, id, schema};

const ALL: Option<bool> = Some(true);
const NONE: Option<bool> = Some(false);
const SOME: Option<bool> = None;

fn spec(text: &str) -> PartitionSpec {
    PartitionSpec::parse(text, &schema()).unwrap()
}

fn verdict(residual: BoundExpr) -> Option<bool> {
    matches!(residual, BoundExpr::True | BoundExpr::False).then(|| residual == BoundExpr::True)
}

fn file() -> DataFileBuilder {
    DataFile::builder("a.parquet", FileFormat::Parquet).record_count(10).file_size(1)
}

/// Ten values within these bounds, with nulls and NaNs not counted.
fn between(lower: impl Into<Value>, upper: impl Into<Value>) -> ColumnMetrics {
    let bytes = |value: Value| value.to_bytes().unwrap();
    ColumnMetrics::new()
        .with_value_count(10)
        .with_lower_bound(bytes(lower.into()))
        .with_upper_bound(bytes(upper.into()))
}

/// Checks which rows each filter is proved to match, in a file with these metrics for one column.
#[track_caller]
fn check(column: &str, metrics: ColumnMetrics, cases: &[(&str, Option<bool>)]) {
    let file = file().column_metrics([(id(column), metrics)]).build().unwrap();
    for (filter, expected) in cases {
        assert_eq!(verdict(FileEvaluator::new(&bind(*filter), &spec("")).residual(&file)), *expected, "{filter}");
    }
}

#[test]
fn bounds_settle_comparisons_lists_and_prefixes() {
    let cases = [
        ("i < 3", NONE),
        ("i <= 3", SOME),
        ("i <= 5", ALL),
        ("i <> 4", SOME),
        ("i in (2, 6)", NONE),
        ("i not in (2, 6)", ALL),
    ];
    check("i", between(3, 5).with_null_count(0), &cases);
    let cases = [
        ("s like 'ab%'", ALL),
        ("s like 'abd%'", SOME),
        ("s like 'abf%'", NONE),
        ("s not like 'a%'", NONE),
        ("s like 'abcx%'", SOME),
    ];
    check("s", between("abc", "abe").with_null_count(0), &cases);
}

#[test]
fn a_missing_count_is_not_zero_and_a_null_matches_no_comparison() {
    for metrics in [between(3, 3), between(3, 3).with_null_count(1)] {
        check(
            "i",
            metrics,
            &[("i is null", SOME), ("i = 3", SOME), ("i <> 5", SOME), ("i <> 3", NONE), ("i = 1 or l = 2", SOME)],
        );
    }
    check("i", ColumnMetrics::new(), &[("i is null", SOME), ("i = 1", SOME)]);
    check("i", ColumnMetrics::new().with_value_count(0).with_null_count(0), &[("i = 1", SOME)]);
    check("i", ColumnMetrics::new().with_value_count(10).with_null_count(10), &[("i is null", ALL), ("i <> 1", NONE)]);
}

#[test]
fn bounds_leave_nan_out() {
    for metrics in [between(3.0, 3.0), between(3.0, 3.0).with_nan_count(1)] {
        check(
            "d",
            metrics.with_null_count(0),
            &[("d <> 3", SOME), ("isnan(d)", SOME), ("d > 9", SOME), ("d >= 3", ALL), ("d < 3", NONE)],
        );
    }
    check("d", between(3.0, 3.0).with_nan_count(0), &[("d <> 3", NONE), ("d = 'NaN'", NONE)]);
    check(
        "d",
        ColumnMetrics::new().with_value_count(10).with_null_count(0).with_nan_count(10),
        &[("isnan(d)", ALL), ("d < 0", NONE)],
    );
}

#[test]
fn the_two_zeros_are_equal() {
    check(
        "d",
        between(-0.0, -0.0).with_null_count(0).with_nan_count(0),
        &[("d >= 0", ALL), ("d in (0, 1)", ALL), ("d < 0", NONE)],
    );
}

#[test]
fn bounds_that_show_a_writers_fault_are_ignored() {
    check("i", between(5, 3), &[("i = 4", SOME), ("i = 9", SOME)]);
    check("i", between("a", "b"), &[("i = 4", SOME)]);
    check("d", between(f64::NAN, 3.0).with_nan_count(0), &[("d = 1", SOME)]);
    check("d", between(3.0, f64::NAN).with_nan_count(0), &[("d = 1", SOME)]);
}

#[test]
fn bounds_from_before_a_promotion_are_widened() {
    check("l", between(-2, -1), &[("l = -1", SOME), ("l > 0", NONE)]);
    check("d", between(0.5f32, 1.5f32).with_nan_count(0), &[("d = 1", SOME), ("d > 1.5", NONE)]);
    check("ts", between(Value::Date(1), Value::Date(2)), &[("ts = '1970-01-03'", SOME), ("ts < '1970-01-02'", NONE)]);
}

#[test]
fn counts_say_nothing_of_lists_nor_of_null_structs() {
    let no_nulls = || between(1, 1).with_null_count(0);
    check("tags", no_nulls(), &[("tags is null", SOME)]);
    check("tags.element", ColumnMetrics::new().with_value_count(10).with_null_count(10), &[("tags is null", SOME)]);
    check(
        "point.x",
        no_nulls(),
        &[("point.x is null", SOME), ("point is null", SOME), ("point.x = 1", SOME), ("point.x = 2", NONE)],
    );
}

#[test]
fn an_equality_delete_is_judged_by_its_keys_alone() {
    let file = file().content(FileContent::EqualityDeletes).equality_ids([id("i")]);
    let file = file.column_metrics([(id("i"), between(1, 1)), (id("l"), between(1i64, 1i64))]).build().unwrap();
    let might_match = |filter| FileEvaluator::new(&bind(filter), &spec("")).might_match(&file);
    assert_eq!([might_match("i = 2"), might_match("l = 2")], [false, true]);
}

#[test]
fn projections_are_as_tight_as_the_transform_allows() {
    let cases = [
        ("month(ts)", "ts < '2025-02-15'", "ts_month <= 661", "ts_month < 661"),
        ("month(ts)", "ts < '2025-02-01'", "ts_month <= 660", "ts_month < 661"),
        ("month(ts)", "not ts < '2025-02-01'", "ts_month >= 661", "ts_month > 660"),
        ("day(day)", "day = '1969-12-31'", "day_day = '1969-12-31'", "FALSE"),
        ("bucket(16, l)", "l = 34", "l_bucket = 3", "FALSE"),
        ("bucket(16, l)", "l <> 34", "TRUE", "l_bucket <> 3"),
        ("bucket(16, l)", "l < 34 or l is null", "TRUE", "l_bucket IS NULL"),
        ("truncate(8, i)", "i > 7", "i_trunc >= 8", "i_trunc > 0"),
        ("truncate(2, s)", "s like 'abc%'", "s_trunc LIKE 'ab%'", "FALSE"),
        ("truncate(2, s)", "s like 'a%'", "s_trunc LIKE 'a%'", "s_trunc LIKE 'a%'"),
        ("d", "isnan(d) and i = 1", "isnan(d)", "FALSE"),
        ("void(i)", "i is null", "TRUE", "FALSE"),
    ];
    for (terms, filter, inclusive, strict) in cases {
        let projections = [bind(filter).project_inclusive(&spec(terms)), bind(filter).project_strict(&spec(terms))];
        assert_eq!(projections.map(|projection| projection.to_string()), [inclusive, strict], "{filter}");
    }
}

fn by_partition(spec: PartitionSpec, value: Option<Value>, filter: &str) -> Option<bool> {
    let file = file().partition(SpecId(0), [value].into_iter().collect()).build().unwrap();
    verdict(FileEvaluator::new(&bind(filter), &spec).residual(&file))
}

#[test]
fn a_file_with_no_metrics_is_judged_by_its_partition() {
    let cases = [(Some(5), "l = 5", ALL), (Some(5), "l <> 5", NONE), (None, "l <> 5", NONE), (None, "l is null", ALL)];
    for (value, filter, expected) in cases {
        assert_eq!(by_partition(spec("l"), value.map(Value::Int), filter), expected, "{filter}");
    }
}

#[test]
fn an_unknown_transform_proves_nothing() {
    let unknown = PartitionSpec::new(0, [PartitionField::new(1000, "z", "zero".parse().unwrap(), id("i"))]);
    for filter in ["i = 7", "i is null", "i is not null"] {
        assert_eq!(by_partition(unknown.clone(), Some(0.into()), filter), SOME);
    }
}

#[test]
fn times_before_1970_are_found_where_early_writers_filed_them() {
    for month in [-1, 0] {
        assert_eq!(by_partition(spec("month(ts)"), Some(month.into()), "ts = '1969-12-15'"), SOME);
    }
    assert_eq!(by_partition(spec("month(ts)"), Some(0.into()), "ts >= '1970-01-01'"), SOME);
}

#[test]
fn values_whose_partition_wrapped_around_are_found() {
    let cases = [
        ("hour(ts)", Transform::Hour, Value::Timestamp(i64::MAX), "ts > '2024-01-01'"),
        ("hour(ts)", Transform::Hour, Value::Timestamp(i64::MIN), "ts < '2024-01-01'"),
        ("truncate(10, l)", Transform::truncate(10).unwrap(), Value::Long(i64::MIN), "l < 0"),
        ("truncate(10, l)", Transform::truncate(10).unwrap(), Value::Int(i32::MIN), "l < 0"),
    ];
    for (terms, transform, value, filter) in cases {
        let partition = transform.apply(&value).unwrap();
        assert_eq!(by_partition(spec(terms), partition.clone(), filter), SOME, "{value}");
        assert_eq!(by_partition(spec(terms), partition, &format!("not {filter}")), SOME, "{value}");
    }
}

#[test]
fn a_residual_keeps_only_what_is_not_settled() {
    let metrics = [(id("i"), between(1, 5).with_null_count(0)), (id("l"), between(1i64, 5i64))];
    let filter = bind("i > 0 and (l = 9 or l = 3 and s = 'a' or s = 'b')");
    let residual = FileEvaluator::new(&filter, &spec("")).residual(&file().column_metrics(metrics).build().unwrap());
    assert_eq!(residual.to_string(), "(l = 3 AND s = 'a') OR s = 'b'");
}
