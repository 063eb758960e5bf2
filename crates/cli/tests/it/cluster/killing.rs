use futures::TryStreamExt;
use sastrugi::ErrorKind;
use sastrugi_cluster::Client;
use sastrugi_testkit::rest::{HttpFault, StandIn};

use super::processes::{Cluster, Process, output_of, until};
use crate::shell::assert_mentions;

const READS: &str = "GET .parquet";
const WRITES: &str = "PUT .parquet";
const TOTAL: &str = "SELECT count(id) AS n, sum(id) AS total FROM db.orders";

/// The second worker will get through one request of this kind, and then wait for ever.
async fn stalling_at(requests: &str, options: &str) -> Cluster {
    let cluster = Cluster::start(StandIn::builder(), options, &[]).await;
    cluster.workers[1].door.inject(requests, [HttpFault::Pass, HttpFault::Hang]);
    cluster
}

async fn signal_once_stalled(worker: &Process, signal: &str) {
    until(|| worker.door.spoiled() == 1).await;
    worker.signal(signal);
}

async fn a_scan_without_rows_yet_runs_again_after(signal: &str, options: &str) {
    let cluster = stalling_at(READS, options).await;
    let query = cluster.sql(TOTAL).spawn().unwrap();
    signal_once_stalled(&cluster.workers[1], signal).await;
    assert_eq!(output_of(query), "n,total\n600,179700\n");
    assert_mentions(&cluster.coordinator.log(), &["running the statement again", &cluster.workers[1].url]);
    assert_mentions(&cluster.workers[0].log(), &["scanned files=6 rows=600"]);
    assert_eq!(cluster.coordinator.files("scanned"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_without_rows_yet_runs_again_when_a_worker_is_killed() {
    a_scan_without_rows_yet_runs_again_after("KILL", "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_without_rows_yet_runs_again_when_a_worker_is_told_to_stop() {
    a_scan_without_rows_yet_runs_again_after("TERM", "").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_without_rows_yet_runs_again_when_a_worker_hangs() {
    a_scan_without_rows_yet_runs_again_after("STOP", "--peer-timeout 8s").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scan_that_has_returned_rows_fails_when_a_worker_is_killed() {
    let cluster = stalling_at(READS, "").await;
    let client = Client::builder(&cluster.coordinator.url).connect().await.unwrap();
    let mut rows = client.sql("SELECT * FROM db.orders").await.unwrap();
    assert!(rows.try_next().await.unwrap().unwrap().num_rows() > 0);
    signal_once_stalled(&cluster.workers[1], "KILL").await;

    let error = rows.try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_mentions(&error.to_string(), &["lost the worker", &cluster.workers[1].url]);
    assert!(!cluster.coordinator.log().contains("again"));
    assert_eq!(output_of(cluster.sql(TOTAL).spawn().unwrap()), "n,total\n600,179700\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_insert_commits_each_row_once_when_a_worker_is_killed_between_files() {
    let cluster = stalling_at(WRITES, "").await;
    let insert = cluster.sql("INSERT INTO db.orders SELECT id + 600, id % 12 FROM db.orders").spawn().unwrap();
    // The other worker's files are written, and described to the coordinator, by then.
    until(|| cluster.workers[0].files("wrote") > 0).await;
    signal_once_stalled(&cluster.workers[1], "KILL").await;
    output_of(insert);

    assert_mentions(&cluster.coordinator.log(), &["running the statement again"]);
    assert_eq!(cluster.coordinator.door.received("POST /tables/orders").len(), 1);
    assert_eq!(cluster.coordinator.door.received(WRITES).len(), 0);
    let ids = cluster.directly("scan db.orders --columns id --format csv");
    let mut ids: Vec<u32> = ids.lines().skip(1).map(|id| id.parse().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(0..1200));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_insert_commits_nothing_when_no_worker_is_left() {
    let cluster = stalling_at(WRITES, "").await;
    cluster.workers[0].signal("KILL");
    let insert = cluster.sql("INSERT INTO db.orders SELECT * FROM db.orders").spawn().unwrap();
    signal_once_stalled(&cluster.workers[1], "KILL").await;
    let output = insert.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["no worker"]);
    assert_eq!(cluster.directly("count db.orders").trim(), "600");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_coordinator_that_is_told_to_stop_finishes_its_statements_first() {
    let mut cluster = stalling_at(READS, "").await;
    let query = cluster.sql(TOTAL).spawn().unwrap();
    until(|| cluster.workers[1].door.spoiled() == 1).await;
    cluster.coordinator.signal("TERM");
    cluster.workers[1].signal("TERM");
    assert_eq!(output_of(query), "n,total\n600,179700\n");
    assert_eq!((cluster.coordinator.exit_code().await, cluster.workers[1].exit_code().await), (Some(0), Some(0)));
}
