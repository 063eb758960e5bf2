use datafusion::arrow::array::AsArray;
use futures::TryStreamExt;
use sastrugi::ErrorKind;
use sastrugi_cluster::Client;
use sastrugi_testkit::rest::{Answer, HttpFault};

use crate::fixture::{Cluster, READS, assert_mentions, rows};

const QUERIES: [&str; 34] = [
    "SELECT * FROM db.orders",
    "SELECT * FROM db.customers",
    "SELECT note FROM db.orders WHERE id = 7",
    "SELECT id, _pos, _file FROM db.orders ORDER BY id DESC LIMIT 7 OFFSET 3",
    "SELECT count(*) FROM (SELECT note FROM db.orders LIMIT 150) WHERE note <> ''",
    "SELECT customer, count(*), sum(id), max(note) FROM db.orders GROUP BY customer",
    "SELECT count(DISTINCT customer), median(id), avg(id) FROM db.orders",
    "SELECT shelf, customer, sum(id) FROM db.orders GROUP BY ROLLUP (shelf, customer)",
    "SELECT name, sum(o.id) FROM db.orders o JOIN db.customers c ON customer = c.id GROUP BY name ORDER BY name",
    "SELECT name, o.id FROM db.customers c LEFT JOIN db.orders o ON customer = c.id AND o.id < 5",
    "SELECT a.id, b.id FROM db.orders a FULL JOIN db.orders b ON a.id = b.id + 300",
    "SELECT c.id, count(*) FROM db.customers c JOIN db.orders o ON o.id < c.id * 70 GROUP BY 1",
    "SELECT count(DISTINCT a.id) FROM (SELECT id FROM db.orders LIMIT 5) a JOIN db.orders b ON a.id >= b.id % 100",
    "SELECT id FROM db.orders WHERE customer NOT IN (SELECT id FROM db.customers)",
    "SELECT count(*) FROM db.customers WHERE id + 20 NOT IN (SELECT customer FROM db.orders)",
    "SELECT id FROM db.orders o WHERE id = (SELECT max(id) FROM db.orders WHERE customer = o.customer)",
    "SELECT id FROM db.orders WHERE id > (SELECT avg(id) FROM db.orders WHERE id > (SELECT sum(id) FROM db.customers))",
    "SELECT (SELECT name FROM db.customers WHERE id + 1 = 4) a, (SELECT id FROM db.orders WHERE id % 7 = 9) b, name
     FROM db.customers",
    "SELECT id, rank() OVER (PARTITION BY customer ORDER BY id), sum(id) OVER (ORDER BY id) FROM db.orders",
    "SELECT id FROM db.orders UNION ALL SELECT id FROM db.customers UNION ALL SELECT 1",
    "SELECT customer FROM db.orders EXCEPT SELECT id FROM db.customers",
    "SELECT unnest([id, -id]), {'n': note, 'l': [note]} FROM db.orders WHERE id % 97 = 0",
    "SELECT arrow_cast(note, 'Dictionary(Int32, Utf8)') FROM db.orders",
    "SELECT v.column2, count(*) FROM db.orders JOIN (VALUES (1, 'a'), (2, 'b')) v ON customer = column1 GROUP BY 1",
    "SELECT shelf, array_agg(id ORDER BY id DESC), sum(id) FILTER (WHERE customer = 1) FROM db.orders GROUP BY 1",
    "SELECT id, sum(id) OVER (PARTITION BY customer ORDER BY id), sum(id) OVER (PARTITION BY customer, shelf)
     FROM (SELECT id, customer, shelf, rank() OVER (PARTITION BY note ORDER BY id) r FROM db.orders) WHERE r = 1",
    // These have parts that no worker can run, or that DataFusion's encoding would change.
    "SELECT id, lag(customer) IGNORE NULLS OVER (PARTITION BY shelf ORDER BY id) FROM db.orders",
    "SELECT id, sum(id) FILTER (WHERE id % 2 = 0) OVER (PARTITION BY customer ORDER BY id) FROM db.orders",
    "SELECT id, lag(id) OVER (ORDER BY id) a, lag(id) OVER (ORDER BY id DESC) b,
     nth_value(id, 2) OVER (ORDER BY id ROWS 3 PRECEDING) c, nth_value(id, 2) OVER (ORDER BY id DESC ROWS 3 PRECEDING) d
     FROM db.orders",
    "SELECT id FROM db.orders WHERE id % 2 = 0 LIMIT 4294967297",
    "SELECT count(*) FROM (SELECT id FROM db.orders WHERE id % 2 = 0 OFFSET 4294967297)",
    "SELECT record_count, sum(id) FROM db.orders JOIN db.\"orders$files\" ON _file = file_path GROUP BY 1",
    "SELECT file_path, o.id FROM db.orders o FULL JOIN db.\"customers$files\" ON o.id = record_count",
    "WITH RECURSIVE r AS (SELECT id FROM db.orders WHERE id % 300 = 1
     UNION ALL SELECT o.id FROM r JOIN db.orders o ON o.id = r.id + 110) SELECT * FROM r",
];

