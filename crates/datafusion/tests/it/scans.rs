use std::sync::Arc;

use sastrugi::Lake;
use sastrugi_datafusion::IcebergCatalog;
use sastrugi_datafusion::datafusion::common::stats::Precision;
use sastrugi_datafusion::datafusion::physical_plan::{ExecutionPlanProperties, StatisticsArgs, common};
use sastrugi_datafusion::datafusion::prelude::{SessionConfig, SessionContext};
use sastrugi_spec::ErrorKind::{InvalidInput, NotFound};

use crate::lab::{Lab, ORDERS, lines, nodes};

/// Ten files of 100 rows, one for each `part`.
const EVENTS: &str = "
    CREATE TABLE events PARTITIONED BY (part) AS
    SELECT value AS id, value / 100 AS part, 'text ' || value AS note FROM range(1000);";

#[tokio::test]
async fn a_filter_prunes_files_and_leaves_no_filter_in_the_plan() {
    let lab = Lab::new(EVENTS).await;
    let query = "SELECT note FROM events WHERE id BETWEEN 250 AND 251";
    let (rows, plan) = lab.executed(query).await;
    assert_eq!(rows, ["text 250", "text 251"]);
    assert!(nodes(&plan, "FilterExec").is_empty());
    assert_eq!(nodes(&plan, "IcebergScanExec")[0].schema().fields().len(), 1);
    assert_eq!((lab.metric(query, "files_read").await, lab.metric(query, "files_skipped").await), (1, 9));
}

#[tokio::test]
async fn the_part_of_a_filter_that_we_know_prunes_and_the_rest_still_holds() {
    let lab = Lab::new(EVENTS).await;
    let query = "SELECT id FROM events WHERE (part = 1 AND id % 100 = 7) OR (part = 3 AND id % 100 = 9) ORDER BY id";
    lab.check(query, &["107", "309"]).await;
    assert_eq!(lab.metric(query, "files_read").await, 2);
}

#[tokio::test]
async fn a_limit_stops_planning_unless_a_filter_above_the_scan_may_drop_rows() {
    let lab = Lab::new(EVENTS).await;
    assert_eq!(lab.run("SELECT id FROM events LIMIT 5").await.len(), 5);
    assert_eq!(lab.metric("SELECT id FROM events LIMIT 5", "files_read").await, 1);
    assert_eq!(lab.run("SELECT id FROM events WHERE part >= 0 AND id % 100 = 0 LIMIT 10").await.len(), 10);
}

#[tokio::test]
async fn a_count_comes_from_the_manifests_only_while_they_prove_it() {
    let lab = Lab::new(EVENTS).await;
    let (rows, plan) = lab.executed("SELECT count(*) FROM events WHERE part < 3").await;
    assert_eq!((rows, nodes(&plan, "IcebergScanExec").len()), (vec!["300".to_owned()], 0));
    lab.run("ALTER TABLE events SET TBLPROPERTIES ('write.delete.mode' = 'merge-on-read')").await;
    lab.check("DELETE FROM events WHERE id IN (0, 999); SELECT count(*), min(id), max(id) FROM events", &["998|1|998"])
        .await;
}

#[tokio::test]
async fn a_join_narrows_the_scan_of_its_larger_side() {
    let lab = Lab::new(&format!("{EVENTS} CREATE TABLE few AS VALUES (4, 420), (4, 421)")).await;
    let by_partition = "SELECT count(*) FROM events JOIN few ON part = column1";
    lab.check(by_partition, &["200"]).await;
    assert_eq!(lab.metric(by_partition, "tasks_skipped_by_dynamic_filter").await, 9);
    let by_column = "SELECT note FROM events JOIN few ON id = column2";
    lab.check(by_column, &["text 420", "text 421"]).await;
    assert_eq!(lab.metric(by_column, "row_groups_skipped").await, 9);
    assert_eq!(lab.metric(by_column, "output_rows").await, 4);
}

