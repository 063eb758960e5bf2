//! Metadata tables. The interop tests compare their values with Spark's.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use sastrugi_reader::{Inspect, MetadataTable, TableScanExt};
use sastrugi_spec::ErrorKind::{InvalidInput, Unsupported};
use sastrugi_spec::{Field, FormatVersion, PartitionField, PartitionSpec, Schema, Transform, Type};
use sastrugi_testkit::{Warehouse, assert_error, orders};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

use crate::fixture::{Fixture, ids, numbered, on_disk, schema};
use crate::row;

async fn count(inspect: Inspect) -> usize {
    let (schema, batches) = (inspect.schema().unwrap(), inspect.collect().await.unwrap());
    batches.iter().inspect(|batch| assert_eq!(batch.schema(), schema)).map(|batch| batch.num_rows()).sum()
}

#[tokio::test]
async fn files_has_every_kind_of_file_and_follows_the_chosen_snapshot() {
    let (_warehouse, table) = orders().await;
    let first = table.metadata().current_snapshot().unwrap().id();
    let table = table.update_properties().set("write.delete.mode", "merge-on-read").await.unwrap();
    let table = table.delete("id = 1").await.unwrap();
    let mut writer = UpsertWriter::new(&table, ["id"]).unwrap();
    writer.delete(table.scan().filter("id = 2").collect().await.unwrap().remove(0)).await.unwrap();
    let table = writer.commit().await.unwrap();

    let batches = table.inspect(MetadataTable::Files).collect().await.unwrap();
    let mut contents: Vec<_> =
        batches.iter().flat_map(|it| it["content"].as_primitive::<Int32Type>().values().to_vec()).collect();
    contents.sort_unstable();
    assert_eq!(contents, [0, 1, 2]);
    let mut counts = Vec::new();
    for kind in MetadataTable::ALL {
        counts.push(count(table.inspect(*kind)).await);
    }
    assert_eq!(counts, [3, 3, 1, 5, 3, 3, 1, 3, 1, 2, 1, 6, 3, 3, 1, 2]);
    assert_eq!(count(table.inspect(MetadataTable::Files).snapshot(first)).await, 1);
    assert_error(table.inspect(MetadataTable::AllFiles).snapshot(first).stream().await, InvalidInput, "whole history");
}

#[tokio::test]
async fn a_table_that_was_never_written_to_has_only_its_metadata_file() {
    let warehouse = Warehouse::new().await;
    let table =
        warehouse.create(warehouse.request("t", Schema::new([Field::required(1, "id", Type::Long)]).unwrap())).await;
    for kind in MetadataTable::ALL {
        assert_eq!(
            count(table.inspect(*kind)).await,
            usize::from(*kind == MetadataTable::MetadataLogEntries),
            "{kind}"
        );
    }
}

#[test]
fn names_are_read_in_any_case_and_with_hyphens() {
    assert_eq!("All-Data-Files".parse::<MetadataTable>().unwrap(), MetadataTable::AllDataFiles);
    assert_error("file".parse::<MetadataTable>(), InvalidInput, "snapshots, history");
}

#[tokio::test]
async fn partition_values_are_not_shown_where_format_1_gave_one_id_to_two_fields() {
    let mut fixture =
        Fixture::with(schema("id long, region string, country string"), FormatVersion::V1, "region").await;
    fixture.add(fixture.in_partition(fixture.data(&[row![1i64, "north", "NO"]]).await, row!["north"])).await;
    fixture.set_spec(PartitionSpec::new(1, [PartitionField::new(1000, "country", Transform::Identity, 3)])).await;

    let says = "region and country share the id 1000";
    for kind in [MetadataTable::Files, MetadataTable::Entries, MetadataTable::Partitions] {
        assert_error(fixture.table.inspect(kind).collect().await, Unsupported, says);
    }
    assert_error(fixture.scan().select(["_partition"]).collect().await, Unsupported, says);
    assert_error(fixture.scan().filter("_partition.country = 'NO'").collect().await, Unsupported, says);
    assert_eq!(ids(fixture.scan().filter("country = 'NO'")).await, [1]);
}

#[tokio::test]
async fn a_snapshot_that_names_no_operation_shows_none() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V1, "").await;
    fixture.add_rows(&numbered([1])).await;
    let path = on_disk(fixture.table.metadata_location().unwrap()).to_owned();
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("\"summary\"", "\"unread\"")).unwrap();
    fixture.reload().await;
    let snapshots = fixture.table.inspect(MetadataTable::Snapshots).collect().await.unwrap();
    assert!(snapshots[0]["operation"].is_null(0));
}

#[tokio::test]
async fn a_manifest_that_is_listed_twice_counts_twice_as_in_a_scan() {
    let mut fixture = Fixture::new(schema("id long")).await;
    fixture.add_rows(&numbered([1])).await;
    let first = fixture.table.metadata().current_snapshot().unwrap().id();
    fixture.commit(&[]).await;
    fixture.rewrite_list(|list| list.push(list[0].clone())).await;
    assert_eq!(ids(fixture.scan()).await, [1, 1]);
    assert_eq!(count(fixture.table.inspect(MetadataTable::Files)).await, 2);
    let inserted = fixture.table.changes().after(first).collect().await.unwrap();
    assert_eq!(inserted.iter().map(|batch| batch.num_rows()).sum::<usize>(), 1);
}
