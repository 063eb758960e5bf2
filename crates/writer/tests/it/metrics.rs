//! The column metrics that manifests get.

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::{DataType, Field as ArrowField};
use sastrugi_spec::manifest::{ColumnMetrics, DataFile};
use sastrugi_spec::{Field, FieldId, ListType, StructType, Type, Value};

use crate::fixture::*;

fn metrics_in(file: &DataFile, id: i32) -> Option<ColumnMetrics> {
    file.column_metrics().find(|(found, _)| *found == FieldId(id)).map(|(_, metrics)| metrics.clone())
}

/// The metrics of the one column, written in row groups of two rows.
async fn metrics(table: NewTable, array: impl Array + 'static) -> ColumnMetrics {
    let table = table.with("write.parquet.row-group-limit", 2).create().await;
    let files = write(&table, [column(array)]).await;
    assert_eq!(files.len(), 1);
    metrics_in(&files[0], 1).unwrap_or_default()
}

fn counts(metrics: &ColumnMetrics) -> [Option<u64>; 3] {
    [metrics.value_count(), metrics.null_count(), metrics.nan_count()]
}

fn bounds(metrics: &ColumnMetrics, ty: &str) -> [Option<String>; 2] {
    let text = |bytes| Value::from_bytes(bytes, &ty.parse().unwrap()).unwrap().to_string();
    [metrics.lower_bound().map(text), metrics.upper_bound().map(text)]
}

fn both(lower: &str, upper: &str) -> [Option<String>; 2] {
    [Some(lower.to_owned()), Some(upper.to_owned())]
}

async fn string_bounds(mode: &str, values: &[&str]) -> [Option<String>; 2] {
    let table = NewTable::of_type("string").with("write.metadata.metrics.default", mode);
    bounds(&metrics(table, StringArray::from(values.to_vec())).await, "string")
}

#[tokio::test]
async fn bounds_merge_every_row_group_and_one_of_nulls_adds_nothing() {
    let values = Int32Array::from(vec![Some(5), Some(6), None, None, Some(-9), Some(7), Some(99)]);
    let found = metrics(NewTable::of_type("int"), values).await;
    assert_eq!((counts(&found), bounds(&found, "int")), ([Some(7), Some(2), None], both("-9", "99")));
    assert!(found.size().is_some_and(|size| size > 0));
}

#[tokio::test]
async fn nans_are_counted_and_left_out_of_bounds() {
    let values = vec![Some(f64::NAN), Some(-f64::NAN), Some(3.0), Some(f64::NAN), None, Some(-0.0)];
    let found = metrics(NewTable::of_type("double"), Float64Array::from(values)).await;
    assert_eq!((counts(&found), bounds(&found, "double")), ([Some(6), Some(1), Some(3)], both("-0.0", "3.0")));

    let found = metrics(NewTable::of_type("float"), Float32Array::from(vec![Some(f32::NAN), None, None])).await;
    assert_eq!((counts(&found), bounds(&found, "float")), ([Some(3), Some(2), Some(1)], [None, None]));
}

#[tokio::test]
async fn bounds_have_the_type_of_the_table_and_not_of_the_input() {
    let found = metrics(NewTable::of_type("timestamp"), TimestampMillisecondArray::from(vec![1])).await;
    assert_eq!(found.lower_bound(), Some(&1000_i64.to_le_bytes()[..]));
    let found = metrics(NewTable::of_type("long"), UInt8Array::from(vec![200])).await;
    assert_eq!(found.upper_bound(), Some(&200_i64.to_le_bytes()[..]));
    for ty in ["decimal(9, 0)", "decimal(18, 0)", "decimal(38, 0)"] {
        let found = metrics(NewTable::of_type(ty), Int32Array::from(vec![1, 32_768, -129])).await;
        assert_eq!(
            (found.lower_bound(), found.upper_bound()),
            (Some(&[0xff, 0x7f][..]), Some(&[0, 0x80, 0][..])),
            "{ty}"
        );
    }
}

#[tokio::test]
async fn string_bounds_are_cut_by_character_and_the_upper_is_raised() {
    assert_eq!(string_bounds("truncate(2)", &["äöü", "äz"]).await, both("äz", "ä÷"));
    assert_eq!(string_bounds("truncate(2)", &["\u{ffff}", "🧊"]).await, both("\u{ffff}", "🧊"));
    assert_eq!(string_bounds("truncate(1)", &["\u{d7ff}x"]).await, both("\u{d7ff}", "\u{e000}"));
    assert_eq!(string_bounds("truncate(2)", &["a\u{10ffff}x"]).await, both("a\u{10ffff}", "b"));
    assert_eq!(string_bounds("truncate(1)", &["\u{10ffff}x", "a", "b"]).await, [Some("a".to_owned()), None]);
    let long = "x".repeat(500);
    assert_eq!(string_bounds("FULL", &[&long]).await, both(&long, &long));
}