#[tokio::test]
async fn dynamic_filters_change_no_result() {
    let lab =
        Lab::new(&format!("{EVENTS} CREATE TABLE few AS VALUES (4, 420), (NULL, NULL), (7, 5), (4, 99999)")).await;
    lab.run("INSERT INTO events VALUES (NULL, NULL, NULL)").await;
    let queries = [
        "SELECT id, column1 FROM events LEFT JOIN few ON id = column2",
        "SELECT id, column1 FROM events RIGHT JOIN few ON id = column2",
        "SELECT id, column1 FROM events JOIN few ON id IS NOT DISTINCT FROM column2",
        "SELECT id FROM events JOIN few ON part = column1 AND id = column2",
        "SELECT id FROM events WHERE id NOT IN (SELECT column2 FROM few)",
        "SELECT column1 FROM few WHERE column2 NOT IN (SELECT id FROM events)",
        "SELECT id FROM events WHERE NOT EXISTS (SELECT 1 FROM few WHERE column1 = part)",
        "SELECT note FROM events ORDER BY note DESC NULLS LAST LIMIT 3",
        "SELECT id FROM events ORDER BY part DESC, id LIMIT 3",
        "SELECT min(id), max(note) FROM events",
        "WITH RECURSIVE walk AS (SELECT 1 AS at UNION ALL SELECT id * 3 FROM walk JOIN events ON id = at) SELECT * FROM walk",
    ];
    for threshold in [0, 1_000_000] {
        lab.run(&format!("SET datafusion.optimizer.hash_join_single_partition_threshold = {threshold}")).await;
        for query in queries {
            let without =
                lab.run(&format!("SET datafusion.optimizer.enable_dynamic_filter_pushdown = false; {query}")).await;
            let with =
                lab.run(&format!("SET datafusion.optimizer.enable_dynamic_filter_pushdown = true; {query}")).await;
            assert_eq!(with, without, "{query}");
        }
    }
}

#[tokio::test]
async fn a_filter_reaches_the_scan_through_a_negation_and_an_outer_join() {
    let lab = Lab::new(NAMESAKES).await;
    assert_eq!(lab.metric("SELECT k FROM a WHERE NOT (id < 91 OR k % 2 = 0)", "output_rows").await, 10);
    let outer = "SELECT b.id FROM b LEFT JOIN c ON b.k = c.k WHERE c.id NOT IN (1005, 1006)";
    assert_eq!(lab.metric(outer, "output_rows").await, 2);
}

const NAMESAKES: &str = "
    CREATE TABLE a AS SELECT value AS id, value AS k FROM range(1, 101);
    CREATE TABLE b AS SELECT value + 1000 AS id, value AS k FROM range(1, 201);
    CREATE TABLE c AS SELECT value + 1000 AS id, value AS k FROM range(5, 8);";
const OF_THREE: &str = "SELECT a.id, b.id FROM a JOIN b ON a.k = b.k JOIN c ON c.id = b.id";

#[tokio::test]
async fn a_dynamic_filter_reaches_no_namesake_of_its_column() {
    let lab = Lab::new(NAMESAKES).await;
    for threshold in [0, 1_000_000] {
        lab.run(&format!("SET datafusion.optimizer.hash_join_single_partition_threshold = {threshold}")).await;
        lab.check(OF_THREE, &["5|1005", "6|1006", "7|1007"]).await;
        lab.check(
            "SELECT s.id FROM c JOIN (SELECT id FROM b WHERE EXISTS (SELECT 1 FROM a WHERE a.k + 1000 = b.id AND a.id < b.k + 1)) s
             ON s.id = c.id",
            &["1005", "1006", "1007"],
        )
        .await;
    }
    // Namesakes above the join, or of another column than its key, take nothing away.
    assert_eq!(lab.metric("SELECT * FROM b JOIN c ON b.id = c.id", "output_rows").await, 6);
    let aside = "SELECT a.id, b.id FROM a JOIN (SELECT id, k AS j FROM b) b ON k = j JOIN c ON c.k = j";
    assert!(lab.metric(aside, "output_rows").await <= 106);

    let plain = SessionContext::new();
    plain.register_catalog("lake", lab.session.context().catalog("lake").unwrap());
    let qualified = OF_THREE.replace("FROM ", "FROM lake.db.").replace("JOIN ", "JOIN lake.db.");
    assert_eq!(lines(&plain.sql(&qualified).await.unwrap().collect().await.unwrap()).len(), 3);
}

