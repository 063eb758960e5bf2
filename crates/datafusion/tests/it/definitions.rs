use sastrugi_spec::ErrorKind::{AlreadyExists, Conflict, InvalidInput, NotFound, Unsupported};

use crate::lab::{Lab, ORDERS};

#[tokio::test]
async fn show_create_table_makes_the_same_table_again() {
    let lab = Lab::new(
        r#"CREATE TABLE t (
             id BIGINT NOT NULL COMMENT 'it''s the key', "odd ""name" VARCHAR(9) DEFAULT 'x', n INTEGER DEFAULT -1 NOT NULL,
             a BOOL, b REAL, c DOUBLE PRECISION, d NUMERIC(9, 2) DEFAULT 1.5, e DATE DEFAULT '2024-01-31'::DATE, f TIME,
             g TIMESTAMP, h TIMESTAMP WITH TIME ZONE, i TIMESTAMP(9), j TIMESTAMPTZ_NS, k UUID, l FIXED(2) DEFAULT X'00ff',
             m BINARY, v VARIANT, w GEOMETRY('srid:3857'), x GEOGRAPHY,
             y STRUCT<p: ARRAY<MAP<STRING, INT NOT NULL>>, q INT[] COMMENT 'q'>
           ) USING iceberg PARTITIONED BY (bucket(4, id), months(g), truncate("odd ""name", 2)) SORTED BY (e DESC NULLS LAST)
           COMMENT 'all' TBLPROPERTIES ('format-version' = '3', write.parquet."compression-codec" = snappy)"#,
    )
    .await;
    let shown = lab.run("SHOW CREATE TABLE t").await;
    for part in [
        "id BIGINT NOT NULL COMMENT 'it''s the key'",
        "i TIMESTAMP_NS",
        "month(g)",
        "'comment' = 'all'",
        "q: ARRAY<INT>",
    ] {
        assert!(shown[0].contains(part), "{part} in {}", shown[0]);
    }
    let before = lab.warehouse.load("t").await;
    assert_eq!(lab.run(&format!("DROP TABLE t; {}; SHOW CREATE TABLE t", shown[0])).await, shown);
    assert_eq!(lab.warehouse.load("t").await.metadata().current_schema(), before.metadata().current_schema());
    lab.run("INSERT INTO t (id) VALUES (1); INSERT INTO t (id, n) VALUES (2, DEFAULT)").await;
    lab.check("SELECT DISTINCT \"odd \"\"name\", n, d, e, l, y FROM t", &["x|-1|1.50|2024-01-31|00ff|NULL"]).await;
}

#[tokio::test]
async fn create_says_what_happens_to_a_table_of_the_same_name() {
    let lab = Lab::new(ORDERS).await;
    lab.refuses("CREATE TABLE orders (a INT)", AlreadyExists, "db.orders").await;
    lab.refuses("CREATE TABLE orders AS SELECT 1", AlreadyExists, "db.orders").await;
    lab.run("CREATE TABLE IF NOT EXISTS orders (a INT); CREATE TABLE IF NOT EXISTS orders AS SELECT 1").await;
    let replace = "CREATE OR REPLACE TABLE orders PARTITIONED BY (status) AS
        SELECT status, count(*) AS n, row_number() OVER (ORDER BY status) AS place FROM orders GROUP BY status";
    lab.check(replace, &["2"]).await;
    lab.check("SELECT * FROM orders", &["paid|2|1", "void|1|2"]).await;
    lab.check(
        "DESC TABLE orders",
        &["status|STRING|true|NULL|NULL", "n|BIGINT|true|NULL|NULL", "place|BIGINT|true|NULL|NULL"],
    )
    .await;
    lab.check("CREATE TABLE typed (a STRING NOT NULL, b DOUBLE) AS SELECT 1, 2; SELECT * FROM typed", &["1|2.0"]).await;
}

#[tokio::test]
async fn a_mistake_in_a_definition_is_named() {
    let lab = Lab::new(ORDERS).await;
    for (statement, kind, fragment) in [
        ("CREATE TABLE t (a INTERVAL)", InvalidInput, "a type that Iceberg has, found: INTERVAL"),
        ("CREATE TABLE t (a DECIMAL)", InvalidInput, "a precision"),
        ("CREATE TABLE t (a INT PRIMARY KEY)", InvalidInput, "found: PRIMARY"),
        ("CREATE TABLE t (a INT) USING parquet", InvalidInput, "found: parquet"),
        ("CREATE TABLE t (a INT) PARTITIONED BY (b)", InvalidInput, "b"),
        ("CREATE TABLE t (a TIMESTAMP DEFAULT now())", Unsupported, "no constant"),
        ("CREATE TABLE t AS DELETE FROM orders", InvalidInput, "only reads"),
        ("ALTER TABLE orders ADD COLUMN a INT nonsense", InvalidInput, "found: nonsense"),
        ("ALTER TABLE orders ALTER COLUMN status SET NOT NULL", Unsupported, "required"),
        ("ALTER TABLE nothing ADD COLUMN a INT", NotFound, "db.nothing"),
        (&format!("CREATE TABLE t (a {})", "ARRAY<".repeat(10_000)), InvalidInput, "nest deeper"),
        ("SELECT 1; SELECT 2", InvalidInput, "one statement"),
        ("BEGIN", Unsupported, "transaction"),
    ] {
        lab.refuses(statement, kind, fragment).await;
    }
    lab.check("SHOW TABLES", &["db|orders"]).await;
    assert_eq!(lab.run("DESCRIBE orders").await.len(), 3);
}

