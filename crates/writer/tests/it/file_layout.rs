//! The order of rows in files, and where the files go.

use arrow_array::{Int64Array, RecordBatch, StringArray};
use sastrugi_catalog::Table;
use sastrugi_spec::update::TableUpdate;
use sastrugi_spec::{Field, SortOrder, SortOrderId, Type};
use sastrugi_writer::DataWriter;

use crate::fixture::{NewTable, ids, ids_in, noise, shared, update, write, write_with};

async fn sorted_by(table: NewTable, order: &str) -> Table {
    let table = table.create().await;
    let sort_order = SortOrder::parse(order, table.metadata().current_schema()).unwrap().with_id(1);
    let make_default = TableUpdate::SetDefaultSortOrder { sort_order_id: SortOrderId(1) };
    update(&table, [TableUpdate::AddSortOrder { sort_order }, make_default]).await
}

#[tokio::test]
async fn rows_are_sorted_by_transform_direction_and_null_order() {
    let columns = [Field::required(1, "id", Type::Long), Field::optional(2, "s", Type::String)];
    let table = sorted_by(NewTable::of(columns), "truncate(1, s) DESC NULLS LAST, id ASC").await;
    let batch = |ids: Vec<i64>, texts: Vec<Option<&str>>| {
        RecordBatch::try_from_iter([("id", shared(Int64Array::from(ids))), ("s", shared(StringArray::from(texts)))])
    };
    let batches =
        [batch(vec![1, 5, 4], vec![None, Some("az"), Some("b")]), batch(vec![3, 2], vec![Some("a"), Some("bz")])];
    let batches = batches.map(Result::unwrap);
    let files = write(&table, batches.clone()).await;
    assert_eq!(
        (ids_in(&table, &files[0]).await, files[0].sort_order_id()),
        (vec![2, 4, 3, 5, 1], Some(SortOrderId(1)))
    );

    let files = write_with(DataWriter::new(&table).without_sorting(), batches).await;
    assert_eq!((ids_in(&table, &files[0]).await, files[0].sort_order_id()), (vec![1, 5, 4, 3, 2], None));
}

#[tokio::test]
async fn input_beyond_the_budget_makes_several_sorted_files_unless_it_is_in_order() {
    let table = sorted_by(NewTable::of_ids(), "id").await;
    let input = |value: fn(i64) -> i64| (0..30).map(move |batch| ids((batch * 1000..(batch + 1) * 1000).map(value)));
    let files = write_with(DataWriter::new(&table).memory_budget(1 << 20), input(noise)).await;
    assert!((2..10).contains(&files.len()), "{}", files.len());
    let mut rows = 0;
    for file in &files {
        let ids = ids_in(&table, file).await;
        assert!(ids.is_sorted() && file.sort_order_id() == Some(SortOrderId(1)));
        rows += ids.len();
    }
    assert_eq!(rows, 30_000);

    let files = write_with(DataWriter::new(&table).memory_budget(1 << 20), input(|id| id)).await;
    assert_eq!((files.len(), files[0].sort_order_id()), (1, Some(SortOrderId(1))));
}

#[tokio::test]
async fn short_runs_share_a_file_that_claims_no_order() {
    let table = sorted_by(NewTable::of_ids().partitioned("bucket(64, id)"), "id").await;
    let input = (0..100).map(|batch| ids((batch * 1000..(batch + 1) * 1000).map(noise)));
    let files = write_with(DataWriter::new(&table).memory_budget(6 << 20), input).await;
    assert!(files.len() < 128, "{}", files.len());
    assert!(files.iter().any(|file| file.sort_order_id().is_none()));
    for file in &files {
        assert_eq!(ids_in(&table, file).await.is_sorted(), file.sort_order_id().is_some());
    }
}

#[tokio::test]
async fn object_store_layout_spreads_files_under_hashed_folders() {
    let hashed = || NewTable::of_ids().partitioned("id").with("write.object-storage.enabled", true);
    let cases = [
        (hashed(), "memory://lake/t/data/", "/id=0/"),
        (hashed().with("write.data.path", "memory://shared/all"), "memory://shared/all/", "/lake/t/id=0/"),
        (hashed().with("write.object-storage.partitioned-paths", false), "memory://lake/t/data/", "-"),
    ];
    for (table, folder, after_hash) in cases {
        let files = write(&table.create().await, [ids(0..4)]).await;
        let split = |file: usize| files[file].path().strip_prefix(folder).unwrap().split_at(23);
        let (hash, rest) = split(0);
        assert_eq!(hash.replace('1', "0"), "0000/0000/0000/00000000");
        assert!(rest.strip_prefix(after_hash).is_some_and(|name| !name.contains('/')), "{rest}");
        assert!((1..4).any(|file| split(file).0 != hash));
    }
}

/// The last row group has taken no memory yet, and no file is open.
#[tokio::test]
async fn a_few_null_rows_that_follow_a_finished_file_are_written() {
    let table = NewTable::of_type("decimal(18, 0)").with("write.parquet.row-group-limit", 2000);
    let table = table.with("write.target-file-size-bytes", 4000).create().await;
    let nulls = |rows| [crate::fixture::column(arrow_array::Decimal128Array::new_null(rows))];
    let file_rows = write(&table, nulls(300_000)).await[0].record_count() as usize;
    // Enough to be encoded before the writer is finished.
    let rows = (1_usize << 20).next_multiple_of(file_rows) + 3;
    let files = write(&table, nulls(rows)).await;
    assert_eq!(files.iter().map(|file| file.record_count()).sum::<u64>(), rows as u64);
}
