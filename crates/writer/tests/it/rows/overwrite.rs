use arrow_array::{Float64Array, StringArray};
use sastrugi_spec::ErrorKind;
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::manifest::FileContent::PositionDeletes;
use sastrugi_writer::TableWriteExt;

use super::shop::*;
use crate::fixture::{NewTable, column, head};

#[tokio::test]
async fn overwrite_by_filter_rewrites_files_that_match_in_part() {
    for style in STYLES {
        let table = filled(shop(style), &["1 us 1, 2 eu 2, 3 - 3", "4 eu 4"]).await;
        let table = table.overwrite([rows("5 eu 5")]).filter("region = 'eu'").await.unwrap();
        assert_eq!((content(&table).await.as_str(), affected(&table)), ("1 us 1, 3 - 3, 5 eu 5", (1, 0, 2)));
        assert!(live(&table, PositionDeletes).await.is_empty());

        destroy(&table, "TRUE").await;
        let table = table.overwrite([rows("6 - 6")]).await.unwrap();
        assert_eq!((content(&table).await.as_str(), affected(&table)), ("6 - 6", (1, 0, 3)));
    }
}

#[tokio::test]
async fn new_row_outside_the_filter_is_refused() {
    let table = filled(shop((V2, COPY)), &["1 eu 1"]).await;
    for stray in ["3 eu 3, 4 us 4", "3 eu 3, 4 - 4"] {
        let outcome = table.overwrite([rows("2 eu 2"), rows(stray)]).filter("region = 'eu'").await;
        assert_refused(&table, outcome, ErrorKind::InvalidInput, "row 3 is outside the filter region = 'eu'").await;
    }
    let outcome = table.overwrite([]).filter("id = 1").dynamic_partitions().await;
    assert_refused(&table, outcome, ErrorKind::InvalidInput, "either").await;
}

#[tokio::test]
async fn dynamic_overwrite_replaces_the_partitions_that_the_input_has() {
    for style in STYLES {
        let table = filled(shop(style).partitioned("region, n"), &["1 us 1, 2 us 2, 3 - 1, 4 - 2"]).await;
        destroy(&table, "id IN (1, 4)").await;
        let table = table.overwrite([rows("5 us 1, 6 - 2")]).dynamic_partitions().await.unwrap();
        assert_eq!(content(&table).await, "2 us 2, 3 - 1, 5 us 1, 6 - 2");
        assert_eq!(head(&table).summary().get("replace-partitions"), Some("true"));
        assert_eq!(affected(&table.overwrite([]).dynamic_partitions().await.unwrap()), (0, 0, 0));
    }
}

#[tokio::test]
async fn dynamic_overwrite_leaves_no_stale_rows_in_files_of_an_older_spec() {
    for style in STYLES {
        let table = filled(shop(style).partitioned("n"), &["1 us 1, 2 eu 1, 3 us 2"]).await;
        let table = partition_also_by(&table, "region").await;
        let table = table.overwrite([rows("4 us 1")]).dynamic_partitions().await.unwrap();
        assert_eq!(content(&table).await, "2 eu 1, 3 us 2, 4 us 1", "{style:?}");
    }
}

#[tokio::test]
async fn dynamic_overwrite_of_an_unpartitioned_table_replaces_it() {
    let table = filled(shop((V3, COPY)), &["1 us 1"]).await;
    assert_eq!(content(&table.overwrite([rows("2 eu 2")]).dynamic_partitions().await.unwrap()).await, "2 eu 2");
}

/// Each case has the first and the last value of a partition, between its neighbours' nearest values.
#[tokio::test]
async fn dynamic_overwrite_finds_exactly_the_rows_of_each_transform() {
    let cases = [
        ("date", "year(c)", ["1968-12-31", "1969-01-01", "1969-12-31", "1970-01-01"]),
        ("date", "month(c)", ["2024-01-31", "2024-02-01", "2024-02-29", "2024-03-01"]),
        ("date", "day(c)", ["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03"]),
        (
            "timestamp_ns",
            "day(c)",
            ["2024-01-01T23:59:59", "2024-01-02T00:00:00", "2024-01-02T23:59:59.999999999", "2024-01-03T00:00:00"],
        ),
        (
            "timestamptz",
            "hour(c)",
            ["2024-01-01T09:59:59Z", "2024-01-01T10:00:00Z", "2024-01-01T10:59:59.999999Z", "2024-01-01T11:00:00Z"],
        ),
        ("decimal(5, 2)", "truncate(50, c)", ["-0.51", "-0.50", "-0.01", "0.00"]),
        ("decimal(3, 0)", "truncate(10, c)", ["989", "990", "999", "0"]),
        ("string", "truncate(2, c)", ["a", "ab", "abz", "ac"]),
        ("string", "bucket(1000, c)", ["a", "b", "b", "c"]),
    ];
    for (ty, transform, values) in cases {
        let table = NewTable::of_type(ty).create().await;
        let table = table.append([column(StringArray::from(values.to_vec()))]).await.unwrap();
        let table = partition_also_by(&table, transform).await;
        let table = table.overwrite([column(StringArray::from(vec![values[1]]))]).dynamic_partitions().await.unwrap();
        assert_eq!(affected(&table), (1, 0, 2), "{transform} of {ty}");
    }
}

#[tokio::test]
async fn dynamic_overwrite_replaces_the_partitions_of_nan_and_of_each_zero() {
    let values = [f64::NAN, -0.0, 0.0, 1.0];
    for value in values {
        for is_older_spec in [true, false] {
            let table = NewTable::of_type("double");
            let table = if is_older_spec { table } else { table.partitioned("c") }.create().await;
            let table = table.append([column(Float64Array::from(values.to_vec()))]).await.unwrap();
            let table = if is_older_spec { partition_also_by(&table, "c").await } else { table };
            let table = table.overwrite([column(Float64Array::from(vec![value]))]).dynamic_partitions().await.unwrap();
            assert_eq!(affected(&table), (1, 0, 1), "{value}");
        }
    }
}

#[tokio::test]
async fn overwrite_conflicts_only_with_new_rows_that_it_would_replace() {
    let stale = filled(shop((V2, COPY)).partitioned("bucket(1000, region)"), &["1 us 1"]).await;
    let table = stale.append([rows("2 eu 2")]).await.unwrap();
    let outcome = stale.overwrite([rows("3 eu 3")]).filter("region = 'eu'").await;
    assert_refused(&table, outcome, ErrorKind::Conflict, "added rows").await;
    let outcome = stale.overwrite([rows("3 eu 3")]).dynamic_partitions().await;
    assert_refused(&table, outcome, ErrorKind::Conflict, "added rows").await;
    let table = stale.overwrite([rows("3 us 3")]).dynamic_partitions().await.unwrap();
    assert_eq!(content(&table).await, "2 eu 2, 3 us 3");
}
