use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_spec::{FieldId, SchemaId, SortOrderId, SpecId, Transform};

use super::*;

fn new_schema(columns: impl IntoIterator<Item = Field>) -> [Json; 2] {
    let schema = Schema::new(columns).unwrap().with_id(77);
    [json!({"action": "add-schema", "schema": schema}), json!({"action": "set-current-schema", "schema-id": -1})]
}

fn with_column(column: Field) -> [Json; 2] {
    new_schema(schema().fields().iter().cloned().chain([column]))
}

/// Each field is an id, a name, a transform and a source.
fn new_spec(fields: &[(i32, &str, &str, i32)]) -> [Json; 2] {
    let field = |(id, name, transform, source): &(i32, &str, &str, i32)| json!({"field-id": id, "name": name, "transform": transform, "source-id": source});
    let spec = json!({"spec-id": 77, "fields": fields.iter().map(field).collect::<Vec<_>>()});
    [json!({"action": "add-spec", "spec": spec}), json!({"action": "set-default-spec", "spec-id": -1})]
}

fn sorted_by(source: Option<i32>) -> [Json; 2] {
    let key = |id| json!({"transform": "identity", "source-id": id, "direction": "asc", "null-order": "nulls-first"});
    let order = json!({"order-id": 77, "fields": Vec::from_iter(source.map(key))});
    [
        json!({"action": "add-sort-order", "sort-order": order}),
        json!({"action": "set-default-sort-order", "sort-order-id": -1}),
    ]
}

#[test]
fn added_schema_gets_the_next_id_and_an_equal_one_is_reused() {
    let wider = apply(&table(json!({})), json!(with_column(Field::optional(5, "d", Type::Date)))).unwrap();
    assert_eq!((wider.current_schema().id(), wider.last_column_id()), (SchemaId(1), FieldId(5)));
    let back = apply(&wider, json!(new_schema(schema().fields().to_vec()))).unwrap();
    assert_eq!((back.current_schema().id(), back.schemas().len(), back.last_column_id()), (SchemaId(0), 2, FieldId(5)));
}

#[test]
fn minus_one_needs_something_added_in_the_same_commit() {
    for [_, set_last_added] in [new_schema([]), new_spec(&[]), sorted_by(None)] {
        assert_fails(apply(&table(json!({})), json!([set_last_added])), InvalidInput, "this commit added none");
    }
}

#[test]
fn v3_types_and_defaults_need_the_upgrade_first() {
    let default = Field::optional(3, "x", Type::Int).with_initial_default(sastrugi_spec::Value::Int(1));
    for column in [Field::optional(3, "x", Type::Variant), Field::optional(3, "x", Type::TimestampNs), default] {
        let [add, set] = with_column(column);
        assert_fails(apply(&table(json!({})), json!([add, set])), InvalidInput, "needs format version 3");
        let upgrade = json!({"action": "upgrade-format-version", "format-version": 3});
        assert_eq!(apply(&table(json!({})), json!([upgrade, add, set])).unwrap().current_schema().fields().len(), 3);
    }
}

#[test]
fn format_version_and_uuid_never_go_back_or_change() {
    let table = table(json!({}));
    assert_fails(
        apply(&table, json!([{"action": "upgrade-format-version", "format-version": 1}])),
        InvalidInput,
        "back",
    );
    assert_fails(table.apply(&[TableUpdate::AssignUuid { uuid: uuid::Uuid::nil() }]), InvalidInput, "uuid");
    table.apply(&[TableUpdate::AssignUuid { uuid: table.uuid().unwrap() }]).unwrap();
}

#[test]
fn upgrade_from_v1_drops_the_deprecated_fields_and_starts_the_counters() {
    let v1 = new_table(FormatVersion::V1);
    let v1 = v1.apply(&on_main(snapshot(&v1, 1))).unwrap();
    let v3 = written(&v1.apply(&[TableUpdate::UpgradeFormatVersion { format_version: FormatVersion::V3 }]).unwrap());
    assert_eq!((&v3["last-sequence-number"], &v3["next-row-id"]), (&json!(0), &json!(0)));
    assert_eq!((v3.get("schema"), v3.get("partition-spec")), (None, None));
    assert_eq!(v3["snapshots"][0].get("sequence-number"), None);
}

#[test]
fn partition_field_that_comes_back_has_its_old_id() {
    let by_c = apply(&table(json!({})), json!(new_spec(&[(1000, "c", "identity", 2)]))).unwrap();
    let by_id = apply(&by_c, json!(new_spec(&[(1001, "id", "identity", 1)]))).unwrap();
    assert_eq!(by_id.partition_field_id(FieldId(2), &Transform::Identity), Some(FieldId(1000)));
    assert_eq!(by_id.partition_field_id(FieldId(2), &Transform::bucket(4).unwrap()), None);

    let both = |id| json!(new_spec(&[(1001, "id", "identity", 1), (id, "c", "identity", 2)]));
    assert_fails(apply(&by_id, both(1002)), InvalidInput, "must keep the id 1000");
    let table = apply(&by_id, both(1000)).unwrap();
    assert_eq!((table.default_spec().id(), table.last_partition_id()), (SpecId(3), FieldId(1001)));

    assert_fails(
        apply(&table, json!(new_spec(&[(1000, "b", "bucket[4]", 2)]))),
        InvalidInput,
        "belongs to the field \"c\"",
    );
    let first_again = apply(&table, json!(new_spec(&[(1000, "c", "identity", 2)]))).unwrap();
    assert_eq!((first_again.default_spec().id(), first_again.specs().len()), (SpecId(1), 4));
}

