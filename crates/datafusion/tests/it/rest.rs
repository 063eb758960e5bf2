use sastrugi_spec::ErrorKind::InvalidInput;
use sastrugi_testkit::rest::{Access, Service, StandIn};

use crate::lab::Lab;

/// The stand-in is the catalog in use.
async fn lab_on(catalog: &StandIn) -> Lab {
    let lab = Lab::new("").await;
    lab.session.attach("rest", sastrugi::connect(catalog.uri()).properties(catalog.properties()).await.unwrap());
    lab.run("USE rest.db").await;
    lab
}

#[tokio::test]
async fn a_statement_loads_each_table_that_it_names_once_and_no_other() {
    let catalog = StandIn::builder().start().await;
    let lab = lab_on(&catalog).await;
    lab.run("CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE other (a INT); CREATE VIEW v AS SELECT a FROM t").await;
    for statement in [
        "SELECT (SELECT max(a) FROM t) FROM rest.db.t JOIN v USING (a), t$files",
        "INSERT INTO t SELECT a FROM t UNION ALL SELECT a FROM v",
    ] {
        let loads = || ["GET /tables/t", "GET /tables/other", "GET /tables"].map(|it| catalog.received(it).len());
        let [ours, others, listings] = loads();
        lab.run(statement).await;
        assert_eq!(loads(), [ours + 1, others, listings], "{statement}");
    }
}

#[tokio::test]
async fn a_failed_query_leaves_no_table_in_a_catalog_that_cannot_stage_one() {
    let catalog = StandIn::builder().like(Service::Glue).access(Access::VendedS3).start().await;
    let lab = lab_on(&catalog).await;
    lab.refuses("CREATE TABLE t AS SELECT 1 / value AS a FROM range(3)", InvalidInput, "zero").await;
    assert_eq!(catalog.received("DELETE /tables/t").len(), 1);
    lab.check("CREATE TABLE IF NOT EXISTS t AS SELECT 1 AS a; SELECT a FROM t", &["1"]).await;
}
