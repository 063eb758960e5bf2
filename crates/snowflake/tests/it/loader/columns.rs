//! How the input's columns meet the table's.

use std::sync::Arc;

use arrow_array::types::{Int8Type, UInt8Type};
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema};
use sastrugi_snowflake::dialect::Loss;
use sastrugi_snowflake::loader::{Partition, Warning};
use sastrugi_spec::ErrorKind;
use sastrugi_testkit::assert_error;

use super::warehouse::*;

fn ones(names: &[&str]) -> RecordBatch {
    RecordBatch::try_from_iter(names.iter().map(|name| (name, Arc::new(Int64Array::from(vec![1])) as ArrayRef)))
        .unwrap()
}

/// A batch of the column `c`.
fn single(array: ArrayRef, extension: Option<&str>) -> RecordBatch {
    let metadata = extension.map(|name| ("ARROW:extension:name".to_owned(), name.to_owned()));
    let field = Field::new("c", array.data_type().clone(), true).with_metadata(metadata.into_iter().collect());
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![array]).unwrap()
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

#[tokio::test]
async fn extra_columns_are_dropped_with_a_warning_and_missing_ones_are_not_named() {
    let warehouse = Warehouse::with_table(&[["ID", "NUMBER(19,0)"], ["LATER", "A_LATER_TYPE"]]).await;
    let report = warehouse.loader.append("orders", ones(&["extra", "id"])).await.unwrap();
    assert_eq!(report.warnings(), [Warning::DroppedColumn("extra".into())]);
    assert!(warehouse.last("COPY").contains(r#"("ID") FROM"#));
    assert_eq!(warehouse.steps(), ["DESCRIBE", "CREATE TEMPORARY", "PUT", "BEGIN", "COPY", "COMMIT", "REMOVE"]);
    assert_error(warehouse.loader.append("orders", ones(&["later"])).await, ErrorKind::InvalidInput, "A_LATER_TYPE");
    assert_error(
        warehouse.loader.append("orders", ones(&["extra"])).await,
        ErrorKind::InvalidInput,
        "none of the table's",
    );
}

#[tokio::test]
async fn a_name_matches_exactly_or_else_folded_or_else_in_any_case_but_never_by_a_guess() {
    let columns = ["a", "A", "B", "b", "Mixed", "xY", "Xy"].map(|name| [name, "NUMBER(9,0)"]);
    let warehouse = Warehouse::with_table(&columns).await;
    warehouse.loader.append("t", ones(&["a", "A", "mixed"])).await.unwrap();
    assert!(warehouse.last("COPY").contains(r#"("a", "A", "Mixed") FROM"#));
    assert_error(warehouse.loader.append("t", ones(&["xy"])).await, ErrorKind::InvalidInput, "it could be");
    assert_error(
        warehouse.loader.append("t", ones(&["mixed", "MIXED"])).await,
        ErrorKind::InvalidInput,
        "both stand for",
    );
    for second in [ones(&["a", "B"]), ones(&["B"])] {
        assert_error(
            warehouse.loader.append("t", [ones(&["a"]), second]).await,
            ErrorKind::InvalidInput,
            "other columns",
        );
    }
}

#[tokio::test]
async fn each_type_is_staged_in_a_form_that_snowflake_reads() {
    let unsigned = Decimal128Array::from(vec![i128::from(u64::MAX)]).with_precision_and_scale(20, 0).unwrap();
    let uuid = FixedSizeBinaryArray::try_from_iter([[0xab; 16]].into_iter()).unwrap();
    let nanos: ArrayRef = Arc::new(Time64NanosecondArray::from(vec![1]));
    let late = TimestampMicrosecondArray::from(vec![253_402_214_400_000_000]);
    let cases: Vec<(&str, RecordBatch, ArrayRef, &str)> = vec![
        (
            "NUMBER(20,0)",
            single(Arc::new(UInt64Array::from(vec![u64::MAX])), None),
            Arc::new(unsigned),
            "$::NUMBER(20,0)",
        ),
        (
            "VARCHAR(5)",
            single(Arc::new(DictionaryArray::<Int8Type>::from_iter(["\\N"])), None),
            text("\\N"),
            "$::VARCHAR",
        ),
        (
            "UUID",
            single(Arc::new(uuid), Some("arrow.uuid")),
            text("abababab-abab-abab-abab-abababababab"),
            "$::VARCHAR::UUID",
        ),
        ("TIME(9)", single(nanos.clone(), None), nanos, "$::TIME(9)"),
        (
            "TIMESTAMP_NTZ(9)",
            single(Arc::new(TimestampSecondArray::from(vec![253_402_214_400])), None),
            Arc::new(late),
            "$::TIMESTAMP_NTZ(9)",
        ),
        ("VARIANT", single(text("[1]"), Some("arrow.json")), text("[1]"), "PARSE_JSON($::VARCHAR)"),
        ("OBJECT", single(text("{}"), None), text("{}"), "PARSE_JSON($::VARCHAR)::OBJECT"),
        (
            "GEOGRAPHY",
            single(Arc::new(BinaryArray::from(vec![&[1, 0xab][..]])), None),
            text("01AB"),
            "$::VARCHAR::GEOGRAPHY",
        ),
    ];
    for (ty, batch, staged, projection) in cases {
        let warehouse = Warehouse::with_table(&[["C", ty]]).await;
        warehouse.loader.append("t", batch).await.unwrap();
        assert_eq!(warehouse.copied()[0].column(0), &staged);
        assert!(
            warehouse.last("COPY").contains(&format!("SELECT {} FROM", projection.replace('$', "$1:\"c0\""))),
            "{ty}"
        );
    }
}

#[tokio::test]
async fn a_list_is_staged_with_signed_elements_under_the_standard_name() {
    let warehouse = Warehouse::empty(&[["C", "ARRAY(NUMBER(10,0))"]]).await;
    let list = ListArray::from_iter_primitive::<UInt8Type, _, _>([Some([Some(200), None])]);
    warehouse.loader.append("t", single(Arc::new(list), None)).await.unwrap();
    assert!(warehouse.last("CREATE TABLE").ends_with(r#"("C" ARRAY(NUMBER(10,0)))"#));
    let DataType::List(element) = warehouse.copied()[0].column(0).data_type().clone() else { panic!("not a list") };
    assert_eq!((element.name().as_str(), element.data_type()), ("element", &DataType::Int32));
}

#[tokio::test]
async fn a_variant_goes_as_json_with_a_warning() {
    let warehouse = Warehouse::with_table(&[["C", "VARIANT"]]).await;
    let part = |bytes: &[u8]| Arc::new(BinaryArray::from(vec![bytes])) as ArrayRef;
    let seven = StructArray::try_from(vec![("metadata", part(&[1, 0, 0])), ("value", part(&[0x0c, 7]))]).unwrap();
    let report = warehouse.loader.append("t", single(Arc::new(seven), Some("arrow.parquet.variant"))).await.unwrap();
    assert_eq!(report.warnings(), [Warning::Lossy("c".into(), Loss::AsText)]);
    assert_eq!(warehouse.copied()[0].column(0), &text("7"));
}

#[tokio::test]
async fn a_value_that_its_column_would_change_is_refused() {
    let cases: [(&str, ArrayRef); 6] = [
        ("NUMBER(2,0)", Arc::new(Int64Array::from(vec![100]))),
        ("NUMBER(10,1)", Arc::new(Decimal128Array::from(vec![125]).with_precision_and_scale(10, 2).unwrap())),
        ("FLOAT", Arc::new(Int64Array::from(vec![i64::MAX - 1]))),
        ("TIMESTAMP_NTZ(3)", Arc::new(TimestampMicrosecondArray::from(vec![1]))),
        ("TIMESTAMP_LTZ(6)", Arc::new(TimestampMicrosecondArray::from(vec![1]))),
        ("TIME(6)", Arc::new(Time64NanosecondArray::from(vec![1]))),
    ];
    for (ty, array) in cases {
        let warehouse = Warehouse::with_table(&[["C", ty]]).await;
        let error = warehouse.loader.append("t", single(array, None)).await.unwrap_err();
        assert_eq!(
            (error.kind(), error.field().map(str::to_lowercase)),
            (ErrorKind::InvalidInput, Some("c".into())),
            "{ty}"
        );
    }
}

#[tokio::test]
async fn a_partition_needs_its_column_in_the_table_and_in_the_input() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    for (column, says) in [("day", "the input lacks it"), ("dy", "the table lacks it")] {
        let load = warehouse.loader.replace("orders", [Partition::null(column)], ones(&["id"]));
        assert_error(load.await, ErrorKind::InvalidInput, says);
    }
    let warehouse = Warehouse::empty(&ORDERS).await;
    warehouse.loader.replace("orders", [Partition::null("dy")], orders([1], DAY)).await.unwrap_err();
    assert_eq!(warehouse.steps(), ["DESCRIBE"]);
}
