//! The catalog conformance suite on real servers.

use std::sync::Arc;

use sastrugi::rest_client::RestCatalog;
use sastrugi::sql_catalog::SqlCatalog;
use sastrugi_interop::peer_setting;
use sastrugi_testkit::catalog_suite;
use sastrugi_testkit::suite::{Feature, Subject};

catalog_suite!(postgres, {
    let folder = tempfile::tempdir().unwrap();
    let builder = SqlCatalog::postgres(peer_setting("POSTGRES_URL")).warehouse(folder.path().to_str().unwrap());
    Subject::new(Arc::new(builder.open().await.unwrap())).keep(folder)
});

catalog_suite!(reference, {
    let builder = RestCatalog::builder(peer_setting("REST_URI")).property("credential", "etl:hunter2");
    Subject::new(Arc::new(builder.connect().await.unwrap())).without(Feature::RegisterOverwrite)
});

catalog_suite!(seaweedfs, {
    let builder = RestCatalog::builder(peer_setting("REST_URI")).property("prefix", "lake").properties([
        ("s3.endpoint", peer_setting("S3_ENDPOINT")),
        ("s3.access-key-id", peer_setting("S3_KEY")),
        ("s3.secret-access-key", peer_setting("S3_SECRET")),
    ]);
    let lacks = [
        Feature::NamespaceUpdates,
        Feature::Register,
        Feature::RegisterOverwrite,
        Feature::Rename,
        Feature::MultiTableCommit,
        Feature::Views,
    ];
    lacks.into_iter().fold(Subject::new(Arc::new(builder.connect().await.unwrap())), Subject::without)
});
