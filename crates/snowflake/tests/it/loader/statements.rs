//! What a load sends, and in which order.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use futures::future::try_join_all;
use sastrugi_snowflake::dialect::{Identifier, ObjectName};
use sastrugi_snowflake::loader::{Loader, Partition};
use sastrugi_spec::{ErrorKind, Value};
use sastrugi_testkit::assert_error;
use sastrugi_testkit::snowflake_sql::{Cloud, Reply};

use super::warehouse::*;
use crate::sql::fixture::{AWKWARD, settings};

#[tokio::test]
async fn ddl_and_the_upload_come_first_and_the_transaction_holds_only_the_delete_and_the_copy() {
    let warehouse = Warehouse::empty(&ORDERS).await;
    let day = Partition::range("day", "2024-01-31", Value::Date(DAY + 1));
    let report = warehouse.loader.replace("orders", [day], orders(1..=3, DAY)).await.unwrap();
    assert_eq!((report.rows_loaded(), report.files_loaded(), report.created_table()), (3, 1, true));

    let stage = warehouse.last("CREATE TEMPORARY").split(' ').nth(3).unwrap().to_owned();
    let folder = warehouse.last("PUT").split(' ').nth(2).unwrap().to_owned();
    assert!(stage.starts_with(r#""DB"."SHOP"."SASTRUGI_"#) && folder.starts_with(&format!("@{stage}/")));
    let table = r#""DB"."SHOP"."ORDERS""#;
    let expected = [
        format!("DESCRIBE TABLE {table}"),
        r#"SHOW SCHEMAS IN DATABASE "DB" STARTS WITH 'SHOP'"#.to_owned(),
        r#"CREATE SCHEMA IF NOT EXISTS "DB"."SHOP""#.to_owned(),
        format!(r#"CREATE TABLE IF NOT EXISTS {table} ("ID" NUMBER(19,0), "DAY" DATE)"#),
        format!("DESCRIBE TABLE {table}"),
        format!("CREATE TEMPORARY STAGE {stage} ENCRYPTION = (TYPE = 'SNOWFLAKE_SSE')"),
        format!("PUT 'file://0.parquet' {folder} AUTO_COMPRESS = FALSE OVERWRITE = TRUE"),
        "BEGIN".to_owned(),
        format!(r#"DELETE FROM {table} WHERE ("DAY" >= '2024-01-31'::DATE AND "DAY" < '2024-02-01'::DATE)"#),
        format!(
            "COPY INTO {table} (\"ID\", \"DAY\") FROM (SELECT $1:\"c0\"::NUMBER(19,0), $1:\"c1\"::DATE FROM {folder}) \
             FILE_FORMAT = (TYPE = PARQUET USE_VECTORIZED_SCANNER = TRUE USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE \
             NULL_IF = ()) ON_ERROR = ABORT_STATEMENT FORCE = TRUE PURGE = TRUE"
        ),
        "COMMIT".to_owned(),
        format!("REMOVE {folder}"),
    ];
    assert_eq!(warehouse.stand_in.texts(), expected);
    assert_eq!((warehouse.ids(), warehouse.stand_in.staged_files()), (vec![1, 2, 3], vec![]));
}

#[tokio::test]
async fn loads_of_one_loader_take_turns_with_one_stage_and_a_folder_each() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    try_join_all((0..4).map(|id| warehouse.loader.clone().append("orders", orders([id], DAY)).into_future()))
        .await
        .unwrap();

    let mut expected = ["DESCRIBE", "PUT", "BEGIN", "COPY", "COMMIT", "REMOVE"].repeat(4);
    expected.insert(1, "CREATE TEMPORARY");
    assert_eq!(warehouse.steps(), expected);
    assert_eq!(warehouse.ids(), [-1, -2, 0, 1, 2, 3]);
    let mut removals = Vec::from_iter(warehouse.stand_in.texts().into_iter().filter(|text| text.starts_with("REMOVE")));
    removals.dedup();
    assert_eq!((removals.len(), warehouse.stand_in.open_sessions()), (4, 1));
}

#[tokio::test]
async fn each_loader_has_its_own_session_warehouse_and_database() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    let config = settings(&warehouse.stand_in).database("other").warehouse("big").build().unwrap();
    let other = Loader::new(&config).unwrap();
    warehouse.loader.append("orders", orders([1], DAY)).await.unwrap();
    other.append("other.sales.orders", orders([2], DAY)).await.unwrap();

    let login = warehouse.stand_in.service().received("POST /login-request").pop().unwrap();
    assert_eq!(["databaseName", "warehouse"].map(|key| login.parameter(key).unwrap()), ["OTHER", "BIG"]);
    assert!(warehouse.last("COPY").starts_with(r#"COPY INTO "OTHER"."SALES"."ORDERS" "#));
    assert_eq!(warehouse.stand_in.open_sessions(), 2);
    other.close().await;
    assert_eq!(warehouse.stand_in.open_sessions(), 1);
}

#[tokio::test]
async fn a_table_with_no_dataset_or_database_is_a_configuration_error() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    assert_error(
        Loader::new(&settings(&warehouse.stand_in).build().unwrap()),
        ErrorKind::InvalidInput,
        "database is missing",
    );
    let loader = Loader::new(&settings(&warehouse.stand_in).database("db").build().unwrap()).unwrap();
    assert_error(loader.append("orders", orders([1], DAY)).await, ErrorKind::InvalidInput, "names no dataset");
    assert_error(loader.read("other.shop.orders").await, ErrorKind::InvalidInput, "outside this loader's database");
    assert!(warehouse.stand_in.service().received("*").is_empty());
}

#[tokio::test]
async fn a_window_of_partitions_takes_one_delete_and_one_copy() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    let window = [Partition::equal("day", "2024-01-31"), Partition::null("day").and(Partition::range("ID", 0, 10))];
    let report =
        warehouse.loader.replace("orders", window.clone(), [orders([1], DAY), orders([2], DAY)]).await.unwrap();
    assert_eq!((report.rows_deleted(), report.rows_loaded()), (2, 2));
    assert_eq!(warehouse.steps()[3..], ["BEGIN", "DELETE", "COPY", "COMMIT", "REMOVE"]);

    let condition =
        r#""DB"."SHOP"."ORDERS" WHERE ("DAY" = '2024-01-31'::DATE OR ("DAY" IS NULL AND "ID" >= 0 AND "ID" < 10))"#;
    assert_eq!(warehouse.last("DELETE"), format!("DELETE FROM {condition}"));
    warehouse.answer_next("SELECT", Reply::rows(["ID"], [["1"]]));
    assert_eq!(warehouse.loader.read("orders").partitions(window).await.unwrap().total_rows(), Some(1));
    assert_eq!(warehouse.last("SELECT"), format!("SELECT * FROM {condition}"));
}

#[tokio::test]
async fn no_rows_empty_what_is_replaced_and_no_partitions_replace_nothing() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    warehouse.loader.append("orders", orders([], DAY)).await.unwrap();
    assert!(!warehouse.steps().contains(&"BEGIN".to_owned()));
    assert_error(
        warehouse.loader.replace("orders", [], orders([1], DAY)).await,
        ErrorKind::InvalidInput,
        "row 1 lies outside",
    );
    warehouse.loader.replace("orders", [], vec![]).await.unwrap();
    assert!(warehouse.last("DELETE").ends_with("WHERE FALSE"));

    warehouse.loader.replace_all("orders", vec![]).await.unwrap();
    assert!(
        warehouse
            .stand_in
            .texts()
            .ends_with(&["BEGIN", r#"DELETE FROM "DB"."SHOP"."ORDERS""#, "COMMIT"].map(Into::into))
    );
}

#[tokio::test]
async fn a_given_schema_types_a_new_table_even_with_no_rows() {
    let warehouse = Warehouse::empty(&ORDERS).await;
    assert!(!warehouse.loader.replace_all("orders", vec![]).await.unwrap().created_table());
    assert_error(warehouse.loader.read("orders").await, ErrorKind::NotFound, "does not exist");

    warehouse.answer_next("SHOW", Reply::rows(["name"], [["SHOP"]]));
    let schema = Schema::new(vec![Field::new("id", DataType::Int32, false), Field::new("Day", DataType::Date32, true)]);
    warehouse.loader.append("orders", vec![]).schema(schema).keep_case().await.unwrap();
    assert!(warehouse.last("CREATE").ends_with(r#" ("id" NUMBER(10,0) NOT NULL, "Day" DATE)"#));
    assert!(!warehouse.steps().contains(&"CREATE SCHEMA".to_owned()));
}

#[tokio::test]
async fn a_large_load_is_several_files_under_one_copy_and_encrypted_if_the_stage_asks() {
    let warehouse = Warehouse::with_table(&ORDERS).await;
    warehouse.stand_in.stage_in(Cloud::Azure, Some(&[3; 32]));
    let rows = [orders(0..30_000, DAY), orders([], DAY), orders(30_000..30_010, DAY)];
    let report = warehouse.loader.replace_all("orders", rows).target_file_size(1).await.unwrap();
    assert_eq!((report.files_loaded(), report.rows_loaded()), (5, 30_010));
    assert_eq!(warehouse.ids(), Vec::from_iter(0..30_010));
    assert_eq!(warehouse.steps().iter().filter(|step| *step == "COPY").count(), 1);
}

#[tokio::test]
async fn awkward_names_and_values_stay_text() {
    let warehouse = Warehouse::empty(&[[AWKWARD, "NUMBER(19,0)"], ["NOTE", "VARCHAR(99)"]]).await;
    let name = Identifier::exact(AWKWARD).unwrap();
    let ids = Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let batch =
        RecordBatch::try_from_iter([(AWKWARD, ids), ("note", Arc::new(arrow_array::StringArray::from(vec![AWKWARD])))]);
    let partition = Partition::equal(AWKWARD, 1).and(Partition::equal("note", AWKWARD));
    warehouse
        .loader
        .replace(ObjectName::new([name.clone(), name]).unwrap(), [partition], batch.unwrap())
        .await
        .unwrap();

    let (quoted, literal) = ("\"a'b\"\"c\\d$$e;f\ng -- ?\"", "'a''b\"c\\\\d$$e;f\ng -- ?'");
    let table = format!("\"DB\".{quoted}.{quoted}");
    assert!(warehouse.last("SHOW").ends_with(&format!("STARTS WITH {literal}")));
    assert!(warehouse.last("CREATE TABLE").contains(&format!("{table} ({quoted} NUMBER(19,0), ")));
    assert_eq!(warehouse.last("DELETE"), format!("DELETE FROM {table} WHERE ({quoted} = 1 AND \"NOTE\" = {literal})"));
    assert!(
        warehouse.last("COPY").starts_with(&format!("COPY INTO {table} ({quoted}, \"NOTE\") FROM (SELECT $1:\"c0\""))
    );
    assert!(warehouse.last("REMOVE").starts_with("REMOVE '@\"DB\".\"a''b\"\"c\\\\d$$e;f\ng -- ?\".\"SASTRUGI_"));
    assert_eq!(warehouse.ids(), [1]);
}
