use sastrugi::ErrorKind;
use sastrugi_cluster::{Client, Coordinator, Worker};

use crate::fixture::{Cluster, assert_mentions, rows, through};

/// These builders have no catalog, which is checked next, so none gets as far as to bind.
#[tokio::test]
async fn beyond_loopback_a_server_needs_a_secret_or_tls() {
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "[::ffff:192.0.2.1]:0"].map(|it| it.parse().unwrap()) {
        let (worker, coordinator) = (|| Worker::builder().listen(address), || Coordinator::builder().listen(address));
        assert_mentions(worker().start().await.unwrap_err(), &["needs a shared secret or TLS"]);
        assert_mentions(coordinator().worker_secret("s").start().await.unwrap_err(), &["needs a shared secret or TLS"]);
        assert_mentions(worker().secret("").start().await.unwrap_err(), &["not empty"]);
        assert_mentions(worker().secret("s").start().await.unwrap_err(), &["one catalog"]);
        assert_mentions(coordinator().tls("", "").start().await.unwrap_err(), &["one catalog"]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_server_admits_only_its_own_secret() {
    let cluster = Cluster::new(0).await.with_orders().await;
    let lake = || through(&cluster.catalog);
    let worker = async || Worker::builder().catalog("lake", lake()).secret("for-workers").start().await.unwrap();
    let workers = [worker().await, worker().await];
    let builder = || {
        let builder = Coordinator::builder().catalog("lake", lake()).secret("for-clients");
        builder.worker(workers[0].url()).worker(workers[1].url())
    };
    assert!(!format!("{:?}", builder().worker_secret("for-workers")).contains("for-"));
    let shuffle = "SELECT sum(id) FROM db.orders GROUP BY shelf % 2 ORDER BY 1";

    let coordinator = builder().worker_secret("for-workers").start().await.unwrap();
    let client = || Client::builder(coordinator.url());
    for stranger in [client(), client().secret("for-client"), client().secret("for-workers")] {
        assert_eq!(stranger.connect().await.unwrap_err().kind(), ErrorKind::Unauthorized);
    }
    let member = client().secret("for-clients").connect().await.unwrap();
    assert_eq!(rows(&member, shuffle).await.unwrap(), ["74850", "104850"]);

    let mistaken = builder().start().await.unwrap();
    let member = Client::builder(mistaken.url()).secret("for-clients").connect().await.unwrap();
    assert_mentions(rows(&member, shuffle).await.unwrap_err(), &["no worker", "secret is missing or wrong"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_reaches_no_file_and_no_catalog_of_its_own_choosing() {
    let (cluster, folder) = (Cluster::new(0).await, tempfile::tempdir().unwrap());
    let path = folder.path().join("made").display().to_string();
    for statement in [
        format!("COPY (SELECT 1) TO '{path}' STORED AS CSV"),
        format!("ATTACH '{path}' AS mine"),
        format!("CREATE TABLE db.t (a INT) LOCATION '{path}'"),
    ] {
        assert!(cluster.client.sql(&statement).await.is_err(), "{statement}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    assert_mentions(cluster.client.sql("SELECT 1; SELECT 2").await.unwrap_err(), &["exactly one"]);
}

#[tokio::test]
async fn a_setting_that_cannot_be_used_is_named_without_its_value() {
    for url in ["127.0.0.1:1", "grpc://127.0.0.1:1", "http://me:hunter2@127.0.0.1:1", "http://127.0.0.1:1/path"] {
        let error = Coordinator::builder().worker(url).start().await.unwrap_err();
        assert_eq!(error.to_string(), "write a worker's URL as http://HOST:PORT or https://HOST:PORT");
    }
    let worker = || Worker::builder().catalog("lake", sastrugi::connect("unused"));
    assert_mentions(worker().tls("junk", "junk").start().await.unwrap_err(), &["TLS certificate"]);

    let taken = worker().start().await.unwrap();
    assert_eq!(worker().listen(taken.address()).start().await.unwrap_err().kind(), ErrorKind::Unavailable);
    let error = Client::builder(taken.url()).token("hunter2\r\nx: y").connect().await.unwrap_err();
    assert_eq!(error.to_string(), "the token must be ASCII text without spaces, and not empty");
    assert_mentions(Client::builder(taken.url()).label("x".repeat(2000)).connect().await.unwrap_err(), &["label"]);
}
