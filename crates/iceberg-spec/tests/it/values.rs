//! Single values as text, JSON and bytes.

use std::cmp::Ordering;
use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sastrugi_spec::{Field, FieldId, ListType, MapType, StructType, Type, Value};
use serde_json::json;

fn ty(name: &str) -> Type {
    name.parse().unwrap()
}

#[test]
fn json_forms_are_those_of_the_spec() {
    let fields = [Field::optional(1, "a", Type::Int), Field::optional(2, "b", Type::String)];
    let element = Field::optional(3, "", Type::Int);
    let micros = 1_510_871_468_123_456;
    let uuid = uuid::Uuid::from_u128(0xf79c3e09_677c_4bbd_a479_3f349cb785e7);
    let vectors = [
        (ty("boolean"), json!(true), true.into()),
        (ty("int"), json!(34), 34.into()),
        (ty("long"), json!(i64::MAX), i64::MAX.into()),
        (ty("float"), json!(0.1), 0.1f32.into()),
        (ty("double"), json!(1.0), 1.0.into()),
        (ty("double"), json!("-Infinity"), f64::NEG_INFINITY.into()),
        (ty("decimal(9,2)"), json!("14.20"), Value::Decimal { unscaled: 1420, scale: 2 }),
        (ty("date"), json!("2017-11-16"), Value::Date(17_486)),
        (ty("time"), json!("22:31:08.123456"), Value::Time(81_068_123_456)),
        (ty("timestamp"), json!("2017-11-16T22:31:08.123456"), Value::Timestamp(micros)),
        (ty("timestamptz"), json!("2017-11-16T22:31:08.123456+00:00"), Value::Timestamptz(micros)),
        (ty("timestamp_ns"), json!("2017-11-16T22:31:08.123456789"), Value::TimestampNs(micros * 1000 + 789)),
        (ty("timestamptz_ns"), json!("2017-11-16T22:31:08.123456789+00:00"), Value::TimestamptzNs(micros * 1000 + 789)),
        (ty("string"), json!("iceberg"), "iceberg".into()),
        (ty("uuid"), json!("f79c3e09-677c-4bbd-a479-3f349cb785e7"), uuid.into()),
        (ty("fixed[4]"), json!("000102ff"), vec![0, 1, 2, 0xff].into()),
        (ty("binary"), json!("000102ff"), vec![0, 1, 2, 0xff].into()),
        (
            Type::Struct(StructType::new(fields)),
            json!({"1": 1, "2": "bar"}),
            Value::Struct(vec![(FieldId(1), Some(1.into())), (FieldId(2), Some("bar".into()))]),
        ),
        (Type::List(ListType::new(element.clone())), json!([1, null]), Value::List(vec![Some(1.into()), None])),
        (
            Type::Map(MapType::new(4, Type::String, element)),
            json!({"keys": ["a", "b"], "values": [1, null]}),
            Value::Map(vec![("a".into(), Some(1.into())), ("b".into(), None)]),
        ),
    ];
    for (ty, json, value) in vectors {
        assert_eq!(Value::from_json(&json, &ty).unwrap().as_ref(), Some(&value));
        assert_eq!(value.to_json(), json);
        assert!(value.fits(&ty));
    }
}

#[test]
fn json_of_another_type_is_refused() {
    let map = Type::Map(MapType::new(1, Type::Int, Field::optional(2, "", Type::Int)));
    let cases = [
        (ty("int"), json!(1i64 << 31)),
        (ty("int"), json!(1.5)),
        (ty("float"), json!(1e39)),
        (ty("boolean"), json!(1)),
        (ty("string"), json!(1)),
        (ty("fixed[2]"), json!("00")),
        (map.clone(), json!({"keys": [1], "values": []})),
        (map, json!({"keys": [null], "values": [1]})),
    ];
    for (ty, json) in cases {
        assert!(Value::from_json(&json, &ty).is_err(), "{json} as {ty}");
    }
}

#[test]
fn text_is_read_in_other_spellings_but_never_rounded() {
    let spellings = [
        ("decimal(38,0)", "2E+20", "200000000000000000000"),
        ("decimal(3,2)", " -.5 ", "-0.50"),
        ("long", "9007199254740993", "9007199254740993"),
        ("time", "01:02", "01:02:00"),
        ("date", "+10000-01-01", "+10000-01-01"),
        ("date", "-0001-12-31", "-0001-12-31"),
        ("timestamp", "2024-02-29", "2024-02-29T00:00:00"),
        ("timestamptz", "2024-02-29 00:00:00.5 +0530", "2024-02-28T18:30:00.500+00:00"),
        ("timestamptz", "2024-02-29t00:00-08", "2024-02-29T08:00:00+00:00"),
    ];
    for (name, text, canonical) in spellings {
        assert_eq!(Value::parse(text, &ty(name)).unwrap().to_string(), canonical);
    }
    let refused = [
        ("decimal(3,2)", &["0.001", "10", "", "1e", "1e99999999999"][..]),
        ("long", &["9223372036854775808", "1.5", "0x10"]),
        ("double", &["1e999"]),
        ("date", &["2023-02-29", "24-01-31", "2024-01-31 10:00", "2024-+1-01", "+5881580-07-12"]),
        ("time", &["24:00:00", "23:59:60", "00:00:00.0000001"]),
        ("timestamp_ns", &["2263-01-01", "2024-01-01T00:00:00.0000000001", "2024-01-01T00:00+24:00"]),
        ("binary", &["0", "zz", "é"]),
    ];
    for (name, texts) in refused {
        texts.iter().for_each(|text| assert!(Value::parse(text, &ty(name)).is_err(), "{text} as {name}"));
    }
}

