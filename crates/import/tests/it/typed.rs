//! Text read into the types of a table that exists.

use arrow_array::cast::AsArray;
use futures::TryStreamExt;
use parquet_variant::{Variant, VariantDecimal16};
use sastrugi_arrow::{StringLayout, to_arrow_schema};
use sastrugi_spec::{Field, ListType, MapType, Schema, StructType, Type, Value};

use crate::fixture::*;

#[tokio::test]
async fn every_primitive_type_is_read_exactly_from_both_formats() {
    for (ty, text, expected) in [
        ("boolean", "Yes", "true"),
        ("long", "-9223372036854775808", "-9223372036854775808"),
        ("float", "-0.0", "-0.0"),
        ("double", "-Infinity", "-inf"),
        ("double", "nan", "NaN"),
        ("decimal(38,2)", "123456789012345678901234567890123456.78", "123456789012345678901234567890123456.78"),
        ("date", "+10000-01-01", "+10000-01-01"),
        ("time", "23:59:59.999999", "23:59:59.999999"),
        ("timestamp", "1969-12-31 23:59:59.999999", "1969-12-31T23:59:59.999999"),
        ("timestamptz_ns", "2024-01-31T01:00:00.000000001+01", "2024-01-31T00:00:00.000000001+00:00"),
        ("string", "007", "007"),
        ("uuid", "F79C3E09-677C-4BBD-A479-3F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        ("fixed[2]", "0x00FF", "00ff"),
        ("binary", "cafe", "cafe"),
        ("geometry", "POINT (1 2)", "0101000000000000000000f03f0000000000000040"),
        ("geography", "0101000000000000000000f03f0000000000000040", "0101000000000000000000f03f0000000000000040"),
    ] {
        for import in [csv(format!("id,x\n1,{text}\n2,\n")), jsonl(format!(r#"{{"id":1,"x":"{text}"}} {{"id":2}}"#))] {
            assert_eq!(rows(&import, &format!("id: int; x: {ty}")).await, [format!("1|{expected}"), "2|~".into()]);
        }
    }
}

fn nested() -> Schema {
    let place = StructType::new([Field::required(4, "x", Type::Int), Field::optional(5, "tag", Type::String)]);
    Schema::new([
        Field::optional(1, "place", Type::Struct(place)),
        Field::optional(2, "days", Type::List(ListType::new(Field::optional(6, "element", Type::Date)))),
        Field::optional(3, "counts", Type::Map(MapType::new(7, Type::Int, Field::required(8, "value", Type::Long)))),
    ])
    .unwrap()
}

#[tokio::test]
async fn nested_values_are_json_in_both_formats() {
    let lines = jsonl(r#"{"place":{"X":1},"days":["2024-01-31",null],"counts":{"5":6}} {"place":null,"days":[]}"#);
    let table = csv("place,days,counts\n\"{\"\"x\"\":1}\",\"[\"\"2024-01-31\"\",null]\",\"{\"\"5\"\":6}\"\n,[],\n");
    let expected = [r#"{"4":1,"5":null}|["2024-01-31",null]|{"keys":[5],"values":[6]}"#, "~|[]|~"];
    for import in [lines, table] {
        assert_eq!(read(&import, &nested()).await.unwrap(), expected);
        let batches: Vec<_> = import.read(&nested()).try_collect().await.unwrap();
        assert_eq!(*batches[0].schema(), to_arrow_schema(&nested(), StringLayout::Plain));
    }
}

#[tokio::test]
async fn fault_in_a_nested_value_names_its_path_and_line() {
    for (line, parts) in [
        (r#"{"place":{"x":"a"}}"#, ["column place.x: line 2", "\"a\""]),
        (r#"{"place":{}}"#, ["column place.x: line 2", "required"]),
        (r#"{"place":{"x":1,"tga":2}}"#, ["column place: line 2", "\"tag\""]),
        (r#"{"days":"2024-01-31"}"#, ["column days: line 2", "list<date>"]),
        (r#"{"counts":{"1":1,"1":2}}"#, ["column counts: line 2", "twice"]),
        (r#"{"counts":{"1":null}}"#, ["column counts.value: line 2", "required"]),
    ] {
        assert_mentions(read(&jsonl(format!("{{}}\n{line}")), &nested()).await.unwrap_err(), &parts);
    }
}

#[tokio::test]
async fn required_column_must_be_there_and_have_values() {
    let columns = "id!: int; name: string";
    assert_mentions(refusal(&csv("id,name\n1,a\n,b\n"), columns).await, &["column id: line 3", "required"]);
    assert_mentions(refusal(&csv("name\na\n"), columns).await, &["column id", "required"]);
}

#[tokio::test]
async fn missing_column_takes_its_default_but_a_null_stays_null() {
    let status = Field::optional(2, "status", Type::String).with_write_default(Value::from("new"));
    let schema = Schema::new([Field::required(1, "id", Type::Int), status]).unwrap();
    assert_eq!(read(&csv("id\n1\n"), &schema).await.unwrap(), ["1|new"]);
    assert_eq!(read(&jsonl(r#"{"id":1} {"id":2,"status":null}"#), &schema).await.unwrap(), ["1|new", "2|~"]);
}

#[tokio::test]
async fn variant_keeps_every_digit() {
    let import = jsonl(r#"{"v":{"n":12345678901234567890.12,"a":[1,"x",null]}} {"v":"12"} {"v":null}"#);
    let batches: Vec<_> = import.read(&schema("v: variant")).try_collect().await.unwrap();
    let parts = batches[0].column(0).as_struct();
    let at = |row| {
        Variant::new(parts.column(0).as_binary::<i32>().value(row), parts.column(1).as_binary::<i32>().value(row))
    };
    let exact = VariantDecimal16::try_new(1_234_567_890_123_456_789_012, 2).unwrap();
    assert_eq!(at(0).get_object_field("n"), Some(exact.into()));
    assert_eq!(at(0).get_object_field("a").unwrap().get_list_element(1), Some("x".into()));
    assert_eq!(at(1), "12".into());
    assert!(batches[0].column(0).is_null(2));
}

#[tokio::test]
async fn deep_nesting_is_refused_without_overflowing_the_stack() {
    let deep = format!("{}{}", "[".repeat(20_000), "]".repeat(20_000));
    let import = jsonl(format!("{{\"v\":{deep}}}"));
    assert_mentions(refusal(&import, "v: variant").await, &["column v", "limit"]);
    assert!(types(&import).await.contains("list<string>"));
    let deep = format!("g\n{}POINT (1 2){}\n", "GEOMETRYCOLLECTION (".repeat(20_000), ")".repeat(20_000));
    assert_mentions(refusal(&csv(deep), "g: geometry").await, &["column g"]);
}
