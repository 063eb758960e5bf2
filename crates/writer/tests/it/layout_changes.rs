//! Changing the partition spec, the sort order, properties and the location.

use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::update::{TableRequirement, TableUpdate};
use sastrugi_spec::{ErrorKind, FormatVersion, Type};
use sastrugi_testkit::assert_error;
use sastrugi_writer::TableWriteExt;

use crate::fixture::{NewTable, entries, head, ids, ids_on};
use crate::schema_changes::table;

fn fields(table: &Table) -> Vec<String> {
    let fields = table.metadata().default_spec().fields().iter();
    fields.map(|field| format!("{} {} {}", field.id(), field.name(), field.transform())).collect()
}

#[tokio::test]
async fn partition_field_added_again_gets_its_id_and_name_back() {
    let table = table("id: long, at: date").partitioned("bucket(4, id), month(at)").create().await;
    let table = table.update_spec().remove_field("id_bucket").add_field("bucket(8, id)").await.unwrap();
    assert_eq!(fields(&table), ["1001 at_month month", "1002 id_bucket_8 bucket[8]"]);
    let table = table.update_spec().add_field("bucket(4, id)").rename_field("month(at)", "m").await.unwrap();
    assert_eq!(fields(&table), ["1001 m month", "1002 id_bucket_8 bucket[8]", "1000 id_bucket bucket[4]"]);
    let table = table.update_spec().clear().add_named_field("y", "year(at)").await.unwrap();
    assert_eq!(fields(&table), ["1003 y year"]);
}

#[tokio::test]
async fn format_1_voids_a_removed_field_in_place_and_adds_at_the_end() {
    let table = table("id: long, at: date").version(FormatVersion::V1).partitioned("id, month(at)").create().await;
    let table = table.update_spec().remove_field("id").add_field("day(at)").await.unwrap();
    assert_eq!(fields(&table), ["1000 id void", "1001 at_month month", "1002 at_day day"]);
    let table = table.update_spec().clear().add_field("id, day(at)").await.unwrap();
    assert_eq!(fields(&table), ["1000 id_1000 void", "1001 at_month void", "1002 at_day day", "1003 id identity"]);
    let table = table.append([ids([1, 2])]).await.unwrap();

    let table = table.upgrade(FormatVersion::V2).await.unwrap().into_table();
    let table = table.update_spec().add_field("month(at)").await.unwrap();
    assert_eq!(fields(&table), ["1002 at_day day", "1003 id identity", "1001 at_month month"]);
    assert_eq!(ids_on(&table.append([ids([3])]).await.unwrap(), "main").await, [1, 2, 3]);
}

#[tokio::test]
async fn illegal_partition_change_is_refused() {
    let table = table("id: long, at: date, x: double").partitioned("year(at), month(at)").create().await;
    let table = table.update_spec().remove_field("at_year").await.unwrap();
    let cases = [
        (table.update_spec().add_field("month(at)"), "\"at_month\" is there already"),
        (table.update_spec().add_field("bucket(4, x)"), "column x: bucket[4] does not apply to double"),
        (table.update_spec().add_field("void(x)"), "partitions nothing"),
        (table.update_spec().remove_field("day(at)"), "the table has month(at)"),
        (table.update_spec().rename_field("at_month", "id"), "name of a column"),
        (table.update_spec().add_named_field("at_year", "id"), "current or past"),
        (table.update_spec().add_named_field("both", "id, x"), "one field"),
    ];
    for (update, says) in cases {
        assert_error(update.await, ErrorKind::InvalidInput, says);
    }
}

#[tokio::test]
async fn change_to_what_the_table_has_commits_nothing() {
    let (table, catalog) = table("id: long").partitioned("id").with("k", "v").create_faulty().await;
    let same = table.update_spec().clear().add_field("id").await.unwrap().set_sort_order("").await.unwrap();
    let same = same.update_properties().set("k", "v").remove("absent").await.unwrap();
    let same = same.set_location("memory://lake/t/").await.unwrap();
    assert_eq!((same.last_commit().unwrap().attempts(), catalog.commits().len()), (0, 0));
}

