use std::collections::BTreeSet;

use sastrugi::ErrorKind;
use sastrugi_cluster::{Client, Coordinator, Worker};
use sastrugi_testkit::horizon::{HorizonStandIn, OAUTH_TOKEN};
use sastrugi_testkit::rest::{Access, StandIn};

use crate::fixture::{Cluster, READS, assert_mentions, rows, through, until};

const REPORTS: &str = "POST /metrics";
const TOTAL: &str = "SELECT sum(id) FROM db.orders";

/// Every process has a key of its own, which the catalog would accept.
async fn cluster_with_a_key() -> Cluster {
    let catalog = StandIn::builder().access(Access::VendedS3).client("cluster", "key").token("of-ann").token("of-bob");
    Cluster::on(catalog.start().await, 2, &[("credential", "cluster:key")]).await.with_orders().await
}

async fn caller(coordinator: &Coordinator, token: &str) -> Client {
    Client::builder(coordinator.url()).token(token).connect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_process_presents_the_callers_token_and_no_other() {
    let cluster = cluster_with_a_key().await;
    for token in ["of-ann", "of-bob", "of-ann"] {
        let before = cluster.requests("*");
        let client = caller(&cluster.coordinator, token).await;
        assert_eq!(rows(&client, "INSERT OVERWRITE db.orders SELECT * FROM db.orders").await.unwrap(), ["600"]);
        for (door, before) in cluster.doors.iter().zip(before) {
            let requests = door.received("*").split_off(before);
            assert!(requests.iter().any(|request| request.is("GET /tables/orders")));
            // Nobody waits for a report, so one may be the last caller's.
            let of_catalog = requests.iter().filter(|request| request.path.starts_with("/v1") && !request.is(REPORTS));
            assert_eq!(BTreeSet::from_iter(of_catalog.map(|request| request.bearer())), [Some(token)].into());
        }
    }
    until(|| cluster.requests(REPORTS)[0] >= 3).await;
    assert!(cluster.doors[0].received(REPORTS).iter().all(|it| matches!(it.bearer(), Some("of-ann" | "of-bob"))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_token_gains_nothing_from_the_clusters_key_or_from_earlier_callers() {
    let cluster = cluster_with_a_key().await;
    assert_eq!(cluster.rows(TOTAL).await, ["179700"]);
    assert_eq!(rows(&caller(&cluster.coordinator, "of-ann").await, TOTAL).await.unwrap(), ["179700"]);
    let before = (cluster.requests(READS), cluster.requests("POST /oauth/tokens"));

    let error = rows(&caller(&cluster.coordinator, "of-nobody").await, TOTAL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert!(!error.to_string().contains("of-nobody"), "{error}");
    assert_eq!((cluster.requests(READS), cluster.requests("POST /oauth/tokens")), before);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_whose_catalog_refuses_the_token_does_not_use_its_own() {
    let cluster = cluster_with_a_key().await;
    let strict = StandIn::builder().token("of-worker").start().await;
    let worker = Worker::builder().catalog("lake", through(&strict).property("token", "of-worker"));
    let worker = worker.start().await.unwrap();
    let coordinator = Coordinator::builder().catalog("lake", through(&cluster.catalog)).worker(worker.url());
    let coordinator = coordinator.start().await.unwrap();

    let error = rows(&caller(&coordinator, "of-ann").await, TOTAL).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert!(!error.to_string().contains("of-ann"), "{error}");
    assert!(strict.received("*").iter().all(|request| request.bearer() == Some("of-ann")));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_token_can_be_required_and_opens_no_catalog_that_cannot_check_it() {
    let folder = tempfile::tempdir().unwrap();
    sastrugi::connect(folder.path()).await.unwrap();
    let coordinator = Coordinator::builder().catalog("lake", sastrugi::connect(folder.path())).require_token();
    let coordinator = coordinator.start().await.unwrap();
    assert_eq!(Client::builder(coordinator.url()).connect().await.unwrap_err().kind(), ErrorKind::Unauthorized);
    let error = rows(&caller(&coordinator, "anything").await, "SHOW SCHEMAS").await.unwrap_err();
    assert_mentions(error, &["cannot check a bearer token"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn on_horizon_the_token_takes_the_place_of_the_clusters_key_pair() {
    let horizon = HorizonStandIn::builder().start().await;
    let key = horizon.key_file().display().to_string();
    let at = |uri: &str| {
        let signed_in = [("snowflake.user", "etl"), ("snowflake.private-key-file", &key)];
        let local = [("snowflake.url", horizon.origin()), ("s3.endpoint", horizon.origin())];
        sastrugi::connect(uri).properties(signed_in).properties(local).property("rest.client.proxy", "none")
    };
    let lake = at("snowflake://myorg-myaccount/analytics");
    let worker = Worker::builder().catalog("sf", lake.clone()).start().await.unwrap();
    let keyed = at("snowflake://myorg-myaccount/analytics?authenticator=snowflake_jwt");
    let coordinator = Coordinator::builder().catalog("sf", lake).catalog("keyed", keyed).worker(worker.url());
    let coordinator = coordinator.start().await.unwrap();

    let client = caller(&coordinator, OAUTH_TOKEN).await;
    client.sql("CREATE TABLE public.t (id BIGINT)").await.unwrap();
    client.sql("INSERT INTO public.t VALUES (1), (2)").await.unwrap();
    assert_eq!(rows(&client, "SELECT sum(id) FROM sf.public.t").await.unwrap(), ["3"]);
    assert_mentions(rows(&client, "SELECT * FROM keyed.public.t").await.unwrap_err(), &["URI without"]);

    let error = rows(&caller(&coordinator, "of-nobody").await, "SELECT * FROM public.t").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    assert!(horizon.received("POST /oauth/tokens").is_empty());
}