#[tokio::test]
async fn altered_columns_keep_their_values() {
    let lab = Lab::new(ORDERS).await;
    lab.run(
        "ALTER TABLE orders SET TBLPROPERTIES ('format-version' = '3', 'owner' = 'sales');
         ALTER TABLE orders ADD COLUMNS (n INT NOT NULL DEFAULT 5 FIRST, s STRUCT<a: INT> COMMENT 'nested');
         ALTER TABLE orders ADD COLUMN IF NOT EXISTS n INT;
         ALTER TABLE orders ADD COLUMN s.b DATE FIRST;
         ALTER TABLE orders ALTER COLUMN s.b AFTER a;
         ALTER TABLE orders RENAME COLUMN STATUS TO state;
         ALTER TABLE orders ALTER COLUMN total TYPE DECIMAL(12, 2);
         ALTER TABLE orders ALTER n SET DEFAULT 6;
         ALTER TABLE orders ALTER COLUMN id DROP NOT NULL;
         ALTER TABLE orders ADD tag INT; ALTER TABLE orders DROP tag; ALTER TABLE orders DROP COLUMN IF EXISTS tag;
         ALTER TABLE orders SET IDENTIFIER FIELDS n;
         ALTER TABLE orders RENAME TO sales;
         INSERT INTO sales (id) VALUES (4)",
    )
    .await;
    lab.check("SELECT * FROM sales WHERE id > 2", &["5|3|paid|120.50|NULL", "6|4|NULL|NULL|NULL"]).await;
    lab.check(
        "SHOW COLUMNS IN sales LIKE 's*'",
        &["state|STRING|true|NULL|NULL", "s|STRUCT<a: INT, b: DATE>|true|NULL|nested"],
    )
    .await;
    lab.check("SHOW TBLPROPERTIES sales ('owner', 'format-version')", &["format-version|3", "owner|sales"]).await;
    lab.check("ALTER TABLE sales UNSET TBLPROPERTIES ('owner'); SHOW TBLPROPERTIES sales ('owner')", &[]).await;
    assert_eq!(lab.warehouse.load("sales").await.metadata().current_schema().identifier_field_ids().len(), 1);
}

#[tokio::test]
async fn partitioning_order_and_references_can_be_altered() {
    let lab = Lab::new(ORDERS).await;
    lab.run(
        "ALTER TABLE orders ADD PARTITION FIELD bucket(4, id) AS shard;
         ALTER TABLE orders ADD PARTITION FIELD status;
         ALTER TABLE orders ADD PARTITION FIELD truncate(10, total);
         ALTER TABLE orders REPLACE PARTITION FIELD shard WITH bucket(8, id);
         ALTER TABLE orders DROP PARTITION FIELD truncate(10, total);
         ALTER TABLE orders WRITE ORDERED BY total DESC, id;
         ALTER TABLE orders CREATE BRANCH b RETAIN 2 DAYS WITH SNAPSHOT RETENTION 3 SNAPSHOTS 1 HOURS;
         ALTER TABLE orders CREATE TAG IF NOT EXISTS t; ALTER TABLE orders CREATE TAG IF NOT EXISTS t;
         ALTER TABLE orders DROP TAG t; ALTER TABLE orders DROP TAG IF EXISTS t",
    )
    .await;
    let shown = lab.run("SHOW CREATE TABLE orders").await.concat();
    assert!(shown.contains("PARTITIONED BY (status, bucket(8, id))\nSORTED BY (total DESC"), "{shown}");
    let references =
        "SELECT name, max_reference_age_in_ms, min_snapshots_to_keep, max_snapshot_age_in_ms FROM orders$refs";
    lab.check(references, &["b|172800000|3|3600000", "main|NULL|NULL|NULL"]).await;
}

#[tokio::test]
async fn namespaces_nest_and_go_only_when_empty_or_with_cascade() {
    let lab =
        Lab::new("CREATE SCHEMA a.b COMMENT 'inner'; CREATE TABLE a.b.t AS SELECT 1 AS x; CREATE VIEW a.v AS SELECT 2")
            .await;
    lab.refuses("CREATE NAMESPACE lake.a", AlreadyExists, "a").await;
    lab.check("CREATE DATABASE IF NOT EXISTS a; SHOW SCHEMAS", &["a", "a.b", "db"]).await;
    lab.check("SHOW NAMESPACES IN a", &["a.b"]).await;
    lab.check("SELECT x FROM lake.a.b.t UNION ALL SELECT x FROM lake.\"a\".b.t", &["1", "1"]).await;
    lab.check(
        "SELECT table_name FROM information_schema.tables WHERE table_catalog = 'lake' AND table_schema LIKE 'a%'",
        &["t", "v"],
    )
    .await;
    lab.check("USE a.b; SHOW CURRENT NAMESPACE", &["lake|a.b"]).await;
    lab.check("SHOW VIEWS IN lake.a", &["a|v"]).await;
    lab.refuses("DROP SCHEMA a", Conflict, "a").await;
    lab.check("DROP SCHEMA a CASCADE; DROP SCHEMA IF EXISTS a; DROP TABLE IF EXISTS db.t; SHOW DATABASES", &["db"])
        .await;
    lab.refuses("DROP TABLE db.t", NotFound, "db.t").await;
}
