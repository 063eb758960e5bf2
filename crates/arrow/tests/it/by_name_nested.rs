//! Fitting structs, lists, maps and variants to a table.

use arrow_array::builder::{Int64Builder, MapBuilder, StringViewBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field as ArrowField};
use parquet_variant::Variant;
use sastrugi_arrow::ConformByName;
use sastrugi_arrow::internal::decode_variant;
use sastrugi_spec::{Field, ListType, MapType, Result, Schema, StructType, Type, Value};

use crate::by_name::{batch, fitted, shared};

const HUGE: i64 = 1 << 40;

fn record<const N: usize>(children: [(&str, ArrayRef); N], valid: &[bool]) -> StructArray {
    let fields = children.iter().map(|(name, child)| ArrowField::new(*name, child.data_type().clone(), true));
    StructArray::new(fields.collect(), children.map(|(_, child)| child).into(), Some(valid.into()))
}

fn point() -> Field {
    let y = Field::required(3, "y", Type::Int).with_write_default(Value::Int(5));
    Field::optional(1, "c", Type::Struct(StructType::new([Field::required(2, "x", Type::Int), y])))
}

fn int_list() -> Field {
    Field::optional(1, "c", Type::List(ListType::new(Field::required(2, "element", Type::Int))))
}

#[test]
fn struct_fields_are_matched_by_name_and_take_defaults() {
    let long = |value| shared(Int64Array::from(vec![value]));
    assert_eq!(fitted(&point(), record([("y", long(2)), ("x", long(1))], &[true])).unwrap(), r#"{"2":1,"3":2}"#);
    assert_eq!(fitted(&point(), record([("x", long(1))], &[true])).unwrap(), r#"{"2":1,"3":5}"#);
    let extra = record([("x", long(1)), ("z", long(1))], &[true]);
    assert_eq!(fitted(&point(), extra).unwrap_err().field(), Some("c.z"));
}

#[test]
fn a_missing_struct_takes_the_defaults_of_its_fields_and_a_missing_map_is_null() {
    let inner = StructType::new([Field::required(2, "y", Type::Int).with_write_default(Value::Int(5))]);
    let with_default = Field::required(1, "s", Type::Struct(inner)).with_write_default(Value::Struct(Vec::new()));
    let map = Field::optional(3, "m", Type::Map(MapType::new(4, Type::Int, Field::required(5, "value", Type::Int))));
    let schema = Schema::new([with_default, map, Field::required(6, "id", Type::Int)]).unwrap();
    let output =
        ConformByName::new(&schema).conform(&batch([("id", shared(Int32Array::from(vec![1, 2])))]), 0).unwrap();
    assert_eq!(output.column(0).as_struct().column(0).as_ref(), &Int32Array::from(vec![5, 5]));
    assert_eq!(output.column(1).null_count(), 2);
}

#[test]
fn what_lies_under_a_null_struct_is_not_judged() {
    let x = || shared(Int64Array::from(vec![None, Some(HUGE), Some(1)]));
    assert_eq!(fitted(&point(), record([("x", x())], &[false, false, true])).unwrap(), r#"null null {"2":1,"3":5}"#);
    for (valid, row) in [([true, false, true], 101), ([false, true, true], 102)] {
        let error = fitted(&point(), record([("x", x())], &valid)).unwrap_err();
        assert!(error.to_string().starts_with(&format!("column c.x: row {row}: ")), "{error}");
    }
}

#[test]
fn every_layout_of_list_is_accepted() {
    let rows = || [Some(vec![Some(HUGE), Some(0)]), Some(vec![Some(1), Some(2)]), None, Some(vec![Some(3), Some(4)])];
    let item = ArrowField::new("item", DataType::Int64, true);
    let values = shared(Int64Array::from(vec![3, 4, HUGE, 1, 2]));
    let valid = Some(vec![true, true, false, true].into());
    for array in [
        shared(ListArray::from_iter_primitive::<Int64Type, _, _>(rows())),
        shared(LargeListArray::from_iter_primitive::<Int64Type, _, _>(rows())),
        shared(FixedSizeListArray::from_iter_primitive::<Int64Type, _, _>(rows(), 2)),
        shared(ListViewArray::new(item.into(), vec![2, 3, 2, 0].into(), vec![1, 2, 1, 2].into(), values, valid)),
    ] {
        assert_eq!(fitted(&int_list(), array.slice(1, 3)).unwrap(), "[1,2] null [3,4]");
        assert!(fitted(&int_list(), array).unwrap_err().to_string().starts_with("column c.element: row 101: "));
    }
}

#[test]
fn a_bad_element_is_reported_at_the_row_of_its_list() {
    let item = ArrowField::new("item", DataType::Int64, true);
    let values = shared(Int64Array::from(vec![Some(1), Some(2), None, Some(3), None]));
    let valid = Some(vec![true, false, true, true].into());
    let lists = ListArray::new(item.into(), OffsetBuffer::from_lengths([2, 1, 0, 2]), values, valid);
    let error = fitted(&int_list(), lists).unwrap_err();
    assert_eq!(error.to_string(), "column c.element: row 104: the value is null, but the column is required");
}

#[test]
fn map_halves_are_matched_by_position_and_checked() {
    let ty = Type::Map(MapType::new(2, Type::String, Field::optional(3, "value", Type::Int)));
    let field = Field::optional(1, "c", ty);
    let mut maps = MapBuilder::new(None, StringViewBuilder::new(), Int64Builder::new());
    for value in [1, HUGE] {
        maps.keys().append_value("k");
        maps.values().append_value(value);
        maps.append(true).unwrap();
    }
    let maps = maps.finish();
    assert_eq!(fitted(&field, maps.slice(0, 1)).unwrap(), r#"{"keys":["k"],"values":[1]}"#);
    assert!(fitted(&field, maps).unwrap_err().to_string().starts_with("column c.value: row 102: "));
}

const NO_KEYS: &[u8] = &[1, 0, 0];

fn as_variant(input: StructArray) -> Result<StructArray> {
    let conform = ConformByName::new(&Schema::new([Field::optional(1, "c", Type::Variant)])?);
    Ok(conform.conform(&batch([("c", shared(input))]), 0)?.column(0).as_struct().clone())
}

#[test]
fn a_shredded_variant_is_put_back_together() {
    let metadata = shared(BinaryViewArray::from_iter_values([NO_KEYS; 4]));
    let value = shared(BinaryViewArray::from(vec![None, Some(&b"\x09hi"[..]), None, None]));
    let typed = shared(Int64Array::from(vec![Some(HUGE), None, None, None]));
    let parts = [("typed_value", typed), ("value", value), ("metadata", metadata)];
    let output = as_variant(record(parts, &[true, true, true, false])).unwrap();
    let half = |half: usize, row| output.column(half).as_binary::<i32>().value(row);
    let variants: Vec<_> = (0..3).map(|row| Variant::new(half(0, row), half(1, row))).collect();
    assert_eq!(variants, [Variant::Int64(HUGE), Variant::from("hi"), Variant::Null]);
    assert!(output.is_null(3));
}

#[test]
fn a_malformed_variant_is_refused() {
    let metadata = || shared(BinaryArray::from_iter_values([NO_KEYS; 2]));
    let value = shared(BinaryArray::from_iter_values([&b"\x00"[..], b"\x09h"]));
    let error = as_variant(record([("metadata", metadata()), ("value", value)], &[true, true])).unwrap_err();
    assert!(error.to_string().starts_with("column c: row 2: the variant is malformed"), "{error}");
    assert!(as_variant(record([("metadata", metadata())], &[true, true])).is_err());
}

fn one_variant(metadata: &[u8], value: &[u8]) -> Result<StructArray> {
    let [metadata, value] = [metadata, value].map(|bytes| shared(BinaryArray::from_iter_values([bytes])));
    as_variant(record([("metadata", metadata), ("value", value)], &[true]))
}

#[test]
fn a_variant_may_have_the_empty_key_in_an_unsorted_dictionary() {
    // {"": 2, "b": 1}, with the dictionary ["b", ""].
    let (metadata, value) = ([1, 2, 0, 1, 1, b'b'], [2, 2, 1, 0, 0, 2, 4, 12, 2, 12, 1]);
    assert_eq!(one_variant(&metadata, &value).unwrap().column(1).as_binary::<i32>().value(0), value);
    let variant = decode_variant(&metadata, &value).unwrap();
    assert_eq!(["", "b"].map(|key| variant.get_object_field(key)), [2, 1].map(|it| Some(Variant::Int8(it))));

    assert!(one_variant(&metadata, &value[..10]).is_err());
    for damaged in [[1, 2, 0, 1, 0, b'b'], [1, 2, 1, 1, 1, b'b'], [1, 2, 0, 1, 1, 0xff], [2, 2, 0, 1, 1, b'b']] {
        assert!(one_variant(&damaged, &value).is_err(), "{damaged:?}");
    }
}

#[test]
fn a_far_date_or_half_a_uuid_in_a_variant_is_an_error() {
    let date = |days: i32| [&[0x2c][..], &days.to_le_bytes()].concat();
    for last in [-96_465_292, 95_026_236_i32] {
        one_variant(NO_KEYS, &date(last)).unwrap();
        assert!(one_variant(NO_KEYS, &date(last + last.signum())).is_err());
    }
    // Alone, in an array, and in an array that ends before the bytes do.
    let cut = [&[3, 1, 0, 2, 0x50][..], &[0; 16]].concat();
    for value in [&[0x50, 0][..], &[3, 1, 0, 2, 0x50, 0], &cut] {
        assert!(one_variant(NO_KEYS, value).is_err(), "{value:?}");
    }
}

#[test]
fn a_variant_nested_beyond_the_limit_is_refused() {
    const LEVELS: u32 = 50_000;
    // Each level is an array of one element, with offsets of four bytes.
    let level = |below: u32| [&[0x0f, 1, 0, 0, 0, 0][..], &(below * 10 + 1).to_le_bytes()].concat();
    let value: Vec<u8> = (0..LEVELS).rev().flat_map(level).chain([0]).collect();
    let halves = [("metadata", NO_KEYS), ("value", &value)];
    let halves = halves.map(|(name, bytes)| (name, shared(BinaryArray::from_iter_values([bytes]))));
    let [metadata, value] = halves.clone();
    let shredded = record([metadata, value, ("typed_value", shared(Int64Array::from(vec![None])))], &[true]);
    for input in [record(halves, &[true]), shredded] {
        let error = as_variant(input).unwrap_err();
        assert!(error.to_string().contains("deeper"), "{error}");
    }
}
