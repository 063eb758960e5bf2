//! Values of Arrow results, in each physical form that Snowflake's drivers expect.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{Int8Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Int16Type;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Schema};
use sastrugi_snowflake::sql::{Statement, Transport};
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::{Column, Reply};

use super::fixture::*;
use super::json_results::timed;

fn field(name: &str, ty: &DataType, logical_type: &str, scale: u8) -> Field {
    let metadata = [("logicalType", logical_type.to_owned()), ("scale", scale.to_string()), ("precision", "38".into())];
    Field::new(name, ty.clone(), true)
        .with_metadata(HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value))))
}

/// An IPC stream of one column, whose numbers have this scale.
fn chunk(array: impl Array + 'static, scale: u8) -> (usize, Vec<u8>) {
    let (rows, schema) = (array.len(), Arc::new(Schema::new(vec![field("C", array.data_type(), "ANY", scale)])));
    let mut writer = StreamWriter::try_new(Vec::new(), &schema).unwrap();
    writer.write(&RecordBatch::try_new(schema, vec![Arc::new(array)]).unwrap()).unwrap();
    (rows, writer.into_inner().unwrap())
}

/// One row of these parts, and a NULL whose parts hold numbers that would overflow.
fn parts(epoch: i64, others: &[(&str, i32)]) -> StructArray {
    let mut columns = vec![("epoch", Arc::new(Int64Array::from(vec![epoch, i64::MAX])) as ArrayRef)];
    columns.extend(others.iter().map(|(name, value)| (*name, Arc::new(Int32Array::from(vec![*value, 0])) as ArrayRef)));
    let (fields, arrays, _) = StructArray::try_from(columns).unwrap().into_parts();
    StructArray::new(fields, arrays, Some(NullBuffer::from(vec![true, false])))
}

async fn read_as(statement: Statement, column: Column, chunks: Vec<(usize, Vec<u8>)>) -> Result<Vec<ArrayRef>> {
    let (_stand_in, client) = answering(Transport::Session, Reply::arrow([column], chunks)).await;
    Ok(batches(client.query(statement).await?).await?.iter().map(|batch| batch.column(0).clone()).collect())
}

async fn read(column: Column, chunk: (usize, Vec<u8>)) -> Result<ArrayRef> {
    Ok(read_as("SELECT c".into(), column, vec![chunk]).await?.remove(0))
}

#[tokio::test]
async fn a_number_has_one_type_though_its_width_changes_from_chunk_to_chunk() {
    let wide = Decimal128Array::from(vec![10_i128.pow(37)]).with_precision_and_scale(38, 2).unwrap();
    let chunks = vec![
        (0, Vec::new()),
        chunk(Int8Array::from(vec![Some(-128), None]), 2),
        chunk(Int16Array::from(vec![300]), 2),
        chunk(Int32Array::from(vec![70_000]), 2),
        chunk(Int64Array::from(vec![i64::MAX]), 2),
        chunk(wide, 2),
    ];
    let expected = [
        vec![Some(-128), None],
        vec![Some(300)],
        vec![Some(70_000)],
        vec![Some(i64::MAX.into())],
        vec![Some(10_i128.pow(37))],
    ]
    .map(|values| Arc::new(Decimal128Array::from(values).with_precision_and_scale(38, 2).unwrap()) as ArrayRef);
    assert_eq!(read_as("SELECT c".into(), Column::number("C", 38, 2), chunks).await.unwrap(), expected);

    let count = read(Column::number("C", 18, 0), chunk(Int8Array::from(vec![7]), 0)).await.unwrap();
    assert_eq!(&count, &(Arc::new(Int64Array::from(vec![7])) as ArrayRef));
}

