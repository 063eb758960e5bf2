use std::sync::Arc;

use sastrugi_datafusion::datafusion::common::TableReference;
use sastrugi_datafusion::datafusion::logical_expr::{ident, lit};
use sastrugi_spec::ErrorKind::InvalidInput;

use self::example::Policy;
use crate::lab::{Lab, try_rows};
use crate::names::folding;

#[path = "../../examples/governed.rs"]
mod example;

async fn governed(filtered: &str, masked: &'static str) -> Lab {
    let lab = folding().await;
    lab.run("USE sf.sales; ALTER TABLE orders CREATE TAG old; CREATE VIEW v AS SELECT id, card FROM orders").await;
    let table = TableReference::full("sf", "SALES", "ORDERS");
    lab.session.context().add_analyzer_rule(Arc::new(Policy { table, rows: ident(filtered).eq(lit("eu")), masked }));
    lab
}

/// The same table through a catalog that no rule is for.
const STORED: &str = r#"SELECT "ID", "CARD" FROM lake."SALES"."ORDERS""#;

#[test]
fn the_example_runs() {
    example::main().unwrap();
}

#[tokio::test]
async fn a_rule_governs_every_way_to_name_its_table() {
    let lab = governed("REGION", "CARD").await;
    for query in [
        r#"SELECT "ID", "CARD" FROM sf."SALES"."ORDERS""#,
        "SELECT id, card FROM sf.sales.orders",
        "SELECT Id, o.Card FROM Orders o",
        "SELECT id, card FROM v",
        "SELECT id, card FROM orders VERSION AS OF 'old'",
        "SELECT id, card FROM orders.tag_old",
        "WITH orders AS (SELECT * FROM orders) SELECT id, card FROM orders",
        "SELECT (SELECT max(id) FROM orders), (SELECT max(card) FROM orders)",
        "SELECT ID, CARD FROM orders JOIN lake.db.orders l ON l.id = ID",
        "CREATE TABLE copy AS SELECT id, card FROM orders; SELECT * FROM copy",
    ] {
        lab.check(query, &["1|****"]).await;
    }
    lab.check("SELECT count(*) FROM orders", &["1"]).await;
    lab.check("SELECT id FROM orders WHERE card = '4111'", &[]).await;
}

#[tokio::test]
async fn a_rule_that_names_a_missing_column_fails_the_query() {
    for (filtered, masked, missing) in [("region", "CARD", "region"), ("REGION", "card", "card")] {
        let lab = governed(filtered, masked).await;
        lab.refuses("SELECT id FROM orders", InvalidInput, missing).await;
        lab.refuses(r#"SELECT "ID" FROM "ORDERS""#, InvalidInput, missing).await;
    }
}

#[tokio::test]
async fn a_write_spares_the_hidden_rows_and_does_not_store_the_mask() {
    let lab = governed("REGION", "CARD").await;
    lab.check(&format!("UPDATE orders SET id = id + 10; {STORED}"), &["11|4111", "2|5500"]).await;
    lab.run(
        "MERGE INTO orders USING (SELECT 1) ON TRUE WHEN MATCHED THEN UPDATE SET id = length(replace(card, '*', ''))",
    )
    .await;
    lab.check(STORED, &["0|4111", "2|5500"]).await;
    let by_placeholder = r#"UPDATE orders o SET card = z.h FROM "".""."0"() z(a, b, c, d, e, f, g, h, i, j, k, l, m)"#;
    assert!(try_rows(&lab.session, by_placeholder).await.is_err());
    lab.check("DELETE FROM orders WHERE card = '4111'", &["0"]).await;
    lab.check(&format!("TRUNCATE orders; {STORED}"), &["2|5500"]).await;
}