#[test]
fn v1_partition_fields_are_numbered_by_position() {
    let by_c = apply(&new_table(FormatVersion::V1), json!(new_spec(&[(1000, "c", "identity", 2)]))).unwrap();
    assert_fails(apply(&by_c, json!(new_spec(&[(1001, "id", "identity", 1)]))), InvalidInput, "by position");
    let by_id = apply(&by_c, json!(new_spec(&[(1000, "c", "void", 2), (1001, "id", "identity", 1)]))).unwrap();
    assert_eq!(by_id.last_partition_id(), FieldId(1001));
    assert_eq!(by_id.partition_field_id(FieldId(2), &Transform::Identity), None);
}

#[test]
fn new_column_may_not_take_the_name_of_a_partition_field() {
    let table = apply(&table(json!({})), json!(new_spec(&[(1000, "shard", "bucket[4]", 1)]))).unwrap();
    assert_fails(apply(&table, json!(with_column(Field::optional(3, "shard", Type::Int)))), InvalidInput, "\"shard\"");
}

#[test]
fn column_in_use_is_dropped_only_together_with_its_use() {
    let [add, set] = new_schema([schema().fields()[0].clone()]);
    for (with_c, [add_other, set_other], says) in [
        (new_spec(&[(1000, "c", "identity", 2)]), new_spec(&[]), "partition spec does not fit"),
        (sorted_by(Some(2)), sorted_by(None), "sort order does not fit"),
    ] {
        let table = apply(&table(json!({})), json!(with_c)).unwrap();
        assert_fails(apply(&table, json!([add, set])), InvalidInput, says);
        let dropped = apply(&table, json!([add, set, add_other, set_other])).unwrap();
        assert_eq!(load(&written(&dropped)).unwrap().find_field(FieldId(2)).unwrap().name(), "c");
    }
}

#[test]
fn fault_that_another_writer_left_does_not_block_commits() {
    let lost =
        json!([{"spec-id": 0, "fields": [{"field-id": 1000, "name": "x", "transform": "identity", "source-id": 9}]}]);
    let table =
        apply(&table(json!({"partition-specs": lost})), json!(with_column(Field::optional(3, "d", Type::Date))));
    assert_eq!(table.unwrap().current_schema().id(), SchemaId(1));
}

#[test]
fn unsorted_order_is_always_id_zero() {
    let sorted = apply(&table(json!({})), json!(sorted_by(Some(1)))).unwrap();
    assert_eq!(sorted.default_sort_order().id(), SortOrderId(1));
    let unsorted = apply(&sorted, json!(sorted_by(None))).unwrap();
    assert_eq!((unsorted.default_sort_order().id(), unsorted.sort_orders().len()), (SortOrderId(0), 2));
    assert_fails(apply(&sorted, json!(sorted_by(Some(9)))), InvalidInput, "no column with id 9");
}

#[test]
fn schemas_and_specs_are_removed_only_when_unused() {
    let table = new_table(FormatVersion::V2);
    let table = table.apply(&on_main(snapshot(&table, 1).schema_id(SchemaId(0)))).unwrap();
    let changes = [with_column(Field::optional(3, "d", Type::Date)), new_spec(&[(1000, "c", "identity", 2)])];
    let table = apply(&table, json!(changes.concat())).unwrap();
    let schemas = |id| json!({"action": "remove-schemas", "schema-ids": [id]});
    let specs = |id| json!({"action": "remove-partition-specs", "spec-ids": [id]});
    assert_fails(apply(&table, json!([schemas(1)])), InvalidInput, "current");
    assert_fails(apply(&table, json!([schemas(0)])), InvalidInput, "snapshot 1 is read with it");
    assert_fails(apply(&table, json!([specs(1)])), InvalidInput, "default");

    let table =
        apply(&table, json!([schemas(0), specs(0), {"action": "remove-snapshots", "snapshot-ids": [1]}])).unwrap();
    assert_eq!((table.schemas().len(), table.specs().len()), (1, 1));
    assert_eq!(load(&written(&table)).unwrap(), table);
}

#[test]
fn encryption_keys_need_v3() {
    let add = |text| json!([{"action": "add-encryption-key", "encryption-key": {"key-id": "k", "encrypted-key-metadata": text}}]);
    assert_fails(apply(&table(json!({})), add("AA==")), InvalidInput, "needs format version 3");
    let with_key = apply(&new_table(FormatVersion::V3), add("AA==")).unwrap();
    assert_eq!(apply(&with_key, add("AA==")).unwrap().encryption_keys().len(), 1);
    assert_fails(apply(&with_key, add("BB==")), InvalidInput, "another encryption key");
    assert_eq!(
        apply(&with_key, json!([{"action": "remove-encryption-key", "key-id": "k"}])).unwrap().encryption_keys(),
        []
    );
}

#[test]
fn location_and_properties_are_set_and_removed() {
    let updates = json!([
        {"action": "set-location", "location": "s3://lake/moved/"},
        {"action": "set-properties", "updates": {"a": "2", "c": "3"}},
        {"action": "remove-properties", "removals": ["b", "absent"]},
    ]);
    let base = table(json!({"properties": {"a": "1", "b": "1"}}));
    let table = apply(&base, updates).unwrap();
    assert_eq!((table.location(), json!(table.properties())), ("s3://lake/moved", json!({"a": "2", "c": "3"})));
    assert_eq!(base.property("a"), Some("1"));
}