#[tokio::test]
async fn times_are_decoded_by_their_physical_form() {
    let micros = |value| TimestampMicrosecondArray::from(vec![Some(value), None]);
    let nanos = |value| TimestampNanosecondArray::from(vec![Some(value), None]);
    let ticks = |value| Int64Array::from(vec![Some(value), None]);
    let cases: Vec<(Column, _, ArrayRef)> = vec![
        (timed("timestamp_ntz", 3), chunk(ticks(-1500), 3), Arc::new(micros(-1_500_000))),
        (timed("timestamp_ntz", 7), chunk(ticks(15), 7), Arc::new(nanos(1500))),
        (timed("timestamp_ntz", 9), chunk(parts(-2, &[("fraction", 500_000_001)]), 9), Arc::new(nanos(-1_499_999_999))),
        (timed("timestamp_ntz", 6), chunk(parts(1, &[("fraction", 2000)]), 6), Arc::new(micros(1_000_002))),
        (timed("timestamp_ltz", 0), chunk(ticks(2), 0), Arc::new(micros(2_000_000).with_timezone("+00:00"))),
        (
            timed("timestamp_tz", 3),
            chunk(parts(1500, &[("timezone", 960)]), 3),
            Arc::new(micros(1_500_000).with_timezone("+00:00")),
        ),
        (
            timed("timestamp_tz", 9),
            chunk(parts(1, &[("fraction", 5), ("timezone", 1500)]), 9),
            Arc::new(nanos(1_000_000_005).with_timezone("+00:00")),
        ),
        (
            timed("time", 3),
            chunk(Int32Array::from(vec![1500]), 3),
            Arc::new(Time64MicrosecondArray::from(vec![1_500_000])),
        ),
        (timed("time", 9), chunk(Int64Array::from(vec![1]), 9), Arc::new(Time64NanosecondArray::from(vec![1]))),
        (
            Column::new("C", "interval_year_month"),
            chunk(Int16Array::from(vec![14]), 0),
            Arc::new(IntervalYearMonthArray::from(vec![14])),
        ),
    ];
    for (column, chunk, expected) in cases {
        assert_eq!(&read(column, chunk).await.unwrap(), &expected);
    }

    let late = chunk(parts(253_402_214_400, &[("fraction", 0)]), 9);
    assert_error(read(timed("timestamp_ntz", 9), late).await, ErrorKind::Unsupported, "1677 to 2262");
    let zoned = vec![chunk(parts(1500, &[("timezone", 960)]), 3)];
    let kept = read_as(Statement::new("SELECT c").keep_offsets(), timed("timestamp_tz", 3), zoned).await.unwrap();
    assert_eq!((kept[0].as_struct().column(1).as_primitive::<Int16Type>().value(0), kept[0].is_null(1)), (-480, true));
}

#[tokio::test]
async fn a_decfloat_becomes_its_exact_text() {
    let exponents = Arc::new(Int16Array::from(vec![-2, 2, 400, -3, 9])) as ArrayRef;
    let significands =
        Arc::new(BinaryArray::from(vec![&[0x30, 0x39][..], &[0xff], &[0x00, 0x80], &[0xfe, 0xff], &[0]]));
    let sent = StructArray::try_from(vec![("exponent", exponents), ("significand", significands)]).unwrap();
    let read = read(Column::new("C", "decfloat"), chunk(sent, 0)).await.unwrap();
    assert_eq!(read.as_string::<i32>(), &StringArray::from(vec!["123.45", "-100", "128e400", "-0.257", "0"]));
}

#[tokio::test]
async fn a_structured_value_becomes_json_with_its_leaves_decoded() {
    let prices = Arc::new(field("item", &DataType::Int16, "FIXED", 2));
    let prices = ListArray::new(
        prices,
        OffsetBuffer::from_lengths([2, 0]),
        Arc::new(Int16Array::from(vec![Some(150), None])),
        None,
    );
    let mut tags = MapBuilder::new(None, Int8Builder::new(), StringBuilder::new());
    tags.keys().append_value(1);
    tags.values().append_value("a\"b");
    (0..2).for_each(|_| tags.append(true).unwrap());
    let columns: [(&str, &str, ArrayRef); 3] = [
        ("prices", "ARRAY", Arc::new(prices)),
        ("tags", "MAP", Arc::new(tags.finish())),
        ("at", "TIMESTAMP_NTZ", Arc::new(parts(1, &[("fraction", 5)]))),
    ];
    let fields = columns.iter().map(|(name, ty, array)| field(name, array.data_type(), ty, 9)).collect();
    let object = StructArray::new(fields, columns.map(|it| it.2).to_vec(), Some(NullBuffer::from(vec![true, false])));

    let expected = r#"{"prices":[1.50,null],"tags":{"1":"a\"b"},"at":"1970-01-01T00:00:01.000000005"}"#;
    let read = read(Column::new("C", "object"), chunk(object, 0)).await.unwrap();
    assert_eq!(read.as_string::<i32>(), &StringArray::from(vec![Some(expected), None]));
}

#[tokio::test]
async fn an_empty_rowset_has_the_declared_schema() {
    let (_stand_in, client) = answering(Transport::Session, Reply::arrow([Column::number("C", 20, 1)], vec![])).await;
    let rows = client.query("SELECT c").await.unwrap();
    assert_eq!(rows.schema().field(0).data_type(), &DataType::Decimal128(20, 1));
    assert_eq!(batches(rows).await.unwrap(), []);
}

#[tokio::test]
async fn a_chunk_that_is_cut_short_is_an_error() {
    let (rows, whole) = chunk(Int32Array::from(vec![1, 2, 3]), 0);
    // The last eight bytes only mark the end.
    let cuts = Vec::from_iter((0..whole.len() - 8).step_by(23));
    for cut in cuts {
        let result = read_as("SELECT c".into(), Column::number("C", 9, 0), vec![(rows, whole[..cut].to_vec())]).await;
        assert_error(result, ErrorKind::CorruptFile, "cannot read the result");
    }
}
