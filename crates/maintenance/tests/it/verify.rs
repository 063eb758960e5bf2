//! Each kind of damage, planted in a sound table.

use std::fs;

use apache_avro::types::Value::{Boolean, Bytes, Int, Long, Null, String as Text};
use sastrugi_maintenance::FindingKind::{self, *};
use sastrugi_maintenance::TableMaintenanceExt;
use sastrugi_spec::ErrorKind::Unavailable;
use sastrugi_spec::FormatVersion::V2;
use sastrugi_testkit::{Effect, Fault, FaultyStore, Verb, Warehouse, assert_error};
use sastrugi_writer::TableWriteExt;

use crate::damage::{Victim, edit_avro, edit_bytes};
use crate::fixture::{assert_sound, on_disk};
use crate::people::{create, people};

type Damage = (FindingKind, &'static str, fn(&Victim));

fn long(number: i64) -> apache_avro::types::Value {
    Bytes(number.to_le_bytes().into())
}

const SHALLOW: &[Damage] = &[
    (MissingFile, ".parquet", |it| fs::remove_file(on_disk(it.data[0].path())).unwrap()),
    (MissingFile, "-m0.avro", |it| fs::remove_file(it.manifest()).unwrap()),
    (MissingFile, "snap-", |it| fs::remove_file(it.list()).unwrap()),
    (MissingFile, ".puffin", |it| fs::remove_file(on_disk(it.vector.path())).unwrap()),
    (MissingFile, ".stats", |it| fs::remove_file(on_disk(it.table.metadata().statistics()[0].path())).unwrap()),
    (FileSize, ".parquet", |it| edit_bytes(on_disk(it.data[0].path()), |bytes| bytes.truncate(100))),
    (FileSize, "-m0.avro", |it| it.edit_listed("manifest_length", Long(5))),
    (Unreadable, "-m0.avro", |it| edit_bytes(it.manifest(), |bytes| bytes.truncate(bytes.len() - 20))),
    (Unreadable, "snap-", |it| edit_bytes(it.list(), |bytes| bytes[0] = b'X')),
    (Unreadable, "checksum", |it| edit_bytes(on_disk(it.vector.path()), |bytes| bytes[30] ^= 1)),
    (Unreadable, "no partition spec 9", |it| it.edit_listed("partition_spec_id", Int(9))),
    (Metadata, "schema 7", |it| it.edit_metadata("/snapshots/0/schema-id", 7)),
    (Summary, "total-records", |it| it.edit_metadata("/snapshots/1/summary/total-records", "21")),
    (Summary, "added-data-files", |it| it.edit_metadata("/snapshots/0/summary/added-data-files", "1")),
    (Summary, "total-position-deletes", |it| it.edit_metadata("/snapshots/1/summary/total-position-deletes", "0")),
    (Count, "added rows", |it| it.edit_entry("data_file.record_count", Long(9))),
    (SequenceNumber, "and its parent", |it| it.edit_metadata("/snapshots/0/sequence-number", 2)),
    (SequenceNumber, "newer than the manifest", |it| it.edit_entry("sequence_number", Long(2))),
    (SequenceNumber, "newer than snapshot", |it| it.edit_listed("sequence_number", Long(5))),
    (SequenceNumber, "lowest sequence number", |it| it.edit_entry("sequence_number", Long(0))),
    (SequenceNumber, "beyond last-sequence-number", |it| it.edit_metadata("/last-sequence-number", 1)),
    (Metadata, "beyond last-column-id", |it| it.edit_metadata("/last-column-id", 1)),
    (RowId, "beyond next-row-id", |it| it.edit_metadata("/next-row-id", 5)),
    (RowId, "overlap those of", |it| it.edit_entry("data_file.first_row_id", Long(3))),
    (RowId, "no row ids", |it| it.edit_listed("first_row_id", Null)),
    (Duplicate, "has it twice", |it| it.edit_entry("data_file.file_path", Text(it.data[1].path().into()))),
    (Duplicate, "it lists", |it| edit_avro(it.list(), |records| records.push(records[1].clone()))),
    (Deletes, "number of positions", |it| it.edit_vector_entry(0, "data_file.record_count", Long(2))),
    (Deletes, "two deletion vectors", |it| {
        it.edit_vector_entry(
            1,
            "data_file.referenced_data_file",
            Text(it.vector.referenced_data_file().unwrap().into()),
        );
    }),
    (Deletes, "another partition", |it| it.edit_vector_entry(0, "data_file.partition.id_trunc", Long(10))),
    (Deletes, "deletes position 8", |it| it.edit_entry("data_file.record_count", Long(8))),
    (Metrics, "above its upper bound", |it| it.edit_entry("data_file.lower_bounds.0.value", long(50))),
    (Metrics, "more nulls", |it| it.edit_entry("data_file.null_value_counts.2.value", Long(11))),
    (Partition, "leaves out", |it| it.edit_entry("data_file.partition.id_trunc", Long(-10))),
    (Partition, "leaves out", |it| {
        it.edit_listed("partitions.0.contains_null", Boolean(false));
        it.edit_listed("partitions.0.upper_bound", long(0));
    }),
];

/// These change no size, and no number that another contradicts.
const DEEP: &[Damage] = &[
    (Unreadable, ".parquet", |it| edit_bytes(on_disk(it.data[0].path()), |bytes| bytes[4..60].fill(0xff))),
    (Metrics, "id has a value outside", |it| it.edit_entry("data_file.lower_bounds.0.value", long(1))),
    (Metrics, "nulls in age", |it| it.edit_entry("data_file.null_value_counts.2.value", Long(0))),
    (Partition, "not of its id_trunc", |it| it.edit_entry("data_file.partition.id_trunc", Long(5))),
    (Count, "number of rows", |it| it.edit_entry("data_file.record_count", Long(9))),
];

async fn finds(victim: &Victim, is_deep: bool, (kind, says, _): &Damage) -> (bool, String) {
    let verify = victim.warehouse.load("t").await.verify();
    let report = if is_deep { verify.deep() } else { verify }.await.unwrap();
    (report.findings().iter().any(|it| it.kind() == *kind && it.to_string().contains(says)), report.to_string())
}

#[tokio::test]
async fn damage_to_metadata_is_found_without_opening_a_data_file() {
    let mut missed = Vec::new();
    for damage in SHALLOW {
        let victim = Victim::new().await;
        (damage.2)(&victim);
        let (is_found, report) = finds(&victim, false, damage).await;
        missed.extend((!is_found).then(|| format!("{} {:?} is not in:\n{report}", damage.0, damage.1)));
    }
    assert!(missed.is_empty(), "{}", missed.join("\n\n"));
}

#[tokio::test]
async fn what_is_untrue_of_the_rows_is_found_only_by_a_deep_check() {
    for damage in DEEP {
        let victim = Victim::new().await;
        (damage.2)(&victim);
        let (is_found, report) = finds(&victim, true, damage).await;
        assert!(is_found && !finds(&victim, false, damage).await.0, "{:?}: {report}", damage.1);
    }
}

#[tokio::test]
async fn two_copies_of_a_row_with_one_id_are_found() {
    let victim = Victim::new().await;
    let copied = victim.table.compact().await.unwrap().into_table();
    let table = copied.change_files().add(victim.data.clone()).await.unwrap();
    assert_sound(&table).await;
    let copy = crate::fixture::files(&copied, "main").await.remove(0);
    let twin = format!("{}.twin.parquet", copy.path());
    fs::copy(on_disk(copy.path()), on_disk(&twin)).unwrap();
    let twin = sastrugi_spec::manifest::DataFile::builder(twin, copy.format())
        .partition(copy.spec_id(), copy.partition().clone());
    let twin = twin.record_count(copy.record_count()).file_size(copy.file_size()).build().unwrap();
    let report = table.append_files([twin]).await.unwrap().verify().deep().await.unwrap();
    assert_eq!(report.findings().iter().map(|it| it.kind()).collect::<Vec<_>>(), [RowId]);
}

#[tokio::test]
async fn cached_manifests_hide_no_damage_and_history_can_be_left_out() {
    let victim = Victim::new().await;
    assert_sound(&victim.table).await;
    fs::remove_file(on_disk(victim.table.metadata().snapshots()[0].manifest_list().unwrap())).unwrap();
    assert_eq!(victim.table.verify().await.unwrap().findings().len(), 1);
    assert_eq!(victim.table.verify().without_history().await.unwrap().findings(), []);
}

#[tokio::test]
async fn an_outage_is_an_error_and_no_finding() {
    let faults = FaultyStore::new();
    let warehouse = Warehouse::with_storage(faults.storage()).await;
    let table = create(&warehouse, V2, "", &[]).await.append([people(0..3)]).await.unwrap();
    faults.inject(Fault::new(Verb::Head, Effect::Fail).on(".parquet"));
    assert_error(table.verify().await, Unavailable, ".parquet");
}
