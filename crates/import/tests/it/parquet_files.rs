//! Parquet input.

use std::io::Cursor;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use sastrugi_import::{Import, UnknownColumns};
use sastrugi_spec::{Field, FormatVersion, ListType, Schema, Type};

use crate::fixture::*;

fn parquet(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[tokio::test]
async fn parquet_is_known_by_its_bytes_and_matched_by_name() {
    let bytes = parquet(vec![
        ("NAME", Arc::new(StringArray::from(vec!["a"]))),
        ("extra", Arc::new(Int32Array::from(vec![5]))),
        ("ID", Arc::new(Int32Array::from(vec![1]))),
    ]);
    let import = file("data", bytes);
    assert_mentions(refusal(&import, "id: long; name: string").await, &["data", "\"extra\""]);
    assert_eq!(rows(&import.unknown_columns(UnknownColumns::Ignore), "id: long; name: string").await, ["1|a"]);
}

#[tokio::test]
async fn value_that_does_not_fit_names_its_row_within_its_file() {
    let ids = |last| parquet(vec![("id", Arc::new(Int64Array::from_iter_values((0..20_000).chain([last]))))]);
    let import = file("a.parquet", ids(1)).reader("b.parquet", Cursor::new(ids(1 << 40)));
    assert_mentions(refusal(&import, "id: int").await, &["b.parquet: column id: row 20001"]);
}

#[tokio::test]
async fn schemas_of_several_files_are_merged() {
    let narrow = parquet(vec![("id", Arc::new(Int32Array::from(vec![1]))), ("a", Arc::new(Int32Array::from(vec![2])))]);
    let wide = parquet(vec![("id", Arc::new(Int64Array::from(vec![1 << 40])))]);
    let import = file("a.parquet", narrow).reader("b.parquet", Cursor::new(wide));
    assert_eq!(import.infer_schema().await.unwrap(), schema("id!: long; a: int"));
    assert_eq!(inferred_rows(&import).await, ["1|2", "1099511627776|~"]);
}

#[tokio::test]
async fn nanoseconds_are_kept_only_from_format_3() {
    let import = file("a.parquet", parquet(vec![("at", Arc::new(TimestampNanosecondArray::from(vec![1000])))]));
    assert_eq!(types(&import).await, "at: timestamp");
    assert_eq!(types(&import.format_version(FormatVersion::V3)).await, "at: timestamp_ns");
}

const NEW_YEAR_2020: u32 = 2_458_850;
const LAST_DAY_OF_9999: u32 = 5_373_484;

/// A file whose only leaf has one value, at this definition level.
fn int96(declaration: &str, level: i16, julian_day: u32, nanos: u32) -> Import {
    let message = Arc::new(parse_message_type(&format!("message m {{ {declaration} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), message, Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let value = Int96::from(vec![nanos, 0, julian_day]);
    column.typed::<Int96Type>().write_batch(&[value], Some(&[level]), Some(&[0])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file("a.parquet", writer.into_inner().unwrap())
}

#[tokio::test]
async fn int96_keeps_every_digit_and_year_or_is_refused() {
    let at = |day, nanos| int96("optional int96 at;", 1, day, nanos);
    assert_eq!(inferred_rows(&at(LAST_DAY_OF_9999, 1000)).await, ["9999-12-31T00:00:00.000001"]);
    assert_mentions(refusal(&at(LAST_DAY_OF_9999, 0), "at: timestamp_ns").await, &["column at", "row 1"]);

    let exact = at(NEW_YEAR_2020, 123_456_789);
    assert_eq!(rows(&exact, "at: timestamp_ns").await, ["2020-01-01T00:00:00.123456789"]);
    assert_mentions(refusal(&exact, "at: timestamp").await, &["column at", "row 1"]);
    assert_eq!(types(&exact.format_version(FormatVersion::V3)).await, "at: timestamp_ns");

    assert_mentions(refusal(&at(LAST_DAY_OF_9999, 1), "at: timestamp").await, &["column at", "no type holds both"]);
}

#[tokio::test]
async fn int96_is_in_utc_for_a_column_with_a_zone() {
    let plain = int96("optional int96 AT;", 1, NEW_YEAR_2020, 0);
    assert_eq!(rows(&plain, "at: timestamptz").await, ["2020-01-01T00:00:00+00:00"]);

    let ty = Type::List(ListType::new(Field::optional(2, "element", Type::Timestamptz)));
    let list = "required group times (LIST) { repeated group list { required int96 element; } }";
    let found = read(&int96(list, 1, NEW_YEAR_2020, 0), &Schema::new([Field::optional(1, "times", ty)]).unwrap()).await;
    assert_mentions(&found.unwrap()[0], &["2020-01-01T00:00:00+00:00"]);
}

#[tokio::test]
async fn file_cut_at_any_point_is_an_error_that_names_it() {
    let bytes = parquet(vec![("id", Arc::new(Int64Array::from_iter_values(0..10)))]);
    for length in 0..bytes.len() {
        assert_mentions(refusal(&file("a.parquet", &bytes[..length]), "id: long").await, &["a.parquet", "cut short"]);
    }
}
