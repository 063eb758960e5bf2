//! Partition values and their summaries.

use sastrugi_avro::{Codec, Header, Limits, Reader, Writer};
use sastrugi_spec::FormatVersion::{V2, V3};
use sastrugi_spec::{Field, PartitionField, PartitionSpec, SpecId, StructType, Transform, Type, Value};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::fixtures::{Committed, Parsed, Table, file, file_in};

const DECIMAL: Type = Type::Decimal { precision: 9, scale: 2 };

fn decimal(unscaled: i128) -> Value {
    Value::Decimal { unscaled, scale: 2 }
}

/// A manifest of a file for each value.
fn with_values(ty: Type, values: &[Option<Value>]) -> Committed {
    let files: Vec<_> = values.iter().map(|value| file_in([value.clone()])).collect();
    Table::partitioned_by(V3, &[ty]).append(1, &files)
}

/// A manifest that stores `stored` as `avro_type`, in a table whose field is a `ty`.
fn stored_as(avro_type: Json, stored: Json, ty: Type) -> Committed {
    with_values(ty, &[None]).edit(|file| {
        file.field(1000)["type"] = avro_type;
        file.records[0]["data_file"]["partition"]["p0"] = stored;
    })
}

fn first_partition(committed: &Committed) -> Vec<Option<Value>> {
    committed.entries()[0].data_file().partition().values().to_vec()
}

#[test]
fn values_take_the_tables_type_however_they_are_stored() {
    let fixed = |size: usize| json!({"type": "fixed", "name": "f", "size": size});
    let logical = |ty: &str, name: &str| json!({"type": ty, "logicalType": name});
    let uuid = Uuid::from_bytes([0xf1; 16]);
    let cases = [
        (json!("int"), json!(-3), Type::Date, Value::Date(-3)),
        (logical("int", "date"), json!(-3), Type::Date, Value::Date(-3)),
        (logical("int", "date"), json!(-3), Type::Int, Value::Int(-3)),
        (json!("int"), json!(7), Type::Long, Value::Long(7)),
        (json!("float"), json!(1.5), Type::Double, Value::Double(1.5)),
        (logical("int", "date"), json!(-1), Type::Timestamp, Value::Timestamp(-86_400_000_000)),
        (json!("long"), json!(5), Type::Timestamptz, Value::Timestamptz(5)),
        (json!("long"), json!(5), Type::TimestampNs, Value::TimestampNs(5)),
        (logical("long", "timestamp-millis"), json!(5), Type::Timestamptz, Value::Timestamptz(5000)),
        (logical("int", "time-millis"), json!(5), Type::Time, Value::Time(5000)),
        (fixed(2), json!([0xff, 0x38]), DECIMAL, decimal(-200)),
        (json!("bytes"), json!([0, 0x80]), DECIMAL, decimal(128)),
        (fixed(16), json!(uuid.as_bytes()), Type::Uuid, Value::Uuid(uuid)),
        (logical("string", "uuid"), json!(uuid), Type::Uuid, Value::Uuid(uuid)),
        (json!(["string", "null"]), json!("é"), Type::String, "é".into()),
    ];
    for (avro_type, stored, ty, expected) in cases {
        assert_eq!(first_partition(&stored_as(avro_type.clone(), stored, ty)), [Some(expected)], "{avro_type}");
    }
}

/// The same manifest with the length before each value of field 1000, a `fixed`, and its schema unchanged.
fn with_lengths(committed: &Committed) -> Committed {
    let as_bytes = committed.edit(|file| file.field(1000)["type"] = json!(["null", "bytes"])).bytes;
    let header = Header::parse(&committed.bytes).unwrap();
    let mut writer = Writer::new(header.schema_json().unwrap(), Codec::Null, []).unwrap();
    let mut reader = Reader::new(&Header::parse(&as_bytes).unwrap(), &as_bytes, Limits::default());
    while let Some(only_record) = reader.next_block().unwrap() {
        writer.append(|out| out.fixed(only_record.as_bytes())).unwrap();
    }
    Committed { bytes: writer.finish().unwrap(), ..committed.clone() }
}

