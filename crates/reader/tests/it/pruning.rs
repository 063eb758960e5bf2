//! Pruning at each level: that it happens, and that faulty statistics do not lose rows.

use std::sync::Arc;

use arrow_array::{Int64Array, StringArray};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::EnabledStatistics;
use parquet::file::statistics::Statistics;
use sastrugi_spec::manifest::ColumnMetrics;
use sastrugi_spec::{FieldId, FileFormat, FormatVersion, Type, Value};
use sastrugi_testkit::{CountingStore, Verb};
use sastrugi_writer::TableWriteExt;

use crate::fixture::*;
use crate::row;

#[tokio::test]
async fn manifests_partitions_and_file_metrics_each_rule_out_files() {
    let mut fixture = Fixture::with(schema("id long, day date"), FormatVersion::V2, "month(day)").await;
    let on = |id: i64, day| row![id, (Value::parse(day, &Type::Date).unwrap())];
    for rows in [vec![on(1, "2024-01-05")], vec![on(2, "2025-02-14"), on(3, "2025-03-01")], vec![on(4, "2025-02-15")]] {
        fixture.table = fixture.table.append([batch(&fixture.schema(), &rows)]).await.unwrap();
    }
    let (rows, metrics) = read(fixture.scan().filter("day >= '2025-01-01' AND day < '2025-02-15'")).await;
    assert_eq!(first_column(&rows), [2]);
    assert_eq!((metrics.manifests_skipped(), metrics.files_skipped(), metrics.files_read()), (1, 3, 1));
}

#[tokio::test]
async fn a_point_lookup_fetches_a_few_pages_in_a_few_requests() {
    let store = CountingStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long, note string"), FormatVersion::V2, "").await;
    let notes = StringArray::from_iter_values((0..100_000).map(|id| format!("note {id:040}")));
    let stored =
        raw_batch(vec![(1, "id", Arc::new(Int64Array::from_iter_values(0..100_000))), (2, "note", Arc::new(notes))]);
    let file = fixture.add(fixture.parquet(&stored, layout(50_000, 1000).set_dictionary_enabled(false)).await).await;

    store.reset();
    let batches = fixture.scan().filter("id = 12345").collect().await.unwrap();
    assert_eq!(rows_of(&batches, &fixture.schema()), [row![12_345i64, (format!("note {:040}", 12_345))]]);
    assert_eq!(
        (store.count_on(Verb::Get, ".parquet"), store.count(Verb::Head)),
        (3, 0),
        "the footer, the filter's page, the rest"
    );
    assert!(store.bytes_read() < file.file_size() / 30, "{} bytes were read", store.bytes_read());
}

#[tokio::test]
async fn other_columns_are_not_fetched_where_the_filter_keeps_no_row() {
    let mut fixture = Fixture::new(schema("id long, note string")).await;
    let notes = StringArray::from_iter_values((0..20_000).map(|id| format!("{id:0100}")));
    let stored =
        raw_batch(vec![(1, "id", Arc::new(Int64Array::from_iter_values(0..20_000))), (2, "note", Arc::new(notes))]);
    let no_statistics =
        layout(2000, 2000).set_statistics_enabled(EnabledStatistics::None).set_offset_index_disabled(true);
    let file = fixture.add(fixture.parquet(&stored, no_statistics).await).await;
    let (rows, metrics) = read(fixture.scan().filter("id = 7")).await;
    assert_eq!((first_column(&rows), metrics.row_groups_read()), (vec![7], 10));
    assert!(metrics.bytes_read() < file.file_size() / 4, "{metrics:?}");
}

#[tokio::test]
async fn a_small_file_takes_one_request() {
    let store = CountingStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    fixture.add(fixture.parquet(&batch(&fixture.schema(), &numbered(0..5000)), layout(2000, 100)).await).await;
    store.reset();
    fixture.scan().filter("id IN (7, 4321)").collect().await.unwrap();
    assert_eq!((store.count_on(Verb::Get, ".parquet"), store.count(Verb::Head)), (1, 0));
}

