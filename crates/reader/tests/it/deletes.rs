//! Position deletes, deletion vectors and equality deletes.

use sastrugi_spec::manifest::{ColumnMetrics, FileContent};
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{
    Field, FieldId, FileFormat, FormatVersion, PartitionField, PartitionSpec, Schema, StructType, Transform, Type,
    Value,
};

use crate::fixture::*;
use crate::row;

#[tokio::test]
async fn one_commit_deletes_its_own_rows_by_position_but_not_by_key() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered([1, 2])).await;
    let new = fixture.data(&numbered([1, 3, 4])).await.build().unwrap();
    let by_key = fixture.equality_deletes(&[1], &[1], &numbered([1])).await.build().unwrap();
    let by_position = fixture.position_deletes(&[(&new, 1)]).await.build().unwrap();
    fixture.commit(&[new, by_key, by_position]).await;
    assert_eq!(ids(fixture.scan()).await, [1, 2, 4]);
}

#[tokio::test]
async fn deletes_spare_rows_that_are_added_later() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let (old, late) =
        (fixture.add_rows(&numbered([1, 2, 3])).await, fixture.data(&numbered([1, 2, 5])).await.build().unwrap());
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([1])).await).await;
    fixture.add(fixture.position_deletes(&[(&old, 2), (&late, 2)]).await).await;
    fixture.commit(std::slice::from_ref(&late)).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([2])).await).await;
    fixture.add(fixture.position_deletes(&[(&old, 0), (&late, 1)]).await).await;
    assert_eq!(ids(fixture.scan()).await, [1, 5]);
}

#[tokio::test]
async fn a_partitioned_delete_needs_the_same_spec_and_tuple_and_an_unpartitioned_one_is_global() {
    let mut fixture = Fixture::with(schema("id long, p binary, q binary"), FormatVersion::V2, "p").await;
    let (a, b) = (Some(Value::from(vec![1u8])), Some(Value::from(vec![2u8])));
    for (first, value) in [(10, &a), (20, &b), (30, &None)] {
        let rows: Vec<Row> = [first, 1, 2].map(|id: i64| vec![Some(id.into()), value.clone(), value.clone()]).into();
        fixture.add(fixture.in_partition(fixture.data(&rows).await, vec![value.clone()])).await;
    }
    for partition in [&a, &None] {
        fixture
            .add(
                fixture
                    .in_partition(fixture.equality_deletes(&[1], &[1], &numbered([1])).await, vec![partition.clone()]),
            )
            .await;
    }
    fixture.set_spec(PartitionSpec::new(1, [PartitionField::new(1001, "q", Transform::Identity, 3)])).await;
    fixture.add(fixture.in_partition(fixture.equality_deletes(&[1], &[1], &numbered([20])).await, vec![b])).await;
    fixture.set_spec(PartitionSpec::new(2, [])).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([2])).await).await;
    assert_eq!(ids(fixture.scan()).await, [1, 10, 20, 30]);
}

#[tokio::test]
async fn a_null_key_matches_null_and_nothing_else() {
    let mut fixture = Fixture::new(schema("id long, n int, s string")).await;
    fixture
        .add_rows(&[row![1i64, 0, ""], row![2i64, _, ""], row![3i64, _, _], row![4i64, 0, "X"], row![5i64, 0, _]])
        .await;
    fixture.add(fixture.equality_deletes(&[3], &[3], &[row!["X"]]).await).await;
    assert_eq!(ids(fixture.scan().select(["id"])).await, [1, 2, 3, 5]);
    fixture.add(fixture.equality_deletes(&[2, 3], &[2, 3], &[row![_, ""]]).await).await;
    assert_eq!(ids(fixture.scan().select(["id"])).await, [1, 3, 5]);
    fixture.add(fixture.equality_deletes(&[2], &[2], &[row![_]]).await).await;
    assert_eq!(ids(fixture.scan().select(["id"])).await, [1, 5]);
}

#[tokio::test]
async fn only_the_key_columns_of_a_delete_file_count_in_whatever_order_it_has_them() {
    let mut fixture = Fixture::new(schema("id long, a int, b int")).await;
    fixture.add_rows(&[row![1i64, 1, 2], row![2i64, 2, 1], row![3i64, 3, 3]]).await;
    let other_id = ColumnMetrics::new().with_value_count(1).with_null_count(0);
    let other_id =
        other_id.with_lower_bound(99i64.to_le_bytes().to_vec()).with_upper_bound(99i64.to_le_bytes().to_vec());
    let deletes = fixture.equality_deletes(&[3, 1, 2], &[3, 2], &[row![2, 99i64, 1]]).await;
    fixture.add(deletes.column_metrics([(FieldId(1), other_id)])).await;
    assert_eq!(ids(fixture.scan().select(["id"])).await, [2, 3]);
    assert_eq!(ids(fixture.scan().select(["id"]).filter("id < 3")).await, [2]);
}

