//! Values of JSON results, on both transports.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int16Type, IntervalMonthDayNano, TimestampMicrosecondType};
use arrow_array::*;
use arrow_schema::{DataType, TimeUnit};
use sastrugi_snowflake::sql::{Statement, Transport};
use sastrugi_spec::{ErrorKind, Result};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::{Column, Reply};
use serde_json::json;

use super::fixture::*;

pub(super) fn timed(ty: &str, scale: u8) -> Column {
    Column::new("C", ty).with("scale", scale)
}

/// The column of `cells`, without the NULL that is sent after them.
async fn read_as(transport: Transport, statement: Statement, column: Column, cells: &[&str]) -> Result<ArrayRef> {
    let rows = cells.iter().map(|cell| [Some(*cell)]).chain([[None]]);
    let (_stand_in, client) = answering(transport, Reply::rows([column], rows)).await;
    let array = batches(client.query(statement).await?).await?[0].column(0).clone();
    assert!(array.is_null(cells.len()));
    Ok(array.slice(0, cells.len()))
}

async fn read(column: Column, cells: &[&str]) -> Result<ArrayRef> {
    read_as(Transport::Api, "SELECT c".into(), column, cells).await
}

#[tokio::test]
async fn every_type_keeps_its_exact_values() {
    let nines = "9".repeat(38);
    let decimals = |values: Vec<i128>, precision, scale| {
        Arc::new(Decimal128Array::from(values).with_precision_and_scale(precision, scale).unwrap())
    };
    let cases: Vec<(Column, Vec<&str>, ArrayRef)> = vec![
        (Column::number("C", 18, 0), vec!["-999999999999999999"], Arc::new(Int64Array::from(vec![1 - 10_i64.pow(18)]))),
        (Column::number("C", 38, 0), vec![&nines], decimals(vec![10_i128.pow(38) - 1], 38, 0)),
        (Column::number("C", 10, 3), vec!["-0.05", "7", "1.2500"], decimals(vec![-50, 7000, 1250], 10, 3)),
        (
            Column::new("C", "REAL"),
            vec!["0.1", "1e-300", "-inf", "Infinity", "NaN"],
            Arc::new(Float64Array::from(vec![0.1, 1e-300, f64::NEG_INFINITY, f64::INFINITY, f64::NAN])),
        ),
        (Column::new("C", "text"), vec![AWKWARD, "", "null"], Arc::new(StringArray::from(vec![AWKWARD, "", "null"]))),
        (Column::new("C", "binary"), vec!["00FF", ""], Arc::new(BinaryArray::from(vec![&[0, 255][..], &[]]))),
        (
            Column::new("C", "boolean"),
            vec!["true", "0", "TRUE", "false", "1"],
            Arc::new(BooleanArray::from(vec![true, false, true, false, true])),
        ),
        (Column::new("C", "date"), vec!["-719162", "0"], Arc::new(Date32Array::from(vec![-719_162, 0]))),
        (timed("time", 0), vec!["86399"], Arc::new(Time64MicrosecondArray::from(vec![86_399_000_000]))),
        (timed("time", 9), vec!["0.000000001"], Arc::new(Time64NanosecondArray::from(vec![1]))),
        (
            timed("timestamp_ntz", 6),
            vec!["-1.5", "-0.000001", "253402300799.999999000"],
            Arc::new(TimestampMicrosecondArray::from(vec![-1_500_000, -1, 253_402_300_799_999_999])),
        ),
        (
            timed("timestamp_ltz", 9),
            vec!["1616173619.123456789"],
            Arc::new(TimestampNanosecondArray::from(vec![1_616_173_619_123_456_789]).with_timezone("+00:00")),
        ),
        (
            timed("timestamp_tz", 3),
            vec!["1616173619.123 960"],
            Arc::new(TimestampMicrosecondArray::from(vec![1_616_173_619_123_000]).with_timezone("+00:00")),
        ),
        (
            Column::new("C", "array"),
            vec![r#"[undefined, "undefined \" undefined", "é\\", undefined]"#],
            Arc::new(StringArray::from(vec![r#"[null, "undefined \" undefined", "é\\", null]"#])),
        ),
        (Column::new("C", "decfloat"), vec!["1.5e400"], Arc::new(StringArray::from(vec!["1.5e400"]))),
        (Column::new("C", "a_later_type"), vec!["?"], Arc::new(StringArray::from(vec!["?"]))),
        (Column::new("C", "interval_year_month"), vec!["-14"], Arc::new(IntervalYearMonthArray::from(vec![-14]))),
        (
            Column::new("C", "interval_day_time"),
            vec!["-86400000000001"],
            Arc::new(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(0, -1, -1)])),
        ),
    ];
    for transport in TRANSPORTS {
        for (column, cells, expected) in &cases {
            assert_eq!(&read_as(transport, "SELECT c".into(), column.clone(), cells).await.unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn a_vector_is_a_list_of_fixed_size() {
    let column = Column::new("C", "vector").with("vectorDimension", 2).with("fields", json!([{ "type": "real" }]));
    let vectors = read(column.clone(), &["[1.5, -2]"]).await.unwrap();
    assert_eq!(vectors.as_fixed_size_list().value(0).as_primitive::<Float32Type>().values(), &[1.5, -2.0]);
    assert_error(read(column, &["[1]"]).await, ErrorKind::CorruptFile, "column C");
}

#[tokio::test]
async fn a_year_that_nanoseconds_cannot_hold_is_an_error_unless_microseconds_are_asked_for() {
    let (column, end_of_time) = (timed("timestamp_ntz", 9), "253402214400.000000000");
    assert_error(read(column.clone(), &[end_of_time]).await, ErrorKind::Unsupported, "microsecond_timestamps");

    let statement = Statement::new("SELECT c").microsecond_timestamps();
    let read = read_as(Transport::Api, statement.clone(), column.clone(), &[end_of_time]).await.unwrap();
    assert_eq!(read.as_primitive::<TimestampMicrosecondType>().value(0), 253_402_214_400_000_000);
    let finer = read_as(Transport::Api, statement, column, &["1.000000001"]).await;
    assert_error(finer, ErrorKind::Unsupported, "finer than a microsecond");
}

#[tokio::test]
async fn offsets_are_kept_on_request() {
    let statement = Statement::new("SELECT c").keep_offsets();
    let read = read_as(Transport::Api, statement, timed("timestamp_tz", 0), &["1 960", "2 1770"]).await.unwrap();
    assert_eq!(read.as_struct().column(0).as_primitive::<TimestampMicrosecondType>().values(), &[1_000_000, 2_000_000]);
    assert_eq!(read.as_struct().column(1).as_primitive::<Int16Type>().values(), &[-480, 330]);
}

#[tokio::test]
async fn a_value_that_is_not_of_its_type_is_an_error_and_never_null() {
    let too_long = "9".repeat(40);
    let cases = [
        (Column::number("C", 10, 2), vec!["", "-", ".", "1.234", "1e3", "--1", "１", &too_long]),
        (Column::number("C", 18, 0), vec!["99999999999999999999"]),
        (Column::new("C", "binary"), vec!["0", "zz"]),
        (Column::new("C", "boolean"), vec!["yes"]),
        (Column::new("C", "date"), vec!["2024-01-31"]),
        (timed("timestamp_ntz", 9), vec!["soon"]),
    ];
    for (column, cells) in cases {
        for cell in cells {
            assert_error(read(column.clone(), &[cell]).await, ErrorKind::CorruptFile, "column C");
        }
    }
}

#[tokio::test]
async fn a_result_with_no_rows_has_its_schema() {
    for transport in TRANSPORTS {
        let (_stand_in, client) =
            answering(transport, Reply::no_rows([timed("time", 3), Column::new("V", "variant")])).await;
        let rows = client.query("SELECT c, v").await.unwrap();
        let schema = rows.schema();
        assert_eq!(schema.field(0).data_type(), &DataType::Time64(TimeUnit::Microsecond));
        assert_eq!(schema.field(1).extension_type_name(), Some("arrow.json"));
        assert_eq!(schema.field(1).metadata()["snowflake.type"], "VARIANT");
        assert_eq!(batches(rows).await.unwrap(), []);
    }
}

#[tokio::test]
async fn text_rows_are_read_by_name_in_any_case() {
    let columns = [timed("timestamp_ltz", 3), Column::number("n", 5, 2), "N".into(), "none".into()];
    let (_stand_in, client) =
        answering(Transport::Api, Reply::rows(columns, [[Some("1.5"), Some("3"), Some("x"), None]])).await;
    let [row] = client.query("SHOW THINGS").await.unwrap().into_text().await.unwrap().try_into().unwrap();
    let values = ["c", "n", "N", "none", "missing"].map(|name| row.get(name));
    assert_eq!(values, [Some("1970-01-01T00:00:01.500Z"), Some("3.00"), Some("x"), None, None]);
}
