use sastrugi::Lake;
use sastrugi_datafusion::Session;
use sastrugi_spec::ErrorKind::{InvalidInput, Unauthorized, Unsupported};
use sastrugi_testkit::CommitFault;
use sastrugi_writer::{ChangeFiles, EqualityDeleteWriter};

use crate::lab::{Lab, ORDERS, try_rows};

/// A table `t` of two partitions, in each format and mode.
async fn labs() -> Vec<Lab> {
    let mut labs = Vec::new();
    for (version, mode) in [(1, "copy-on-write"), (2, "merge-on-read"), (3, "copy-on-write"), (3, "merge-on-read")] {
        let modes =
            ["delete", "update", "merge"].map(|command| format!("'write.{command}.mode' = '{mode}'")).join(", ");
        let script = format!(
            "CREATE TABLE t (id INT NOT NULL, p STRING, v INT) PARTITIONED BY (p) TBLPROPERTIES ('format-version' = {version}, {modes});
             INSERT INTO t VALUES (1, 'a', 10), (2, 'a', 20), (3, 'b', 30), (4, 'b', NULL);
             CREATE TABLE s (id INT, p STRING, v INT);
             INSERT INTO s VALUES (1, 'b', 11), (3, 'x', NULL), (9, 'c', 90), (NULL, 'n', 0)"
        );
        labs.push(Lab::new(&script).await);
    }
    labs
}

/// Runs a statement on each table, and checks its count and the rows after it.
async fn check(statement: &str, count: u64, rows: &[&str]) {
    for lab in labs().await {
        lab.check(statement, &[&count.to_string()]).await;
        lab.check("SELECT * FROM t", rows).await;
        lab.check("SELECT count(*) FROM t$snapshots", &["2"]).await;
        lab.check("CALL system.verify_table('t', deep => true)", &[]).await;
    }
}

#[tokio::test]
async fn update_computes_from_the_old_row_and_moves_it_between_partitions() {
    check("UPDATE t SET v = id, id = v, p = 'b' WHERE v < 25", 2, &["10|b|1", "20|b|2", "3|b|30", "4|b|NULL"]).await;
}

#[tokio::test]
async fn update_takes_subqueries_and_other_tables() {
    let rows = ["1|a|11", "2|a|20", "3|b|NULL", "4|b|NULL"];
    check("UPDATE t AS o SET o.v = s.v FROM s WHERE o.id = s.id", 2, &rows).await;
    check("UPDATE t SET v = (SELECT max(v) FROM s WHERE s.id = t.id) WHERE id IN (SELECT id FROM s)", 2, &rows).await;
}

#[tokio::test]
async fn delete_keeps_rows_for_which_the_filter_is_null() {
    check("DELETE FROM t WHERE v <> 20", 2, &["2|a|20", "4|b|NULL"]).await;
    check("DELETE FROM t WHERE v % 20 <> 0", 2, &["2|a|20", "4|b|NULL"]).await;
    check("DELETE FROM t WHERE id NOT IN (SELECT id FROM s)", 0, &["1|a|10", "2|a|20", "3|b|30", "4|b|NULL"]).await;
}

#[tokio::test]
async fn a_delete_of_whole_files_reads_none() {
    for lab in labs().await {
        let files = lab.warehouse.files().into_iter().filter(|file| file.to_string_lossy().contains("p=a"));
        assert_eq!(files.map(|file| std::fs::remove_file(file).unwrap()).count(), 1);
        lab.check("DELETE FROM t WHERE p = 'a'", &["2"]).await;
        lab.check("SELECT id FROM t", &["3", "4"]).await;
    }
}

#[tokio::test]
async fn a_copy_does_not_bring_back_rows_that_were_deleted_before() {
    let lab =
        Lab::new("CREATE TABLE t (id BIGINT NOT NULL, v INT) TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')")
            .await;
    lab.run("INSERT INTO t SELECT value, 0 FROM range(6); DELETE FROM t WHERE id = 1").await;
    let table = lab.warehouse.load("t").await;
    let mut deletes = EqualityDeleteWriter::new(&table, ["id"]).unwrap();
    let keys = lab.session.sql("SELECT 0 AS id").await.unwrap().collect().await.unwrap();
    deletes.write(keys[0].clone()).await.unwrap();
    let _table = ChangeFiles::new(&table).add(deletes.finish().await.unwrap()).await.unwrap();
    lab.check("UPDATE t SET v = 1 WHERE id >= 5; SELECT * FROM t", &["2|0", "3|0", "4|0", "5|1"]).await;
}

