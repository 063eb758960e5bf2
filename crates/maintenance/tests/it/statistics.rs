//! Sketches and partition statistics.

use parquet::file::reader::{FileReader, SerializedFileReader};
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::ErrorKind::{InvalidInput, Unauthorized};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::puffin::PuffinReader;
use sastrugi_testkit::{CommitFault, Warehouse, assert_error};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, on_disk};
use crate::people::{MERGE_ON_READ, create, people};

#[tokio::test]
async fn counts_are_of_live_rows_exact_when_few_and_close_when_many() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &MERGE_ON_READ).await.append([people(0..50_000)]).await.unwrap();
    let report = table.delete("age < 10").await.unwrap().analyze().await.unwrap();
    let live = (0..50_000).filter(|id| id % 7 == 0 || id * 37 % 100 >= 10).count() as u64;
    assert_eq!((report.distinct_counts()["age"], report.partitions()), (90, 0));
    assert!(["id", "email"].iter().all(|name| report.distinct_counts()[*name].abs_diff(live) < live / 25), "{report}");
}

#[tokio::test]
async fn a_second_analysis_keeps_the_sketches_of_other_columns() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await.append([people(0..5)]).await.unwrap();
    table.analyze().columns(["id", "age"]).await.unwrap();
    let table = table.analyze().columns(["email", "id"]).await.unwrap().into_table();
    let [file] = table.metadata().statistics() else { panic!("one file for a snapshot") };
    let stored = PuffinReader::new(file.path(), &std::fs::read(on_disk(file.path())).unwrap()).unwrap();
    let counts: Vec<_> =
        stored.blobs().iter().map(|blob| (blob.fields()[0].0, blob.properties()["ndv"].as_str())).collect();
    assert_eq!((counts, file.blobs().len()), (vec![(3, "4"), (1, "5"), (2, "5")], 3));
    assert_error(table.analyze().columns(["nope"]).await, InvalidInput, "nope");
}

#[tokio::test]
async fn partition_statistics_are_sorted_with_nulls_first_and_count_vectors_apart() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V3, "truncate(50, age)", &MERGE_ON_READ).await.append([people(1..9)]).await.unwrap();
    let table = table.delete("id = 2").await.unwrap().analyze().await.unwrap().into_table();
    let file = std::fs::File::open(on_disk(table.metadata().partition_statistics()[0].path())).unwrap();
    let rows = SerializedFileReader::new(file)
        .unwrap()
        .get_row_iter(None)
        .unwrap()
        .map(|row| {
            let values: Vec<_> = row.unwrap().into_columns().into_iter().map(|(_, value)| value.to_string()).collect();
            [0, 2, 5, 6, 9, 12].map(|at| values[at].as_str()).join(" ")
        })
        .collect::<Vec<_>>();
    assert_eq!(rows, ["{age_trunc: null} 1 0 0 1 0", "{age_trunc: 0} 4 0 0 4 0", "{age_trunc: 50} 3 1 0 2 1"]);
}

#[tokio::test]
async fn a_dry_run_and_a_refused_commit_leave_no_file() {
    let fixture = Fixture::with_deletes("file").await;
    assert_eq!(fixture.table.analyze().dry_run().await.unwrap().distinct_counts()["id"], 16);
    fixture.catalog.inject([CommitFault::Refuse(Unauthorized)]);
    assert_error(fixture.table.analyze().await, Unauthorized, "analyze");
    assert_eq!(fixture.orphans().await, [].into());
}
