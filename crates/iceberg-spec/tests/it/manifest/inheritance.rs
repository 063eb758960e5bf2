//! Snapshot ids, sequence numbers and row ids.

use sastrugi_spec::FormatVersion::{V1, V2, V3};
use sastrugi_spec::SnapshotId;
use sastrugi_spec::manifest::EntryStatus::{Added, Deleted, Existing};
use sastrugi_spec::manifest::{EntryStatus, ManifestContent, ManifestFile, ManifestReader};
use serde_json::{Value as Json, json};

use super::fixtures::{Committed, LOCATION, Parsed, Table, files, vector};

fn history(committed: &Committed) -> Vec<(EntryStatus, i64, i64, Option<i64>)> {
    let entries = committed.entries();
    entries.iter().map(|e| (e.status(), e.snapshot_id().0, e.sequence_number(), e.file_sequence_number())).collect()
}

fn row_ids(committed: &Committed) -> Vec<Option<i64>> {
    committed.entries().iter().map(|entry| entry.data_file().first_row_id()).collect()
}

/// Snapshot 5 of `table`, which deletes the first file of `base`, keeps its second, and adds one of 7 rows.
fn rewritten(table: &Table, base: &Committed) -> Committed {
    let (old, mut writer) = (base.entries(), table.writer(5));
    writer.delete(&old[0]).unwrap();
    writer.keep(&old[1]).unwrap();
    writer.add(&files(&[7])[0]).unwrap();
    table.commit(5, writer)
}

#[test]
fn new_entries_store_nulls_and_carried_ones_store_what_they_inherited() {
    let table = Table::unpartitioned(V3);
    let committed = rewritten(&table, &table.append(2, &files(&[10, 20])));
    let stored = |e: &Json| {
        json!([e["snapshot_id"], e["sequence_number"], e["file_sequence_number"], e["data_file"]["first_row_id"]])
    };
    let stored: Json = Parsed::new(&committed.bytes).records.iter().map(stored).collect();
    assert_eq!(stored, json!([[5, 2, 2, 2000], [2, 2, 2, 2010], [null, null, null, null]]));

    assert_eq!(history(&committed), [(Deleted, 5, 2, Some(2)), (Existing, 2, 2, Some(2)), (Added, 5, 5, Some(5))]);
    assert_eq!(row_ids(&committed), [2000, 2010, 5000].map(Some));
    assert_eq!((committed.manifest().sequence_number(), committed.manifest().min_sequence_number()), (5, 2));
}

#[test]
fn a_retry_gives_the_same_manifest_new_numbers() {
    let table = Table::unpartitioned(V3);
    let mut writer = table.writer(1);
    writer.add(&files(&[10])[0]).unwrap();
    let (bytes, manifest) = writer.finish().unwrap();
    for (sequence_number, first_row_id) in [(1, 0), (4, 70)] {
        let list =
            table.list(1).sequence_number(sequence_number).first_row_id(first_row_id).write([&manifest]).unwrap();
        let committed =
            Committed { bytes: bytes.clone(), list: list.into_parts().0, partition_type: table.partition_type() };
        assert_eq!((history(&committed)[0].2, row_ids(&committed)[0]), (sequence_number, Some(first_row_id)));
    }
    assert_eq!(table.list(2).write([&manifest]).unwrap_err().file(), Some(LOCATION));
}

#[test]
fn a_minimum_sequence_number_of_zero_is_real() {
    let committed = rewritten(&Table::unpartitioned(V2), &Table::unpartitioned(V1).append(2, &files(&[10, 20])));
    assert_eq!(history(&committed)[1], (Existing, 2, 0, Some(0)));
    assert_eq!((committed.manifest().sequence_number(), committed.manifest().min_sequence_number()), (5, 0));
}

#[test]
fn deleted_entries_do_not_lower_the_minimum_sequence_number() {
    let table = Table::unpartitioned(V2);
    let mut writer = table.writer(5);
    writer.delete(&table.append(2, &files(&[1])).entries()[0]).unwrap();
    let manifest = table.commit(5, writer).manifest();
    assert_eq!((manifest.min_sequence_number(), manifest.may_have_live_files()), (5, false));
}

#[test]
fn a_rewritten_file_keeps_the_age_of_its_rows() {
    let table = Table::unpartitioned(V2);
    let mut writer = table.writer(5);
    writer.add_with_sequence_number(&files(&[1])[0], 3).unwrap();
    assert!(writer.add_with_sequence_number(&files(&[1])[0], -1).is_err());
    let committed = table.commit(5, writer);
    assert_eq!((history(&committed), committed.manifest().min_sequence_number()), (vec![(Added, 5, 3, Some(5))], 3));
}

