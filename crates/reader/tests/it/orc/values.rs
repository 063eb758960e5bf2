//! Each type, as the spec and other writers store it.

use arrow_array::cast::AsArray;
use orc_rust::proto::stream::Kind as Stream;
use orc_rust::proto::r#type::Kind;
use sastrugi_spec::{ErrorKind, FieldId, Schema, Value};
use serde_json::json;

use super::files::{Column, assembled, column, failure, table, table_of};
use crate::fixture::{Row, rows, schema};

fn parsed(ty: &str, texts: &[&str]) -> Vec<Row> {
    texts.iter().map(|text| vec![(*text != "_").then(|| Value::parse(text, &ty.parse().unwrap()).unwrap())]).collect()
}

/// Reads a column as `ty`, and compares it with the text of its values, `_` being null.
async fn check(ty: &str, stored: Column, expected: &[&str]) {
    let fixture = table_of(schema(&format!("c {ty}")), expected.len(), [stored]).await;
    assert_eq!(rows(fixture.scan()).await, parsed(ty, expected), "{ty}");
}

fn of(kind: Kind) -> Column {
    column(1, "c", kind)
}

#[tokio::test]
async fn longs_and_binaries_stand_for_the_types_that_orc_lacks() {
    check("time", of(Kind::Long).present("01").longs(&[86_399_999_999]), &["_", "23:59:59.999999"]).await;
    check(
        "uuid",
        of(Kind::Binary).present("10").strings(&[[0xab; 16]]),
        &["abababab-abab-abab-abab-abababababab", "_"],
    )
    .await;
    check("fixed[2]", of(Kind::Binary).strings(&[[0, 0xff]]), &["00ff"]).await;
    check("binary", of(Kind::Binary).strings(&[&[0xff][..], &[]]), &["ff", ""]).await;
    check("date", of(Kind::Date).longs(&[-719_162, 2_932_896]), &["0001-01-01", "9999-12-31"]).await;
    check("double", of(Kind::Double).present("01").stream(Stream::Data, 2.5f64.to_le_bytes()), &["_", "2.5"]).await;
}

#[tokio::test]
async fn strings_may_be_in_a_dictionary_and_chars_lose_their_padding() {
    check("string", of(Kind::Varchar).present("1011").dictionary(&["a ", "é"], &[1, 0, 1]), &["é", "_", "a ", "é"])
        .await;
    check("string", of(Kind::Char).strings(&[" a  ", "    ", "full"]), &[" a", "", "full"]).await;
}

#[tokio::test]
async fn a_dictionary_may_be_long_but_not_of_empty_values() {
    let numbers: Vec<_> = (0..10_000).map(|number| number.to_string()).collect();
    let entries: Vec<_> = [""].into_iter().chain(numbers.iter().map(String::as_str)).collect();
    check("string", of(Kind::String).dictionary(&entries, &[10_000, 0, 4096]), &["9999", "", "4095"]).await;
    let empty = table_of(schema("c string"), 1, [of(Kind::String).dictionary(&vec![""; 10_000], &[0])]).await;
    assert!(failure(&empty).await.to_string().contains("repeats the empty value"));
}

#[tokio::test]
async fn columns_with_no_ids_and_no_mapping_are_matched_by_name() {
    let stored = [column(0, "b", Kind::Long).longs(&[2]), column(0, "id", Kind::Long).longs(&[1])];
    let fixture = table_of(schema("id long, absent long, b long"), 1, stored).await;
    assert_eq!(rows(fixture.scan()).await, [[Some(Value::Long(1)), None, Some(Value::Long(2))]]);
}

#[tokio::test]
async fn each_decimal_has_its_own_scale() {
    let largest = 10i128.pow(38) - 1;
    let stored = of(Kind::Decimal).present("11011").decimals(38, 2, &[(15, 1), (-largest, 2), (7, -1), (1230, 3)]);
    check("decimal(38,2)", stored, &["1.50", &format!("-{}.99", "9".repeat(36)), "_", "70.00", "1.23"]).await;
}

