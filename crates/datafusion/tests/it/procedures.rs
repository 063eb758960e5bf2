use sastrugi_spec::ErrorKind::{InvalidInput, NotFound, Unsupported};

use crate::lab::{Lab, ORDERS};

#[tokio::test]
async fn maintenance_changes_files_and_history_but_no_row() {
    let lab = Lab::new(ORDERS).await;
    lab.run("ALTER TABLE orders SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')").await;
    lab.run("INSERT INTO orders (id) VALUES (4); INSERT INTO orders (id) VALUES (5); DELETE FROM orders WHERE id = 1")
        .await;
    let rows = lab.run("SELECT * FROM orders").await;
    lab.check("CALL system.rewrite_position_delete_files('db.orders')", &["0|0"]).await;
    lab.check("CALL lake.system.rewrite_manifests('db.orders')", &["3|1"]).await;
    lab.check("CALL upgrade_table('orders', 3)", &["2|3"]).await;
    let compact =
        "CALL system.rewrite_data_files(table => 'orders', strategy => 'sort', sort_order => 'zorder(id, total)',
        options => map('min-input-files', '2'))";
    assert!(lab.run(compact).await[0].starts_with("3|1|"));
    lab.check("CALL system.compute_table_stats(table => 'orders', columns => array('status'))", &["status|2"]).await;
    lab.run("CALL system.expire_snapshots('orders', now() + INTERVAL '1 minute', 1)").await;
    lab.check("SELECT count(*) FROM orders$snapshots", &["1"]).await;

    let stray = lab.warehouse.path().join("db/orders/data/stray.parquet");
    std::fs::File::create(&stray).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(lab.run("CALL system.remove_orphan_files(table => 'orders', dry_run => true)").await.len(), 1);
    assert!(stray.exists() && lab.run("CALL system.remove_orphan_files('orders')").await.len() == 1 && !stray.exists());
    assert_eq!(lab.run("SELECT * FROM orders").await, rows);
}

#[tokio::test]
async fn procedures_move_a_branch_and_say_from_where_to_where() {
    let lab = Lab::new(ORDERS).await;
    let first = lab.snapshot("orders").await;
    lab.run("INSERT INTO orders (id) VALUES (4); ALTER TABLE orders CREATE BRANCH ahead").await;
    let second = lab.snapshot("orders").await;
    let (back, on) = (format!("{second}|{first}"), format!("{first}|{second}"));
    lab.check(&format!("CALL system.rollback_to_snapshot('orders', {first})"), &[&back]).await;
    lab.check("CALL system.fast_forward('orders', 'main', 'ahead')", &[&format!("main|{on}")]).await;
    lab.check(&format!("CALL system.set_current_snapshot('orders', {first})"), &[&back]).await;
    lab.check(&format!("CALL system.cherrypick_snapshot('orders', {second}); SELECT count(*) FROM orders"), &["4"])
        .await;
}

#[tokio::test]
async fn erasing_needs_to_be_confirmed() {
    let lab = Lab::new(ORDERS).await;
    lab.refuses("CALL system.erase_rows('orders', 'id = 1')", InvalidInput, "confirm => true").await;
    assert!(lab.run("CALL system.erase_rows('orders', 'id = 1', confirm => true)").await[0].starts_with("1|"));
    lab.check("SELECT sum(record_count) FROM orders$all_data_files", &["2"]).await;
}

#[tokio::test]
async fn files_and_tables_can_be_adopted() {
    let lab =
        Lab::new(&format!("{ORDERS} CREATE TABLE more (id BIGINT NOT NULL, status STRING, total DECIMAL(9, 2))")).await;
    let file = lab.run("SELECT file_path FROM orders$files").await.remove(0);
    lab.check(&format!("CALL system.add_files('more', ['{file}']); SELECT count(*) FROM more"), &["3"]).await;
    let metadata = lab.warehouse.load("orders").await.metadata_location().unwrap().to_owned();
    lab.check(&format!("CALL system.register_table('db.twin', '{metadata}'); SELECT count(*) FROM twin"), &["3"]).await;
}

#[tokio::test]
async fn an_argument_is_never_ignored() {
    let lab = Lab::new(ORDERS).await;
    lab.refuses("CALL system.compact('orders')", NotFound, "rewrite_data_files").await;
    lab.refuses("CALL far.system.rewrite_manifests('orders')", NotFound, "no catalog far").await;
    lab.refuses("CALL system.expire_snapshots('orders', keep => 1)", InvalidInput, "retain_last").await;
    lab.refuses("CALL system.expire_snapshots('orders', 1700000000)", InvalidInput, "not a time").await;
    lab.refuses("CALL system.remove_orphan_files('orders', location => 'data')", Unsupported, "location").await;
    lab.refuses("CALL system.rewrite_data_files('orders', options => map('a', 'b'))", Unsupported, "\"a\"").await;
    lab.refuses("CALL system.rollback_to_snapshot('orders')", InvalidInput, "needs the argument snapshot_id").await;
}
