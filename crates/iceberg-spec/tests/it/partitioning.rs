//! Partition specs and sort orders.

use sastrugi_spec::{
    Field, FieldId, IdentifierCase, ListType, PartitionField, PartitionSpec, Schema, SortOrder, StructType, Transform,
    Type,
};
use serde_json::json;

fn schema() -> Schema {
    Schema::new([
        Field::required(11, "id", Type::Long),
        Field::optional(12, "at", Type::Timestamptz),
        Field::optional(13, "at_day", Type::String),
        Field::optional(14, "place", Type::Struct(StructType::new([Field::optional(15, "post code", Type::String)]))),
        Field::optional(16, "tags", Type::List(ListType::new(Field::optional(17, "", Type::String)))),
    ])
    .unwrap()
}

#[test]
fn terms_get_ids_and_names_that_no_column_has() {
    let spec = PartitionSpec::parse(
        r#"DAYS(at), bucket(id, 4), bucket(8, id), truncate(2, place."post code"), id"#,
        &schema(),
    )
    .unwrap();
    let fields: Vec<_> = spec.fields().iter().map(|field| (field.id().0, field.name())).collect();
    assert_eq!(
        fields,
        [(1000, "at_day_2"), (1001, "id_bucket"), (1002, "id_bucket_2"), (1003, "place.post code_trunc"), (1004, "id")]
    );
    assert_eq!(PartitionSpec::parse(&spec.describe(&schema()), &schema()).unwrap(), spec);

    let fresh = spec.with_fresh_ids(&schema(), &schema().with_fresh_ids()).unwrap();
    assert_eq!(fresh.fields().iter().map(|field| field.source_ids()[0].0).collect::<Vec<_>>(), [2, 1, 1, 6, 1]);
}

#[test]
fn a_bad_term_is_refused_with_the_reason() {
    let cases = [
        ("week(at)", "there is no transform \"week\""),
        ("month(id)", "month does not apply to long"),
        ("bucket(0, id)", "must be from 1"),
        ("bucket(-1, id)", "a positive whole number"),
        ("bucket(id)", "expected ,"),
        ("place", "identity does not apply to struct"),
        ("tags.element", "inside a list or a map"),
        ("day(at), day(at)", "repeats another"),
        ("idd", "did you mean \"id\""),
        ("id,", "expected a column name"),
    ];
    for (text, reason) in cases {
        let message = PartitionSpec::parse(text, &schema()).unwrap_err().to_string();
        assert!(message.contains(reason), "{message}");
    }
    let namesake = PartitionSpec::new(0, [PartitionField::new(1000, "at_day", Transform::Day, 12)]);
    assert!(namesake.validate(&schema()).unwrap_err().to_string().contains("has the name of a column"));
}

#[test]
fn a_partition_fields_name_is_not_folded_into_a_columns() {
    let columns = [Field::optional(1, "TS", Type::Date), Field::optional(2, "TS_DAY", Type::Int)];
    let schema = Schema::new(columns).unwrap().with_identifier_case(IdentifierCase::Upper);
    PartitionSpec::new(0, [PartitionField::new(1000, "TS_day", Transform::Day, 1)]).validate(&schema).unwrap();
}

#[test]
fn fields_of_early_tables_are_numbered_from_1000() {
    let field = |name| json!({"source-id": 11, "name": name, "transform": "void"});
    let spec: PartitionSpec = serde_json::from_value(json!({"fields": [field("a"), field("b")]})).unwrap();
    assert_eq!(spec.fields().iter().map(PartitionField::id).collect::<Vec<_>>(), [FieldId(1000), FieldId(1001)]);
    assert!(spec.is_unpartitioned());
}

#[test]
fn unknown_transforms_and_dropped_columns_keep_their_place() {
    let json = json!({"spec-id": 4, "later": 1, "fields": [
        {"source-ids": [11, 12], "field-id": 1003, "name": "z", "transform": "zorder", "later": 2},
        {"source-id": 99, "field-id": 1001, "name": "dropped", "transform": "identity"},
        {"source-id": 12, "field-id": 1000, "name": "day", "transform": "day"},
    ]});
    let (spec, schema): (PartitionSpec, _) = (serde_json::from_value(json.clone()).unwrap(), schema());
    assert_eq!(serde_json::to_value(&spec).unwrap(), json);
    let partition = spec.partition_type(|id| schema.field(id).map(Field::ty));
    assert_eq!(
        partition.fields().iter().map(Field::ty).collect::<Vec<_>>(),
        [&Type::Unknown, &Type::Unknown, &Type::Date]
    );
    assert!(!PartitionSpec::new(0, spec.fields()[..1].to_vec()).is_unpartitioned());
}

#[test]
fn sort_orders_go_between_text_and_json() {
    let text = "day(at) DESC, id NULLS LAST, bucket(4, id) DESC NULLS FIRST, at";
    let order = SortOrder::parse(text, &schema()).unwrap();
    let key = |transform, source, direction, nulls| json!({"transform": transform, "source-id": source, "direction": direction, "null-order": nulls});
    let json = json!({"order-id": 1, "fields": [
        key("day", 12, "desc", "nulls-last"),
        key("identity", 11, "asc", "nulls-last"),
        key("bucket[4]", 11, "desc", "nulls-first"),
        key("identity", 12, "asc", "nulls-first"),
    ]});
    assert_eq!((order.describe(&schema()).as_str(), serde_json::to_value(&order).unwrap()), (text, json.clone()));
    assert_eq!(serde_json::from_value::<SortOrder>(json).unwrap(), order);
    assert_eq!(SortOrder::parse("", &schema()).unwrap(), SortOrder::default());
    assert!(SortOrder::parse("id NULLS", &schema()).is_err());
}
