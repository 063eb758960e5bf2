use sastrugi_spec::ErrorKind::{CorruptFile, Unsupported};
use sastrugi_spec::{FieldId, SchemaId, SortOrderId, SpecId, Transform};

use super::*;

#[test]
fn no_snapshot_may_be_minus_one_null_or_absent() {
    for spelling in [Some(json!(-1)), Some(Json::Null), None] {
        let mut file = document(json!({"current-snapshot-id": null}));
        file.as_object_mut().unwrap().extend(spelling.map(|id| ("current-snapshot-id".to_owned(), id)));
        let table = load(&file).unwrap();
        assert_eq!((table.current_snapshot(), table.refs().len()), (None, 0));
    }
}

#[test]
fn no_snapshot_is_written_as_minus_one_only_before_v3() {
    let ids = [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3]
        .map(|version| written(&new_table(version)).get("current-snapshot-id").cloned());
    assert_eq!(ids, [Some(json!(-1)), Some(json!(-1)), None]);
}

#[test]
fn missing_operation_reads_as_overwrite_and_unknown_one_is_kept() {
    let mut file = document(json!({}));
    file["snapshots"][0]["summary"] = json!({"total-records": "3"});
    file["snapshots"][1]["summary"] = json!({"operation": "shuffle"});
    let table = load(&file).unwrap();
    let operations: Vec<_> = table.snapshots().iter().map(|snapshot| snapshot.summary().operation().clone()).collect();
    assert_eq!(operations, [Operation::Overwrite, Operation::Unknown("shuffle".into())]);
    assert_eq!(written(&table)["snapshots"], file["snapshots"]);
}

#[test]
fn snapshots_from_before_an_upgrade_are_written_back_as_they_were() {
    let mut file = document(json!({"format-version": 3, "next-row-id": 0}));
    file["snapshots"][0] = json!({"snapshot-id": 10, "timestamp-ms": 1000, "manifest-list": "s3://lake/t/10.avro"});
    let table = load(&file).unwrap();
    let oldest = &table.snapshots()[0];
    assert_eq!((oldest.sequence_number(), oldest.first_row_id()), (0, None));
    assert_eq!(written(&table)["snapshots"], file["snapshots"]);
}

#[test]
fn v1_loads_with_only_the_old_or_only_the_new_fields() {
    let fields = json!([{"name": "c", "transform": "identity", "source-id": 2}]);
    let common = json!({"format-version": 1, "location": "/t", "last-updated-ms": 1, "last-column-id": 2});
    let forms = [
        json!({"schema": schema(), "partition-spec": fields}),
        json!({"schemas": [schema()], "partition-specs": [{"spec-id": 0, "fields": fields}]}),
    ];
    for mut file in forms {
        file.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        let table = load(&file).unwrap();
        assert_eq!(*table.current_schema(), schema());
        assert_eq!((table.default_spec().fields()[0].id(), table.last_partition_id()), (FieldId(1000), FieldId(1000)));
        assert!(table.uuid().is_none() && table.default_sort_order().is_unsorted());

        let again = written(&table);
        assert_eq!(again["schema"], again["schemas"][0]);
        assert_eq!(again["partition-spec"], again["partition-specs"][0]["fields"]);
        assert_eq!(again.get("last-sequence-number"), None);
        assert!(table.apply(&[]).unwrap().uuid().is_some());
    }
}

#[test]
fn v1_snapshot_may_list_its_manifests_inline() {
    let snapshots = json!([{"snapshot-id": 20, "timestamp-ms": 1, "manifests": ["/t/a.avro", "/t/b.avro"]}]);
    let table = table(json!({"format-version": 1, "snapshots": snapshots}));
    let snapshot = table.current_snapshot().unwrap();
    assert_eq!(snapshot.manifest_list(), None);
    assert_eq!(snapshot.inline_manifests(), ["/t/a.avro", "/t/b.avro"]);
    assert_eq!(written(&table)["snapshots"], snapshots);
}

