//! Files that were written under another schema, another spec, or no Iceberg schema at all.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder};
use arrow_array::{ArrayRef, Int32Array, Int64Array, StringArray, StructArray};
use parquet::file::properties::WriterProperties;
use sastrugi_spec::table::properties::NAME_MAPPING;
use sastrugi_spec::{
    ErrorKind, Field, FieldId, FormatVersion, ListType, MapType, NameMapping, PartitionField, PartitionSpec, Schema,
    StructType, Transform, Type, Value,
};

use crate::fixture::*;
use crate::row;

fn record(fields: impl IntoIterator<Item = Field>) -> Type {
    Type::Struct(StructType::new(fields))
}

fn fields(values: &[(i32, Option<Value>)]) -> Value {
    Value::Struct(values.iter().map(|(id, value)| (FieldId(*id), value.clone())).collect())
}

#[tokio::test]
async fn nested_fields_are_matched_by_id_and_a_name_used_again_reads_null() {
    let int = |id, name| Field::optional(id, name, Type::Int);
    let mut fixture =
        Fixture::new(Schema::new([Field::optional(1, "s", record([int(2, "a"), int(3, "c"), int(4, "x")]))]).unwrap())
            .await;
    fixture
        .add_rows(&[row![(fields(&[(2, Some(1.into())), (3, Some(3.into())), (4, Some(9.into()))]))], row![_]])
        .await;
    fixture.set_schema([Field::optional(1, "t", record([int(3, "a"), int(5, "b"), int(2, "c"), int(6, "x")]))]).await;
    let expected = fields(&[(3, Some(3.into())), (5, None), (2, Some(1.into())), (6, None)]);
    assert_eq!(rows(fixture.scan()).await, [row![expected], row![_]]);
    // With none of its stored fields selected, a struct is still null just where it was.
    assert_eq!(rows(fixture.scan().select(["t.x"])).await, [row![(fields(&[(6, None)]))], row![_]]);
    assert_eq!(rows(fixture.scan().filter("t.a = 3 AND t.x IS NULL")).await.len(), 1);
}

#[tokio::test]
async fn promoted_columns_are_widened_in_values_and_in_statistics() {
    let mut fixture =
        Fixture::with(schema("n int, f float, d decimal(4,2), day date, u unknown"), FormatVersion::V3, "").await;
    let price = Value::Decimal { unscaled: -1234, scale: 2 };
    let stored = batch(
        &schema("n int, f float, d decimal(4,2), day date"),
        &[row![(-7), 0.1f32, (price.clone()), (Value::Date(-1))]],
    );
    fixture.add(fixture.parquet(&stored, WriterProperties::builder()).await).await;
    fixture.set_schema(schema("n long, f double, d decimal(30,2), day timestamp_ns, u string").fields().to_vec()).await;

    let expected = [row![(-7i64), (f64::from(0.1f32)), price, (Value::TimestampNs(-86_400_000_000_000)), _]];
    assert_eq!(rows(fixture.scan().filter("n = -7 AND f > 0.1 AND d = -12.34 AND day = '1969-12-31'")).await, expected);
    for excluded in ["n > -7", "f < 0.1", "d < -12.34", "day < '1969-12-31'", "u IS NOT NULL"] {
        assert_eq!(read(fixture.scan().filter(excluded)).await.1.row_groups_skipped(), 1, "{excluded}");
    }
}

#[tokio::test]
async fn a_date_that_its_promoted_type_cannot_hold_is_an_error() {
    let mut fixture = Fixture::with(schema("day date"), FormatVersion::V3, "").await;
    fixture.add_rows(&[row![(Value::parse("9999-12-31", &Type::Date).unwrap())]]).await;
    fixture.set_schema(schema("day timestamp_ns").fields().to_vec()).await;
    assert_eq!(fixture.scan().collect().await.unwrap_err().field(), Some("day"));
}

#[tokio::test]
async fn a_filter_sees_the_default_of_a_column_that_the_file_lacks() {
    let mut fixture = Fixture::with(schema("id long"), FormatVersion::V3, "").await;
    fixture.add_rows(&numbered([1])).await;
    let point = record([
        Field::optional(4, "x", Type::Int).with_initial_default(Value::from(5)),
        Field::optional(5, "y", Type::Int),
    ]);
    let n = Field::required(2, "n", Type::Int).with_initial_default(Value::from(42));
    fixture
        .set_schema([
            fixture.schema().fields()[0].clone(),
            n,
            Field::optional(3, "p", point).with_initial_default(fields(&[])),
        ])
        .await;
    fixture.add_rows(&[row![2i64, 7, _]]).await;

    assert_eq!(
        rows(fixture.scan().filter("n = 42")).await,
        [row![1i64, 42, (fields(&[(4, Some(5.into())), (5, None)]))]]
    );
    for (filter, expected) in [("n <> 42", 2), ("p.x = 5", 1), ("p.x IS NULL", 2), ("p IS NOT NULL", 1)] {
        assert_eq!(ids(fixture.scan().filter(filter)).await, [expected], "{filter}");
    }
}

#[tokio::test]
async fn a_required_column_that_the_file_lacks_is_an_error() {
    let mut fixture =
        Fixture::new(Schema::new([Field::optional(1, "id", Type::Long), Field::required(2, "n", Type::Int)]).unwrap())
            .await;
    let file = fixture
        .add(fixture.parquet(&batch(&schema("id long"), &numbered([1])), WriterProperties::builder()).await)
        .await;
    let error = fixture.scan().collect().await.unwrap_err();
    assert_eq!((error.kind(), error.field(), error.file()), (ErrorKind::CorruptFile, Some("n"), Some(file.path())));
}

