//! Fitting flat columns to a table.

use std::sync::Arc;

use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_buffer::i256;
use sastrugi_arrow::{ConformByName, value_at};
use sastrugi_spec::{ErrorKind, Field, Result, Schema, Value};

pub(crate) fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

pub(crate) fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}

/// The column's values as text, joined by spaces, once it has been fitted to `field`.
pub(crate) fn fitted(field: &Field, array: impl Array + 'static) -> Result<String> {
    let conform = ConformByName::new(&Schema::new([field.clone()])?);
    let output = conform.conform(&batch([(field.name(), shared(array))]), 100)?;
    output.column(0).to_data().validate_full().unwrap();
    let texts = (0..output.num_rows()).map(|row| value_at(output.column(0), row, field.ty()).unwrap());
    Ok(texts.map(|value| value.map_or("null".to_owned(), |value| value.to_string())).collect::<Vec<_>>().join(" "))
}

fn cast(array: impl Array + 'static, ty: &str) -> Result<String> {
    fitted(&Field::optional(1, "c", ty.parse().unwrap()), array)
}

/// Checks that the first value becomes `first`, and that the second is refused.
#[track_caller]
fn keeps_first_only(array: impl Array + 'static, ty: &str, first: &str) {
    assert_eq!(cast(array.slice(0, 1), ty).unwrap(), first);
    let error = cast(array, ty).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().starts_with("column c: row 102: "), "{error}");
}

fn decimals(values: [i128; 2], precision: u8, scale: i8) -> Decimal128Array {
    Decimal128Array::from(values.to_vec()).with_precision_and_scale(precision, scale).unwrap()
}

#[test]
fn numbers_never_wrap_or_round() {
    assert_eq!(cast(UInt8Array::from(vec![Some(255), None]), "int").unwrap(), "255 null");
    keeps_first_only(UInt32Array::from(vec![i32::MAX as u32, 1 << 31]), "int", "2147483647");
    keeps_first_only(UInt64Array::from(vec![i64::MAX as u64, 1 << 63]), "long", "9223372036854775807");
    keeps_first_only(Int64Array::from(vec![i32::MIN.into(), i64::from(i32::MIN) - 1]), "int", "-2147483648");
    keeps_first_only(Int64Array::from(vec![1 << 53, i64::MAX]), "double", "9007199254740992.0");
    keeps_first_only(Int32Array::from(vec![1 << 24, (1 << 24) + 1]), "float", "16777216.0");
    keeps_first_only(Float64Array::from(vec![f64::NAN, 0.1]), "float", "NaN");
    keeps_first_only(Float64Array::from(vec![f64::INFINITY, 1e300]), "float", "inf");
    keeps_first_only(Float64Array::from(vec![3.0, 3.5]), "long", "3");
    keeps_first_only(Float64Array::from(vec![-0.0, i64::MAX as f64]), "long", "0");
    keeps_first_only(Float32Array::from(vec![1.0, f32::NAN]), "int", "1");
}

#[test]
fn decimals_lose_no_digit_at_either_end() {
    keeps_first_only(decimals([1230, 1234], 9, 3), "decimal(9, 2)", "1.23");
    keeps_first_only(decimals([-99, -100], 9, 1), "decimal(3, 2)", "-9.90");
    keeps_first_only(decimals([999, 1 << 32], 3, 2), "decimal(3, 2)", "9.99");
    keeps_first_only(decimals([0, 1], 1, -100), "decimal(38, 0)", "0");
    keeps_first_only(decimals([500, 501], 9, 2), "int", "5");
    keeps_first_only(Int16Array::from(vec![9, 10]), "decimal(3, 2)", "9.00");
    keeps_first_only(Decimal32Array::from(vec![10, 11]).with_precision_and_scale(4, 1).unwrap(), "decimal(4, 0)", "1");
    let one = i256::from_i128(10).checked_pow(50).unwrap();
    let wide = Decimal256Array::from(vec![one, one + i256::ONE]).with_precision_and_scale(76, 50).unwrap();
    keeps_first_only(wide, "decimal(5, 2)", "1.00");
}

#[test]
fn time_units_convert_only_when_nothing_is_lost() {
    keeps_first_only(TimestampNanosecondArray::from(vec![-1000, -1]), "timestamp", "1969-12-31T23:59:59.999999");
    keeps_first_only(TimestampSecondArray::from(vec![1, 10_000_000_000]), "timestamp_ns", "1970-01-01T00:00:01");
    keeps_first_only(Date64Array::from(vec![-86_400_000, 1]), "date", "1969-12-31");
    keeps_first_only(Date32Array::from(vec![1, i32::MAX]), "timestamp", "1970-01-02T00:00:00");
    keeps_first_only(Time32SecondArray::from(vec![86_399, 86_400]), "time", "23:59:59");
    keeps_first_only(Time64MicrosecondArray::from(vec![0, -1]), "time", "00:00:00");
}

