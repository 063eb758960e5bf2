//! A chunk of a Snowflake result: its `rowtype` on one line, then rows in JSON or an Arrow stream.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, FixedSizeListArray, Float64Array,
    Int8Array, Int32Array, Int64Array, ListArray, RecordBatch, StringArray, StructArray,
};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow_schema::{Field, Schema};
use sastrugi_snowflake::sql::internal::{decode_arrow_chunk, decode_json_chunk};
use serde_json::json;

use crate::{Target, first_line};

/// Batches are valid Arrow of the declared types, and those from JSON hold the nulls and whole numbers that were sent.
pub const TARGET: Target = Target { name: "snowflake_result", check, seeds };

fn check(input: &[u8]) -> Option<()> {
    let (row_type, chunk) = first_line(input)?;
    let is_json = chunk.starts_with(b"[");
    let decode = if is_json { decode_json_chunk } else { decode_arrow_chunk };
    let [plain, other] = [false, true].map(|other_time_types| {
        let batches = decode(row_type, chunk, other_time_types).ok()?;
        for batch in &batches {
            assert_eq!(batch.schema(), batches[0].schema());
            batch.columns().iter().for_each(|column| use_column(column));
        }
        if is_json {
            compare_with_json(&batches[0], chunk);
        }
        Some(())
    });
    plain.or(other)
}

fn use_column(column: &dyn Array) {
    column.to_data().validate_full().unwrap();
    let Ok(formatter) = ArrayFormatter::try_new(column, &FormatOptions::default()) else { return };
    (0..column.len().min(20)).for_each(|row| drop(formatter.value(row).try_to_string()));
}

fn compare_with_json(batch: &RecordBatch, chunk: &[u8]) {
    let rows: Vec<Vec<Option<String>>> = serde_json::from_slice(&[b"[", chunk, b"]"].concat()).unwrap();
    assert_eq!(batch.num_rows(), rows.len());
    for (row, cells) in rows.iter().enumerate() {
        for (column, cell) in batch.columns().iter().zip(cells) {
            assert_eq!(column.is_null(row), cell.is_none());
            let sent = cell.as_ref().and_then(|text| text.parse::<i64>().ok());
            if let (Some(numbers), Some(sent)) = (column.as_primitive_opt::<Int64Type>(), sent) {
                assert_eq!(numbers.value(row), sent);
            }
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let numbers = |values: [i32; 2]| Arc::new(Int32Array::from(values.to_vec())) as ArrayRef;
    let longs: ArrayRef = Arc::new(Int64Array::from(vec![Some(-1_700_000_000), None]));
    let bytes: ArrayRef = Arc::new(BinaryArray::from_iter([Some(b"\xfe\x01"), None]));
    let texts: ArrayRef = Arc::new(StringArray::from(vec![Some("[undefined]"), None]));
    let parts = |parts: Vec<(&str, ArrayRef)>| Arc::new(StructArray::try_from(parts).unwrap()) as ArrayRef;
    let zoned = vec![("epoch", longs.clone()), ("fraction", numbers([5000, 0])), ("timezone", numbers([1500, 1440]))];
    let vectors = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(1.5), Some(2.0)]), None], 2);
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None]), None]);
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    maps.keys().append_value("k");
    maps.values().append_value(1);
    [true, false].into_iter().for_each(|is_valid| maps.append(is_valid).unwrap());
    let member = |ty: &str, values: &ArrayRef| {
        let metadata = HashMap::from([("logicalType".to_owned(), ty.to_owned())]);
        (Arc::new(Field::new(ty, values.data_type().clone(), true).with_metadata(metadata)), values.clone())
    };
    let object = StructArray::from(vec![member("VARIANT", &texts), member("TIMESTAMP_LTZ", &longs)]);

    let columns: [(_, &str, ArrayRef); 17] = [
        (json!({"type": "fixed", "precision": 18}), "-12", Arc::new(Int8Array::from(vec![Some(1), None]))),
        (json!({"type": "fixed", "scale": 3}), "1.25", Arc::new(Decimal128Array::from(vec![Some(125), None]))),
        (json!({"type": "real"}), "-inf", Arc::new(Float64Array::from(vec![Some(0.5), None]))),
        (
            json!({"type": "decfloat"}),
            "1e40",
            parts(vec![("exponent", numbers([-2, 0])), ("significand", bytes.clone())]),
        ),
        (json!({"type": "text"}), "é", texts),
        (json!({"type": "binary"}), "00ff", bytes),
        (json!({"type": "boolean"}), "1", Arc::new(BooleanArray::from(vec![Some(true), None]))),
        (json!({"type": "date"}), "-1", Arc::new(Date32Array::from(vec![Some(19_000), None]))),
        (json!({"type": "time", "scale": 3}), "60.5", numbers([60_500, 0])),
        (json!({"type": "timestamp_ntz", "scale": 9}), "-1.000000001", longs.clone()),
        (json!({"type": "timestamp_tz", "scale": 6}), "1700000000.5 1500", parts(zoned)),
        (json!({"type": "interval_year_month"}), "14", numbers([14, 0])),
        (json!({"type": "interval_day_time"}), "86400000000001", longs),
        (json!({"type": "vector", "vectorDimension": 2, "fields": [{"type": "real"}]}), "[1, 2.5]", Arc::new(vectors)),
        (json!({"type": "array"}), r#"[undefined, "\"undefined"]"#, Arc::new(lists)),
        (json!({"type": "map"}), "{}", Arc::new(maps.finish())),
        (json!({"type": "object"}), "{}", Arc::new(object)),
    ];
    let seeds = columns.into_iter().flat_map(|(row_type, cell, sent)| {
        [format!("{},[null]", json!([cell])).into_bytes(), stream(sent)]
            .map(|chunk| [format!("[{row_type}]\n").into_bytes(), chunk].concat())
    });
    seeds.collect()
}

fn stream(column: ArrayRef) -> Vec<u8> {
    let metadata = HashMap::from([("scale".to_owned(), "0".to_owned())]);
    let schema = Arc::new(Schema::new(vec![Field::new("c", column.data_type().clone(), true).with_metadata(metadata)]));
    let options = IpcWriteOptions::try_new(8, false, arrow_ipc::MetadataVersion::V5).unwrap();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    writer.write(&RecordBatch::try_new(schema, vec![column]).unwrap()).unwrap();
    writer.into_inner().unwrap()
}
