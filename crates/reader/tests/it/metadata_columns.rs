//! `_file`, `_pos`, `_spec_id`, `_partition` and row lineage.

use sastrugi_spec::manifest::ColumnMetrics;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, FieldId, FormatVersion, PartitionField, PartitionSpec, Schema, Transform, Type, Value};
use sastrugi_testkit::CountingStore;

use crate::fixture::*;
use crate::row;

const LINEAGE: [&str; 3] = ["id", "_row_id", "_last_updated_sequence_number"];

#[tokio::test]
async fn positions_and_row_ids_count_the_rows_of_the_file_not_those_that_survive() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V3, "").await;
    fixture.add_rows(&numbered([-1, -2])).await;
    let file =
        fixture.add(fixture.parquet(&batch(&fixture.schema(), &numbered(1000..9000)), layout(3000, 200)).await).await;
    fixture.add(fixture.vectors(&[(&file, vec![4001])]).await.remove(0)).await;
    let scan = fixture.scan().select(["_pos", "_row_id", "_file"]);
    let expected = [4000i64, 4002, 7999].map(|position| row![position, (position + 2), (file.path())]);
    assert_eq!(rows(scan.clone().filter("id IN (5000, 5001, 5002, 8999)")).await, expected);
    assert_eq!(rows(scan.filter("_pos BETWEEN 4000 AND 4002 OR _row_id = 8001")).await, expected);
}

#[tokio::test]
async fn partition_values_are_those_of_every_spec_with_null_where_the_file_has_none() {
    let mut fixture = Fixture::with(schema("id long, p string"), FormatVersion::V2, "p").await;
    fixture.add(fixture.in_partition(fixture.data(&[row![1i64, "a"]]).await, row!["a"])).await;
    fixture
        .set_spec(PartitionSpec::new(1, [PartitionField::new(1001, "tens", Transform::truncate(10).unwrap(), 1)]))
        .await;
    fixture.add(fixture.in_partition(fixture.data(&[row![25i64, "b"]]).await, row![20i64])).await;
    let partition = |values: Row| Value::Struct([1000, 1001].map(FieldId).into_iter().zip(values).collect());
    let scan = fixture.scan().select(["_spec_id", "_partition"]);
    assert_eq!(rows(scan.clone()).await, [row![0, (partition(row!["a", _]))], row![1, (partition(row![_, 20i64]))]]);
    assert_eq!(rows(scan.filter("_partition.tens = 20 AND _spec_id = 1")).await.len(), 1);
}

#[tokio::test]
async fn partition_ids_do_not_clash_with_the_columns_of_a_wide_table() {
    let wide = Schema::new((1..=1001).map(|id| Field::optional(id, format!("c{id}"), Type::Int))).unwrap();
    let mut fixture = Fixture::with(wide, FormatVersion::V2, "c1").await;
    fixture
        .add(fixture.in_partition(fixture.data(&[(1..=1001).map(|n| Some(n.into())).collect()]).await, row![1]))
        .await;
    let found = rows(fixture.scan().select(["c1000", "_partition"]).filter("_partition.c1 = 1")).await;
    assert!(
        matches!(&found[0][..], [Some(Value::Int(1000)), Some(Value::Struct(values))] if values[0].1 == Some(1.into()))
    );
}

#[tokio::test]
async fn selecting_only_metadata_columns_or_none_fetches_no_column() {
    let store = CountingStore::new();
    let mut fixture = Fixture::on(store.storage(), schema("id long"), FormatVersion::V2, "").await;
    let stored = batch(&fixture.schema(), &numbered(0..100_000));
    let file = fixture.add(fixture.parquet(&stored, layout(50_000, 10_000).set_dictionary_enabled(false)).await).await;
    for columns in [&[][..], &["_pos", "_file"]] {
        let (rows, metrics) = read(fixture.scan().select(columns.iter().copied())).await;
        assert_eq!(rows.len(), 100_000);
        assert_eq!((metrics.bytes_read(), metrics.bytes_skipped()), (64 << 10, file.file_size() - (64 << 10)));
    }
}

#[tokio::test]
async fn lineage_is_null_until_a_snapshot_after_the_upgrade_assigns_it() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V1, "").await;
    fixture.add_rows(&numbered([1])).await;
    fixture.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V2 }]).await;
    fixture.add_rows(&numbered([2])).await;
    fixture.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    assert_eq!(rows(fixture.scan().select(LINEAGE)).await, [row![1i64, _, _], row![2i64, _, _]]);

    fixture.add_rows(&numbered([3])).await;
    assert_eq!(
        rows(fixture.scan().select(LINEAGE)).await,
        [row![1i64, 0i64, 0i64], row![2i64, 1i64, 1i64], row![3i64, 2i64, 2i64]]
    );
}

#[tokio::test]
async fn stored_lineage_is_kept_and_its_statistics_do_not_hide_rows_that_inherit() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V3, "").await;
    let long = |id, name| Field::optional(id, name, Type::Long);
    let stored =
        [long(FieldId(1), "id"), long(FieldId::ROW_ID, "_row_id"), long(FieldId::LAST_UPDATED_SEQUENCE_NUMBER, "_seq")];
    let stored =
        batch(&Schema::new(stored).unwrap(), &[row![1i64, 70i64, 0i64], row![2i64, _, _], row![3i64, 71i64, _]]);
    let bounds = ColumnMetrics::new()
        .with_lower_bound(70i64.to_le_bytes().to_vec())
        .with_upper_bound(71i64.to_le_bytes().to_vec());
    fixture.add(fixture.parquet(&stored, layout(9, 9)).await.column_metrics([(FieldId::ROW_ID, bounds)])).await;
    assert_eq!(
        rows(fixture.scan().select(LINEAGE)).await,
        [row![1i64, 70i64, 0i64], row![2i64, 1i64, 1i64], row![3i64, 71i64, 1i64]]
    );
    assert_eq!(ids(fixture.scan().filter("_row_id = 1")).await, [2]);
}