#[test]
fn merging_a_snapshots_own_manifest_leaves_its_files_to_inherit() {
    let table = Table::unpartitioned(V3);
    let mut writer = table.writer(5);
    writer.add(&files(&[1])[0]).unwrap();
    writer.add_with_sequence_number(&files(&[2])[0], 3).unwrap();
    let (bytes, uncommitted) = writer.finish().unwrap();
    let lost_attempt = table.list(5).sequence_number(4).first_row_id(9).write([&uncommitted]).unwrap();

    for manifest in [&uncommitted, &lost_attempt.manifests()[0]] {
        let mut merged = table.writer(5);
        for entry in ManifestReader::new(manifest, &table.partition_type(), &bytes).unwrap().entries().unwrap() {
            merged.keep(&entry).unwrap();
            assert_eq!(table.writer(6).keep(&entry).is_err(), *manifest == uncommitted);
        }
        let committed = table.commit(5, merged);
        assert_eq!(history(&committed), [(Added, 5, 5, Some(5)), (Added, 5, 3, Some(5))]);
        assert_eq!(row_ids(&committed), [5000, 5001].map(Some));
    }
}

#[test]
fn a_deleted_entry_cannot_be_carried_over() {
    let table = Table::unpartitioned(V2);
    let deleted = rewritten(&table, &table.append(2, &files(&[1, 2]))).entries().remove(0);
    assert!(table.writer(6).keep(&deleted).is_err() && table.writer(6).delete(&deleted).is_err());
}

#[test]
fn format_1_entries_have_sequence_number_zero_unless_a_later_commit_imported_them() {
    let v1 = Table::unpartitioned(V1);
    let committed = rewritten(&v1, &v1.append(2, &files(&[10, 20])));
    let list = Table::unpartitioned(V2).list(9).write([committed.manifest()]).unwrap().into_parts().0;
    let upgraded = Committed { list, ..committed };
    assert_eq!(history(&upgraded), [(Deleted, 5, 0, Some(0)), (Existing, 2, 0, Some(0)), (Added, 5, 0, Some(0))]);

    let imported = upgraded.edit_list(|list| list.records[0]["sequence_number"] = json!(9));
    assert_eq!(history(&imported)[1..], [(Existing, 2, 0, Some(0)), (Added, 5, 9, Some(9))]);
}

#[test]
fn only_added_entries_inherit_a_sequence_number() {
    let table = Table::unpartitioned(V2);
    let committed = rewritten(&table, &table.append(2, &files(&[10, 20])));
    let without = |entry: usize| committed.edit(|file| file.records[entry]["sequence_number"] = Json::Null);
    assert!(without(1).error().to_string().ends_with("entry 1: field 3 (sequence_number) is missing"));
    assert_eq!(without(0).entries().len(), 3);
    assert_eq!(
        history(&committed.edit(|file| file.remove_field(4)))[1..],
        [(Existing, 2, 2, None), (Added, 5, 5, Some(5))]
    );
}

#[test]
fn an_upgrade_gives_row_ids_to_the_live_entries_of_older_manifests() {
    for old in [V1, V2].map(Table::unpartitioned) {
        let committed = rewritten(&old, &old.append(2, &files(&[10, 20])));
        assert_eq!(row_ids(&committed), [None; 3]);

        let list = Table::unpartitioned(V3).list(6).write([committed.manifest()]).unwrap();
        assert_eq!(list.next_row_id(), Some(6027));
        assert_eq!(row_ids(&Committed { list: list.into_parts().0, ..committed }), [None, Some(6000), Some(6020)]);
    }
}

#[test]
fn a_stored_row_id_is_kept_and_takes_none_of_the_manifests() {
    let committed = Table::unpartitioned(V3).append(2, &files(&[10, 20, 30]));
    let with_own = committed.edit(|file| file.records[1]["data_file"]["first_row_id"] = json!(77));
    assert_eq!(row_ids(&with_own), [2000, 77, 2010].map(Some));
    let at_the_end = committed.edit_list(|list| list.records[0]["first_row_id"] = json!(i64::MAX - 15));
    assert!(at_the_end.error().to_string().ends_with("entry 1: its row ids overflow"));
}

#[test]
fn a_list_assigns_row_ids_only_to_data_manifests_without_any() {
    let table = Table::unpartitioned(V3);
    let new = |content, file| {
        let mut writer = table.builder().content(content).build(LOCATION, SnapshotId(5)).unwrap();
        writer.add(&file).unwrap();
        writer.finish().unwrap().1
    };
    let manifests = [
        new(ManifestContent::Data, files(&[10]).remove(0)),
        table.append(2, &files(&[99])).manifest(),
        new(ManifestContent::Deletes, vector().build().unwrap()),
        new(ManifestContent::Data, files(&[5]).remove(0)),
    ];
    let list = table.list(5).write(&manifests).unwrap();
    let first_row_ids: Vec<_> = list.manifests().iter().map(ManifestFile::first_row_id).collect();
    assert_eq!((first_row_ids, list.next_row_id()), (vec![Some(5000), Some(2000), None, Some(5010)], Some(5015)));
    assert!(table.list(5).first_row_id(i64::MAX).write(&manifests).is_err());
    assert!(table.list(5).first_row_id(None).write(&manifests).is_err());
}