#[test]
fn partition_field_keeps_its_place_and_newest_type_when_its_column_is_dropped() {
    let with_c = |id, ty| Schema::new([schema().fields()[0].clone(), Field::optional(2, "c", ty)]).unwrap().with_id(id);
    let table = table(json!({
        "schemas": [with_c(1, Type::Long), with_c(0, Type::Int), schema().select([FieldId(1)]).with_id(2)],
        "current-schema-id": 2,
        "partition-specs": [{"spec-id": 0, "fields": []}, {"spec-id": 1, "fields": [
            {"name": "c", "transform": "identity", "source-id": 2, "field-id": 1000},
            {"name": "lost", "transform": "identity", "source-id": 9, "field-id": 1001},
            {"name": "id_bucket", "transform": "bucket[4]", "source-id": 1, "field-id": 1002},
        ]}],
    }));
    let partition = table.partition_type(table.spec(SpecId(1)).unwrap());
    let types: Vec<_> = partition.fields().iter().map(|field| field.ty().clone()).collect();
    assert_eq!(types, [Type::Long, Type::Unknown, Type::Int]);
}

#[test]
fn ids_are_not_positions() {
    let table = table(json!({
        "schemas": [schema().select([FieldId(1)]).with_id(7), schema().with_id(3)],
        "current-schema-id": 3,
        "partition-specs": [{"spec-id": 5, "fields": []}],
        "default-spec-id": 5,
        "sort-orders": [{"order-id": 4, "fields": [
            {"transform": "identity", "source-id": 1, "direction": "asc", "null-order": "nulls-first"},
        ]}],
        "default-sort-order-id": 4,
    }));
    assert_eq!((table.current_schema().fields().len(), table.schema(SchemaId(7)).unwrap().fields().len()), (2, 1));
    assert_eq!((table.default_spec().id(), table.default_sort_order().id()), (SpecId(5), SortOrderId(4)));
    assert!(table.schema(SchemaId(0)).is_none() && table.spec(SpecId(0)).is_none());
}

#[test]
fn decimal_type_is_read_with_or_without_a_space() {
    let [tight, spaced] = ["decimal(9,2)", "decimal(9, 2)"].map(|ty| {
        let mut file = document(json!({}));
        file["schemas"][0]["fields"][1]["type"] = json!(ty);
        load(&file).unwrap()
    });
    assert_eq!(*tight.current_schema().fields()[1].ty(), Type::Decimal { precision: 9, scale: 2 });
    assert_eq!(written(&tight), written(&spaced));
}

#[test]
fn time_travel_follows_the_log_even_when_it_is_out_of_order() {
    let log = [(10, 1000), (20, 3000), (10, 2500), (20, 4000), (10, 4000)];
    let table = table(json!({"snapshot-log": log.map(|(id, at)| json!({"snapshot-id": id, "timestamp-ms": at}))}));
    let found =
        [999, 1000, 2000, 2999, 3000, 3999, 4000].map(|at| table.snapshot_as_of_ms(at).map(|found| found.id().0));
    assert_eq!(found, [None, Some(10), Some(10), Some(10), Some(20), Some(20), Some(10)]);
}

#[test]
fn time_travel_to_an_expired_snapshot_finds_nothing_rather_than_an_older_one() {
    let log = [(10, 1000), (15, 1500), (20, 2000)].map(|(id, at)| json!({"snapshot-id": id, "timestamp-ms": at}));
    assert_eq!(table(json!({"snapshot-log": log})).snapshot_as_of_ms(1700), None);
}