#[tokio::test]
async fn identity_partition_values_fill_columns_that_the_file_lacks() {
    let columns = [
        Field::optional(1, "id", Type::Long),
        Field::optional(2, "n", Type::Int),
        Field::optional(3, "s", record([Field::optional(4, "t", Type::String)])),
    ];
    let mut fixture = Fixture::with(Schema::new(columns).unwrap(), FormatVersion::V2, "n, s.t").await;
    for (id, partition) in [(1, row![0, ""]), (2, row![_, _])] {
        let file = fixture.parquet(&batch(&schema("id long"), &numbered([id])), WriterProperties::builder()).await;
        fixture.add(fixture.in_partition(file, partition)).await;
    }
    assert_eq!(rows(fixture.scan()).await, [row![1i64, 0, (fields(&[(4, Some("".into()))]))], row![2i64, _, _]]);
    assert_eq!(ids(fixture.scan().filter("n = 0 AND s.t = '' AND id < 9")).await, [1]);
    assert_eq!(ids(fixture.scan().filter("n IS NULL OR id = 9")).await, [2]);
}

#[tokio::test]
async fn a_spec_whose_column_was_dropped_or_whose_transform_is_unknown_still_scans() {
    let mut fixture = Fixture::with(schema("id long, c int, d int"), FormatVersion::V2, "c, d").await;
    fixture.add(fixture.in_partition(fixture.data(&[row![1i64, 5, 6]]).await, row![5, 6])).await;
    fixture.set_spec(PartitionSpec::new(1, [PartitionField::new(1002, "z", Transform::bucket(4).unwrap(), 1)])).await;
    fixture.set_schema([Field::optional(1, "id", Type::Long), Field::optional(3, "d", Type::Int)]).await;
    fixture.add(fixture.in_partition(fixture.data(&[row![2i64, 6], row![3i64, 6]]).await, row![99])).await;
    fixture.add(fixture.in_partition(fixture.equality_deletes(&[1], &[1], &numbered([3])).await, row![99])).await;
    fixture.add(fixture.in_partition(fixture.equality_deletes(&[1], &[1], &numbered([2])).await, row![98])).await;

    let path = on_disk(fixture.table.metadata_location().unwrap()).to_owned();
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap().replace("bucket[4]", "zero")).unwrap();
    fixture.reload().await;
    assert_eq!(ids(fixture.scan().filter("d = 6 AND id IN (1, 2, 3)")).await, [1, 2]);
    assert_eq!(rows(fixture.scan().select(["_partition"])).await.len(), 2);
}

fn without_ids() -> Vec<(i32, &'static str, ArrayRef)> {
    let mut list = ListBuilder::new(Int32Builder::new());
    list.append_value([Some(7), None]);
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    map.keys().append_value("k");
    map.values().append_value(8);
    map.append(true).unwrap();
    let inner =
        raw_batch(vec![(0, "y", Arc::new(Int32Array::from(vec![2]))), (0, "x", Arc::new(Int32Array::from(vec![1])))]);
    vec![
        (0, "note", Arc::new(StringArray::from(vec!["n"]))),
        (0, "key", Arc::new(Int64Array::from(vec![1]))),
        (0, "point", Arc::new(StructArray::from(inner))),
        (0, "list", Arc::new(list.finish())),
        (0, "map", Arc::new(map.finish())),
    ]
}

fn nested_columns() -> [Field; 3] {
    [
        Field::optional(3, "point", record([Field::optional(6, "x", Type::Int), Field::optional(7, "y", Type::Int)])),
        Field::optional(4, "list", Type::List(ListType::new(Field::optional(8, "", Type::Int)))),
        Field::optional(5, "map", Type::Map(MapType::new(9, Type::String, Field::optional(10, "", Type::Int)))),
    ]
}

fn nested_values() -> Row {
    let point = fields(&[(6, Some(1.into())), (7, Some(2.into()))]);
    row![point, (Value::List(row![7, _])), (Value::Map(vec![("k".into(), Some(8.into()))]))]
}

#[tokio::test]
async fn a_name_mapping_gives_ids_at_every_depth_for_projection_and_filters() {
    let columns = [Field::optional(1, "key", Type::Long), Field::optional(2, "note", Type::String)];
    let mut fixture = Fixture::new(Schema::new(columns.into_iter().chain(nested_columns())).unwrap()).await;
    fixture.set_property(NAME_MAPPING, &NameMapping::from_schema(&fixture.schema()).to_string()).await;
    fixture.add(fixture.parquet(&raw_batch(without_ids()), WriterProperties::builder()).await).await;
    let renamed = [Field::optional(1, "id", Type::Long), Field::optional(11, "note", Type::String)];
    fixture.set_schema(renamed.into_iter().chain(nested_columns())).await;
    assert_eq!(
        rows(fixture.scan().filter("id = 1 AND point.x = 1")).await,
        [[row![1i64, _], nested_values()].concat()]
    );
}

#[tokio::test]
async fn a_file_with_neither_ids_nor_a_mapping_is_read_by_position() {
    let columns = [Field::optional(1, "first", Type::String), Field::optional(2, "second", Type::Long)];
    let mut fixture = Fixture::new(Schema::new(columns.into_iter().chain(nested_columns())).unwrap()).await;
    fixture.add(fixture.parquet(&raw_batch(without_ids()), WriterProperties::builder()).await).await;
    assert_eq!(rows(fixture.scan()).await, [[row!["n", 1i64], nested_values()].concat()]);
}