#[test]
fn fixed_values_are_read_with_or_without_the_length_that_java_puts_before_them() {
    // The second decodes either way if it has a length, and the third if it has none.
    for (value, rows) in [([1u8, 2, 3], 2), ([0xab, 0xcd, 0x80], 2), ([6, 1, 2], 64)] {
        let files = [Some(Value::from(value.to_vec())), None]
            .map(|value| file("f.parquet", rows).partition(SpecId(0), [value].into_iter().collect()).build().unwrap());
        let bare = Table::partitioned_by(V2, &[Type::Fixed(3)]).append(1, &files);
        for committed in [with_lengths(&bare), bare] {
            assert!(committed.entries().iter().map(|entry| entry.data_file()).eq(&files), "{value:?}");
            let unpartitioned = Committed { partition_type: StructType::new([]), ..committed };
            assert_eq!(unpartitioned.entries()[0].data_file().record_count(), rows);
        }
    }
}

#[test]
fn a_value_of_another_type_is_an_error_but_a_null_is_not() {
    let error = stored_as(json!("string"), json!("7"), Type::Int).error();
    assert!(error.to_string().ends_with("(partition): the string at position 0 is not of type int"), "{error}");
    stored_as(json!("long"), json!(1i64 << 40), Type::Int).error();
    assert_eq!(first_partition(&stored_as(json!(["null", "string"]), Json::Null, Type::Int)), [None]);
}

#[test]
fn fields_are_found_by_id_then_by_name_then_by_position() {
    let table = Table::with_columns(V2, [("a-1".to_owned(), Type::Int), ("b".to_owned(), Type::Int)]);
    let values = [Some(Value::Int(1)), Some(Value::Int(2))];
    let committed = table.append(1, &[file_in(values.clone())]);
    let reverse = |file: &mut Parsed| file.field(102)["type"]["fields"].as_array_mut().unwrap().reverse();
    let read_as = |fields: [(i32, &str); 2], committed: Committed| {
        let partition_type = StructType::new(fields.map(|(id, name)| Field::optional(id, name, Type::Int)));
        first_partition(&Committed { partition_type, ..committed })
    };
    assert_eq!(read_as([(1000, "b"), (1001, "a-1")], committed.edit(reverse)), values);
    assert_eq!(read_as([(7, "a-1"), (8, "b")], committed.edit(reverse)), values);
    assert_eq!(read_as([(7, "x"), (8, "y")], committed.clone()), values);
    assert_eq!(first_partition(&committed.edit(|file| file.remove_field(1000))), [None, Some(Value::Int(2))]);
}

#[test]
fn decimals_are_sign_extended_and_uuids_and_days_have_their_logical_types() {
    let mut table = Table::partitioned_by(V2, &[DECIMAL, Type::Uuid, Type::Timestamptz, DECIMAL]);
    table.spec = PartitionSpec::parse("p0, p1, day(p2), p2, p3", &table.schema).unwrap();
    let values = [decimal(-2), Uuid::nil().into(), Value::Int(3), Value::Timestamptz(4), decimal(-1_000_000_000)];
    let committed = table.append(1, &[file_in(values.map(Some))]);

    let mut file = Parsed::new(&committed.bytes);
    assert_eq!(file.records[0]["data_file"]["partition"]["p0"], json!([255, 255, 255, 254]));
    let expected = [
        json!({"type": "fixed", "name": "fixed_0", "size": 4, "logicalType": "decimal", "precision": 9, "scale": 2}),
        json!({"type": "fixed", "name": "fixed_1", "size": 16, "logicalType": "uuid"}),
        json!({"type": "int", "logicalType": "date"}),
        json!({"type": "long", "logicalType": "timestamp-micros", "adjust-to-utc": true}),
    ];
    for (id, ty) in (1000..).zip(expected) {
        assert_eq!(file.field(id)["type"], json!(["null", ty]));
    }
    assert_eq!(first_partition(&committed)[4], Some(decimal(-1_000_000_000)));
}

