use sastrugi_spec::ErrorKind::{InvalidInput, Unsupported};
use sastrugi_spec::{FieldId, PartitionField, PartitionSpec, SortOrder, SortOrderId, SpecId, StructType, Transform};

use super::*;

#[test]
fn new_table_numbers_everything_afresh() {
    let place = Type::Struct(StructType::new([Field::optional(0, "city", Type::String)]));
    let given = Schema::new([Field::optional(50, "place", place), Field::required(9, "id", Type::Long)]).unwrap();
    let given = given.with_id(4).with_identifier_field_ids([FieldId(9)]);
    let table = TableMetadata::builder("s3://lake/t/", given.clone())
        .partition_spec(PartitionSpec::new(3, [PartitionField::new(1200, "city", Transform::Identity, 0)]))
        .sort_order(SortOrder::parse("id", &given).unwrap().with_id(8))
        .build()
        .unwrap();

    let schema = table.current_schema();
    assert_eq!(schema.all_fields().map(|field| field.id().0).collect::<Vec<_>>(), [1, 3, 2]);
    assert_eq!(
        (schema.id().0, schema.identifier_field_ids(), table.last_column_id()),
        (0, &[FieldId(2)][..], FieldId(3))
    );
    let field = &table.default_spec().fields()[0];
    assert_eq!(
        (table.default_spec().id(), field.id(), field.source_id()),
        (SpecId(0), FieldId(1000), Some(FieldId(3)))
    );
    let order = table.default_sort_order();
    assert_eq!((order.id(), order.fields()[0].source_id()), (SortOrderId(1), Some(FieldId(2))));
    assert_eq!((table.location(), table.format_version()), ("s3://lake/t", FormatVersion::V2));
}

#[test]
fn format_version_property_is_obeyed_and_not_stored() {
    let create = |version| TableMetadata::builder("/t", schema()).properties([("format-version", version)]).build();
    let table = create("3").unwrap();
    assert_eq!((table.format_version(), table.next_row_id()), (FormatVersion::V3, Some(0)));
    assert!(table.properties().is_empty());
    assert_fails(create("4"), Unsupported, "format version 4");
    assert_fails(create("three"), InvalidInput, "three");
}

#[test]
fn new_table_is_refused_if_its_parts_do_not_fit() {
    let nanos = Schema::new([Field::optional(1, "at", Type::TimestampNs)]).unwrap();
    assert_fails(TableMetadata::builder("/t", nanos).build(), InvalidInput, "needs format version 3");
    assert_fails(TableMetadata::builder("", schema()).build(), InvalidInput, "location");
    let lost_key = schema().with_identifier_field_ids([FieldId(9)]);
    assert_fails(TableMetadata::builder("/t", lost_key).build(), InvalidInput, "identifier field 9");
    let by_month = PartitionSpec::new(0, [PartitionField::new(1000, "m", Transform::Month, 2)]);
    assert_fails(TableMetadata::builder("/t", schema()).partition_spec(by_month).build(), InvalidInput, "month");
}

#[test]
fn staged_table_is_rebuilt_from_its_updates() {
    for version in [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3] {
        let spec = PartitionSpec::parse("c", &schema()).unwrap();
        let builder = TableMetadata::builder("/t", schema()).format_version(version).properties([("a", "1")]);
        let staged = builder.partition_spec(spec).build().unwrap();
        let mut rebuilt = written(&TableMetadata::from_updates(&staged.creation_updates()).unwrap());
        rebuilt["last-updated-ms"] = json!(staged.last_updated_ms());
        assert_eq!(rebuilt, written(&staged));
    }
}

#[test]
fn creating_commit_needs_only_a_location_and_a_current_schema() {
    let mut updates =
        vec![TableUpdate::SetLocation { location: "/t".into() }, TableUpdate::AddSchema { schema: schema() }];
    assert_fails(TableMetadata::from_updates(&updates), InvalidInput, "current schema");
    updates.push(TableUpdate::SetCurrentSchema { schema_id: TableUpdate::LAST_ADDED.into() });
    let table = TableMetadata::from_updates(&updates).unwrap();
    assert_eq!(load(&written(&table)).unwrap(), table);
    assert_fails(TableMetadata::from_updates(&updates[1..]), InvalidInput, "location");
}