#[tokio::test]
async fn binary_bounds_are_cut_at_16_and_an_upper_that_cannot_rise_is_left_out() {
    let carries = [&[7][..], &[0xff; 20]].concat();
    let found = metrics(NewTable::of_type("binary"), BinaryArray::from_iter_values([&carries])).await;
    assert_eq!((found.lower_bound(), found.upper_bound()), (Some(&carries[..16]), Some(&[8][..])));
    let found = metrics(NewTable::of_type("binary"), BinaryArray::from_iter_values([[0xff; 100]])).await;
    assert_eq!((found.lower_bound(), found.upper_bound()), (Some(&[0xff; 16][..]), None));
}

#[tokio::test]
async fn a_columns_mode_overrides_the_default() {
    let table = || NewTable::of_type("int").with("write.metadata.metrics.default", "none");
    assert_eq!(metrics(table(), Int32Array::from(vec![1])).await, ColumnMetrics::new());
    let found = metrics(table().with("write.metadata.metrics.column.c", "counts"), Int32Array::from(vec![1])).await;
    assert_eq!((counts(&found), bounds(&found, "int")), ([Some(1), Some(0), None], [None, None]));
}

#[tokio::test]
async fn a_wide_table_gets_metrics_for_its_first_columns_and_those_it_names() {
    let fields = (1..=103).map(|id| Field::optional(id, format!("c{id}"), Type::Int));
    let table = NewTable::of(fields).with("write.metadata.metrics.column.c103", "full").create().await;
    let batch = RecordBatch::try_from_iter([("c1", shared(Int32Array::from(vec![1])))]).unwrap();
    let measured: Vec<_> = write(&table, [batch]).await[0].column_metrics().map(|(id, _)| id.0).collect();
    assert_eq!(measured, (1..=100).chain([103]).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_field_is_null_where_its_struct_is_and_list_elements_get_only_a_size() {
    let table = NewTable::of([
        Field::optional(1, "s", Type::Struct(StructType::new([Field::required(3, "x", Type::Double)]))),
        Field::optional(2, "l", Type::List(ListType::new(Field::optional(4, "element", Type::Int)))),
    ]);
    let x = shared(Float64Array::from(vec![1.0, f64::NAN, 9.0]));
    let valid = Some(vec![true, false, false].into());
    let structs = StructArray::new(vec![ArrowField::new("x", DataType::Float64, false)].into(), vec![x], valid);
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1)]), Some(vec![]), None]);
    let batch = RecordBatch::try_from_iter([("s", shared(structs)), ("l", shared(lists))]).unwrap();
    let file = write(&table.create().await, [batch]).await.remove(0);

    let (x, element) = (metrics_in(&file, 3).unwrap(), metrics_in(&file, 4).unwrap());
    assert_eq!((counts(&x), bounds(&x, "double")), ([Some(3), Some(2), Some(0)], both("1.0", "1.0")));
    assert_eq!(element, ColumnMetrics::new().with_size(element.size().unwrap()));
}

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub(crate) fn point(code: u32, coordinates: &[f64]) -> Option<Vec<u8>> {
    Some([&[1][..], &code.to_le_bytes(), &doubles(coordinates)].concat())
}

#[tokio::test]
async fn geometry_bounds_are_the_corners_of_a_box_and_geography_has_none() {
    let flat = [point(1, &[1.0, 5.0]), point(1, &[f64::NAN, f64::NAN]), None, None, point(1, &[-3.0, 7.0])];
    let found = metrics(NewTable::of_type("geometry"), BinaryArray::from_iter(flat.clone())).await;
    assert_eq!(
        (found.lower_bound(), found.upper_bound()),
        (Some(&*doubles(&[-3.0, 5.0])), Some(&*doubles(&[1.0, 7.0])))
    );
    assert_eq!(counts(&found), [Some(5), Some(2), None]);

    let measured = [point(1, &[1.0, 5.0]), None, point(2001, &[2.0, 6.0, 9.0])];
    let found = metrics(NewTable::of_type("geometry"), BinaryArray::from_iter(measured)).await;
    assert_eq!(found.lower_bound(), Some(&*doubles(&[1.0, 5.0, f64::NAN, 9.0])));

    let found = metrics(NewTable::of_type("geography"), BinaryArray::from_iter(flat)).await;
    assert_eq!((counts(&found), found.lower_bound(), found.upper_bound()), ([Some(5), Some(2), None], None, None));
}

#[tokio::test]
async fn a_row_group_with_values_and_no_bounds_leaves_the_file_without() {
    let values = [point(1, &[1.0, 5.0]), None, point(1, &[80.0, f64::NAN])];
    let found = metrics(NewTable::of_type("geometry"), BinaryArray::from_iter(values)).await;
    assert_eq!((found.lower_bound(), found.upper_bound()), (None, None));
}