#[tokio::test]
async fn sort_order_that_the_table_had_is_chosen_and_not_added_again() {
    let mut table = table("id: long, at: date").create().await;
    for (keys, id) in [("id DESC", 1), ("day(at), id", 2), ("", 0), ("id DESC", 1)] {
        table = table.set_sort_order(keys).await.unwrap();
        let order = table.metadata().default_sort_order();
        assert_eq!((order.describe(table.metadata().current_schema()).as_str(), order.id().0), (keys, id));
    }
    assert_eq!(table.metadata().sort_orders().len(), 3);
}

#[tokio::test]
async fn schema_or_spec_that_the_table_had_is_chosen_by_its_id() {
    let (first, catalog) = table("id: long").create_faulty().await;
    let table = first.update_schema().add_column("b", Type::Int).await.unwrap();
    let table = table.update_schema().drop_column("b").await.unwrap();
    let table = table.update_spec().add_field("id").await.unwrap();
    drop(table.update_spec().remove_field("id").await.unwrap());

    let (schema_id, spec_id) = (first.metadata().current_schema().id(), first.metadata().default_spec().id());
    let commits = catalog.commits();
    assert_eq!(commits[1].updates(), [TableUpdate::SetCurrentSchema { schema_id }]);
    assert!(commits[1].requirements().contains(&TableRequirement::AssertDefaultSpecId { default_spec_id: spec_id }));
    assert_eq!(commits[3].updates(), [TableUpdate::SetDefaultSpec { spec_id }]);
}

#[tokio::test(start_paused = true)]
async fn earlier_spec_or_order_does_not_return_once_its_column_is_dropped() {
    let table = table("id: long, b: int").partitioned("b").create().await.set_sort_order("b").await.unwrap();
    let stale = table.update_spec().clear().await.unwrap().set_sort_order("").await.unwrap();
    drop(stale.update_schema().drop_column("b").await.unwrap());
    assert_error(stale.update_spec().add_field("b").await, ErrorKind::Conflict, "another writer");
    assert_error(stale.set_sort_order("b").await, ErrorKind::Conflict, "another writer");
}

#[tokio::test]
async fn property_that_would_break_later_writes_is_refused() {
    let table = NewTable::of_ids().create().await;
    let cases = [
        ("format-version", "2"),
        ("current-snapshot-id", "1"),
        ("write.parquet.compression-codec", "zip"),
        ("write.target-file-size-bytes", "big"),
        ("write.delete.mode", "merge"),
        ("write.merge.isolation-level", "none"),
        ("write.delete.granularity", "row"),
        ("commit.retry.num-retries", "-1"),
        ("write.metadata.metrics.column.idd", "full"),
        ("write.metadata.metrics.column.id", "all"),
        ("encryption.key-id", "k"),
        (NAME_MAPPING, "{"),
    ];
    for (key, value) in cases {
        assert_error(table.update_properties().set(key, value).await, ErrorKind::InvalidInput, key);
    }
}

#[tokio::test]
async fn bad_property_left_by_another_writer_can_be_removed() {
    let new = NewTable::of_ids().with("commit.retry.num-retries", "many").with("write.delete.mode", "both");
    let table = new.create().await.update_properties().remove("commit.retry.num-retries").set("a", "b").await.unwrap();
    assert_eq!(["commit.retry.num-retries", "a"].map(|key| table.metadata().property(key)), [None, Some("b")]);
}

#[tokio::test]
async fn new_location_takes_new_files_and_old_ones_stay_readable() {
    let table = NewTable::of_ids().create().await.append([ids([1])]).await.unwrap();
    assert_error(table.set_location("moved").await, ErrorKind::InvalidInput, "absolute");
    let table = table.set_location("memory://lake/moved").await.unwrap().append([ids([2])]).await.unwrap();
    let entries = entries(&table, head(&table)).await;
    assert_eq!(entries.iter().filter(|it| it.data_file().path().starts_with("memory://lake/moved/")).count(), 1);
    assert_eq!(ids_on(&table, "main").await, [1, 2]);
}
