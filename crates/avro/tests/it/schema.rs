//! Parsing schemas.

use sastrugi_avro::{ErrorKind, Kind, Limits, LogicalType, Schema, TimeUnit, escape_name};

use crate::fixtures::parse;

fn failure(json: &str, limits: Limits) -> ErrorKind {
    Schema::parse(json, limits).unwrap_err().kind()
}

fn record(name: &str, types: &[&str]) -> String {
    let fields: Vec<_> = types.iter().enumerate().map(|(i, t)| format!(r#"{{"name": "f{i}", "type": {t}}}"#)).collect();
    format!(r#"{{"type": "record", "name": "{name}", "fields": [{}]}}"#, fields.join(","))
}

#[test]
fn ids_are_kept_at_every_place_that_has_one() {
    let schema = parse(
        r#"{"type": "record", "name": "r", "fields": [
            {"name": "a_x2Db", "iceberg-field-name": "a-b", "field-id": 1,
             "type": {"type": "array", "items": "int", "element-id": 2}},
            {"name": "m", "field-id": "3", "type": {"type": "map", "values": "int", "key-id": 4, "value-id": 5}},
            {"name": "plain", "type": "int"}]}"#,
    );
    let [list, map, plain] = schema.fields().unwrap() else { panic!() };
    let (Kind::Array(array), Kind::Map(entries)) = (list.schema().kind(), map.schema().kind()) else { panic!() };
    assert_eq!(
        [list.id(), array.element_id(), map.id(), entries.key_id(), entries.value_id()],
        [1, 2, 3, 4, 5].map(Some)
    );
    assert_eq!((list.iceberg_name(), plain.iceberg_name(), plain.id()), ("a-b", "plain", None));
}

#[test]
fn logical_types_count_only_on_the_types_that_they_fit() {
    let cases = [
        (r#""int", "logicalType": "date""#, Some(LogicalType::Date)),
        (r#""long", "logicalType": "time-micros""#, Some(LogicalType::Time(TimeUnit::Micros))),
        (r#""long", "logicalType": "timestamp-millis""#, Some(LogicalType::Timestamp(TimeUnit::Millis))),
        (
            r#""long", "logicalType": "timestamp-nanos", "adjust-to-utc": true"#,
            Some(LogicalType::TimestampUtc(TimeUnit::Nanos)),
        ),
        (r#""fixed", "name": "u", "size": 16, "logicalType": "uuid""#, Some(LogicalType::Uuid)),
        (r#""bytes", "logicalType": "decimal", "precision": 9"#, Some(LogicalType::Decimal { precision: 9, scale: 0 })),
        (r#"{"type": "int", "logicalType": "date"}"#, Some(LogicalType::Date)),
        (r#""string", "logicalType": "date""#, None),
        (r#""int", "logicalType": "colour""#, None),
    ];
    for (json, expected) in cases {
        assert_eq!(parse(&format!(r#"{{"type": {json}}}"#)).logical_type(), expected, "{json}");
    }
}

#[test]
fn named_types_resolve_through_namespaces() {
    let inner = record("b.inner", &[r#"{"type": "fixed", "name": "id", "size": 2}"#, r#""id""#, r#""a.id""#]);
    let schema = parse(&record("a.outer", &[r#"{"type": "fixed", "name": "id", "size": 1}"#, &inner, r#""id""#]));
    let outer = schema.fields().unwrap();
    let inner = outer[1].schema().fields().unwrap();
    assert_eq!(
        [&inner[1], &inner[2], &outer[2]].map(|field| field.schema().kind().clone()),
        [2, 1, 1].map(Kind::Fixed)
    );
}

#[test]
fn a_type_that_contains_itself_is_refused() {
    assert_eq!(failure(&record("node", &[r#"["null", "node"]"#]), Limits::default()), ErrorKind::Unsupported);
}

#[test]
fn malformed_schemas_are_errors() {
    let bad_id = r#"{"type": "array", "items": "int", "element-id": 1.5}"#;
    let bad_size = r#"{"type": "fixed", "name": "f", "size": -1}"#;
    for json in ["", "7", "{}", r#""nothing""#, r#"[["int"]]"#, r#"{"type": "array"}"#, bad_id, bad_size] {
        assert_eq!(failure(json, Limits::default()), ErrorKind::Corrupt, "{json}");
    }
}

#[test]
fn nesting_is_bounded_by_the_limit_alone() {
    let nested = |levels| (0..levels).fold(r#""int""#.to_owned(), |inner, i| record(&format!("r{i}"), &[&inner]));
    parse(&nested(128));
    assert_eq!(failure(&nested(129), Limits::default()), ErrorKind::LimitExceeded);
    let brackets = "[".repeat(20_000) + &"]".repeat(20_000);
    assert_eq!(failure(&brackets, Limits::default()), ErrorKind::LimitExceeded);
}

#[test]
fn references_count_toward_the_limits_as_if_written_out() {
    let chain = |uses: usize| {
        let mut types = vec![record("r0", &[r#""int""#])];
        types.extend((1..60).map(|i| record(&format!("r{i}"), &vec![format!(r#""r{}""#, i - 1).as_str(); uses])));
        record("all", &types.iter().map(String::as_str).collect::<Vec<_>>())
    };
    Schema::parse(&chain(1), Limits::default().with_depth(61)).unwrap();
    assert_eq!(failure(&chain(1), Limits::default().with_depth(60)), ErrorKind::LimitExceeded);
    assert_eq!(failure(&chain(2), Limits::default()), ErrorKind::LimitExceeded);
}

#[test]
fn names_are_escaped_by_utf16_unit() {
    let escaped = ["plain_1", "my-col", "1x", "a b.c", "😀", ""].map(escape_name);
    assert_eq!(escaped, ["plain_1", "my_x2Dcol", "_1x", "a_x20b_x2Ec", "_xD83D_xDE00", "_"]);
}
