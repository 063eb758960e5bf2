//! Erasure, checked by decoding every file that is left without the reader's help.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, StructArray};
use parquet::arrow::ArrowWriter;
use parquet::file::reader::{FileReader, SerializedFileReader};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_catalog::Table;
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_reader::internal::position_delete_columns;
use sastrugi_spec::ErrorKind::{Conflict, InvalidInput};
use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::manifest::{DataFile, FileContent};
use sastrugi_spec::{FileFormat, FormatVersion};
use sastrugi_testkit::{Effect, Fault, FaultyCatalog, FaultyStore, Verb, Warehouse, assert_error};
use sastrugi_writer::{DataWriter, TableWriteExt};

use crate::fixture::{assert_sound, column, files, head, on_disk};
use crate::people::{MERGE_ON_READ, create, delete_by_key, people, rows, schema};

/// The lowest value of its file, and so one of its bounds.
const FILTER: &str = "email = '010@snow.test'";

/// The files in which the subject's address can be found, and the folders that are named for it.
fn traces(warehouse: &Warehouse) -> Vec<PathBuf> {
    let has = |bytes: &[u8]| {
        ["010@snow", "010%40snow"].iter().any(|text| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    };
    let decoded = |path: &PathBuf| {
        let mut bytes = fs::read(path).unwrap();
        let stored = bytes::Bytes::from(bytes.clone());
        if stored.starts_with(b"PAR1") {
            let reader = SerializedFileReader::new(stored).unwrap();
            let rows = reader.get_row_iter(None).unwrap();
            bytes.extend(rows.flat_map(|row| row.unwrap().to_string().into_bytes()));
        } else if stored.starts_with(b"Obj") {
            let reader = apache_avro::Reader::new(&stored[..]).unwrap();
            reader.for_each(|record| flatten(&record.unwrap(), &mut bytes));
        }
        bytes
    };
    let mut found: Vec<_> = warehouse.files().into_iter().filter(|path| has(&decoded(path))).collect();
    let folders =
        fs::read_dir(warehouse.path().join("db/t/data")).into_iter().flatten().map(|entry| entry.unwrap().path());
    found.extend(folders.filter(|path| has(path.to_str().unwrap().as_bytes())));
    found
}

fn flatten(value: &apache_avro::types::Value, out: &mut Vec<u8>) {
    use apache_avro::types::Value;
    match value {
        Value::Bytes(bytes) | Value::Fixed(_, bytes) => out.extend(bytes),
        Value::String(text) => out.extend(text.bytes()),
        Value::Union(_, inner) => flatten(inner, out),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, out)),
        Value::Record(fields) => fields.iter().for_each(|(_, field)| flatten(field, out)),
        _ => {}
    }
}

/// The subject is on two branches and a tag, in a file that has been rewritten since, and after a tag that lacks it.
async fn with_history(warehouse: &Warehouse, version: FormatVersion, spec: &str, modes: &[(&str, &str)]) -> Table {
    let table = create(warehouse, version, spec, modes).await.append([people(0..4)]).await.unwrap();
    let table = table.update_refs().create_tag("before", "main").await.unwrap().append([people(10..14)]).await.unwrap();
    let table = table.update_refs().create_tag("with", "main").create_branch("side", "main").await.unwrap();
    let table = table.delete("id IN (1, 12)").await.unwrap().append([people([20])]).branch("side").await.unwrap();
    table.analyze().await.unwrap().into_table()
}

async fn assert_erased(warehouse: &Warehouse) {
    let table = warehouse.load("t").await;
    assert_eq!(traces(warehouse), [] as [PathBuf; 0]);
    assert_eq!(column(&table, "main", "id").await, [0, 2, 3, 11, 13]);
    assert_eq!(column(&table, "side", "id").await, [0, 1, 2, 3, 11, 12, 13, 20]);
    assert_eq!(table.metadata().refs().keys().collect::<Vec<_>>(), ["before", "main", "side"]);
    assert_sound(&table).await;
}

#[tokio::test]
async fn no_file_that_is_left_has_the_value_and_all_else_stays() {
    for (version, spec, modes) in [
        (V1, "", &[][..]),
        (V2, "", &MERGE_ON_READ),
        (V3, "", &MERGE_ON_READ),
        (V2, "email", &[]),
        (V3, "bucket(2, id)", &[]),
    ] {
        let warehouse = Warehouse::new().await;
        let table = with_history(&warehouse, version, spec, modes).await;
        let (mut expected, stored) = (rows(&table).await, warehouse.files());
        assert!(traces(&warehouse).iter().any(|file| file.extension().is_some_and(|it| it == "avro")));

        let plan = table.erase(FILTER).only_if(|_| false).await.unwrap();
        assert_eq!((plan.is_dry_run(), warehouse.files()), (true, stored));
        assert_eq!((plan.rows()["main"], plan.rows()["side"], plan.tags()), (1, 1, &["with".to_owned()][..]));
        assert_eq!(plan.snapshots().len(), 3);

        let report = table.erase(FILTER).await.unwrap();
        assert!(plan.snapshots().iter().all(|id| report.snapshots().contains(id)) && report.tags() == plan.tags());
        assert_erased(&warehouse).await;
        expected.retain(|row| row[0] != Some(10));
        assert_eq!(rows(report.table()).await, expected, "the other rows keep their lineage");
    }
}