#[tokio::test]
async fn the_optimiser_gets_rows_ranges_and_distinct_counts() {
    let lab = Lab::new(&format!("{EVENTS} CALL system.compute_table_stats('events')")).await;
    let scan = nodes(&lab.executed("SELECT id, part FROM events WHERE id >= 950").await.1, "IcebergScanExec").remove(0);
    let statistics = scan.statistics_from_inputs(&[], &StatisticsArgs::new()).unwrap();
    assert_eq!(statistics.num_rows, Precision::Inexact(50));
    assert_eq!(statistics.column_statistics[0].max_value, Precision::Inexact(999i64.into()));
    assert_eq!(statistics.column_statistics[1].distinct_count, Precision::Inexact(10));
}

#[tokio::test]
async fn a_large_file_is_shared_between_partitions_by_row_group() {
    let lab = Lab::new(
        "CREATE TABLE big TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed', 'write.parquet.row-group-limit' = 500)
         AS SELECT value AS id, repeat('x', 4000) || value AS pad FROM range(6000)",
    )
    .await;
    lab.check("SELECT count(*) FROM big$files", &["1"]).await;
    let scan = nodes(&lab.executed("SELECT id FROM big").await.1, "IcebergScanExec").remove(0);
    let mut rows = Vec::new();
    for partition in 0..scan.output_partitioning().partition_count() {
        let stream = scan.execute(partition, lab.session.context().task_ctx()).unwrap();
        rows.push(lines(&common::collect(stream).await.unwrap()).len());
    }
    assert_eq!(rows, [1500; 4]);
}

#[tokio::test]
async fn explain_analyze_shows_the_scan_metrics() {
    let plan = Lab::new(EVENTS).await.run("EXPLAIN ANALYZE SELECT note FROM events WHERE part = 1").await.concat();
    for part in ["table=lake.db.events", "filter=part = 1", "files_read=1", "files_skipped=9", "bytes_read="] {
        assert!(plan.contains(part), "{part} in {plan}");
    }
}

#[tokio::test]
async fn a_query_keeps_its_snapshot_and_the_next_sees_new_commits() {
    let lab = Lab::new(ORDERS).await;
    let planned = lab.session.sql("SELECT id FROM orders UNION ALL SELECT id FROM db.orders").await.unwrap();
    lab.run("DELETE FROM faulty.db.orders WHERE id = 1").await;
    assert_eq!(planned.count().await.unwrap(), 6);
    lab.check("SELECT id FROM orders", &["2", "3"]).await;
}