#[tokio::test]
async fn bloom_filters_rule_out_row_groups_by_the_value_as_the_file_stores_it() {
    let stored = schema("id long, n int, s string, d decimal(20,0), f float");
    let mut fixture = Fixture::new(stored.clone()).await;
    let even = (-200..200).step_by(2).map(|n: i32| {
        row![
            (i64::from(n)),
            n,
            (n.to_string()),
            (Value::Decimal { unscaled: n.into(), scale: 0 }),
            (if n == 0 { -0.0 } else { n as f32 })
        ]
    });
    let properties = layout(1000, 1000).set_bloom_filter_enabled(true).set_bloom_filter_fpp(0.000_01);
    fixture.add(fixture.parquet(&batch(&stored, &even.collect::<Vec<_>>()), properties).await).await;
    fixture.set_schema(schema("id long, n long, s string, d decimal(38,0), f double").fields().to_vec()).await;
    for column in ["id", "n", "s", "d", "f"] {
        assert_eq!(ids(fixture.scan().filter(format!("{column} IN ('-4', '0', '5')"))).await, [-4, 0], "{column}");
        assert_eq!(ids(fixture.scan().filter(format!("{column} = '0'"))).await, [0], "{column}");
        assert_eq!(
            read(fixture.scan().filter(format!("{column} IN ('-3', '5')"))).await.1.row_groups_skipped(),
            1,
            "{column}"
        );
    }
}

#[tokio::test]
async fn statistics_never_hide_a_nan_or_a_negative_zero() {
    let mut fixture = Fixture::new(schema("id long, x double")).await;
    let rows = [row![1i64, 3.0], row![2i64, (-f64::NAN)], row![3i64, (-0.0)], row![4i64, _]];
    fixture.add(fixture.parquet(&batch(&fixture.schema(), &rows), layout(2, 2)).await).await;
    for (filter, expected) in [
        ("x <> 3", &[2, 3][..]),
        ("x > 99", &[2]),
        ("isnan(x)", &[2]),
        ("x >= 0", &[1, 2, 3]),
        ("x < 0", &[]),
        ("x = 3", &[1]),
    ] {
        assert_eq!(ids(fixture.scan().filter(filter)).await, expected, "{filter}");
    }
}

#[tokio::test]
async fn a_nan_count_of_zero_in_the_manifest_lets_row_groups_be_pruned_from_above() {
    let mut fixture = Fixture::new(schema("id long, x double")).await;
    let file = fixture.parquet(&batch(&fixture.schema(), &[row![1i64, 1.0], row![2i64, 9.0]]), layout(1, 1)).await;
    fixture.add(file.column_metrics([(FieldId(2), ColumnMetrics::new().with_nan_count(0))])).await;
    let (rows, metrics) = read(fixture.scan().filter("x > 5")).await;
    assert_eq!((first_column(&rows), metrics.row_groups_skipped()), (vec![2], 1));
}

#[tokio::test]
async fn a_bloom_filter_with_no_recorded_length_is_used() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let stored = batch(&fixture.schema(), &numbered([0, 90, 1, 91, 2, 92]));
    let properties = layout(2, 2).set_bloom_filter_enabled(true).set_bloom_filter_fpp(0.000_01);
    let bytes = with_chunks(parquet_bytes(&stored, properties), |chunk| chunk.set_bloom_filter_length(None));
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 6).await).await;
    for id in [2, 90] {
        let (rows, metrics) = read(fixture.scan().filter(format!("id = {id}"))).await;
        assert_eq!((first_column(&rows), metrics.row_groups_skipped()), (vec![id], 2));
    }
}

#[tokio::test]
async fn string_bounds_of_old_writers_who_ordered_bytes_as_signed_are_ignored() {
    let mut fixture = Fixture::new(schema("id long, s string")).await;
    let stored = raw_batch(vec![(2, "s", Arc::new(StringArray::from(vec!["aé", "az", "b"])))]);
    let properties = layout(9, 9).set_statistics_enabled(EnabledStatistics::None);
    let signed = Statistics::byte_array(Some("aé".into()), Some("b".into()), None, Some(0), true);
    let bytes = with_chunks(parquet_bytes(&stored, properties), |chunk| chunk.set_statistics(signed.clone()));
    let footer = ParquetMetaDataReader::new().parse_and_finish(&bytes::Bytes::from(bytes.clone())).unwrap();
    assert_eq!(footer.row_group(0).column(0).statistics().unwrap().min_bytes_opt(), Some("aé".as_bytes()));
    fixture.add(fixture.file(FileFormat::Parquet, bytes, 3).await).await;
    assert_eq!(rows(fixture.scan().filter("s = 'az'")).await, [row![_, "az"]]);
}
