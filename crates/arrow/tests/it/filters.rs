use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch, StructArray};
use arrow_schema::{DataType, Field as ArrowField};
use sastrugi_arrow::internal::values_to_array;
use sastrugi_arrow::{StringLayout, evaluate_filter, to_arrow_schema};
use sastrugi_spec::expr::{Comparison, Expr, Filter, col};
use sastrugi_spec::{Field, Schema, StructType, Type, Value};

fn batch(schema: &Schema, layout: StringLayout, columns: &[&[Option<Value>]]) -> RecordBatch {
    let arrow = to_arrow_schema(schema, layout);
    let arrays = columns.iter().zip(arrow.fields()).map(|(values, field)| {
        values_to_array(&values.iter().map(Option::as_ref).collect::<Vec<_>>(), field.data_type()).unwrap()
    });
    RecordBatch::try_new(arrow.clone().into(), arrays.collect()).unwrap()
}

fn kept(filter: impl Into<Filter>, schema: &Schema, batch: &RecordBatch) -> Vec<usize> {
    let mask = evaluate_filter(&filter.into().bind(schema).unwrap(), schema, batch).unwrap();
    assert_eq!((mask.len(), arrow_array::Array::null_count(&mask)), (batch.num_rows(), 0));
    mask.values().set_indices().collect()
}

#[test]
fn every_condition_on_every_type_and_layout_agrees_with_judging_row_by_row() {
    use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let times = "1969-12-31T23:59:59.999999 1970-01-01 2024-02-29T12:00";
    let columns = [
        ("boolean", "false true"),
        ("int", "-2147483648 -1 0 2147483647"),
        ("long", "-9223372036854775808 0 9007199254740993"),
        ("float", "-inf -0.0 0.0 0.1 inf NaN -NaN"),
        ("double", "-inf -0.0 0.0 0.1 inf NaN -NaN"),
        ("decimal(4,2)", "-99.99 0 0.01"),
        ("date", "1969-12-31 1970-01-01"),
        ("time", "00:00 23:59:59.999999"),
        ("timestamp", times),
        ("timestamptz", times),
        ("timestamp_ns", times),
        ("timestamptz_ns", times),
        ("string", " a ab longer-than-a-view-holds longer-than-a-view-holds-too \u{ffff} 🧊"),
        ("uuid", "7fffffff-0000-0000-0000-000000000000 80000000-0000-0000-0000-000000000000"),
        ("fixed[2]", "0000 7fff 8000"),
        ("binary", " 00 7f 80 8000"),
    ];
    for (ty, texts) in columns {
        let ty: Type = ty.parse().unwrap();
        let schema = Schema::new([Field::optional(1, "c", ty.clone())]).unwrap();
        let values: Vec<Value> = texts.split(' ').map(|text| Value::parse(text, &ty).unwrap()).collect();
        let rows: Vec<Option<Value>> = values.iter().cloned().map(Some).chain([None]).collect();

        let mut filters = vec![col("c").is_null(), col("c").is_in(values[..2].to_vec())];
        filters.extend(ty.is_floating().then(|| col("c").is_nan()));
        for value in &values {
            filters
                .extend([Eq, NotEq, Lt, LtEq, Gt, GtEq].map(|comparison| col("c").compare(comparison, value.clone())));
            filters.extend((ty == Type::String).then(|| col("c").starts_with(value.to_string())));
        }
        for layout in [StringLayout::Plain, StringLayout::View, StringLayout::Dictionary] {
            // Twice over and cut from the middle, so that offsets count.
            let batch = batch(&schema, layout, &[&[&rows[..], &rows].concat()]).slice(rows.len(), rows.len());
            for filter in filters.iter().flat_map(|filter| [filter.clone(), !filter.clone()]) {
                let bound = filter.bind(&schema).unwrap();
                let holds = |row: &usize| bound.evaluate(&mut |predicate| predicate.matches(rows[*row].as_ref()));
                assert_eq!(
                    kept(filter, &schema, &batch),
                    (0..rows.len()).filter(holds).collect::<Vec<_>>(),
                    "{ty}: {bound}"
                );
            }
        }
    }
}

#[test]
fn logic_is_three_valued() {
    let schema = Schema::new([Field::optional(1, "a", Type::Int), Field::optional(2, "b", Type::Int)]).unwrap();
    let [a, b] = [[None, None, Some(1), Some(5)], [Some(2), Some(3), None, Some(3)]]
        .map(|ints| ints.map(|int| int.map(Value::Int)));
    let batch = batch(&schema, StringLayout::Plain, &[&a, &b]);
    assert_eq!(kept("a = 1 or b = 2", &schema, &batch), [0, 2]);
    assert_eq!(kept("not (a = 1 or b = 2)", &schema, &batch), [3]);
    assert_eq!(kept("not (a = 1 and b = 2)", &schema, &batch), [1, 3]);
    assert_eq!(kept("a <> 5", &schema, &batch), [2]);
    assert_eq!(kept("a is null", &schema, &batch.slice(0, 0)), [0; 0]);
}

#[test]
fn a_fixed_column_compares_with_bytes_of_another_length() {
    let schema = Schema::new([Field::optional(1, "c", Type::Fixed(2))]).unwrap();
    let batch = batch(&schema, StringLayout::Plain, &[&[Some(vec![0, 9].into()), Some(vec![1, 0].into()), None]]);
    assert_eq!(kept("c > X'01'", &schema, &batch), [1]);
    assert_eq!(kept("c <> X'000900'", &schema, &batch), [0, 1]);
}

#[test]
fn a_field_of_a_null_struct_is_null_whatever_its_array_holds() {
    let point = Type::Struct(StructType::new([Field::required(2, "x", Type::Int)]));
    let schema = Schema::new([Field::optional(1, "point", point), Field::optional(3, "none", Type::Unknown)]).unwrap();
    let (x, values) = (ArrowField::new("x", DataType::Int32, false), Arc::new(Int32Array::from(vec![7, 7])));
    let points = StructArray::new(vec![x].into(), vec![values], Some(vec![true, false].into()));
    let columns = [("point", Arc::new(points) as ArrayRef), ("none", Arc::new(arrow_array::NullArray::new(2)))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    assert_eq!(kept("point.x = 7", &schema, &batch), [0]);
    assert_eq!(kept("point.x is null and point is null and none is null", &schema, &batch), [1]);
}

#[test]
fn a_chain_of_very_many_keys_is_evaluated() {
    let schema = Schema::new([Field::optional(1, "id", Type::Int)]).unwrap();
    let batch = batch(&schema, StringLayout::Plain, &[&(0..8192).map(|id| Some(Value::Int(id))).collect::<Vec<_>>()]);
    let chain = Expr::any((0..100_000).map(|key| col("id").eq(key * 3000)));
    assert_eq!(kept(chain, &schema, &batch), [0, 3000, 6000]);
}

#[test]
fn a_batch_of_another_schema_is_an_error() {
    let [ints, strings] = [Type::Int, Type::String].map(|ty| Schema::new([Field::optional(1, "c", ty)]).unwrap());
    let (filter, batch) =
        (col("c").eq(1).bind(&ints).unwrap(), batch(&strings, StringLayout::Plain, &[&[Some("1".into())]]));
    assert_eq!(evaluate_filter(&filter, &ints, &batch).unwrap_err().field(), Some("c"));
    assert_eq!(evaluate_filter(&filter, &ints.select([]), &batch).unwrap_err().field(), Some("c"));
}
