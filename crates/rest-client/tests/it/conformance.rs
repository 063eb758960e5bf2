use sastrugi_testkit::catalog_suite;
use sastrugi_testkit::rest::{Service, StandIn, StandInBuilder};
use sastrugi_testkit::suite::{Feature, Subject};
use serde_json::json;

use crate::fixture::connect;

async fn subject(setup: StandInBuilder, lacks: &[Feature]) -> Subject {
    let server = setup.start().await;
    lacks.iter().copied().fold(Subject::new(connect(&server, &[]).await), Subject::without).keep(server)
}

async fn like(service: Service) -> Subject {
    subject(StandIn::builder().like(service), service.lacks()).await
}

catalog_suite!(by_the_book, subject(StandIn::builder().config("idempotency-key-lifetime", json!("PT30M")), &[]).await);
catalog_suite!(polaris, like(Service::Polaris).await);
catalog_suite!(unity, like(Service::Unity).await);
catalog_suite!(glue, like(Service::Glue).await);
catalog_suite!(s3_tables, like(Service::S3Tables).await);
catalog_suite!(nessie, like(Service::Nessie).await);