#[tokio::test]
async fn a_key_follows_its_column_through_promotion_default_and_drop() {
    let mut fixture = Fixture::with(schema("id long, n int"), FormatVersion::V3, "").await;
    fixture.add_rows(&[row![1i64, 10], row![2i64, 20], row![3i64, 30]]).await;
    fixture.add(fixture.equality_deletes(&[2], &[2], &[row![10]]).await).await;
    let id = Field::optional(1, "id", Type::Long);
    let added = Field::optional(3, "tag", Type::String).with_initial_default(Value::from("old"));
    fixture.set_schema([id.clone(), Field::optional(2, "n", Type::Long), added]).await;
    fixture.add_rows(&[row![4i64, 20i64, "new"]]).await;
    fixture.add(fixture.equality_deletes(&[2, 3], &[2, 3], &[row![20i64, "old"]]).await).await;
    assert_eq!(ids(fixture.scan()).await, [3, 4]);

    fixture.set_schema([id, Field::optional(4, "n", Type::String)]).await;
    assert_eq!(rows(fixture.scan().filter("n IS NULL")).await, [row![3i64, _], row![4i64, _]]);
}

#[tokio::test]
async fn a_key_inside_a_null_struct_is_null() {
    let inner = Type::Struct(StructType::new([Field::required(3, "k", Type::Int)]));
    let mut fixture =
        Fixture::new(Schema::new([Field::optional(1, "id", Type::Long), Field::optional(2, "s", inner)]).unwrap())
            .await;
    let key = |k: i32| Value::Struct(vec![(FieldId(3), Some(k.into()))]);
    fixture.add_rows(&[row![1i64, (key(0))], row![2i64, _], row![3i64, (key(5))]]).await;
    fixture.add(fixture.equality_deletes(&[2], &[3], &[row![_], row![(key(5))]]).await).await;
    assert_eq!(ids(fixture.scan().select(["id"])).await, [1]);
}

#[tokio::test]
async fn a_delete_file_that_many_data_files_share_is_loaded_once() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let mut files = Vec::new();
    for start in (0..20_000).step_by(1000) {
        files.push(fixture.add_rows(&numbered(start..start + 1000)).await);
    }
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered((0..20_000).step_by(2))).await).await;
    fixture.add(fixture.position_deletes(&files.iter().map(|file| (file, 1)).collect::<Vec<_>>()).await).await;
    let (rows, metrics) = read(fixture.scan()).await;
    assert_eq!(rows, numbered((0..20_000).filter(|id| id % 2 == 1 && id % 1000 != 1)));
    assert_eq!(metrics.delete_files_read(), 2);
}

#[tokio::test]
async fn positions_count_from_the_start_of_the_file_when_row_groups_and_pages_are_pruned() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let file =
        fixture.add(fixture.parquet(&batch(&fixture.schema(), &numbered(0..9000)), layout(3000, 200)).await).await;
    fixture.add(fixture.position_deletes(&[(&file, 1), (&file, 2601), (&file, 8601), (&file, 9000)]).await).await;
    let (rows, metrics) = read(fixture.scan().filter("id BETWEEN 8600 AND 8602")).await;
    assert_eq!(rows, numbered([8600, 8602]));
    assert_eq!((metrics.row_groups_skipped(), metrics.rows_skipped_by_page_index()), (2, 2800));
}

#[tokio::test]
async fn overlapping_position_deletes_are_united_and_matched_by_exact_path() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let (a, b) = (fixture.add_rows(&numbered(0..4)).await, fixture.add_rows(&numbered(10..14)).await);
    fixture.add(fixture.position_deletes(&[(&a, 0), (&b, 3), (&a, 1), (&a, 1)]).await).await;
    fixture.add(fixture.position_deletes(&[(&a, 1), (&a, 2)]).await.referenced_data_file(a.path())).await;
    assert_eq!(ids(fixture.scan()).await, [3, 10, 11, 12]);
}