#[tokio::test]
async fn a_value_that_does_not_fit_names_its_field() {
    let cases = [
        ("fixed[2]", of(Kind::Binary).strings(&["abc"])),
        ("string", of(Kind::String).strings(&[[0xff]])),
        ("string", of(Kind::String).dictionary(&["a"], &[1])),
        ("int", of(Kind::Int).longs(&[1 << 31])),
        ("decimal(9,2)", of(Kind::Decimal).decimals(9, 2, &[(1, 3)])),
        ("decimal(9,2)", of(Kind::Decimal).decimals(9, 2, &[(1, -40)])),
        ("timestamp_ns", timestamps(Kind::Timestamp, &[(1 << 40, 0)])),
        ("timestamp", timestamps(Kind::Timestamp, &[(0, 1_000_000_000)])),
        ("int", of(Kind::Union).of([column(0, "", Kind::Int)])),
    ];
    for (ty, stored) in cases {
        let error = failure(&table_of(schema(&format!("c {ty}")), 1, [stored]).await).await;
        assert_eq!((error.kind(), error.field()), (ErrorKind::CorruptFile, Some("c")), "{error}");
    }
}

const START_OF_2015: i64 = 1_420_070_400;

/// From seconds since 1970, and nanoseconds, as a writer in UTC splits them.
fn timestamps(kind: Kind, values: &[(i64, i64)]) -> Column {
    let nanos = |nanos: i64| if nanos % 1000 == 0 { ((nanos / 1000) << 3) | 2 } else { nanos << 3 };
    of(kind)
        .longs(&values.iter().map(|(seconds, _)| seconds - START_OF_2015).collect::<Vec<_>>())
        .unsigned(Stream::Secondary, &values.iter().map(|value| nanos(value.1)).collect::<Vec<_>>())
}

#[tokio::test]
async fn timestamps_cover_every_year_and_go_straight_to_the_tables_unit() {
    let ends = timestamps(Kind::TimestampInstant, &[(-62_135_596_800, 1000), (253_402_300_799, 999_999_000)]);
    check("timestamptz", ends, &["0001-01-01T00:00:00.000001Z", "9999-12-31T23:59:59.999999Z"]).await;
    let fine = timestamps(Kind::Timestamp, &[(1, 123_456_789)]);
    check("timestamp_ns", fine.clone(), &["1970-01-01T00:00:01.123456789"]).await;
    check("timestamp", fine, &["1970-01-01T00:00:01.123456"]).await;
}

#[tokio::test]
async fn timestamps_before_1970_are_read_as_each_writer_splits_them() {
    let java = timestamps(Kind::Timestamp, &[(-1, 500_000_000), (-2, 999_000), (-2, 0)]);
    check("timestamp", java, &["1969-12-31T23:59:58.5", "1969-12-31T23:59:58.000999", "1969-12-31T23:59:58"]).await;
    let arrow = timestamps(Kind::Timestamp, &[(-1, -500_000_000), (0, -1)]);
    check("timestamp", arrow, &["1969-12-31T23:59:58.5", "1969-12-31T23:59:59.999999"]).await;
}

#[tokio::test]
async fn a_timestamp_with_no_zone_is_what_the_writers_clock_showed() {
    // Stored seconds count from a new year, so they are an hour off wherever summer time differs from that day's.
    let cases = [
        ("America/Los_Angeles", "2020-01-15T12:00:00", 0),
        ("America/Los_Angeles", "2020-07-15T12:00:00", -3600),
        ("America/Los_Angeles", "1850-07-15T12:00:00", 0),
        ("America/Los_Angeles", "2400-07-15T12:00:00", -3600),
        ("Australia/Sydney", "2020-07-15T12:00:00", 3600),
        ("Australia/Sydney", "9999-07-15T12:00:00", 3600),
        ("Australia/Sydney", "9999-12-31T23:59:59", 0),
        ("PST", "2020-07-15T12:00:00", -3600),
        ("EST", "2020-07-15T12:00:00", 0),
        ("GMT+08:00", "2020-07-15T12:00:00", 0),
    ];
    for (zone, shown, shift) in cases {
        let expected = parsed("timestamp", &[shown]);
        let Some(Value::Timestamp(micros)) = expected[0][0] else { panic!() };
        let stored = [(Kind::Timestamp, shift), (Kind::TimestampInstant, 0)];
        for (kind, shift) in stored {
            let bytes = assembled(zone, vec![(1, vec![timestamps(kind, &[(micros / 1_000_000 + shift, 0)])])]);
            assert_eq!(rows(table(schema("c timestamp"), bytes, 1).await.0.scan()).await, expected, "{zone} {shown}");
        }
    }
}

