use sastrugi_datafusion::{IcebergCatalog, Session, split_statements};
use sastrugi_spec::ErrorKind::{AlreadyExists, InvalidInput, NotFound, Unauthorized};
use sastrugi_testkit::assert_error;

use crate::lab::{Lab, ORDERS, try_rows};

#[tokio::test]
async fn a_write_to_an_attached_catalog_goes_to_its_warehouse() {
    let (lab, folder) = (Lab::new(ORDERS).await, tempfile::tempdir().unwrap());
    let (files, attach) =
        (lab.warehouse.files(), format!("ATTACH '{}' AS far (identifier_case 'upper')", folder.path().display()));
    lab.run(&format!("{attach}; CREATE TABLE far.db.copy AS SELECT * FROM orders")).await;
    lab.check("SELECT count(\"id\") FROM far.db.copy", &["3"]).await;
    let stored = lab.run("SELECT file_path FROM far.\"DB\".\"COPY$files\"").await;
    assert!(stored[0].contains(folder.path().to_str().unwrap()) && lab.warehouse.files() == files, "{stored:?}");
    lab.refuses(&attach, AlreadyExists, "far").await;
    lab.check("SHOW CATALOGS", &["far", "faulty", "lake"]).await;
    lab.check("USE far; DETACH far; SHOW CATALOGS", &["faulty", "lake"]).await;
    lab.refuses("USE db", NotFound, "no catalog is in use").await;
}

#[tokio::test]
async fn a_malformed_attach_does_not_repeat_its_secrets() {
    for options in ["(token 'a' 'hunter2')", "(token 'a', 'hunter2')", "(access_delegation 'hunter2')"] {
        let error =
            try_rows(&Session::new(), &format!("ATTACH 'http://127.0.0.1:1' AS c {options}")).await.unwrap_err();
        assert!(error.kind() == InvalidInput && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn only_a_statement_that_creates_something_makes_a_missing_catalog() {
    let (session, folder) = (Session::new(), tempfile::tempdir().unwrap());
    let path = folder.path().join("new");
    session.attach_with("c", IcebergCatalog::connecting(sastrugi::connect(&path)));
    assert_eq!(try_rows(&session, "SELECT 1").await.unwrap(), ["1"]);
    assert_error(try_rows(&session, "SELECT * FROM db.t").await, NotFound, "new");
    assert!(!path.exists());
    assert_eq!(try_rows(&session, "CREATE TABLE db.t AS SELECT 1").await.unwrap(), ["1"]);
}

#[tokio::test]
async fn temporary_tables_and_files_mix_with_iceberg_tables() {
    let (lab, folder) = (Lab::new(ORDERS).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("orders.csv");
    let file = file.display();
    lab.check(&format!("COPY orders TO '{file}'"), &["3"]).await;
    lab.run(&format!("CREATE EXTERNAL TABLE saved STORED AS CSV LOCATION '{file}'")).await;
    lab.run(
        "CREATE TEMP VIEW ids AS SELECT id FROM saved; INSERT INTO orders (id) SELECT id + 3 FROM ids; DROP VIEW ids",
    )
    .await;
    lab.check("SELECT max(id) FROM orders", &["6"]).await;
    lab.run("CREATE TEMP VIEW top (Id) AS SELECT max(id) FROM orders; CREATE TEMP VIEW again AS SELECT Id FROM top")
        .await;
    lab.check("INSERT INTO orders (id) VALUES (7); SELECT Id FROM again", &["7"]).await;
    lab.refuses("CREATE OR REPLACE TEMP VIEW top AS SELECT * FROM again", InvalidInput, "defined by itself").await;
    lab.refuses("SELECT * FROM ids", NotFound, "db.ids").await;
}

#[tokio::test]
async fn a_confined_session_reaches_only_its_catalogs() {
    let (mut lab, folder) = (Lab::new(ORDERS).await, tempfile::tempdir().unwrap());
    lab.session = lab.session.confined();
    for statement in [
        "ATTACH 'DIR' AS c",
        "DETACH lake",
        "COPY orders TO 'DIR/a.csv'",
        "EXPLAIN ANALYZE COPY orders TO 'DIR/a.csv'",
        "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION 'DIR'",
        "CREATE TEMP TABLE e AS SELECT 1",
        "CREATE TEMP VIEW e AS SELECT 1",
        "CREATE TABLE t (a INT) LOCATION 'DIR'",
        "CREATE TABLE t (a INT) TBLPROPERTIES ('write.data.path' = 'DIR')",
        "CREATE SCHEMA s LOCATION 'DIR'",
        "CREATE VIEW v TBLPROPERTIES ('write.metadata.path' = 'DIR') AS SELECT 1",
        "ALTER SCHEMA db SET PROPERTIES ('location' = 'DIR')",
        "ALTER TABLE orders SET LOCATION 'DIR'",
        "ALTER TABLE orders SET TBLPROPERTIES ('write.metadata.path' = 'DIR')",
        "CALL system.add_files('orders', 'DIR/a.parquet')",
        "CALL system.register_table('t', 'DIR/v1.metadata.json')",
        "SET datafusion.runtime.temp_directory = 'DIR'",
    ] {
        lab.refuses(
            &statement.replace("DIR", folder.path().to_str().unwrap()),
            Unauthorized,
            "not allowed on a server",
        )
        .await;
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    lab.check(
        "SET datafusion.execution.batch_size = 1; DELETE FROM orders WHERE id % 2 = 1; SELECT id FROM orders",
        &["2"],
    )
    .await;
}

#[test]
fn a_script_splits_only_at_semicolons_outside_quotes_and_comments() {
    let script = "-- é;\r\nSELECT 'é;\n', \"a;\" /* ; */;;\r\n\tSELECT $$;$$ -- last";
    assert_eq!(split_statements(script).unwrap(), ["SELECT 'é;\n', \"a;\"", "SELECT $$;$$"]);
    assert!(split_statements("SELECT 'open;").is_err());
}
