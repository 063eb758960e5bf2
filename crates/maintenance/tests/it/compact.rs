//! Compaction on its own.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use futures::TryStreamExt;
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::TableScanExt;
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound, Unavailable};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::FileContent;
use sastrugi_spec::table::Operation;
use sastrugi_testkit::{Effect, Fault, FaultyStore, Verb, Warehouse, assert_error};
use sastrugi_writer::TableWriteExt;

use crate::fixture::{Fixture, all_but, assert_sound, column, files, head, orphans};
use crate::people::{MERGE_ON_READ, create, delete_by_key, people, rows};

async fn in_tens(mut table: Table, tens: i64) -> Table {
    for ten in 0..tens {
        table = table.append([people(ten * 10..ten * 10 + 10)]).await.unwrap();
    }
    table
}

async fn contents(table: &Table) -> Vec<FileContent> {
    files(table, "main").await.iter().map(|file| file.content()).collect()
}

#[tokio::test]
async fn rows_and_lineage_stay_and_every_kind_of_delete_file_goes() {
    for version in [V1, V2, V3] {
        let warehouse = Warehouse::new().await;
        let modes = if version == V1 { &[][..] } else { &MERGE_ON_READ };
        let mut table = in_tens(create(&warehouse, version, "bucket(2, id)", modes).await, 4).await;
        table = table.delete("id IN (3, 14)").await.unwrap().update("id = 25").set("age", 1).await.unwrap();
        if version > V1 {
            table = delete_by_key(&table, "id", [5, 33]).await;
        }
        let (expected, stored) = (rows(&table).await, warehouse.files());
        let rehearsal = table.compact().dry_run().await.unwrap();
        assert_eq!(warehouse.files(), stored);

        let report = table.compact().await.unwrap();
        let counts =
            |it: &sastrugi_maintenance::CompactReport| (it.files_rewritten(), it.delete_files_removed(), it.groups());
        assert_eq!(counts(&report), counts(&rehearsal), "{version}");
        assert_eq!(rows(report.table()).await, expected);
        assert_eq!(contents(report.table()).await, [FileContent::Data; 2]);
        assert_eq!(report.table().metadata().current_snapshot().unwrap().summary().operation(), &Operation::Replace);
        assert_sound(report.table()).await;
        assert_eq!(
            head(table.compact().await.unwrap().table()),
            head(report.table()),
            "a second run has nothing to do"
        );
    }
}

#[tokio::test]
async fn a_filter_chooses_whole_files_and_leaves_the_deletes_that_others_need() {
    let fixture = Fixture::with_deletes("partition").await;
    let report = fixture.table.compact().filter("id = 3 OR id = 7").await.unwrap();
    assert_eq!((report.files_rewritten(), report.files_added(), report.delete_files_removed()), (2, 1, 2));
    assert_eq!(column(report.table(), "main", "id").await, all_but(&[1, 2, 6, 11]));
    assert_eq!(contents(report.table()).await.iter().filter(|it| **it != FileContent::Data).count(), 1);
}

#[tokio::test]
async fn an_equality_delete_stays_for_as_long_as_one_older_file_does() {
    let warehouse = Warehouse::new().await;
    let table = delete_by_key(&in_tens(create(&warehouse, V2, "", &[]).await, 2).await, "id", [1, 11]).await;
    let expected = rows(&table).await;
    for (filter, dropped) in [("id < 10", 0), ("id >= 10", 1)] {
        let report = table.compact().filter(filter).await.unwrap();
        assert_eq!((report.files_rewritten(), report.delete_files_removed()), (1, dropped));
        assert_eq!(rows(report.table()).await, expected);
    }
}

#[tokio::test]
async fn files_of_an_earlier_spec_join_those_of_the_current_one() {
    let warehouse = Warehouse::new().await;
    let table = in_tens(create(&warehouse, V3, "bucket(3, id)", &[]).await, 2).await;
    let table = table.update_spec().clear().add_field("truncate(15, id)").await.unwrap();
    let table = table.append([people(20..25)]).await.unwrap();
    let after = table.compact().await.unwrap().into_table();
    assert_eq!(rows(&after).await, rows(&table).await);
    let specs: Vec<_> = files(&after, "main").await.iter().map(|file| file.spec_id()).collect();
    assert_eq!(specs, [after.metadata().default_spec().id(); 2]);
    assert_sound(&after).await;
}