#[test]
fn unsafe_names_are_escaped_without_collisions() {
    let names = ["my-col", "my_x2Dcol", "1x", "größe"];
    let table = Table::with_columns(V2, names.map(|name| (name.to_owned(), Type::Int)));
    let values = [1, 2, 3, 4].map(|n| Some(Value::Int(n)));
    let committed = table.append(1, &[file_in(values.clone())]);

    let mut file = Parsed::new(&committed.bytes);
    let stored = json!({"my_x2Dcol_0": 1, "my_x2Dcol": 2, "_1x": 3, "gr_xF6_xDFe": 4});
    assert_eq!(file.records[0]["data_file"]["partition"], stored);
    assert_eq!(file.field(1003)["iceberg-field-name"], "größe");
    assert_eq!(first_partition(&committed), values);
}

#[test]
fn a_rewrite_widens_values_of_a_promoted_column() {
    let table = Table::partitioned_by(V3, &[Type::Long]);
    let mut writer = table.writer(2);
    writer.keep(&with_values(Type::Int, &[Some(Value::Int(7))]).entries()[0]).unwrap();
    let committed = table.commit(2, writer);
    assert_eq!(first_partition(&committed), [Some(Value::Long(7))]);
    assert_eq!(committed.manifest().partitions()[0].lower_bound(), Some(7i64.to_le_bytes().as_slice()));
}

#[test]
fn a_spec_whose_column_was_dropped_can_be_rewritten_given_its_type() {
    let old = Table::partitioned_by(V2, &[Type::String]);
    let entry = old.append(1, &[file_in([Some("eu".into())])]).entries().remove(0);
    let table = Table { spec: old.spec.clone(), ..Table::unpartitioned(V2) };
    assert!(table.writer(2).keep(&entry).is_err());

    let mut writer = table.builder().partition_type(old.partition_type()).build("m1.avro", 2.into()).unwrap();
    writer.keep(&entry).unwrap();
    assert_eq!(first_partition(&table.commit(2, writer)), [Some("eu".into())]);
}

#[test]
fn files_cannot_be_added_under_an_unknown_transform() {
    let mut table = Table::partitioned_by(V2, &[Type::Int]);
    table.spec = PartitionSpec::new(0, [PartitionField::new(1000, "z", "zero".parse::<Transform>().unwrap(), 1)]);
    assert!(table.writer(1).add(&file_in([None])).unwrap_err().to_string().contains("transform zero"));

    let of_two = json!({"fields": [{"name": "b", "transform": "bucket[4]", "source-ids": [1, 2]}]});
    table.spec = serde_json::from_value(of_two).unwrap();
    assert!(table.writer(1).add(&file_in([None])).unwrap_err().to_string().contains("transform bucket[4]"));
}

#[test]
fn summaries_leave_out_nulls_and_nans_and_put_negative_zero_first() {
    let summary = |values: &[Option<f64>]| {
        let values: Vec<_> = values.iter().map(|value| value.map(Value::Double)).collect();
        let summary = with_values(Type::Double, &values).manifest().partitions()[0].clone();
        let bounds =
            [summary.lower_bound(), summary.upper_bound()].map(|b| Some(u64::from_le_bytes(b?.try_into().unwrap())));
        (summary.contains_null(), summary.contains_nan(), bounds)
    };
    let zeros = [-0.0, 0.0].map(|zero: f64| Some(zero.to_bits()));
    assert_eq!(summary(&[Some(0.0), Some(f64::NAN), Some(-0.0)]), (false, Some(true), zeros));
    assert_eq!(summary(&[Some(-0.0), None, Some(0.0)]), (true, Some(false), zeros));
    assert_eq!(summary(&[None, Some(f64::NAN)]), (true, Some(true), [None, None]));
}

#[test]
fn uuid_summaries_are_left_out_where_engines_would_order_them_differently() {
    let summaries = |firsts: [u128; 2]| {
        let committed = with_values(Type::Uuid, &firsts.map(|byte| Some(Uuid::from_u128(byte << 120).into())));
        Parsed::new(&committed.list).records[0]["partitions"].as_array().map(Vec::len)
    };
    assert_eq!([[0x01, 0x7f], [0x80, 0xff], [0x7f, 0x80]].map(summaries), [Some(1), Some(1), None]);
}
