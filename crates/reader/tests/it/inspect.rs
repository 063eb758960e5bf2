//! Metadata tables. The interop tests compare their values with Spark's.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use sastrugi_reader::{Inspect, MetadataTable, TableScanExt};
use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_spec::{Field, Schema, Type};
use sastrugi_testkit::{Warehouse, assert_error, orders};
use sastrugi_writer::{TableWriteExt, UpsertWriter};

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