#[tokio::test]
async fn an_unknown_zone_matters_only_to_timestamps_with_no_zone() {
    let columns = vec![timestamps(Kind::Timestamp, &[(0, 0)]), column(2, "id", Kind::Long).longs(&[7])];
    let (fixture, _) = table(schema("c timestamp, id long"), assembled("Mars/Olympus", vec![(1, columns)]), 1).await;
    assert_eq!(rows(fixture.scan().select(["id"])).await, parsed("long", &["7"]));
    let error = failure(&fixture).await;
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("Mars/Olympus"), "{error}");
}

#[tokio::test]
async fn nested_values_are_read_by_id_with_nulls_at_every_level() {
    let field = |id: i32, name: &str, ty| json!({"id": id, "name": name, "required": false, "type": ty});
    let point = json!({"type": "struct", "fields": [
        field(3, "x", json!("long")),
        field(4, "tags", json!({"type": "list", "element-id": 6, "element": "string", "element-required": false})),
        field(5, "added", json!("int")),
    ]});
    let map =
        json!({"type": "map", "key-id": 7, "key": "string", "value-id": 8, "value": "long", "value-required": false});
    let schema: Schema = serde_json::from_value(
        json!({"type": "struct", "fields": [field(1, "point", point), field(2, "counts", map)]}),
    )
    .unwrap();
    let stored = [
        column(1, "renamed", Kind::Struct).present("1011").of([
            column(9, "dropped", Kind::Union).of([column(0, "", Kind::Int), column(0, "", Kind::String)]),
            column(4, "tags", Kind::List)
                .present("101")
                .lengths(&[2, 0])
                .of([column(6, "", Kind::String).present("01").strings(&["b"])]),
            column(3, "x", Kind::Int).present("011").longs(&[30, 40]),
        ]),
        column(2, "counts", Kind::Map).present("0101").lengths(&[1, 1]).of([
            column(7, "", Kind::String).strings(&["k", "l"]),
            column(8, "", Kind::Long).present("10").longs(&[1]),
        ]),
    ];
    let fixture = table_of(schema, 4, stored).await;

    let point = |x: Option<i64>, tags: Option<Vec<Option<Value>>>| {
        let fields = [(3, x.map(Value::from)), (4, tags.map(Value::List)), (5, None)];
        Some(Value::Struct(fields.map(|(id, value)| (FieldId(id), value)).into()))
    };
    let counts = |key: &str, value: Option<i64>| Some(Value::Map(vec![(key.into(), value.map(Value::from))]));
    let expected = [
        [point(None, Some(vec![None, Some("b".into())])), None],
        [None, counts("k", Some(1))],
        [point(Some(30), None), None],
        [point(Some(40), Some(vec![])), counts("l", None)],
    ];
    for batch_size in [1, 3, 4] {
        assert_eq!(rows(fixture.scan().batch_size(batch_size)).await, expected);
    }
    assert_eq!(rows(fixture.scan().select(["counts"]).filter("point.x > 35")).await, [[counts("l", None)]]);
    let added = rows(fixture.scan().select(["point.added"])).await;
    assert_eq!(added.iter().map(|row| row[0].is_some()).collect::<Vec<_>>(), [true, false, true, true]);
}

#[tokio::test]
async fn a_variant_is_a_struct_of_two_binaries() {
    let halves = [
        column(0, "metadata", Kind::Binary).strings(&[[1, 0, 0]]),
        column(0, "value", Kind::Binary).strings(&[[12, 42]]),
    ];
    let fixture = table_of(schema("c variant"), 2, [of(Kind::Struct).present("01").of(halves)]).await;
    let batch = fixture.scan().collect().await.unwrap().remove(0);
    assert!(batch.column(0).is_null(0));
    assert_eq!(batch.column(0).as_struct().column(1).as_binary::<i32>().value(1), [12, 42]);
}
