use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sastrugi_arrow::internal::{to_arrow_type, values_to_array};
use sastrugi_arrow::{StringLayout, apply_transform, value_at};
use sastrugi_spec::{ErrorKind, Transform, Type, Value};

/// A value of each type that transforms take, made from the same random parts.
fn of_each_type(number: i64, text: &str, bytes: [u8; 16]) -> Vec<(Type, Value)> {
    let with_own_type = [
        Value::Boolean(number < 0),
        Value::Int(number as i32),
        Value::Long(number),
        Value::Double(number as f64),
        Value::Decimal { unscaled: i128::from(number) * 1_000_003, scale: 2 },
        Value::Date(number as i32),
        Value::Time(number.rem_euclid(86_400_000_000)),
        Value::Timestamp(number),
        Value::Timestamptz(number),
        Value::TimestampNs(number),
        Value::TimestamptzNs(number),
        Value::from(text),
        Value::from(text.as_bytes()),
        Value::from_bytes(&bytes, &Type::Uuid).unwrap(),
    ];
    let fixed = (Type::Fixed(16), Value::Binary(bytes.to_vec()));
    with_own_type.into_iter().map(|value| (value.natural_type().unwrap(), value)).chain([fixed]).collect()
}

fn numbers() -> impl Strategy<Value = i64> {
    let near_an_hour = (-50_i64..50, -1_i64..=1).prop_map(|(hours, off)| hours * 3_600_000_000_000 + off);
    prop_oneof![any::<i64>(), -2000_i64..2000, near_an_hour, Just(i64::MIN), Just(i64::MAX), Just(i32::MIN.into())]
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn vectorised_transforms_agree_with_scalar_ones(
        parts in prop::collection::vec(prop::option::weighted(0.8, (numbers(), "[aé❄🧊]{0,20}", any::<[u8; 16]>())), 1..12),
        parameter in prop_oneof![1_u32..20, Just(i32::MAX as u32)],
        layout in prop::sample::select(vec![StringLayout::Plain, StringLayout::View, StringLayout::Dictionary]),
    ) {
        use Transform::{Day, Hour, Identity, Month, Void, Year};
        let (bucket, truncate) = (Transform::bucket(parameter).unwrap(), Transform::truncate(parameter).unwrap());
        let transforms = [Identity, bucket, truncate, Year, Month, Day, Hour, Void];
        let rows: Vec<_> = parts.iter().map(|row| row.as_ref().map(|(n, text, b)| of_each_type(*n, text, *b))).collect();
        for (column, (ty, _)) in of_each_type(0, "", [0; 16]).iter().enumerate() {
            let values: Vec<_> = rows.iter().map(|row| row.as_ref().map(|row| &row[column].1)).collect();
            let array = values_to_array(&values, &to_arrow_type(ty, layout)).unwrap().slice(1, values.len() - 1);
            for transform in &transforms {
                let result = apply_transform(transform, &array, ty);
                prop_assert_eq!(result.is_ok(), transform.accepts(ty));
                let (Ok(result), result_type) = (result, transform.result_type(ty)) else { continue };
                prop_assert_eq!(result.data_type(), &to_arrow_type(&result_type, StringLayout::Plain));
                for (row, value) in values[1..].iter().enumerate() {
                    let expected = value.and_then(|value| transform.apply(value).unwrap());
                    prop_assert_eq!(value_at(&result, row, &result_type).unwrap(), expected, "{} of {}", transform, ty);
                }
            }
        }
    }
}

#[test]
fn an_unknown_transform_or_an_array_of_another_type_is_refused() {
    let ints: ArrayRef = Arc::new(Int32Array::from(vec![1]));
    let error = apply_transform(&"zorder".parse().unwrap(), &ints, &Type::Int).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("zorder"), "{error}");
    assert!(apply_transform(&Transform::Day, &ints, &Type::Timestamp).is_err());
}