#[tokio::test]
async fn an_erasure_that_matches_nothing_changes_nothing() {
    let warehouse = Warehouse::new().await;
    let table = with_history(&warehouse, V2, "", &MERGE_ON_READ).await;
    let stored = warehouse.files();
    for filter in ["email = '011@snow.tes'", "id IS NULL"] {
        let report = table.erase(filter).await.unwrap();
        assert_eq!((report.snapshots(), &warehouse.files()), (&[][..], &stored));
    }
}

#[tokio::test]
async fn a_row_that_was_deleted_already_goes_from_files_and_from_equality_deletes() {
    for how in ["position", "email", "id"] {
        let warehouse = Warehouse::new().await;
        let table = create(&warehouse, V2, "", &MERGE_ON_READ).await.append([people(0..4)]).await.unwrap();
        let table = table.append([people(10..14)]).await.unwrap();
        let table = if how == "position" {
            table.delete("id IN (2, 10)").await.unwrap()
        } else {
            delete_by_key(&table, how, [2, 10]).await
        };
        let report = table.erase(FILTER).await.unwrap();
        assert_eq!((report.rows()["main"], traces(&warehouse)), (0, vec![]));
        assert_eq!(column(report.table(), "main", "id").await, [0, 1, 3, 11, 12, 13]);
        let left = files(report.table(), "main").await;
        assert!(left.iter().all(|file| file.content() != FileContent::EqualityDeletes), "{how} is the subject's key");
    }
}

#[tokio::test]
async fn a_position_delete_file_that_repeats_the_row_goes() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await.append([people([0, 1])]).await.unwrap();
    let layout = Arc::new(to_arrow_schema(&position_delete_columns(schema().fields()).unwrap(), StringLayout::Plain));
    let arrow_schema::DataType::Struct(fields) = layout.field(2).data_type().clone() else { panic!("no row") };
    let paths = StringArray::from(vec![files(&table, "main").await[0].path(), "gone"]);
    let row = StructArray::new(fields, people([0, 10]).columns().to_vec(), None);
    let columns = vec![Arc::new(paths) as ArrayRef, Arc::new(Int64Array::from(vec![0, 0])), Arc::new(row)];
    let location = format!("{}/data/deletes.parquet", table.metadata().location());
    let mut writer = ArrowWriter::try_new(fs::File::create(on_disk(&location)).unwrap(), layout.clone(), None).unwrap();
    writer.write(&RecordBatch::try_new(layout, columns).unwrap()).unwrap();
    writer.close().unwrap();
    let size = fs::metadata(on_disk(&location)).unwrap().len();
    let file = DataFile::builder(location, FileFormat::Parquet)
        .content(FileContent::PositionDeletes)
        .record_count(2)
        .file_size(size);
    let table = table.change_files().add([file.build().unwrap()]).await.unwrap();

    let table = table.erase(FILTER).await.unwrap().into_table();
    assert_eq!((traces(&warehouse), column(&table, "main", "id").await), (vec![], vec![1]));
}

#[tokio::test]
async fn bounds_go_that_have_outlived_their_file() {
    let warehouse = Warehouse::new().await;
    let table =
        create(&warehouse, V2, "", &[]).await.append([people(10..14)]).await.unwrap().delete("id = 10").await.unwrap();
    let table = table.expire().older_than_ms(i64::MAX).await.unwrap().into_table();
    assert_eq!(traces(&warehouse).len(), 1);
    let table = table.erase(FILTER).await.unwrap().into_table();
    assert_eq!((traces(&warehouse), column(&table, "main", "id").await), (vec![], vec![11, 12, 13]));
}

#[tokio::test]
async fn an_orphan_with_the_value_is_named_while_a_commit_may_need_it_and_deleted_after() {
    let warehouse = Warehouse::new().await;
    let table = with_history(&warehouse, V2, "", &[]).await;
    let mut orphans = Vec::new();
    for id in [10, 99] {
        let mut writer = DataWriter::new(&table);
        writer.write(people([id])).await.unwrap();
        orphans.push(writer.finish().await.unwrap()[0].path().to_owned());
    }
    assert_error(table.erase(FILTER).await, Conflict, &orphans[0]);
    table.erase(FILTER).orphans_older_than_ms(i64::MAX).await.unwrap();
    assert!(on_disk(&orphans[1]).exists());
    assert_erased(&warehouse).await;
}

