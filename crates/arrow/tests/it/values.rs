use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int32Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Field as ArrowField};
use sastrugi_arrow::{StringLayout, nested_column, repeat_value, to_arrow_field, value_at};
use sastrugi_spec::{Field, FieldId, ListType, MapType, StructType, Type, Value};

const SAMPLES: [(&str, &str); 16] = [
    ("boolean", "true"),
    ("int", "-7"),
    ("long", "9007199254740993"),
    ("float", "NaN"),
    ("double", "-0.0"),
    ("decimal(38, 38)", "-0.1"),
    ("date", "1969-12-31"),
    ("time", "23:59:59.999999"),
    ("timestamp", "9999-12-31T00:00:00"),
    ("timestamptz", "2024-02-29T12:00:00+01:00"),
    ("timestamp_ns", "2024-02-29T12:00:00.000000001"),
    ("timestamptz_ns", "1969-12-31T23:59:59.999999999Z"),
    ("string", "longer than the twelve bytes of a view"),
    ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
    ("fixed[2]", "00ff"),
    ("binary", ""),
];

fn assert_repeats(value: Option<&Value>, ty: &Type) {
    for layout in [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary] {
        let field = to_arrow_field(&Field::optional(1, "c", ty.clone()), layout);
        for len in [0, 3] {
            let array = repeat_value(value, field.data_type(), len).unwrap();
            array.to_data().validate_full().unwrap();
            assert_eq!((array.data_type(), array.len()), (field.data_type(), len));
            (0..len).for_each(|row| assert_eq!(value_at(&array, row, ty).unwrap().as_ref(), value, "{ty}"));
        }
    }
}

#[test]
fn every_value_comes_back_alone_and_nested() {
    for (ty, text) in SAMPLES {
        let ty: Type = ty.parse().unwrap();
        let value = Value::parse(text, &ty).unwrap();
        assert_repeats(Some(&value), &ty);
        assert_repeats(None, &ty);

        let row = Type::Struct(StructType::new([Field::required(5, "x", ty.clone())]));
        let list = Type::List(ListType::new(Field::optional(4, "element", row)));
        let map = Type::Map(MapType::new(2, ty, Field::optional(3, "value", list)));
        let rows = Value::List(vec![None, Some(Value::Struct(vec![(FieldId(5), Some(value.clone()))]))]);
        assert_repeats(Some(&Value::Map(vec![(value, Some(rows))])), &map);
        assert_repeats(Some(&Value::Map(Vec::new())), &map);
        assert_repeats(None, &map);
    }
    assert_repeats(None, &Type::Variant);
    assert_repeats(None, &Type::Unknown);
}

#[test]
fn a_wrong_type_or_row_is_an_error() {
    assert!(repeat_value(Some(&Value::Int(1)), &DataType::Int64, 1).is_err());
    assert!(repeat_value(Some(&Value::Decimal { unscaled: 1, scale: 1 }), &DataType::Decimal128(9, 2), 1).is_err());
    assert!(repeat_value(Some(&Value::Binary(vec![1])), &DataType::FixedSizeBinary(2), 1).is_err());
    assert!(value_at(&Int32Array::from(vec![1]), 0, &Type::Date).is_err());
    assert!(value_at(&Int32Array::from(vec![1]), 1, &Type::Int).is_err());
}

#[test]
fn a_nested_column_is_null_where_any_ancestor_is() {
    let wrap = |child: ArrayRef, valid: [bool; 4]| -> ArrayRef {
        let field = ArrowField::new("x", child.data_type().clone(), true);
        Arc::new(StructArray::new(vec![field].into(), vec![child], Some(valid.to_vec().into())))
    };
    let leaf = Arc::new(Int32Array::from(vec![Some(1), Some(2), Some(3), None]));
    let column = wrap(wrap(leaf, [true, false, true, true]), [false, true, true, true]);
    let batch = RecordBatch::try_from_iter([("c", column)]).unwrap();
    assert_eq!(nested_column(&batch, &[0, 0, 0]).unwrap().as_ref(), &Int32Array::from(vec![None, None, Some(3), None]));
    assert!(nested_column(&batch, &[0, 1]).is_err());
}