#[test]
fn a_decimal_takes_the_fewest_bytes_that_keep_its_sign() {
    let cases: [(i128, &[u8]); 7] = [
        (0, &[0]),
        (-1, &[0xff]),
        (127, &[0x7f]),
        (128, &[0, 0x80]),
        (-128, &[0x80]),
        (-129, &[0xff, 0x7f]),
        (32_768, &[0, 0x80, 0]),
    ];
    for (unscaled, bytes) in cases {
        assert_eq!(Value::Decimal { unscaled, scale: 2 }.to_bytes().unwrap(), bytes);
    }
    let (widest, lowest) = (ty("decimal(38,38)"), format!("-0.{}", "9".repeat(38)));
    let bytes = Value::parse(&lowest, &widest).unwrap().to_bytes().unwrap();
    assert_eq!((bytes.len(), Value::from_bytes(&bytes, &widest).unwrap().to_string()), (16, lowest));
    assert_eq!(Value::from_bytes(&[0xff; 20], &widest).unwrap(), Value::Decimal { unscaled: -1, scale: 38 });
    assert!(Value::from_bytes(&[1; 17], &widest).is_err());
}

#[test]
fn bytes_written_before_a_promotion_are_told_by_their_length() {
    let cases = [
        (Value::Int(-2), "long", Value::Long(-2)),
        (Value::Float(0.1), "double", Value::Double(0.1f32.into())),
        (Value::Date(-1), "timestamp", Value::Timestamp(-86_400_000_000)),
        (Value::Date(1), "timestamp_ns", Value::TimestampNs(86_400_000_000_000)),
    ];
    for (old, wider, promoted) in cases {
        assert_eq!(Value::from_bytes(&old.to_bytes().unwrap(), &ty(wider)).unwrap(), promoted);
        assert_eq!(old.promote(&ty(wider)).unwrap(), promoted);
    }
    assert_eq!(Value::Int(-2).to_bytes().unwrap(), [0xfe, 0xff, 0xff, 0xff]);
    assert!(Value::from_bytes(&[0; 4], &Type::Timestamptz).is_err());
    assert!(Value::Date(200_000).promote(&Type::TimestampNs).is_err());
}

#[test]
fn order_is_by_unsigned_bytes_with_nan_on_top() {
    let uuid = |high: u128| Value::from(uuid::Uuid::from_u128(high << 120));
    let rising =
        [["\u{ffff}".into(), "🧊".into()], [uuid(0x7f), uuid(0x80)], [f64::INFINITY.into(), (-f64::NAN).into()]];
    for [lower, higher] in rising {
        assert_eq!(lower.compare(&higher), Some(Ordering::Less));
    }
    assert_eq!(Value::Double(-0.0).compare(&Value::Double(0.0)), Some(Ordering::Equal));
    assert_eq!(Value::Int(1).compare(&Value::Long(1)), None);
}

#[test]
fn identity_tells_the_zeros_apart_and_makes_all_nans_one() {
    let distinct: HashSet<Value> = [0.0, -0.0, f64::NAN, -f64::NAN].map(Value::Double).into();
    assert_eq!(distinct.len(), 3);
}

proptest! {
    #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_value_survives_every_form(
        number in prop_oneof![(any::<i64>(), 0..64).prop_map(|(number, shift)| number >> shift), Just(i64::MIN), Just(i64::MAX)],
        scale in 0u8..=38,
        text in ".{0,6}",
    ) {
        let values = [
            Value::Int(number as i32),
            Value::Long(number),
            Value::Float(f32::from_bits(number as u32)),
            Value::Double(f64::from_bits(number as u64)),
            Value::Decimal { unscaled: i128::from(number) * i128::from(number >> 1).abs(), scale },
            Value::Date(number as i32),
            Value::Time(number.rem_euclid(86_400_000_000)),
            Value::Timestamp(number),
            Value::Timestamptz(number),
            Value::TimestampNs(number),
            Value::TimestamptzNs(number),
            Value::from(text.as_bytes()),
            Value::from(text),
        ];
        for value in values {
            let ty = value.natural_type().unwrap();
            prop_assert_eq!(&Value::parse(&value.to_string(), &ty).unwrap(), &value);
            prop_assert_eq!(&Value::from_json(&value.to_json(), &ty).unwrap().unwrap(), &value);
            prop_assert_eq!(&Value::from_bytes(&value.to_bytes().unwrap(), &ty).unwrap(), &value);
            prop_assert_eq!(&serde_json::from_str::<Value>(&serde_json::to_string(&value).unwrap()).unwrap(), &value);
        }
    }
}

#[test]
fn a_time_outside_the_day_is_written_so_that_it_reads_back() {
    for time in [-1, 86_400_000_000, i64::MAX].map(Value::Time) {
        assert_eq!(Value::from_json(&time.to_json(), &Type::Time).unwrap(), Some(time));
    }
}

#[test]
fn a_structs_fields_come_in_the_order_of_its_type() {
    let ty = Type::Struct(StructType::new([9, 10, 2].map(|id| Field::optional(id, id.to_string(), Type::Int))));
    let value = Value::from_json(&json!({"10": 1, "2": null, "9": 3, "dropped": 0, "4": 0}), &ty).unwrap();
    let expected = [(9, Some(3)), (10, Some(1)), (2, None)].map(|(id, it)| (FieldId(id), it.map(Value::Int)));
    assert_eq!(value, Some(Value::Struct(expected.into())));
}