#[tokio::test]
async fn a_position_delete_is_given_only_to_the_file_that_it_names() {
    use futures::TryStreamExt;
    let mut fixture = Fixture::new(schema("id long")).await;
    let (a, b) = (fixture.add_rows(&numbered([1, 2])).await, fixture.add_rows(&numbered([3, 4])).await);
    let paths = |lower: &str, upper: &str| {
        [(
            FieldId::DELETE_FILE_PATH,
            ColumnMetrics::new().with_lower_bound(Vec::from(lower)).with_upper_bound(Vec::from(upper)),
        )]
    };
    fixture.add(fixture.position_deletes(&[(&a, 0)]).await.column_metrics(paths(a.path(), a.path()))).await;
    let tasks: Vec<_> = fixture.scan().plan().await.unwrap().try_collect().await.unwrap();
    assert_eq!(tasks.iter().map(|task| task.deletes().count()).collect::<Vec<_>>(), [1, 0]);

    // Bounds that are the wrong way round say nothing.
    fixture.add(fixture.position_deletes(&[(&b, 0)]).await.column_metrics(paths("z", "a"))).await;
    assert_eq!(ids(fixture.scan()).await, [2, 4]);
}

#[tokio::test]
async fn a_deletion_vector_replaces_position_deletes_of_its_own_file_only() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let mut files = Vec::new();
    for start in [0, 10, 20] {
        files.push(fixture.add_rows(&numbered(start..start + 3)).await);
    }
    fixture.add(fixture.position_deletes(&[(&files[0], 0), (&files[2], 0)]).await).await;
    fixture.update(vec![TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).await;
    let vectors = fixture.vectors(&[(&files[0], vec![2]), (&files[1], vec![0, 1, 2])]).await;
    fixture.commit(&vectors.into_iter().map(|vector| vector.build().unwrap()).collect::<Vec<_>>()).await;
    let (rows, metrics) = read(fixture.scan()).await;
    assert_eq!((first_column(&rows), metrics.row_groups_skipped()), (vec![0, 1, 21, 22], 1));
}

#[tokio::test]
async fn a_scan_on_one_thread_finishes_however_many_delete_files_a_data_file_has() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let data = fixture.add_rows(&numbered(0..50)).await;
    let mut deletes = Vec::new();
    for id in 0..20 {
        deletes.push(fixture.position_deletes(&[(&data, id)]).await.build().unwrap());
        deletes.push(fixture.equality_deletes(&[1], &[1], &numbered([20 + id])).await.build().unwrap());
    }
    fixture.commit(&deletes).await;
    for _ in 0..10 {
        assert_eq!(fixture.scan().concurrency(1).count().await.unwrap(), 10);
    }
}

#[tokio::test]
async fn a_delete_file_whose_row_group_has_lost_rows_is_refused() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered(0..10)).await;
    let mut keys = parquet_bytes(&batch(&fixture.schema(), &numbered(0..10)), layout(10, 2));
    // The footer's last field that holds 10 is the row group's count.
    let count = keys.windows(2).rposition(|field| field == [0x16, 10 << 1]).unwrap() + 1;
    keys[count] = 8 << 1;
    let keys = fixture.file(FileFormat::Parquet, keys, 10).await;
    fixture.add(keys.content(FileContent::EqualityDeletes).equality_ids([FieldId(1)])).await;
    let error = fixture.scan().collect().await.unwrap_err();
    assert!(error.to_string().contains("it has 8 rows"), "{error}");
}

#[tokio::test]
async fn a_delete_file_with_a_wrong_recorded_count_is_applied_whole() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered(0..3)).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([0, 1])).await.record_count(1)).await;
    assert_eq!(ids(fixture.scan()).await, [2]);
}

#[tokio::test]
async fn deletes_apply_even_if_the_manifest_list_has_too_high_a_minimum_sequence_number() {
    let mut fixture = Fixture::new(schema("id long")).await;
    let data = fixture.add_rows(&numbered(0..3)).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([0])).await).await;
    fixture.add(fixture.position_deletes(&[(&data, 1)]).await).await;
    fixture.add_rows(&numbered([9])).await;
    fixture.rewrite_list(|manifests| manifests[0]["min-sequence-number"] = 4.into()).await;
    let listed = fixture.table.manifests(fixture.table.metadata().current_snapshot().unwrap()).await.unwrap();
    assert_eq!(listed[0].min_sequence_number(), 4);
    assert_eq!(ids(fixture.scan()).await, [2, 9]);
}

#[tokio::test]
async fn a_delete_file_that_is_older_than_all_data_is_not_opened_and_needs_no_known_key() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([0])).await).await;
    fixture.add(fixture.equality_deletes(&[1], &[7], &numbered([0])).await).await;
    fixture.add_rows(&numbered(0..3)).await;
    fixture.add(fixture.equality_deletes(&[1], &[1], &numbered([1])).await).await;
    let (rows, metrics) = read(fixture.scan()).await;
    assert_eq!((first_column(&rows), metrics.delete_files_read()), (vec![0, 2], 1));

    fixture.add(fixture.equality_deletes(&[1], &[7], &numbered([0])).await).await;
    let error = fixture.scan().collect().await.unwrap_err().to_string();
    assert!(error.contains("the key 7, which no schema of the table has"), "{error}");
}