#[test]
fn what_is_not_understood_survives_a_load_and_a_commit() {
    let mut file = document(json!({
        "format-version": 3,
        "next-row-id": 0,
        "properties": {"vendor.operation.1": "{\"a\": [1]}"},
        "partition-specs": [{"spec-id": 0, "fields": [{"name": "z", "transform": "zero", "source-id": 1, "field-id": 1000}]}],
        "sort-orders": [{"order-id": 0, "fields": []}, {"order-id": 1, "fields": [
            {"transform": "zorder", "source-ids": [1, 2], "direction": "asc", "null-order": "nulls-last"},
        ]}],
        "refs": {"main": {"snapshot-id": 20, "type": "branch"}, "v1": {"snapshot-id": 10, "type": "tag"}},
        "metadata-log": [{"timestamp-ms": 1, "metadata-file": "s3://lake/t/metadata/v1.metadata.json"}],
        "statistics": [{"snapshot-id": 20, "statistics-path": "s", "file-size-in-bytes": 9, "file-footer-size-in-bytes": 4,
            "blob-metadata": [{"type": "ndv", "snapshot-id": 20, "sequence-number": 2, "fields": [1]}]}],
        "partition-statistics": [{"snapshot-id": 20, "statistics-path": "p", "file-size-in-bytes": 9}],
        "encryption-keys": [{"key-id": "k", "encrypted-key-metadata": "AA=="}],
    }));
    let places = "/schemas/0 /schemas/0/fields/1 /partition-specs/0 /partition-specs/0/fields/0 /sort-orders/1 \
        /sort-orders/1/fields/0 /snapshots/1 /refs/main /refs/v1 /snapshot-log/0 /metadata-log/0 /statistics/0 \
        /statistics/0/blob-metadata/0 /partition-statistics/0 /encryption-keys/0";
    let places = || places.split(' ').chain([""]);
    let mark = |place: &str| json!({"at": place, "big": u64::MAX, "list": [null, 0.1]});
    places().for_each(|place| file.pointer_mut(place).unwrap()["future"] = mark(place));

    let table = load(&file).unwrap();
    assert_eq!(*table.default_spec().fields()[0].transform(), Transform::Unknown("zero".into()));
    let snapshot = snapshot(&table, 30).row_range(0, 1).build();
    let reference = table.refs()[MAIN_BRANCH].clone().with_snapshot_id(snapshot.id());
    let updates =
        [TableUpdate::AddSnapshot { snapshot }, TableUpdate::SetSnapshotRef { name: "main".into(), reference }];
    let after = written(&table.next_version("s3://lake/t/metadata/v2.metadata.json", &updates).unwrap());
    for place in places() {
        assert_eq!(after.pointer(place).unwrap()["future"], mark(place), "{place}");
    }
    for field in ["properties", "partition-specs", "sort-orders", "statistics", "encryption-keys"] {
        assert_eq!(after[field], file[field], "{field}");
    }
}

#[test]
fn newer_format_version_is_refused_by_name_whatever_else_the_file_holds() {
    let unrecognisable = r#"{"snapshots": {"root": 1}, "location": [], "format-version": 4}"#;
    for file in [document(json!({"format-version": 4})).to_string(), unrecognisable.to_owned()] {
        assert_fails(TableMetadata::from_bytes(file.as_bytes()), Unsupported, "format version 4");
    }
}

#[test]
fn encrypted_table_loads_and_is_known_as_encrypted() {
    let mut by_snapshot = document(json!({}));
    by_snapshot["snapshots"][1]["key-id"] = json!("k");
    let by_key = document(json!({"encryption-keys": [{"key-id": "k", "encrypted-key-metadata": "c2VjcmV0"}]}));
    for file in [by_snapshot, by_key, document(json!({"properties": {"encryption.key-id": "master"}}))] {
        let table = load(&file).unwrap();
        assert_fails(table.ensure_not_encrypted(), Unsupported, "encrypted");
        assert!(!format!("{table:?}").contains("c2VjcmV0"));
    }
    table(json!({})).ensure_not_encrypted().unwrap();
}

