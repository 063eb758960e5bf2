use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, DictionaryArray, Float32Array, Float64Array, Int8Array,
    Int32Array, Int64Array, LargeListArray, LargeStringArray, NullArray, RecordBatch, StringArray, StructArray,
    Time32MillisecondArray, TimestampMillisecondArray, TimestampNanosecondArray, UInt64Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{Field as ArrowField, FieldRef};
use sastrugi_arrow::internal::{ConformById, FileContext};
use sastrugi_arrow::{StringLayout, value_at};
use sastrugi_spec::{ErrorKind, Field, FieldId, ListType, Result, Schema, StructType, Type, Value};
use serde_json::{Value as Json, json};

type Column = (FieldRef, ArrayRef);

/// An id of 0 leaves the id out.
fn column(id: i32, name: &str, array: impl arrow_array::Array + 'static) -> Column {
    let metadata = HashMap::from_iter((id != 0).then(|| ("PARQUET:field_id".to_owned(), id.to_string())));
    (ArrowField::new(name, array.data_type().clone(), true).with_metadata(metadata).into(), Arc::new(array))
}

fn ints(id: i32, name: &str, values: &[i32]) -> Column {
    column(id, name, Int32Array::from(values.to_vec()))
}

fn structs(id: i32, name: &str, valid: &[bool], children: Vec<Column>) -> Column {
    let (fields, arrays): (Vec<_>, _) = children.into_iter().unzip();
    column(id, name, StructArray::new(fields.into(), arrays, Some(valid.into())))
}

fn int(id: i32, name: &str) -> Field {
    Field::optional(id, name, Type::Int)
}

fn structure(id: i32, name: &str, fields: impl IntoIterator<Item = Field>) -> Field {
    Field::optional(id, name, Type::Struct(StructType::new(fields)))
}

fn conform(stored: Vec<Column>, schema: &Schema, context: &FileContext) -> Result<RecordBatch> {
    let stored = RecordBatch::from(StructArray::from(stored));
    ConformById::new(stored.schema().fields(), schema, context)?.conform(&stored)
}

/// Each column's values, in the spec's JSON form.
fn read_in(context: FileContext, stored: Vec<Column>, fields: impl IntoIterator<Item = Field>) -> Result<Json> {
    let schema = Schema::new(fields).unwrap();
    let batch = conform(stored, &schema, &context)?;
    let columns = batch.columns().iter().zip(schema.fields()).map(|(array, field)| {
        (0..array.len())
            .map(|row| json!(value_at(array, row, field.ty()).unwrap().map(|value| value.to_json())))
            .collect::<Json>()
    });
    Ok(columns.collect())
}

fn read(stored: Vec<Column>, fields: impl IntoIterator<Item = Field>) -> Result<Json> {
    read_in(FileContext::default(), stored, fields)
}

#[test]
fn ids_decide_at_every_depth_and_a_name_that_was_added_again_reads_null() {
    let stored = vec![
        structs(2, "s", &[true, false], vec![ints(4, "c", &[4, 0]), ints(3, "a", &[3, 0])]),
        ints(1, "id", &[1, 2]),
    ];
    let fields = [int(9, "id"), int(1, "old_id"), structure(2, "t", [int(3, "c"), int(5, "b"), int(4, "a")])];
    assert_eq!(read(stored, fields).unwrap(), json!([[null, null], [1, 2], [{"3": 3, "4": 4, "5": null}, null]]));
}

#[test]
fn only_wanted_leaves_are_read_and_one_more_to_tell_where_a_struct_is_null() {
    let stored = vec![ints(1, "id", &[1]), structs(2, "s", &[false], vec![ints(3, "a", &[0]), ints(4, "b", &[0])])];
    let leaves = |fields| {
        let schema = Schema::new([structure(2, "s", fields)]).unwrap();
        let plan =
            ConformById::new(StructArray::from(stored.clone()).fields(), &schema, &FileContext::default()).unwrap();
        plan.leaves().iter().map(|leaf| (leaf.index, leaf.column, leaf.target.is_some())).collect::<Vec<_>>()
    };
    assert_eq!((leaves([int(4, "b")]), leaves([int(5, "new")])), (vec![(2, 1, true)], vec![(1, 1, false)]));
}

