use std::sync::{Arc, Mutex};

use sastrugi_testkit::horizon::HorizonStandIn;
use sastrugi_testkit::snowflake_sql::{Column, Reply, SqlStandIn};
use sastrugi_testkit::snowflake_tables::{Account, listing};

use crate::shell::{ORDERS, Shell, assert_mentions, sorted_lines};

fn at(url: &str) -> String {
    format!("--catalog snowflake://myorg-myaccount/analytics --set snowflake.url={url} --set rest.client.proxy=none")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_uri_a_user_and_a_key_file_are_enough_and_unquoted_names_fold() {
    let (server, shell) = (HorizonStandIn::builder().start().await, Shell::new());
    let key = server.key_file().display();
    let on = format!("{} --set snowflake.user=etl --set snowflake.private-key-file={key}", at(server.origin()));
    shell.write("orders.csv", ORDERS);
    let columns = "--column id=long --column customer=string --column placed_at=timestamp --column `\"total\"=double`";
    shell.ok(&format!("{on} table create shop.orders {columns} --partition-by month(placed_at)"));
    shell.ok(&format!("{on} append shop.orders orders.csv"));
    shell.ok(&format!("{on} update Shop.Orders --assign `customer = 'x'` --filter id=3"));
    let found = shell.ok(&format!("{on} scan SHOP.ORDERS --columns id,customer,total --filter `id > 1` --format csv"));
    assert_eq!(sorted_lines(&found), ["2,012,250.0", "3,x,101.25", "ID,CUSTOMER,total"]);

    shell.fails(&format!("{on} count `shop.\"orders\"`"), 1, &["capitals"]);
    shell.fails(&format!("{on} upsert shop.orders orders.csv --on id"), 1, &["equality deletes", "merge"]);
    assert_mentions(&shell.ok(&format!("{on} ls")), &["SHOP.ORDERS"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn sql_prints_types_that_no_iceberg_table_has_and_binds_text() {
    let columns = [Column::new("T", "time").with("scale", 9), Column::number("N", 38, 2)];
    let server = SqlStandIn::start(move |statement| match statement.text.as_str() {
        "SHOW DATABASES" => Reply::rows(["name"], [["ANALYTICS"], ["raw data"]]),
        _ => Reply::rows(columns.clone(), [["1.000000001", "-0.50"]]),
    });
    let (server, shell) = (server.await, Shell::new());
    let on = format!("{} --set snowflake.token=t", at(server.url()));
    let found = shell.ok(&format!("{on} snowflake sql `SELECT ?` --bind `it's; \\` --format csv"));
    assert_eq!(found, "T,N\n00:00:01.000000001,-0.50\n");
    assert_eq!(server.statements()[0].bindings[0].value.as_deref(), Some("it's; \\"));
    assert_eq!(shell.ok(&format!("{on} snowflake list databases")), "ANALYTICS\n\"raw data\"\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_is_upgraded_and_restored_and_a_blocker_fails_the_dry_run() {
    let (account, shell) = (Account::start().await, Shell::new());
    let on = format!("{} --set snowflake.token=t --set snowflake.role=r snowflake", at(account.url()));
    let plan = shell.ok(&format!("{on} upgrade shop.orders --dry-run"));
    assert_mentions(&plan, &["version 2", "DATA_RETENTION_TIME_IN_DAYS", "not checked: position delete files"]);
    assert_mentions(&shell.ok(&format!("{on} upgrade shop.orders")), &["upgraded", "rehearsal", "2026-01-01T00:00:00"]);

    account.state().changes = (1, 0);
    shell.fails(&format!("{on} restore shop.orders"), 1, &["apply or to discard"]);
    assert_mentions(&shell.ok(&format!("{on} restore shop.orders --apply-changes")), &["restored", "were applied"]);
    assert_eq!(account.state().tables["ORDERS"], 2);

    account.answer("SHOW ICEBERG TABLES", listing("LAKE", ""));
    account.answer("DESC CATALOG", Reply::rows(["property", "property_value"], [["CATALOG_SOURCE", "GLUE"]]));
    shell.fails(&format!("{on} upgrade shop.orders --dry-run"), 1, &["has blockers"]);
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    let unread = shell.command(&format!("{on} upgrade shop.orders --dry-run")).stdout(closed).output().unwrap();
    assert_eq!(unread.status.code(), Some(1));
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_during_the_rehearsal_keeps_the_table_from_being_upgraded() {
    let (account, shell) = (Account::start().await, Shell::new());
    account.answer("TRIAL\" UPGRADE", Reply::ok().after_polls(30));
    let on = format!("{} --set snowflake.token=t --set snowflake.role=r", at(account.url()));
    let mut child = shell.command(&format!("{on} snowflake upgrade shop.orders")).spawn().unwrap();
    while !account.texts().iter().any(|sql| sql.contains(" UPGRADE ")) && child.try_wait().unwrap().is_none() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    let kill = format!("kill -INT {}", child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["interrupted", "TRIAL"]);
    assert_eq!((output.status.code(), account.state().tables["ORDERS"]), (Some(130), 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_that_is_replaced_from_a_file_keeps_its_columns_in_capitals() {
    let (server, shell) = (HorizonStandIn::builder().start().await, Shell::new());
    let key = server.key_file().display();
    let on = format!("{} --set snowflake.user=etl --set snowflake.private-key-file={key}", at(server.origin()));
    shell.write("new.csv", "id,note\n1,a\n");
    shell.ok(&format!("{on} table create shop.orders --column id=long --partition-by id"));
    shell.ok(&format!("{on} replace shop.orders new.csv --partition-by id"));
    assert_eq!(shell.ok(&format!("{on} scan shop.orders --format csv")), "ID,note\n1,a\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_load_reads_text_as_the_types_that_the_table_has() {
    let staged = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&staged);
    let columns = [["PRICE", "NUMBER(10,2)"], ["CODE", "VARCHAR(9)"], ["AT", "TIMESTAMP_LTZ(9)"]];
    let server = SqlStandIn::start(move |statement| match statement.text.split(' ').next() {
        Some("DESCRIBE") => Reply::rows(["name", "type"], columns),
        Some("COPY") => {
            kept.lock().unwrap().extend_from_slice(&statement.staged[0]);
            Reply::rows(["rows_loaded"], [["1"]])
        }
        _ => Reply::ok(),
    });
    let (server, shell) = (server.await, Shell::new());
    shell.write("a.csv", "price,code,at,extra\n12.30,1.10,2024-01-31 10:00:00,x\n");
    let run = shell.run(&format!("{} --set snowflake.token=t snowflake load shop.prices a.csv", at(server.url())));
    let notes = run.stderr.matches("extra was dropped").count();
    assert_eq!((run.code, notes, server.open_sessions()), (Some(0), 1, 0), "{}", run.stderr);

    shell.write("staged.parquet", &*staged.lock().unwrap());
    shell.ok("append a.staged staged.parquet --create");
    assert_eq!(shell.ok("scan a.staged --format csv"), "c0,c1,c2\n12.30,1.10,2024-01-31T10:00:00+00:00\n");
}