#[tokio::test]
async fn time_travel_reads_an_old_snapshot_with_its_columns() {
    let lab =
        Lab::new(&format!("{ORDERS} ALTER TABLE orders CREATE TAG first; ALTER TABLE orders CREATE BRANCH Audit"))
            .await;
    let (first, table) = (lab.snapshot("orders").await, lab.warehouse.load("orders").await);
    let time = sastrugi_spec::Value::Timestamptz(table.metadata().current_snapshot().unwrap().timestamp_ms() * 1000);
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    lab.run("ALTER TABLE orders DROP COLUMN status; DELETE FROM orders WHERE id = 1").await;
    for table in [
        format!("orders VERSION AS OF {first}"),
        format!("orders FOR SYSTEM_VERSION AS OF '{first}' AS o"),
        format!("orders AT (VERSION => {first})"),
        format!("orders TIMESTAMP AS OF '{time}' o"),
        format!("db.orders FOR SYSTEM_TIME AS OF TIMESTAMPTZ '{time}'"),
        "orders VERSION AS OF 'first'".to_owned(),
        "lake.db.orders.tag_first".to_owned(),
    ] {
        lab.check(&format!("SELECT * FROM {table} WHERE id = 1"), &["1|paid|40.00"]).await;
    }
    lab.check("SELECT * FROM orders.branch_Audit WHERE id = 1", &["1|40.00"]).await;
    lab.check("SELECT id FROM orders VERSION AS OF 'first' EXCEPT SELECT id FROM orders TIMESTAMP AS OF now()", &["1"])
        .await;
    lab.check("ALTER TABLE orders CREATE TAG \"2024\"; SELECT count(*) FROM orders VERSION AS OF '2024'", &["2"]).await;
    lab.refuses("SELECT * FROM orders VERSION AS OF 7", NotFound, "no snapshot 7").await;
    lab.refuses("SELECT * FROM orders o VERSION AS OF 'first'", InvalidInput, "must follow the name of a table").await;
    lab.refuses("DELETE FROM orders.tag_first", InvalidInput, "only a branch").await;
    lab.check("SELECT version AS of FROM (SELECT 1 AS version)", &["1"]).await;
}

#[tokio::test]
async fn every_metadata_table_can_be_queried_by_both_spellings() {
    let lab = Lab::new(ORDERS).await;
    for kind in sastrugi_reader::MetadataTable::ALL {
        let rows = lab.run(&format!("SELECT * FROM \"orders${kind}\"")).await;
        assert_eq!(rows, lab.run(&format!("SELECT * FROM db.orders.{kind}")).await);
        assert_eq!(rows.is_empty(), kind.name().contains("delete"), "{kind}");
    }
    let first = lab.snapshot("orders").await;
    lab.check("INSERT INTO orders (id) VALUES (4); SELECT sum(record_count) FROM orders$files", &["4"]).await;
    lab.check(&format!("SELECT sum(record_count) FROM orders$files VERSION AS OF {first}"), &["3"]).await;
}

#[tokio::test]
async fn metadata_columns_are_there_when_named_and_never_in_a_star() {
    let lab = Lab::new("CREATE TABLE t TBLPROPERTIES ('format-version' = 3) AS VALUES (10), (20)").await;
    lab.check("SELECT *, _pos, _ROW_ID FROM t WHERE _file LIKE '%.parquet'", &["10|0|0", "20|1|1"]).await;
    lab.check("SELECT a.* FROM t a JOIN t b ON a._pos < b._pos", &["10"]).await;
    lab.check("DELETE FROM t WHERE _row_id = 0; SELECT * FROM t", &["20"]).await;
}

#[tokio::test]
async fn a_plain_context_queries_inserts_and_lists() {
    let lab = Lab::new(&format!("{ORDERS} CREATE VIEW paid AS SELECT id FROM orders WHERE status = 'paid'")).await;
    let context = SessionContext::new_with_config(SessionConfig::new().with_information_schema(true));
    let catalog = IcebergCatalog::new(Lake::new(lab.warehouse.catalog()));
    context.register_catalog("c", Arc::new(catalog.clone()));
    let rows = async |query: &str| lines(&context.sql(query).await.unwrap().collect().await.unwrap());
    assert_eq!(rows("INSERT INTO c.db.orders VALUES (4, 'paid', 1)").await, ["1"]);
    assert_eq!(rows("SELECT id FROM c.db.paid WHERE id > 1 ORDER BY id").await, ["3", "4"]);
    assert_eq!(rows("SELECT count(*) FROM c.db.\"orders$snapshots\"").await, ["2"]);
    catalog.refresh_names().await.unwrap();
    let listed = rows("SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'db'").await;
    assert_eq!(listed, ["orders|BASE TABLE", "paid|VIEW"]);
}