#[test]
fn a_missing_field_is_its_partition_value_or_its_default_or_null() {
    let with_default = |id, name| int(id, name).with_initial_default(Value::Int(7));
    let fields = [
        with_default(2, "partitioned"),
        with_default(3, "null_partition"),
        with_default(4, "defaulted").with_write_default(Value::Int(8)),
        structure(5, "null_struct", [with_default(6, "x")]),
        structure(7, "empty_default", [with_default(8, "x")]).with_initial_default(Value::Struct(vec![])),
        structure(9, "holds_partition", [int(10, "x"), with_default(11, "y")]),
    ];
    let constants =
        [(2, Some(0.into())), (3, None), (10, Some(5.into()))].map(|(id, value)| (FieldId(id), value)).into();
    let found =
        read_in(FileContext { constants, ..FileContext::default() }, vec![ints(1, "id", &[1])], fields).unwrap();
    assert_eq!(found, json!([[0], [null], [7], [null], [{"8": 7}], [{"10": 5, "11": 7}]]));
}

#[test]
fn a_required_field_that_is_missing_or_null_is_an_error() {
    let stored = || vec![structs(1, "s", &[true], vec![column(2, "a", Int32Array::from(vec![None]))])];
    let error = read(stored(), [structure(1, "s", [int(3, "b").with_required(true)])]).unwrap_err();
    assert_eq!((error.kind(), error.field()), (ErrorKind::CorruptFile, Some("s.b")));
    assert!(read(stored(), [structure(1, "s", [int(2, "a").with_required(true)])]).is_err());
}

#[test]
fn a_file_without_ids_goes_by_the_mapping_or_else_by_position() {
    let (item, values) = structs(0, "array", &[true], vec![ints(0, "old", &[3])]);
    let stored = vec![
        ints(0, "second", &[2]),
        column(0, "first", LargeListArray::new(item, OffsetBuffer::from_lengths([1]), values, None)),
    ];
    let list = |id, name| Field::optional(id, "list", Type::List(ListType::new(structure(3, "", [int(4, name)]))));
    let mapping = json!([
        {"field-id": 1, "names": ["list", "first"], "fields": [{"field-id": 3, "names": ["element"], "fields": [{"field-id": 4, "names": ["old"]}]}]},
        {"field-id": 5, "names": ["absent"]},
    ]);
    let mapped = FileContext { name_mapping: Some(mapping.to_string().parse().unwrap()), ..FileContext::default() };
    assert_eq!(
        read_in(mapped, stored.clone(), [list(1, "new"), int(2, "second")]).unwrap(),
        json!([[[{"4": 3}]], [null]])
    );
    assert_eq!(read(stored, [int(1, "any"), list(2, "old")]).unwrap(), json!([[2], [[{"4": 3}]]]));
}

