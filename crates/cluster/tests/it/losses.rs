use std::sync::Arc;

use sastrugi::ErrorKind;
use sastrugi::storage::object_store_0_14::memory::InMemory;
use sastrugi::storage::{RemoteSigner, SignRequest, SignedRequest, Storage};
use sastrugi_cluster::{Client, Coordinator, Worker};
use sastrugi_testkit::rest::{HttpFault, StandIn};

use crate::fixture::{Cluster, READS, WRITES, assert_mentions, rows, through, until};

const TOTAL: &str = "SELECT count(*), sum(total) FROM (SELECT sum(id) AS total FROM db.orders GROUP BY customer)";

#[tokio::test(flavor = "multi_thread")]
async fn a_query_outlives_one_worker_after_another_in_the_middle_of_a_shuffle() {
    let mut cluster = Cluster::new(3).await.with_orders().await;
    cluster.doors[3].inject(READS, [HttpFault::Hang]);
    cluster.doors[2].inject(READS, [HttpFault::Pass, HttpFault::Pass, HttpFault::Hang]);
    let answer = tokio::spawn({
        let client = cluster.client.clone();
        async move { rows(&client, TOTAL).await }
    });
    until(|| cluster.requests(READS) == [0, 2, 2, 2]).await;
    cluster.workers.pop().unwrap().stop().await;
    until(|| cluster.doors[2].spoiled() == 1).await;
    cluster.workers.pop().unwrap().stop().await;
    assert_eq!(answer.await.unwrap().unwrap(), ["13,179700"]);
    assert_eq!(cluster.requests(READS)[0], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_table_is_created_once_though_a_worker_is_lost_while_it_is_filled() {
    let mut cluster = Cluster::new(2).await.with_orders().await;
    cluster.doors[2].inject(WRITES, [HttpFault::Hang]);
    let answer = tokio::spawn(cluster.client.sql("CREATE TABLE db.copy AS SELECT * FROM db.orders"));
    until(|| cluster.doors[2].spoiled() == 1).await;
    cluster.workers.pop().unwrap().stop().await;
    answer.await.unwrap().unwrap();
    assert_eq!(cluster.alone("SELECT count(*), sum(id) FROM db.copy").await.unwrap().1, ["600,179700"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delete_commits_once_though_a_worker_is_lost_while_it_copies_the_other_rows() {
    let mut cluster = Cluster::new(2).await.with_orders().await;
    cluster.alone("ALTER TABLE db.orders SET TBLPROPERTIES ('write.delete.mode' = 'copy-on-write')").await.unwrap();
    cluster.catalog.inject(WRITES, [HttpFault::Hang]);
    let answer = tokio::spawn(cluster.client.sql("DELETE FROM db.orders WHERE id % 2 = 1"));
    until(|| cluster.catalog.spoiled() == 1).await;
    // The engine picks the one that copies at random.
    let copier = cluster.requests(WRITES)[1..].iter().position(|writes| *writes > 0).unwrap();
    cluster.workers.remove(copier).stop().await;
    answer.await.unwrap().unwrap();
    assert_eq!(cluster.requests("POST /tables/orders"), [1, 0, 0]);
    assert_eq!(cluster.alone("SELECT count(id), sum(id) FROM db.orders").await.unwrap().1, ["300,89700"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_every_worker_away_scans_fail_until_one_is_back() {
    let mut cluster = Cluster::new(1).await.with_orders().await;
    cluster.rows(TOTAL).await;
    let worker = cluster.workers.pop().unwrap();
    let address = worker.address();
    worker.stop().await;

    let error = rows(&cluster.client, TOTAL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_mentions(error, &["no worker", &address.to_string()]);
    assert_eq!(cluster.rows("SHOW TABLES IN db").await.len(), 2);

    let _back = Worker::builder().catalog("lake", through(&cluster.doors[1])).listen(address).start().await.unwrap();
    assert_eq!(cluster.rows(TOTAL).await, ["13,179700"]);
    assert_eq!(cluster.requests(READS), [0, 12]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_loses_its_coordinator_cannot_know_whether_a_write_committed() {
    let cluster = Cluster::new(1).await.with_orders().await;
    cluster.doors[0].inject("POST /tables/customers", [HttpFault::Hang]);
    cluster.doors[1].inject(READS, [HttpFault::Hang]);
    let write = tokio::spawn(cluster.client.sql("INSERT INTO db.customers VALUES (10, 'c10')"));
    let read = tokio::spawn(cluster.client.sql(TOTAL));
    until(|| cluster.doors.iter().all(|door| door.spoiled() == 1)).await;
    drop(cluster.coordinator);
    assert_eq!(write.await.unwrap().unwrap_err().kind(), ErrorKind::CommitStateUnknown);
    assert_eq!(read.await.unwrap().unwrap_err().kind(), ErrorKind::Unavailable);
    let unsent = cluster.client.sql("INSERT INTO db.customers VALUES (10, 'c10')").await.unwrap_err();
    assert_eq!(unsent.kind(), ErrorKind::Unavailable);
}

#[derive(Debug)]
struct Panicking;

#[async_trait::async_trait]
impl RemoteSigner for Panicking {
    async fn sign(&self, _: &SignRequest) -> sastrugi::Result<SignedRequest> {
        panic!("a fault in the worker's code")
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_on_a_worker_is_an_error_and_not_the_end_of_its_rows() {
    let (folder, unused) = (tempfile::tempdir().unwrap(), StandIn::builder().start().await);
    let lake = sastrugi::connect(folder.path()).warehouse("s3://lake").property("s3.endpoint", unused.origin());
    let sound = Storage::default().with_object_store_0_14("s3://lake", Arc::new(InMemory::new()));
    // It panics as the worker reads the table's metadata, outside any task of the reader's.
    let faulty = Storage::default().with_remote_signer(Arc::new(Panicking));
    let worker = Worker::builder().catalog("lake", lake.clone().storage(faulty)).start().await.unwrap();
    let coordinator = Coordinator::builder().catalog("lake", lake.storage(sound)).worker(worker.url());
    let coordinator = coordinator.start().await.unwrap();

    let client = Client::builder(coordinator.url()).connect().await.unwrap();
    client.sql("CREATE SCHEMA db").await.unwrap();
    client.sql("CREATE TABLE db.t (id BIGINT)").await.unwrap();
    assert_mentions(rows(&client, "INSERT INTO db.t VALUES (1)").await.unwrap_err(), &["panicked on a worker"]);
}
