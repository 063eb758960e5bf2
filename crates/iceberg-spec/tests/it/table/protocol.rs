use sastrugi_spec::ErrorKind::{AlreadyExists, Conflict, NotFound};
use sastrugi_spec::update::TableRequirement;

use super::*;

#[test]
fn every_update_has_the_json_form_of_the_protocol() {
    let blob = json!({"type": "t", "snapshot-id": 1, "sequence-number": 2, "fields": [1], "properties": {"ndv": "3"}});
    let forms = json!([
        {"action": "assign-uuid", "uuid": "0d7f1c52-6b0e-4a53-9a41-3c1f6f0e8b27"},
        {"action": "upgrade-format-version", "format-version": 3},
        {"action": "add-schema", "schema": schema()},
        {"action": "set-current-schema", "schema-id": -1},
        {"action": "remove-schemas", "schema-ids": [1]},
        {"action": "add-spec", "spec": {"spec-id": 1, "fields": []}},
        {"action": "set-default-spec", "spec-id": -1},
        {"action": "remove-partition-specs", "spec-ids": [1]},
        {"action": "add-sort-order", "sort-order": {"order-id": 0, "fields": []}},
        {"action": "set-default-sort-order", "sort-order-id": -1},
        {"action": "add-snapshot", "snapshot": {"snapshot-id": i64::MAX, "sequence-number": 1, "timestamp-ms": 5,
            "manifest-list": "l", "summary": {"operation": "append", "a": "1"}, "first-row-id": 0, "added-rows": 4}},
        {"action": "remove-snapshots", "snapshot-ids": [1, 2]},
        {"action": "set-snapshot-ref", "ref-name": "b", "type": "branch", "snapshot-id": 1, "min-snapshots-to-keep": 2,
            "max-snapshot-age-ms": 3, "max-ref-age-ms": 4},
        {"action": "remove-snapshot-ref", "ref-name": "b"},
        {"action": "set-location", "location": "/t"},
        {"action": "set-properties", "updates": {"a": "1"}},
        {"action": "remove-properties", "removals": ["a"]},
        {"action": "set-statistics", "snapshot-id": 1, "statistics": {"snapshot-id": 1, "statistics-path": "s",
            "file-size-in-bytes": 9, "file-footer-size-in-bytes": 4, "blob-metadata": [blob]}},
        {"action": "remove-statistics", "snapshot-id": 1},
        {"action": "set-partition-statistics",
            "partition-statistics": {"snapshot-id": 1, "statistics-path": "p", "file-size-in-bytes": 9}},
        {"action": "remove-partition-statistics", "snapshot-id": 1},
        {"action": "add-encryption-key",
            "encryption-key": {"key-id": "k", "encrypted-key-metadata": "AA==", "encrypted-by-id": "m"}},
        {"action": "remove-encryption-key", "key-id": "k"},
    ]);
    let updates: Vec<TableUpdate> = serde_json::from_str(&forms.to_string()).unwrap();
    assert_eq!(json!(updates), forms);
    let reference = SnapshotRef::branch(SnapshotId(1)).with_min_snapshots_to_keep(2).with_max_snapshot_age_ms(3);
    assert_eq!(
        updates[12],
        TableUpdate::SetSnapshotRef { name: "b".into(), reference: reference.with_max_ref_age_ms(4) }
    );

    let mut deprecated = forms.clone();
    deprecated[2]["last-column-id"] = json!(2);
    deprecated[17].as_object_mut().unwrap().remove("snapshot-id");
    assert_eq!(serde_json::from_value::<Vec<TableUpdate>>(deprecated).unwrap(), updates);
    assert!(serde_json::from_value::<TableUpdate>(json!({"action": "melt"})).is_err());
}

#[test]
fn every_requirement_holds_of_the_value_that_it_names_and_of_no_other() {
    let table = table(json!({}));
    for (mut form, field, other) in [
        (json!({"type": "assert-table-uuid", "uuid": table.uuid()}), "uuid", json!(uuid::Uuid::nil())),
        (json!({"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 20}), "snapshot-id", json!(10)),
        (json!({"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 20}), "ref", json!("new")),
        (json!({"type": "assert-ref-snapshot-id", "ref": "new", "snapshot-id": null}), "ref", json!("main")),
        (
            json!({"type": "assert-last-assigned-field-id", "last-assigned-field-id": 2}),
            "last-assigned-field-id",
            json!(1),
        ),
        (json!({"type": "assert-current-schema-id", "current-schema-id": 0}), "current-schema-id", json!(1)),
        (
            json!({"type": "assert-last-assigned-partition-id", "last-assigned-partition-id": 999}),
            "last-assigned-partition-id",
            json!(1000),
        ),
        (json!({"type": "assert-default-spec-id", "default-spec-id": 0}), "default-spec-id", json!(1)),
        (
            json!({"type": "assert-default-sort-order-id", "default-sort-order-id": 0}),
            "default-sort-order-id",
            json!(1),
        ),
    ] {
        let requirement: TableRequirement = serde_json::from_value(form.clone()).unwrap();
        assert_eq!(json!(requirement), form);
        requirement.check(Some(&table)).unwrap();
        assert_fails(requirement.check(None), NotFound, "no such table");
        form[field] = other;
        assert_fails(
            serde_json::from_value::<TableRequirement>(form).unwrap().check(Some(&table)),
            Conflict,
            "changed",
        );
    }
    assert_eq!(json!(TableRequirement::AssertCreate), json!({"type": "assert-create"}));
    TableRequirement::AssertCreate.check(None).unwrap();
    assert_fails(TableRequirement::AssertCreate.check(Some(&table)), AlreadyExists, "exists");
}

#[test]
fn each_reference_is_asserted_once_at_its_starting_value() {
    let base = table(json!({}));
    let tag = TableUpdate::SetSnapshotRef { name: "new".into(), reference: SnapshotRef::tag(SnapshotId(30)) };
    let updates = [&on_main(snapshot(&base, 30))[..], &on_main(snapshot(&base, 40)), &[tag]].concat();
    let expected = json!([
        {"type": "assert-table-uuid", "uuid": base.uuid()},
        {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 20},
        {"type": "assert-ref-snapshot-id", "ref": "new", "snapshot-id": null},
    ]);
    assert_eq!(json!(TableRequirement::for_updates(&base, &updates)), expected);
}