#[test]
fn an_id_in_the_file_outranks_the_mapping() {
    let name_mapping = Some(r#"[{"field-id": 1, "names": ["a"]}, {"field-id": 2, "names": ["b"]}]"#.parse().unwrap());
    let stored = vec![ints(0, "a", &[9]), ints(1, "b", &[1])];
    let found = read_in(FileContext { name_mapping, ..FileContext::default() }, stored, [int(1, "a"), int(2, "b")]);
    assert_eq!(found.unwrap(), json!([[1], [null]]));
}

fn read_as(ty: &str, stored: Column) -> Result<Json> {
    read(vec![stored], [Field::optional(1, "c", ty.parse().unwrap())]).map(|columns| columns[0][0].clone())
}

fn stored(array: impl arrow_array::Array + 'static) -> Column {
    column(1, "c", array)
}

fn decimal(unscaled: i128, precision: u8, scale: i8) -> Column {
    stored(Decimal128Array::from(vec![unscaled]).with_precision_and_scale(precision, scale).unwrap())
}

#[test]
fn narrower_types_and_other_units_become_the_tables() {
    let millis = || TimestampMillisecondArray::from(vec![253_402_214_400_000]);
    let cases = [
        ("long", stored(Int8Array::from(vec![-1])), json!(-1)),
        ("long", decimal(42, 4, 0), json!(42)),
        ("double", stored(Float32Array::from(vec![0.5])), json!(0.5)),
        ("decimal(38,2)", decimal(-15, 2, 1), json!("-1.50")),
        ("decimal(38,0)", stored(Int64Array::from(vec![i64::MAX])), json!("9223372036854775807")),
        ("time", stored(Time32MillisecondArray::from(vec![1])), json!("00:00:00.001")),
        ("timestamp_ns", stored(Date32Array::from(vec![-1])), json!("1969-12-31T00:00:00")),
        ("timestamp", stored(TimestampNanosecondArray::from(vec![-1])), json!("1969-12-31T23:59:59.999999")),
        ("timestamp", stored(millis().with_timezone("+09:00")), json!("9999-12-31T00:00:00")),
        (
            "timestamp",
            stored(DictionaryArray::<Int32Type>::new(vec![0].into(), Arc::new(millis()))),
            json!("9999-12-31T00:00:00"),
        ),
        ("string", stored(BinaryArray::from_vec(vec![b"text"])), json!("text")),
        ("int", stored(NullArray::new(1)), Json::Null),
        ("unknown", stored(Int32Array::from(vec![1])), Json::Null),
    ];
    for (ty, stored, expected) in cases {
        assert_eq!(read_as(ty, stored).unwrap(), expected, "{ty}");
    }
}

#[test]
fn a_type_or_a_value_that_does_not_fit_is_an_error_and_never_a_null() {
    let cases = [
        ("int", stored(Int64Array::from(vec![1 << 31]))),
        ("long", stored(UInt64Array::from(vec![u64::MAX]))),
        ("long", stored(StringArray::from(vec!["1"]))),
        ("float", stored(Float64Array::from(vec![0.5]))),
        ("decimal(2,1)", decimal(100, 9, 1)),
        ("decimal(9,1)", decimal(100, 9, 2)),
        ("timestamp_ns", stored(Date32Array::from(vec![200_000]))),
        ("timestamptz", stored(Date32Array::from(vec![0]))),
        ("string", stored(BinaryArray::from_vec(vec![&[0xff]]))),
        ("uuid", stored(BinaryArray::from_vec(vec![&[0; 15]]))),
    ];
    for (ty, stored) in cases {
        let error = read_as(ty, stored).unwrap_err();
        assert_eq!((error.kind(), error.field()), (ErrorKind::CorruptFile, Some("c")), "{ty}");
    }
}

#[test]
fn filler_under_a_null_struct_is_not_taken_for_a_value() {
    let halves = |name, value: &[u8]| column(0, name, BinaryArray::from_vec(vec![value, &[]]));
    let variant = structs(2, "v", &[true, true], vec![halves("metadata", &[1, 0, 0]), halves("value", &[0])]);
    let stored =
        structs(1, "s", &[true, false], vec![variant, column(3, "u", BinaryArray::from_vec(vec![&[0; 16], &[]]))]);
    let schema =
        Schema::new([structure(1, "s", [Field::required(2, "v", Type::Variant), Field::required(3, "u", Type::Uuid)])]);
    let batch = conform(vec![stored], &schema.unwrap(), &FileContext::default()).unwrap();
    assert_eq!([0, 1].map(|row| batch.column(0).is_null(row)), [false, true]);
}

#[test]
fn strings_of_any_layout_come_out_in_the_one_asked_for() {
    let layouts = [
        stored(LargeStringArray::from(vec![Some("a"), None])),
        stored(BinaryArray::from_opt_vec(vec![Some(b"a"), None])),
        stored(DictionaryArray::<Int32Type>::from_iter([Some("a"), None])),
    ];
    for strings in [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary] {
        for stored in layouts.clone() {
            let found = read_in(
                FileContext { strings, ..FileContext::default() },
                vec![stored],
                [Field::optional(1, "c", Type::String)],
            );
            assert_eq!(found.unwrap(), json!([["a", null]]));
        }
    }
}

#[test]
fn two_columns_of_one_name_are_refused_rather_than_mixed_up() {
    let error = read(vec![ints(1, "a", &[1]), ints(2, "a", &[2])], [int(2, "a")]).unwrap_err();
    assert!(error.to_string().contains("two columns of its name"), "{error}");
}

#[test]
fn two_columns_of_one_id_are_refused_but_only_when_it_is_read() {
    let stored = || vec![ints(1, "a", &[1]), ints(1, "b", &[2]), ints(2, "c", &[3])];
    let error = read(stored(), [int(1, "a")]).unwrap_err();
    assert!(error.to_string().contains("two columns of its id"), "{error}");
    assert_eq!(read(stored(), [int(2, "c")]).unwrap(), json!([[3]]));
}