#[tokio::test]
async fn a_row_that_many_rows_delete_counts_once() {
    check("DELETE FROM t USING s WHERE t.id < s.id AND t.p = 'a'", 2, &["3|b|30", "4|b|NULL"]).await;
    let merge = "MERGE INTO t USING s ON t.id = 1 AND s.id > 1 WHEN MATCHED THEN DELETE WHEN NOT MATCHED AND id = 1 THEN INSERT *";
    check(merge, 2, &["1|b|11", "2|a|20", "3|b|30", "4|b|NULL"]).await;
    check("TRUNCATE TABLE t", 4, &[]).await;
}

#[tokio::test]
async fn merge_gives_each_row_the_first_clause_that_it_fits() {
    let merge = "MERGE INTO t USING s ON t.id = s.id
        WHEN MATCHED AND s.v IS NULL THEN DELETE
        WHEN MATCHED THEN UPDATE SET v = t.v + s.v
        WHEN NOT MATCHED AND id IS NOT NULL THEN INSERT (id, v) VALUES (id, 900 / v)
        WHEN NOT MATCHED BY SOURCE AND v IS NULL THEN UPDATE SET v = 0";
    check(merge, 4, &["1|a|21", "2|a|20", "4|b|0", "9|NULL|10"]).await;
}

#[tokio::test]
async fn merge_matches_stars_by_name() {
    let merge = "MERGE INTO t x USING (SELECT v, p, id FROM s WHERE id > 0) y ON x.id = y.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
    check(merge, 3, &["1|b|11", "2|a|20", "3|x|NULL", "4|b|NULL", "9|c|90"]).await;
}

#[tokio::test]
async fn merge_with_one_kind_of_clause_leaves_the_other_rows() {
    check("MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED BY SOURCE THEN DELETE", 2, &["1|a|10", "3|b|30"]).await;
    let insert = "MERGE INTO t USING s ON t.id = s.id AND t.p = 'a' WHEN NOT MATCHED AND s.id > 0 THEN INSERT *";
    check(insert, 2, &["1|a|10", "2|a|20", "3|b|30", "3|x|NULL", "4|b|NULL", "9|c|90"]).await;
}

#[tokio::test]
async fn a_write_that_fails_changes_nothing_and_leaves_no_file() {
    for lab in labs().await {
        let files = lab.warehouse.files();
        let twice = "MERGE INTO t USING s ON t.id = 1 WHEN MATCHED THEN UPDATE SET v = s.v";
        lab.refuses(twice, InvalidInput, "more than one source row").await;
        let both = "MERGE INTO t USING s ON t.id = 1 AND s.id > 1 WHEN MATCHED AND s.id = 3 THEN DELETE WHEN MATCHED THEN UPDATE SET v = 0";
        lab.refuses(both, InvalidInput, "more than one source row").await;
        lab.refuses("UPDATE t SET v = s.v FROM s", InvalidInput, "more than one source row").await;
        lab.refuses("INSERT INTO t SELECT * FROM s", InvalidInput, "column id").await;
        lab.refuses("UPDATE t SET v = 10 / (id - 4)", InvalidInput, "zero").await;
        lab.refuses("UPDATE t SET v = 1, v = 2", InvalidInput, "more than one value").await;
        lab.refuses("INSERT INTO t VALUES (4294967296, 'a', 1)", InvalidInput, "4294967296").await;
        lab.refuses("INSERT INTO t VALUES (1)", InvalidInput, "1 values are given for 3 columns").await;
        lab.refuses("DELETE FROM t LIMIT 1", Unsupported, "LIMIT").await;
        lab.refuses("CREATE TABLE u AS SELECT 10 / (id - 4) AS x FROM t", InvalidInput, "zero").await;
        lab.catalog.inject([CommitFault::Refuse(Unauthorized)]);
        lab.refuses("UPDATE faulty.db.t SET v = 1 WHERE id = 1", Unauthorized, "db.t").await;
        assert_eq!(lab.warehouse.files(), files);
    }
}

#[tokio::test]
async fn an_updated_row_keeps_its_id_and_a_copied_one_its_sequence_number_too() {
    for lab in labs().await.split_off(2) {
        let before = lab.run("SELECT id, _row_id FROM t").await;
        lab.run("UPDATE t SET v = 0 WHERE id % 4 = 1").await;
        lab.run("MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND t.id = 3 THEN UPDATE SET * WHEN NOT MATCHED AND id = 9 THEN INSERT *").await;
        assert_eq!(lab.run("SELECT id, _row_id FROM t WHERE id < 9").await, before);
        lab.check("SELECT id, _last_updated_sequence_number FROM t", &["1|2", "2|1", "3|3", "4|1", "9|3"]).await;
        lab.check("SELECT count(DISTINCT _row_id) FROM t", &["5"]).await;
    }
}

