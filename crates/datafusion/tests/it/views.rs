use sastrugi::Lake;
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound, Unsupported};
use sastrugi_spec::{Field, Schema, Type};

use crate::lab::{Lab, ORDERS};

#[tokio::test]
async fn a_view_looks_up_names_where_it_was_made_and_sees_new_rows() {
    let lab = Lab::new(ORDERS).await;
    lab.run("CREATE VIEW other.v (total, id COMMENT 'swapped') AS SELECT id, total /* é */ FROM orders WHERE status = 'void';").await;
    lab.run("INSERT INTO orders VALUES (4, 'void', 1); CREATE TEMP TABLE orders AS SELECT 0; USE faulty.other").await;
    lab.check("SELECT v.total, id FROM v", &["2|250.00", "4|1.00"]).await;
    assert!(
        lab.run("SHOW CREATE VIEW v").await[0].ends_with("SELECT id, total /* é */ FROM orders WHERE status = 'void'")
    );
    lab.check("CREATE OR REPLACE VIEW v AS SELECT 5 / 2 AS half; ALTER VIEW v RENAME TO w; SELECT half FROM w", &["2"])
        .await;
    lab.refuses("INSERT INTO w VALUES (1)", InvalidInput, "is a view").await;
    lab.run("DROP VIEW w").await;
    lab.refuses("SELECT * FROM w", NotFound, "other.w").await;
}

#[tokio::test]
async fn a_star_in_a_view_keeps_the_columns_that_it_had() {
    let lab = Lab::new(&format!("{ORDERS} CREATE VIEW v AS SELECT * FROM orders WHERE id = 1")).await;
    lab.check("ALTER TABLE orders ALTER COLUMN total FIRST; SELECT * FROM v", &["1|paid|40.00"]).await;
    lab.check("ALTER TABLE orders ADD COLUMN more STRING FIRST; SELECT * FROM v", &["1|paid|40.00"]).await;
    lab.run("ALTER TABLE orders DROP COLUMN total; ALTER TABLE orders ADD COLUMN total DOUBLE").await;
    lab.refuses("SELECT * FROM v", InvalidInput, "no longer fits").await;
    lab.run("ALTER TABLE orders DROP COLUMN status").await;
    lab.refuses("SELECT * FROM v", InvalidInput, "view db.v: its query no longer has a column \"status\"").await;
}

#[tokio::test]
async fn views_nest_but_cannot_name_themselves() {
    let nested = (1..20).map(|level| format!("CREATE VIEW v{level} AS SELECT x + 1 AS x FROM v{};", level - 1));
    let lab = Lab::new(&format!("CREATE VIEW v0 AS SELECT 0 AS x; {}", nested.collect::<String>())).await;
    lab.check("SELECT x FROM v19", &["19"]).await;
    lab.refuses("CREATE OR REPLACE VIEW v0 AS SELECT x FROM v2", InvalidInput, "defined by itself").await;
    lab.run("DROP VIEW v0; ALTER VIEW v2 RENAME TO v0").await;
    lab.refuses("SELECT x FROM v1", InvalidInput, "defined by itself").await;
}

#[tokio::test]
async fn another_dialect_is_read_unless_an_operator_means_something_else_there() {
    let lab = Lab::new(ORDERS).await;
    let (lake, schema) =
        (Lake::new(lab.warehouse.catalog()), Schema::new([Field::optional(1, "n", Type::Double)]).unwrap());
    lake.create_view("db.plain", &schema).sql("spark", "SELECT max(`id`) FROM orders").await.unwrap();
    lake.create_view("db.halved", &schema).sql("spark", "SELECT id / 2 FROM orders").await.unwrap();
    lake.create_view("db.least", &schema)
        .sql("spark", "SELECT nullif(id, 2) n FROM orders ORDER BY n LIMIT 1")
        .await
        .unwrap();
    lab.check("SELECT n FROM least", &["NULL"]).await;
    lab.check("SELECT n FROM plain", &["3.0"]).await;
    lab.refuses("SELECT n FROM halved", Unsupported, "/ in the dialect \"spark\"").await;
}