#[test]
fn metadata_that_contradicts_itself_is_corrupt() {
    let twice = json!([document(json!({}))["snapshots"][1], document(json!({}))["snapshots"][1]]);
    for (changes, says) in [
        (json!({"current-snapshot-id": 99}), "current-snapshot-id is 99"),
        (json!({"current-schema-id": 1}), "current-schema-id is 1"),
        (json!({"default-spec-id": 1}), "default-spec-id is 1"),
        (json!({"default-sort-order-id": 1}), "default-sort-order-id is 1"),
        (json!({"refs": {"main": {"snapshot-id": 10, "type": "branch"}}}), "main branch is at 10"),
        (json!({"refs": {"main": {"snapshot-id": 10, "type": "branch"}}, "current-snapshot-id": -1}), "main branch"),
        (json!({"refs": {"old": {"snapshot-id": 5, "type": "tag"}}}), "\"old\" is 5"),
        (json!({"snapshots": twice}), "two snapshots have the id 20"),
        (json!({"snapshots": [{"snapshot-id": 20, "timestamp-ms": 1}]}), "snapshot 20 has no manifest-list"),
        (json!({"schemas": null}), "`schemas`"),
        (json!({"current-schema-id": null}), "`current-schema-id`"),
        (json!({"location": null}), "`location`"),
        (json!({"format-version": 3}), "`next-row-id`"),
        (json!({"properties": {"a": []}}), "\"a\" is not a string"),
    ] {
        assert_fails(load(&document(changes)), CorruptFile, says);
    }
}

#[test]
fn counters_never_lag_behind_what_is_in_use() {
    let table = table(json!({"last-column-id": 1, "last-sequence-number": 0}));
    assert_eq!((table.last_column_id(), table.next_sequence_number()), (FieldId(2), 3));
}

#[test]
fn row_ids_start_after_those_of_every_snapshot_and_at_zero_after_an_upgrade() {
    let mut lagging = document(json!({"format-version": 3, "next-row-id": 5}));
    (lagging["snapshots"][0]["first-row-id"], lagging["snapshots"][0]["added-rows"]) = (json!(5), json!(7));
    assert_eq!(load(&lagging).unwrap().next_row_id(), Some(12));

    let upgrade = json!([{"action": "upgrade-format-version", "format-version": 3}]);
    assert_eq!(apply(&table(json!({"next-row-id": 5})), upgrade).unwrap().next_row_id(), Some(0));
}

#[test]
fn a_snapshot_numbered_minus_one_cannot_become_current() {
    let mut file = document(json!({}));
    file["snapshots"][0]["snapshot-id"] = json!(-1);
    let update = json!([{"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": -1}]);
    assert_fails(
        apply(&load(&file).unwrap(), update),
        sastrugi_spec::ErrorKind::InvalidInput,
        "stands for no snapshot",
    );
}

#[test]
fn a_snapshot_with_a_manifest_list_has_no_inline_manifests() {
    let mut file = document(json!({}));
    file["snapshots"][0]["manifests"] = json!(["m.avro"]);
    let table = load(&file).unwrap();
    assert!(table.snapshots()[0].inline_manifests().is_empty());
    assert_eq!(written(&table)["snapshots"][0].get("manifests"), None);
}

#[test]
fn bare_numbers_and_booleans_in_string_maps_are_read_as_text() {
    let table = table(json!({"properties": {"n": 3, "b": true, "nothing": null}}));
    assert_eq!(["n", "b", "nothing"].map(|key| table.property(key)), [Some("3"), Some("true"), None]);
}

#[test]
fn ancestry_ends_at_a_cycle() {
    let mut file = document(json!({}));
    file["snapshots"][0]["parent-snapshot-id"] = json!(20);
    assert_eq!(load(&file).unwrap().ancestors(SnapshotId(20)).map(|found| found.id().0).collect::<Vec<_>>(), [20, 10]);
}

#[test]
fn name_mapping_comes_from_its_property() {
    let mapping = |text: &str| table(json!({"properties": {"schema.name-mapping.default": text}})).name_mapping();
    let found = mapping(r#"[{"field-id": 1, "names": ["id", "ID"]}]"#).unwrap().unwrap();
    assert_eq!(found.find("ID").unwrap().id(), Some(FieldId(1)));
    assert!(mapping("[{").unwrap_err().to_string().contains("schema.name-mapping.default"));
    assert_eq!(table(json!({})).name_mapping().unwrap(), None);
}