#[tokio::test]
async fn the_mode_of_a_statement_decides_between_delete_files_and_copies() {
    for (lab, delete_files) in labs().await.into_iter().zip(["0", "1", "0", "1"]) {
        lab.check("UPDATE t SET v = 0 WHERE id % 4 = 1; SELECT count(*) FROM t$delete_files", &[delete_files]).await;
    }
}

#[tokio::test]
async fn overwrite_replaces_the_table_or_only_the_partitions_of_its_rows() {
    check("INSERT OVERWRITE t SELECT id, p, v + 1 FROM t WHERE id = 1", 1, &["1|a|11"]).await;
    check("WITH one AS (SELECT 1) INSERT OVERWRITE t (id) SELECT * FROM one", 1, &["1|NULL|NULL"]).await;
    let dynamic = "SET sastrugi.dynamic_overwrite = true; INSERT OVERWRITE TABLE t VALUES (5, 'a', 50)";
    check(dynamic, 1, &["3|b|30", "4|b|NULL", "5|a|50"]).await;
}

#[tokio::test]
async fn a_statement_that_loses_a_race_runs_again_on_the_winners_rows() {
    for lab in labs().await {
        let rival = Session::new();
        rival.attach("lake", Lake::new(lab.warehouse.reopen().await));
        let increment = "UPDATE db.t SET v = v + 1 WHERE id = 1";
        lab.catalog.before_next_commit(async move { drop(try_rows(&rival, increment).await.unwrap()) });
        lab.check(&format!("USE faulty; {increment}; SELECT v FROM db.t WHERE id = 1"), &["12"]).await;
    }
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_lands_once() {
    let lab = Lab::new(ORDERS).await;
    lab.catalog.inject([CommitFault::LoseReply]);
    lab.check("INSERT INTO faulty.db.orders (id) VALUES (4); SELECT count(*) FROM orders", &["4"]).await;
}

#[tokio::test]
async fn a_write_to_a_branch_leaves_main() {
    let lab = Lab::new(&format!("{ORDERS} ALTER TABLE orders CREATE BRANCH b")).await;
    lab.run("INSERT INTO orders.branch_b (id) VALUES (4); DELETE FROM orders.branch_b WHERE id = 1").await;
    lab.run("UPDATE db.orders.branch_b SET id = id * 10 WHERE id > 2").await;
    lab.check("SELECT id FROM orders VERSION AS OF 'b'", &["2", "30", "40"]).await;
    lab.check("SELECT id FROM orders", &["1", "2", "3"]).await;
}

#[tokio::test]
async fn explain_of_a_write_writes_only_with_analyze() {
    let lab = Lab::new(ORDERS).await;
    assert!(lab.run("EXPLAIN DELETE FROM orders WHERE id = 1").await.concat().contains("operation=delete"));
    lab.check("SELECT count(*) FROM orders", &["3"]).await;
    assert!(lab.run("EXPLAIN ANALYZE INSERT INTO orders (id) VALUES (4)").await.concat().contains("rows_written=1"));
    lab.check("SELECT count(*) FROM orders", &["4"]).await;
}

#[tokio::test]
async fn nested_values_are_assigned_whole_or_by_field() {
    let lab = Lab::new(
        "CREATE TABLE t (id INT, s STRUCT<a: INT NOT NULL, b: STRUCT<c: STRING>>, l ARRAY<STRUCT<x: BIGINT>>, m MAP<STRING, INT>);
         INSERT INTO t VALUES (1, {'a': 1, 'b': {'c': 'x'}}, [{'x': 1}], MAP {'k': 1}), (2, NULL, NULL, NULL), (3, NULL, [], NULL)",
    )
    .await;
    lab.run("UPDATE t SET s.b.c = 'y' WHERE id = 1; UPDATE t SET s.a = 7 WHERE id = 2").await;
    lab.run("MERGE INTO t USING (SELECT id * 3 AS id, s, l, m FROM t WHERE id < 3) u ON t.id = u.id WHEN MATCHED THEN UPDATE SET m = u.m WHEN NOT MATCHED THEN INSERT *").await;
    let rows = ["1|1|y|[{x: 1}]|{k: 1}", "2|7|NULL|NULL|NULL", "3|NULL|NULL|[]|{k: 1}", "6|7|NULL|NULL|NULL"];
    lab.check("SELECT id, s.a, s.b.c, l, m FROM t", &rows).await;
    lab.run("MERGE INTO t USING (SELECT 1 AS id, 6 AS z) c ON t.id = c.id WHEN MATCHED THEN UPDATE SET s.a = z WHEN NOT MATCHED THEN INSERT (id) VALUES (id)").await;
    lab.check("SELECT s FROM t WHERE id = 1", &["{a: 6, b: {c: y}}"]).await;
    lab.refuses("UPDATE t SET s = {'a': 1, 'typo': 2}", InvalidInput, "no field \"typo\"").await;
}
