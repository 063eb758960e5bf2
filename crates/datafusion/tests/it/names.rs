use sastrugi::Lake;
use sastrugi_datafusion::IcebergCatalog;
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound};
use sastrugi_spec::IdentifierCase;

use crate::lab::{Lab, ORDERS};

/// The warehouse is also the catalog `sf`, which folds to upper case and has `SALES.ORDERS`.
pub(crate) async fn folding() -> Lab {
    let lab = Lab::new(ORDERS).await;
    let catalog = IcebergCatalog::new(Lake::new(lab.warehouse.catalog())).identifier_case(IdentifierCase::Upper);
    lab.session.attach_with("sf", catalog);
    lab.run(
        r#"CREATE TABLE sf.sales.orders (id INT, region STRING, card STRING, "note" STRING, s STRUCT<a: INT>) PARTITIONED BY (region);
           INSERT INTO sf.sales.orders (id, region, card, "note", s) VALUES (1, 'eu', '4111', 'x', {'A': 5}), (2, 'us', '5500', 'y', NULL)"#,
    )
    .await;
    lab
}

#[tokio::test]
async fn unquoted_names_fold_in_a_catalog_that_says_so() {
    let lab = folding().await;
    lab.check(r#"SELECT "ID" FROM lake."SALES"."ORDERS""#, &["1", "2"]).await;
    lab.check(
        r#"SELECT id, Orders.Region, sf.sales.orders.card, "note", s.a, _pos FROM SF.Sales.orders WHERE id = 1"#,
        &["1|eu|4111|x|5|0"],
    )
    .await;
    lab.check("USE sf.sales; SHOW CURRENT NAMESPACE", &["sf|SALES"]).await;
    let query = "WITH big AS (SELECT id AS n FROM orders) SELECT sum(b.N * r.\"value\") AS total FROM BIG b, range(3) r ORDER BY Total";
    lab.check(query, &["9"]).await;
    assert_eq!(lab.session.sql(query).await.unwrap().schema().field(0).name(), "TOTAL");
    lab.check("SELECT sum(record_count) FROM orders$files", &["2"]).await;
    lab.refuses("SELECT note FROM orders", InvalidInput, "NOTE").await;
    lab.refuses("SELECT 1 FROM \"orders\"", NotFound, "SALES.orders").await;
    lab.refuses("SELECT 1 FROM lake.sales.orders", NotFound, "sales.orders").await;
}

#[tokio::test]
async fn every_kind_of_statement_folds() {
    let lab = folding().await;
    lab.run(
        "USE sf.sales;
         CREATE TABLE copy PARTITIONED BY (bucket(2, n)) AS SELECT id AS n, region FROM orders;
         ALTER TABLE copy ADD COLUMN extra INT AFTER n;
         UPDATE copy SET extra = n * 10 WHERE region = 'eu';
         MERGE INTO copy c USING orders o ON c.n = o.id WHEN MATCHED AND extra IS NULL THEN DELETE;
         CALL system.rewrite_data_files(table => 'copy', sort_order => 'extra desc', where => 'n > 0');
         CREATE VIEW v AS SELECT n, extra FROM copy",
    )
    .await;
    lab.check(r#"SELECT "N", "EXTRA" FROM lake."SALES"."COPY""#, &["1|10"]).await;
    lab.check("SELECT extra FROM v", &["10"]).await;
}

#[tokio::test]
async fn columns_fold_only_when_every_table_is_in_such_a_catalog() {
    let lab = folding().await;
    let from = "FROM sf.sales.orders JOIN lake.db.orders local ON local.id = orders.ID";
    lab.check(&format!("SELECT \"REGION\", status {from}"), &["eu|paid", "us|void"]).await;
    lab.refuses(&format!("SELECT region {from}"), InvalidInput, "region").await;
}

#[tokio::test]
async fn elsewhere_a_name_is_taken_as_typed_or_else_in_lower_case() {
    let lab = Lab::new(
        "CREATE TABLE Mixed (userId INT, total INT); CREATE TABLE plain (a INT); INSERT INTO Mixed VALUES (1, 2)",
    )
    .await;
    lab.check("SELECT userId, TOTAL, Mixed.total + 1 FROM Mixed", &["1|2|3"]).await;
    lab.check("INSERT INTO DB.PLAIN (A) VALUES (3); SELECT Plain.A FROM LAKE.db.Plain", &["3"]).await;
    lab.check(
        "CREATE TABLE IF NOT EXISTS DB.PLAIN (b INT); CREATE TABLE DB.New (b INT); SHOW TABLES IN lake",
        &["db|Mixed", "db|New", "db|plain"],
    )
    .await;
    lab.check("WITH \"T\" AS (SELECT 1), userId AS (SELECT userId FROM Mixed) SELECT * FROM t, USERID", &["1|1"]).await;
    lab.refuses("SELECT userid FROM Mixed", InvalidInput, "userid").await;
}

#[tokio::test]
async fn a_common_table_hides_a_table_only_after_its_own_definition() {
    let lab = Lab::new(ORDERS).await;
    lab.check("WITH orders AS (SELECT id * 10 AS id FROM orders) SELECT max(id) FROM orders", &["30"]).await;
    lab.check(
        "WITH a AS (SELECT id FROM orders), orders AS (SELECT 0 AS id) SELECT max(a.id), max(orders.id) FROM a, orders",
        &["3|0"],
    )
    .await;
    lab.check("SELECT (WITH orders AS (SELECT 7 AS id) SELECT id FROM orders), max(id) FROM orders", &["7|3"]).await;
}