#[tokio::test]
async fn an_export_or_a_damaged_file_in_the_folder_is_named() {
    for (name, contents) in [("export.csv", "10,010@snow.test"), ("data/cut.parquet", "PAR1"), ("export.gz", "\x1f\0")]
    {
        let warehouse = Warehouse::new().await;
        let table = with_history(&warehouse, V2, "", &[]).await;
        fs::write(on_disk(table.metadata().location()).join(name), contents).unwrap();
        assert_error(table.erase(FILTER).await, Conflict, name);
    }
}

#[tokio::test]
async fn a_match_outside_the_approved_roots_stops_it_before_any_change() {
    let (warehouse, elsewhere) = (Warehouse::new().await, tempfile::tempdir().unwrap());
    let folder = elsewhere.path().to_str().unwrap();
    let table = with_history(&warehouse, V2, "", &[("write.data.path", folder)]).await;
    assert_error(table.erase(FILTER).await, InvalidInput, folder);
    assert_eq!(head(&table.refresh().await.unwrap()), head(&table));
    let report = table.erase(FILTER).approve_root(folder).await.unwrap();
    assert!(report.files_holding().iter().all(|file| !on_disk(file).exists()));
}

#[tokio::test]
async fn a_second_run_completes_one_that_stopped_at_any_write_or_deletion() {
    for verb in [Verb::Put, Verb::Delete] {
        for survived in 0.. {
            let faults = FaultyStore::new();
            let warehouse = Warehouse::with_storage(faults.storage()).await;
            let table = with_history(&warehouse, V2, "", &[("commit.retry.num-retries", "0")]).await;
            // As after a crash, nothing is cleaned up either.
            faults.inject(Fault::new(verb, Effect::Fail).after(survived));
            if verb == Verb::Put {
                faults.inject(Fault::new(Verb::Delete, Effect::Fail));
            }
            let first = table.erase(FILTER).await;
            assert!(first.is_err() || traces(&warehouse).is_empty(), "it claimed success after {survived} of {verb:?}");
            let has_got_through =
                first.is_ok() || first.is_err_and(|error| verb == Verb::Put && error.kind() == Conflict);
            faults.heal();
            warehouse.load("t").await.erase(FILTER).await.unwrap();
            assert_erased(&warehouse).await;
            if has_got_through {
                assert!(survived > 5);
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_match_that_is_appended_meanwhile_goes_too() {
    let warehouse = Warehouse::new().await;
    let (rival, catalog) = (with_history(&warehouse, V3, "", &[]).await, FaultyCatalog::new(warehouse.catalog()));
    catalog.before_next_commit(async move { drop(rival.append([people([10])]).await.unwrap()) });
    Table::load(catalog, &warehouse.name("t")).await.unwrap().erase(FILTER).await.unwrap();
    assert_erased(&warehouse).await;
}

#[tokio::test]
async fn a_copy_of_the_table_within_its_folder_is_named() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "", &[]).await.append([people(10..14)]).await.unwrap();
    let backup = on_disk(table.metadata().location()).join("backup");
    fs::create_dir_all(backup.join("metadata")).unwrap();
    fs::copy(on_disk(table.metadata_location().unwrap()), backup.join("metadata/v1.metadata.json")).unwrap();
    fs::copy(on_disk(files(&table, "main").await[0].path()), backup.join("000000_0")).unwrap();
    assert_error(table.erase("id = 11").await, Conflict, "backup/000000_0");
}

#[tokio::test]
async fn a_text_file_is_not_cleared_by_a_filter_that_has_no_text_to_look_for() {
    let warehouse = Warehouse::new().await;
    let table = with_history(&warehouse, V2, "", &[]).await;
    fs::write(on_disk(table.metadata().location()).join("notes.txt"), "snow").unwrap();
    table.erase(FILTER).await.unwrap();
    assert_error(table.erase("id = 11").await, Conflict, "notes.txt");
}

#[tokio::test]
async fn the_manifest_list_of_a_commit_that_never_landed_goes_if_its_bounds_have_the_value() {
    let warehouse = Warehouse::new().await;
    let table = create(&warehouse, V2, "email", &[]).await.append([people([0])]).await.unwrap();
    let earlier = sastrugi_catalog::RegisterRequest::new(warehouse.name("t"), table.metadata_location().unwrap());
    let lost = table.append([people([10])]).await.unwrap();
    fs::remove_file(on_disk(lost.metadata_location().unwrap())).unwrap();
    warehouse.catalog().register_table(earlier.with_overwrite()).await.unwrap();
    warehouse.load("t").await.erase(FILTER).orphans_older_than_ms(i64::MAX).await.unwrap();
    assert_eq!(traces(&warehouse), [] as [PathBuf; 0]);
}