async fn workers_do_every_scan(workers: usize, settings: &[&str]) {
    let cluster = Cluster::new(workers).await.with_orders().await;
    for setting in settings {
        cluster.rows(setting).await;
    }
    for query in QUERIES {
        let before = cluster.requests(READS);
        cluster.agrees(query).await;
        let after = cluster.requests(READS);
        assert!(after[0] == 0 && after != before, "{query}: {before:?}, then {after:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_workers_give_the_answers_of_one_process() {
    workers_do_every_scan(2, &[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn three_workers_give_them_when_joins_shuffle() {
    let bytes = "SET datafusion.optimizer.hash_join_single_partition_threshold = 0";
    let rows = "SET datafusion.optimizer.hash_join_single_partition_threshold_rows = 0";
    workers_do_every_scan(3, &[bytes, rows, "SET datafusion.execution.batch_size = 32"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_give_them_with_merge_joins_and_sorted_shuffles() {
    let sorted = "SET datafusion.optimizer.prefer_existing_sort = true";
    workers_do_every_scan(2, &["SET datafusion.optimizer.prefer_hash_join = false", sorted]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_give_them_with_one_partition() {
    workers_do_every_scan(2, &["SET datafusion.execution.target_partitions = 1"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn one_worker_does_every_scan() {
    workers_do_every_scan(1, &[]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_coordinator_without_workers_does_it_all() {
    let cluster = Cluster::new(0).await.with_orders().await;
    cluster.agrees(QUERIES[8]).await;
    assert_eq!(cluster.requests(READS), [7]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_file_is_read_once_and_the_workers_share_them() {
    let cluster = Cluster::new(2).await.with_orders().await;
    assert_eq!(cluster.rows("SELECT sum(id) FROM db.orders").await, ["179700"]);
    assert_eq!(cluster.requests(READS), [0, 3, 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_prunes_row_groups_on_the_workers() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let query = "SELECT count(note) FROM db.customers c JOIN db.orders o ON o.id = c.id + 200";
    assert_eq!(cluster.rows(query).await, ["10"]);
    assert_mentions(cluster.rows(&format!("EXPLAIN ANALYZE {query}")).await.concat(), &["row_groups_skipped=5"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_too_deep_to_send_whole_still_scans_on_workers() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let query = format!("SELECT {} AS n FROM db.orders", ["id - shelf"; 30].join(" + "));
    let plan = cluster.rows(&format!("EXPLAIN {query}")).await.concat();
    assert_mentions(plan, &["physical_plan,ProjectionExec"]);
    cluster.agrees(&query).await;
    assert_eq!(cluster.requests(READS), [0, 3, 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_shows_the_stages_and_analyze_the_metrics_of_workers() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let query = "SELECT customer, sum(id) FROM db.orders GROUP BY customer";
    let plan = cluster.rows(&format!("EXPLAIN {query}")).await.concat();
    assert_mentions(plan, &["Stage 1", "NetworkShuffleExec", "t0: IcebergScanExec", "t1: IcebergScanExec"]);
    assert_eq!(cluster.requests(READS), [0, 0, 0]);

    assert_mentions(cluster.rows(&format!("EXPLAIN ANALYZE {query}")).await.concat(), &["Stage 2", "files_read=6"]);
    let nested = "EXPLAIN ANALYZE SELECT id FROM db.orders WHERE id > (SELECT sum(id) FROM db.customers)";
    assert_mentions(cluster.rows(nested).await.concat(), &["files_read=1", "files_read=6"]);
    assert_eq!(cluster.requests(READS)[0], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn settings_last_for_one_client_and_reach_the_workers() {
    let cluster = Cluster::new(2).await.with_orders().await;
    // The function takes the zone from the session of the process that runs it.
    let query = "SELECT to_unixtime('1970-01-02 00:00:0' || id) FROM customers WHERE id = 1";
    cluster.rows("USE db -- a comment").await;
    assert_eq!(cluster.rows(query).await, ["86401"]);
    cluster.rows("SET datafusion.execution.time_zone = '+01:00'").await;
    assert!(rows(&cluster.client, "SET datafusion.nonsense = 1").await.is_err());
    assert_eq!(cluster.rows(query).await, ["82801"]);

    let other = Client::builder(cluster.coordinator.url()).connect().await.unwrap();
    assert!(rows(&other, query).await.is_err());
    assert_eq!(rows(&other, &query.replace("customers", "db.customers")).await.unwrap(), ["86401"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_keep_their_kind_and_their_cause() {
    let cluster = Cluster::new(2).await.with_orders().await;
    for query in [
        "SELECT nonsense FROM db.orders",
        "SELECT 1 / (id - 300) FROM db.orders ORDER BY 1",
        "SELECT id FROM db.customers WHERE id = (SELECT id FROM db.orders)",
    ] {
        let (found, expected) = (rows(&cluster.client, query).await.unwrap_err(), cluster.alone(query).await);
        assert_eq!(format!("{found:?}"), format!("{:?}", expected.unwrap_err()));
    }
    let long = rows(&cluster.client, "SELECT repeat('é' || name, 9000)::int FROM db.customers").await.unwrap_err();
    assert_mentions(long, &["Cannot cast", " … ", "Int32"]);

    let missing = Answer::new(404, "<Error><Code>NoSuchKey</Code></Error>");
    cluster.doors[2].inject(READS, [HttpFault::Answer(missing)]);
    let error =
        rows(&cluster.client, "SELECT customer, sum(id) FROM db.orders GROUP BY 1 ORDER BY 1").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
    assert_mentions(error, &[".parquet"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_rows_and_plans_may_be_larger_than_a_default_message() {
    let cluster = Cluster::new(2).await.with_orders().await;
    let query = "SELECT arrow_cast(repeat(name, 400000), 'Utf8View') AS s FROM db.customers";
    let batches: Vec<_> = cluster.client.sql(query).await.unwrap().try_collect().await.unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 10);
    for batch in batches {
        let sent: usize = batch.column(0).as_string_view().data_buffers().iter().map(|buffer| buffer.len()).sum();
        assert!(sent == batch.num_rows() * 800_000 && sent < 4 << 20, "{sent}");
    }
    let text = "x".repeat(5 << 20);
    let found = cluster.rows(&format!("SELECT name || '{text}' AS s FROM db.customers WHERE id = 1")).await;
    assert!(found == [format!("c1{text}")]);
}