#[tokio::test]
async fn thresholds_leave_files_alone() {
    let warehouse = Warehouse::new().await;
    let table = in_tens(create(&warehouse, V2, "", &MERGE_ON_READ).await, 3).await.delete("id < 2").await.unwrap();
    let rewritten = async |fraction| {
        table.compact().min_files(4).min_deleted_fraction(fraction).dry_run().await.unwrap().files_rewritten()
    };
    assert_eq!((rewritten(0.3).await, rewritten(0.2).await), (0, 3));
    assert_error(table.compact().min_deleted_fraction(30.0).await, InvalidInput, "from 0 to 1");
}

#[tokio::test]
async fn groups_commit_separately_and_a_failure_keeps_those_before() {
    let faults = FaultyStore::new();
    let warehouse = Warehouse::with_storage(faults.storage()).await;
    let table = create(&warehouse, V3, "bucket(2, id)", &[]).await;
    let table = in_tens(table, 2).await;
    let size = files(&table, "main").await.iter().map(|file| file.file_size()).max().unwrap();
    faults.inject(Fault::new(Verb::Put, Effect::Fail).on(".parquet").after(1));
    assert_error(table.compact().group_size(2 * size).await, Unavailable, ".parquet");
    faults.heal();

    let halfway = table.refresh().await.unwrap();
    assert_eq!((contents(&halfway).await.len(), rows(&halfway).await), (3, rows(&table).await));
    assert_eq!(orphans(&warehouse).await, [].into());
}

#[tokio::test]
async fn a_sort_beyond_the_budget_gives_files_that_do_not_overlap() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V3, "", &[]).await;
    let table = table.append([people((0..40_000).map(|id| id * 7919 % 40_000))]).await.unwrap();
    let table = table.set_sort_order("id DESC").await.unwrap();
    let sort = || table.compact().sort().memory_budget(1 << 20).target_file_size(100_000);
    assert_error(sort().spill_folder(warehouse.path().join("missing")).await, Unavailable, "temporary files");

    let after = sort().await.unwrap().into_table();
    let batches = after.scan().in_order().select(["id"]).collect().await.unwrap();
    let ids = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec());
    assert!(ids.eq((0..40_000).rev()));
    let written = files(&after, "main").await;
    assert!(
        written.len() > 1
            && written.iter().all(|it| it.sort_order_id() == Some(after.metadata().default_sort_order().id()))
    );
}

#[tokio::test]
async fn a_z_order_prunes_by_each_column_however_their_ranges_differ() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await.append([people(0..30_000)]).await.unwrap();
    let after = table.compact().z_order(["id", "age"]).target_file_size(4000).await.unwrap().into_table();
    let planned =
        async |filter| after.scan().filter(filter).plan().await.unwrap().try_collect::<Vec<_>>().await.unwrap().len();
    let all = planned("TRUE").await;
    assert!(all >= 16 && planned("id = 7000").await <= all / 2 && planned("age = 80").await <= all / 2, "{all}");
    assert_eq!(column(&after, "main", "id").await, Vec::from_iter(0..30_000));
}

#[tokio::test]
async fn only_the_named_branch_changes_and_mistakes_are_named() {
    let fixture = Fixture::with_deletes("file").await;
    let table = fixture.table.update_refs().create_branch("side", "main").create_tag("tag", "main").await.unwrap();
    let after = table.compact().branch("side").await.unwrap().into_table();
    assert_eq!((head(&after), files(&after, "side").await.len()), (head(&table), 2));
    assert_error(table.compact().branch("sid").await, NotFound, "side");
    assert_error(table.compact().branch("tag").await, InvalidInput, "a tag");
    assert_error(table.compact().sort().await, InvalidInput, "no order");
    assert_error(table.compact().z_order(["idd"]).await, InvalidInput, "idd");
}

#[tokio::test]
async fn a_file_that_is_listed_twice_is_refused() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await.append([people(0..3)]).await.unwrap();
    let table = table.append_files(files(&table, "main").await).without_duplicate_check().await.unwrap();
    sastrugi_testkit::assert_error(table.compact().await, sastrugi_spec::ErrorKind::CorruptFile, "twice");
}
