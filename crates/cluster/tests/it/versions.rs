use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion_distributed::grpc::DefaultChannelResolver;
use datafusion_distributed::{ChannelResolver, GetWorkerInfoRequest, WorkerQueryContext};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::fixture::{Cluster, READS, assert_mentions, rows};

/// A worker that would take any plan, and the number that it was sent.
fn old_worker(address: SocketAddr) -> Arc<AtomicUsize> {
    let plans = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&plans);
    let worker = datafusion_distributed::Worker::from_session_builder(move |task: WorkerQueryContext| {
        counted.fetch_add(1, Ordering::SeqCst);
        async { Ok(task.builder.build()) }
    });
    let service = worker.with_version("protocol 1, plan 0").into_worker_server();
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpIncoming::bind(address).unwrap()));
    plans
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_worker_in_the_place_of_a_good_one_gets_no_task() {
    let mut cluster = Cluster::new(2).await.with_orders().await;
    let query = "SELECT sum(id) FROM db.orders";
    assert_eq!(cluster.rows(query).await, ["179700"]);
    let mut swap = async || {
        let worker = cluster.workers.pop().unwrap();
        let address = worker.address();
        worker.stop().await;
        old_worker(address)
    };

    let first = swap().await;
    assert_eq!(rows(&cluster.client, query).await.unwrap(), ["179700"]);
    let second = swap().await;
    assert_mentions(rows(&cluster.client, query).await.unwrap_err(), &["no worker", "plan 0", "the coordinator's is"]);
    assert_eq!([first, second].map(|plans| plans.load(Ordering::SeqCst)), [0, 0]);
    assert_eq!(cluster.requests(READS), [0, 9, 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_refuses_every_request_that_does_not_name_its_version() {
    let cluster = Cluster::new(1).await;
    let url = cluster.workers[0].url().parse().unwrap();
    let mut stranger = DefaultChannelResolver::default().get_worker_client_for_url(&url).await.unwrap();
    let error = stranger.get_worker_info(GetWorkerInfoRequest {}).await.err().unwrap();
    assert_mentions(error, &["its version is", "protocol 1, plan "]);
}