#[test]
fn any_zone_stands_for_its_instant_but_none_is_guessed() {
    let local = TimestampMillisecondArray::from(vec![1000]);
    let tokyo = local.clone().with_timezone("Asia/Tokyo");
    assert_eq!(cast(tokyo.clone(), "timestamptz").unwrap(), "1970-01-01T00:00:01+00:00");
    for error in [cast(tokyo, "timestamp").unwrap_err(), cast(local, "timestamptz").unwrap_err()] {
        assert!(error.to_string().contains("time zone"), "{error}");
    }
}

#[test]
fn every_layout_of_text_is_accepted() {
    let texts = vec![Some("a"), None, Some("b"), Some("b")];
    let runs: RunArray<Int32Type> = [Some("x"), Some("x")].into_iter().chain(texts.clone()).collect();
    for array in [
        shared(LargeStringArray::from(texts.clone())),
        shared(StringViewArray::from(texts.clone())),
        shared(texts.iter().copied().collect::<DictionaryArray<Int8Type>>()),
        shared(runs.slice(2, 4)),
    ] {
        assert_eq!(cast(array, "string").unwrap(), "a null b b");
    }
    assert_eq!(cast([None::<&str>].into_iter().collect::<DictionaryArray<Int8Type>>(), "string").unwrap(), "null");
    assert_eq!(cast(NullArray::new(2), "string").unwrap(), "null null");
}

#[test]
fn bytes_and_text_are_checked_value_by_value() {
    let uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7";
    keeps_first_only(BinaryArray::from_iter_values([&b"ok"[..], b"\xff"]), "string", "ok");
    keeps_first_only(BinaryViewArray::from_iter_values([&b"ok"[..], b"odd"]), "fixed[2]", "6f6b");
    keeps_first_only(StringArray::from(vec![uuid, "sixteen letters!"]), "uuid", uuid);
    keeps_first_only(StringArray::from(vec!["1.5", "1.555"]), "decimal(5, 2)", "1.50");
    keeps_first_only(StringArray::from(vec!["2024-02-29", "2023-02-29"]), "date", "2024-02-29");
    keeps_first_only(Int32Array::from(vec![None, Some(1)]), "unknown", "null");
}

#[test]
fn geometries_must_be_iso_wkb() {
    let point = [&[1, 1, 0, 0, 0][..], &[0; 16]].concat();
    let collection = |inner: Vec<u8>| [&[0, 0, 0, 0, 7, 0, 0, 0, 1][..], &inner].concat();
    let nested = collection(point.clone());
    for bad in [
        point[..20].to_vec(),
        [&point[..], &[0]].concat(),
        [&[1, 1, 0, 0, 0x20][..], &[0; 20]].concat(),
        vec![1, 2, 0, 0, 0, 0xff, 0xff, 0xff, 0xff],
        (0..100).fold(point, |inner, _| collection(inner)),
    ] {
        let text = Value::Binary(nested.clone()).to_string();
        keeps_first_only(BinaryArray::from_iter_values([&nested, &bad]), "geometry", &text);
    }
}

#[test]
fn an_unrelated_type_is_refused_without_a_row() {
    let error = cast(StringArray::from(vec!["1"]), "long").unwrap_err();
    assert_eq!(error.to_string(), "column c: Arrow type Utf8 cannot be written as long");
    assert!(cast(Int32Array::from(vec![1]), "date").is_err());
    assert!(cast(Date32Array::from(vec![1]), "int").is_err());
    assert!(cast(Int32Array::from(vec![1]), "string").is_err());
}

#[test]
fn a_null_in_a_required_column_names_its_row_in_any_layout() {
    let field = Field::required(1, "c", "int".parse().unwrap());
    let values = Int32Array::from(vec![Some(1), None]);
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0, 1]), shared(values.clone()));
    for (array, row) in [(shared(values), 102), (shared(dictionary), 102), (shared(NullArray::new(1)), 101)] {
        let expected = format!("column c: row {row}: the value is null, but the column is required");
        assert_eq!(fitted(&field, array).unwrap_err().to_string(), expected);
    }
}

#[test]
fn columns_are_matched_by_name_and_missing_ones_take_their_default() {
    let int = || "int".parse().unwrap();
    let schema = Schema::new([
        Field::required(1, "id", int()),
        Field::required(2, "level", int()).with_initial_default(Value::Int(1)).with_write_default(Value::Int(2)),
        Field::optional(3, "amount", int()),
    ]);
    let conform = ConformByName::new(&schema.unwrap());
    let one = |value| shared(Int32Array::from(vec![value]));
    let output = conform.conform(&batch([("amount", one(9)), ("id", one(7))]), 0).unwrap();
    assert_eq!((&output.schema(), output.columns()), (conform.output_schema(), &[one(7), one(2), one(9)][..]));

    let refusal = |input: RecordBatch| conform.conform(&input, 0).unwrap_err().to_string();
    assert_eq!(
        refusal(batch([("id", one(1)), ("amuont", one(1))])),
        "column amuont: the table has no such column; did you mean \"amount\"?"
    );
    assert!(refusal(batch([("amount", one(1))])).starts_with("column id: it is required"));
    assert_eq!(refusal(batch([("id", one(1)), ("id", one(2))])), "column id: the input has it twice");
}
